// What the reading commands print after an unattended run, and whether the commands that they suggest succeed.
import { spawnSync } from "node:child_process";
import { expect, test } from "vitest";
import { formatPullRequestBody } from "../../src/actions/plans/pull-request.ts";
import { SERVE_UNTIL_IDLE_ARGS } from "../faults/support.ts";
import { createTestProject, getDistPath } from "../support/project.ts";
import { waitUntil } from "../support/scratch.ts";

const printResult = (outcome, text) => `echo '${JSON.stringify({ type: "Result", outcome, text })}'`;
const REFUSAL = JSON.stringify({ summary: "No", blocking: [{ text: "It hides a bug." }], suggestions: [] });

test("every output explains a batch failure, a conflict, a cheat, a question and a revert", async () => {
  const project = createTestProject();
  const [startedSignal, resumeSignal] = ["started", "resume"].map(project.createSignalFile);
  project.pushExternalCommit({ "test/a.test.js": 'test("adds", () => {});\n' });
  project.configure({
    limits: { concurrency: 8, max_auto_reverify: 0 },
    gate: {
      retries: 0,
      auto_rework: [],
      review: {
        command: [
          "sh",
          "-c",
          `cat > /dev/null; printf '%s\\n' "$0"`,
          JSON.stringify({ type: "Result", outcome: "completed", text: REFUSAL }),
        ],
      },
      profiles: { default: { commands: [`${startedSignal.touchCommand}; ${resumeSignal.waitCommand}; sh test.sh`] } },
    },
  });
  const delayScript = (script) => `${startedSignal.waitCommand}; ${script}`;
  const [, firstId, passingId, failingId, conflictingId, cheatingId, askingId, emptyId] = project.createConfirmedPlan({
    first: "echo first > list.txt",
    passing: delayScript("touch passing"),
    failing: delayScript("echo false > uses/b.sh"),
    conflicting: delayScript("echo second > list.txt"),
    cheating: delayScript("rm test/a.test.js"),
    asking: `${printResult("blocked", "Which database?")}; exit`,
    empty: "true",
  });
  const loop = project.spawn(SERVE_UNTIL_IDLE_ARGS);
  await waitUntil(() =>
    [passingId, failingId, conflictingId].every((id) => project.readTaskRecord(id).status.verified),
  );
  resumeSignal.create();
  expect(await loop.exited, loop.stderr).toBe(0);
  const runArc = (...args) => project.runArcExpectingSuccess(args);
  runArc("revert", passingId);

  const logs = runArc("logs", passingId);
  expect(logs).toContain(`<==\n~ ${passingId} (this task) passed\n~ ${failingId} was at fault: `);
  expect(logs).toMatch(
    new RegExp(
      `this task's result: .* with ${passingId}, passed\\) <==\nall passed\n.*shared run: .* with ${passingId}, ${failingId}, failed because of ${failingId}\\) <==\nFAILED`,
    ),
  );
  expect(runArc("logs", failingId)).toMatch(/this task's result: .*\nFAILED uses\/b.sh\n.*run without this task/);
  expect(runArc("logs", conflictingId, "--attempt", "1")).toContain("(this task) was at fault: conflict with main");
  expect(runArc("show", conflictingId)).toMatch(/-1: .*\n +did not land: conflict with main in list.txt\n/);
  expect(runArc("logs", cheatingId)).toMatch(/test-review.*\(the reviewer, asked whether/);
  expect(runArc("show", emptyId)).not.toContain("Question");
  expect(runArc("show", passingId)).toMatch(/^revert: +reverted by TK0008/m);
  expect(project.showItem(firstId).revert).toBeNull();
  expect(project.runArc(["diff", passingId]).stderr).toContain("reverted by TK0008");

  const [listing, report] = [runArc("list"), runArc("report")];
  for (const output of [listing, report]) {
    expect(output).toMatch(new RegExp(`${passingId}.*reverted by TK0008`));
    expect(output).toContain(`it printed: FAILED uses/b.sh; run: radian arc rework ${failingId}\n`);
    expect(output).toContain(
      `accept the change: radian arc merge ${cheatingId}; otherwise run: radian arc rework ${cheatingId} --note`,
    );
  }
  expect(report).toContain("(1 of them reverted)");
  expect(formatPullRequestBody(JSON.parse(runArc("report", "--json")))).not.toContain("FAILED uses");

  const commands = Array.from(listing.matchAll(/ run: radian arc (.*)$/gm), ([, command]) => command);
  expect(commands.map((command) => command.split(" ")[1])).toEqual([failingId, cheatingId, askingId, emptyId]);
  for (const command of commands) {
    const { status, stderr } = spawnSync("sh", ["-c", `node ${getDistPath("arc.cjs")} ${command}`], {
      cwd: project.root,
    });
    expect(status, `${command}\n${stderr}`).toBe(0);
  }
});
