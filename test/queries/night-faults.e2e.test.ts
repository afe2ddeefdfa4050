// What `report` and `show` say about the faults of a night that no task record holds.
import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { createTestProject } from "../support/project.ts";
import { runGitCommand } from "../support/repo.ts";
import { waitUntil } from "../support/scratch.ts";

const readReport = (project) => JSON.parse(project.runArcExpectingSuccess(["report", "--json"]));

test("the report lists a stop with work in progress, a kill, a reboot and an error, but no stop of an idle loop", async () => {
  const project = createTestProject();
  const identityPath = join(project.store, "state/runner.json");
  const runLoop = async (endLoop) => {
    const loop = project.spawn(["serve", "--interval", "0.05"]);
    await waitUntil(() => loop.stdout && existsSync(identityPath));
    endLoop(loop.child);
    await loop.exited;
  };
  await runLoop((child) => child.kill("SIGTERM"));
  project.createConfirmedPlan({ a: "true" }, "off");
  await runLoop((child) => child.kill("SIGTERM"));
  await runLoop((child) => child.kill("SIGKILL"));
  writeFileSync(
    identityPath,
    JSON.stringify({ ...JSON.parse(readFileSync(identityPath, "utf8")), boot_id: "earlier" }),
  );
  expect(project.runArcExpectingSuccess(["report"])).toMatch(
    /The loop was not running\n {2}for .* UTC: it was stopped\n {2}since .*: it was killed or crashed, and the machine rebooted; run: radian arc serve\n/,
  );
  await runLoop(() => project.configure({ limits: { concurrency: -1 } }));
  project.configure({ limits: { concurrency: 1 } });
  expect(readReport(project).loop_outages).toMatchObject([
    { cause: "stopped", has_rebooted: false, ended_at: expect.any(String) },
    { cause: "killed", has_rebooted: true, ended_at: expect.any(String) },
    { cause: "crashed", error: expect.stringContaining("concurrency"), ended_at: null },
  ]);
});

test("a rewound task and an unsaved file are named, and the suggested command lands the task again", () => {
  const project = createTestProject();
  project.pushExternalCommit({ ".gitignore": "*.bin\n" });
  const [planId, id] = project.createConfirmedPlan({ a: "touch a; head -c 5000000 /dev/zero > dump.bin" });
  project.runUntilIdle();
  const { merged_sha, removal } = project.showItem(id);
  expect(removal).toBeNull();
  runGitCommand(project.root, "push", "-qf", "origin", `${merged_sha}^:main`);

  for (const args of [["show", id], ["report"]]) {
    const output = project.runArcExpectingSuccess(args);
    expect(output).toContain("its commit is no longer on main");
    expect(output).toMatch(/too large to save\n.*dump\.bin \(/);
  }
  const command = readReport(project).plans[0].landed[0].removal.restore_command;
  execFileSync("sh", ["-c", command], { cwd: project.root, stdio: "pipe" });
  expect(project.showItem(id).removal).toBeNull();

  const dependentId = project.addTask(planId, "b", "cp a b", "--after", id);
  project.runArcExpectingSuccess(["confirm", planId]);
  project.runUntilIdle();
  expect(project.getTaskState(dependentId)).toBe("done.merged");

  // A tracking ref that never had the commits is only behind.
  runGitCommand(project.root, "update-ref", "-d", "refs/remotes/origin/main");
  runGitCommand(project.root, "update-ref", "refs/remotes/origin/main", `${merged_sha}^`);
  expect(readReport(project).plans[0].landed.map((task) => task.removal)).toEqual([null, null]);
});
