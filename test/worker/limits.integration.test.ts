import { existsSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { createTestRepo, getFixturePath, runGitCommand } from "../support/repo.ts";
import { createTestTask, isProcessRunning } from "./support.ts";

const readSignalClass = (attemptResult) => JSON.parse(attemptResult.readFile("signal.json")).class;
const ENDLESS_OUTPUT_SCRIPT = "while :; do echo {}; sleep 0.05; done";

describe.concurrent("limits", () => {
  test("a silent worker is stopped as a stall, and killed after the grace period", async () => {
    const task = createTestTask(createTestRepo(), "TK0001-a", { limits: { cancel_grace_secs: 0.5 } });
    const attemptResult = await task.run([getFixturePath("workers/ignores-sigterm.sh")], { stall_timeout_secs: 1 });
    expect(attemptResult).toMatchObject({ ending: "failed", outcome: "stall" });
    expect([
      readSignalClass(attemptResult),
      task.readStateFile("signals"),
      isProcessRunning(task.readStateFile("pid")),
    ]).toEqual(["stall", "term", false]);
  });

  test("a Result that a worker prints after SIGTERM does not complete the attempt", async () => {
    const repo = createTestRepo();
    const task = createTestTask(repo);
    const attemptResult = await task.run("trap 'result; exit' TERM; commit a; sleep 600 & wait", {
      stall_timeout_secs: 1.5,
    });
    expect([attemptResult.outcome, attemptResult.report, repo.getRemoteTip(task.branch)]).toEqual([
      "stall",
      "report of TK0001-a-1",
      null,
    ]);
  });

  test("a busy worker is stopped at the wall time; its files are still checked and saved", async () => {
    const repo = createTestRepo();
    const attemptResult = await createTestTask(repo).run(`echo x > left; ${ENDLESS_OUTPUT_SCRIPT}`, {
      max_wall_time_secs: 3,
    });
    expect(attemptResult).toMatchObject({ ending: "failed", outcome: "wall_time" });
    expect([
      readSignalClass(attemptResult),
      runGitCommand(repo.root, "show", `${attemptResult.saved_ref}:left`),
    ]).toEqual(["wall_time", "x"]);
  });

  test("a worker is stopped at the output cap", async () => {
    const attemptResult = await createTestTask(createTestRepo(), "TK0001-a", { limits: { max_output_mb: 1 } }).run(
      "while :; do head -c 300000 /dev/zero; sleep 0.02; done",
    );
    expect([attemptResult.ending, attemptResult.outcome, readSignalClass(attemptResult)]).toEqual([
      "failed",
      "output",
      "output",
    ]);
    expect(statSync(join(attemptResult.job.dir, "result.jsonl")).size).toBeLessThan(20 * 2 ** 20);
  });

  test.each([
    ["the wall time", {}, { max_wall_time_secs: 3 }, { ending: "failed", outcome: "wall_time" }],
    ["the remote timeout", { limits: { git_remote_timeout_secs: 2 } }, {}, { ending: "unreachable" }],
  ])("a push that hangs is ended, with all that it started, at %s", async (_, config, limits, expected) => {
    const repo = createTestRepo();
    const task = createTestTask(repo, "TK0001-a", config);
    const hook = `#!/bin/sh\necho $$ > '${task.stateDir}/pid'; exec sleep 600`;
    writeFileSync(join(repo.remote, "hooks/pre-receive"), hook, { mode: 0o755 });
    expect(await task.run("commit a; result", limits)).toMatchObject(expected);
    expect([isProcessRunning(task.readStateFile("pid")), repo.getRemoteTip(task.branch)]).toEqual([false, null]);
  });
});

test("child processes of a worker are killed, and do not block the attempt", async () => {
  const task = createTestTask(createTestRepo());
  const recordPidCommand = 'echo $! >> "$ARC_STATE_DIR/pids"';
  const script = `sleep 600 & ${recordPidCommand}; node -e '
    const child = require("child_process").spawn("sleep", ["600"], { detached: true, stdio: "inherit" });
    require("fs").appendFileSync(process.env.ARC_STATE_DIR + "/pids", String(child.pid)); child.unref()'
    commit a; result`;
  expect((await task.run(script)).ending).toBe("delivered");
  expect(task.readStateFile("pids").split("\n").map(isProcessRunning)).toEqual([false, false]);
});

test("SIGTERM stops the worker, saves its work and still writes the record", async () => {
  const repo = createTestRepo();
  const task = createTestTask(repo);
  const wrapper = task.start("commit a; echo edited > README.md; echo new > new; barrier half");
  await task.waitForBarrier("half");
  await wrapper.sendSignal("SIGTERM");
  const attemptResult = await wrapper.waitForResult();
  expect(attemptResult).toMatchObject({
    ending: "failed",
    outcome: "terminated",
    saved_ref: "refs/arc/saved/TK0001-a-1",
  });
  const savedContents = ["a", "README.md", "new"].map((path) =>
    runGitCommand(repo.root, "show", `${attemptResult.saved_ref}:${path}`),
  );
  expect(savedContents).toEqual(["TK0001-a-1", "edited", "new"]);
  expect(existsSync(join(attemptResult.job.dir, "signal.json"))).toBe(false);
});
