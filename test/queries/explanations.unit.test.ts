import { join } from "node:path";
import { expect, test } from "vitest";
import { appendTrainSuite } from "../../src/jobs/suite-log.ts";
import { formatCommand, getNextCommand } from "../../src/model/block-reason-format.ts";
import { getSchedulingBlockReason } from "../../src/model/block-reasons.ts";
import { toElidedLine } from "../../src/model/text.ts";
import { buildPlanFields } from "../../src/queries/plan-fields.ts";
import { collectFlakyRuns } from "../../src/queries/report/command-runs.ts";
import { formatUnknownCostCause } from "../../src/queries/report/format.ts";
import { listDenialRows } from "../../src/queries/sandbox-denial-format.ts";
import { listSandboxDenials } from "../../src/queries/sandbox-denials.ts";
import { createDenialLog } from "../../src/sandbox/denial-log.ts";
import { StorePaths } from "../../src/store/paths.ts";
import { writeFiles } from "../support/repo.ts";
import { createTempDirectory } from "../support/scratch.ts";

test("a train's denial belongs to the member that added it, or else to the members of the passing run", () => {
  const paths = new StorePaths(createTempDirectory("store"));
  const job = { token: "token", directory: "trains/token" };
  const directory = paths.getRunDirectory(job.directory);
  const [base, passingCommit, failingCommit] = ["0", "1", "2"].map((digit) => digit.repeat(40));
  const [sharedDenial, ownDenial] = ["shared.invalid", "own.invalid"].map((name) => ({ kind: "host", name }));
  const denials = [sharedDenial, ownDenial];
  denials.forEach(createDenialLog(directory).add);
  appendTrainSuite(directory, {
    log_prefix: "2",
    commit: failingCommit,
    tasks: ["a", "b", "c"],
    passed: false,
    denials,
  });
  appendTrainSuite(directory, {
    log_prefix: "1",
    commit: passingCommit,
    tasks: ["a", "b"],
    passed: true,
    denials: [sharedDenial],
  });
  const passedMember = { outcome: "passed", commit: passingCommit, touches_arc_code: false, flaky: false };
  const fault = { cause: "commands", reason: "", detail: "", main_sha: base };
  const members = [
    { task: "a", ...passedMember },
    { task: "b", ...passedMember },
    { task: "c", outcome: "fault", fault, suite: { commit: failingCommit, runs: [] } },
    { task: "d", outcome: "deferred" },
  ];
  const result = { kind: "train", base_sha: base, creates_target: false, top_sha: passingCommit, members };
  const spend = { micros: 0, tokens: null };
  writeFiles(directory, {
    "gate.json": JSON.stringify({ schema_version: 1, token: "token", spend, status: "done", result }),
  });

  const listDenials = (id) => listSandboxDenials({ store: { paths } }, { id, attempt: 0, gate: { job } });
  expect(["a", "c", "d"].map(listDenials)).toEqual([
    [{ ...sharedDenial, batch: ["a", "b"] }],
    [{ ...sharedDenial, batch: ["a", "b", "c"] }, ownDenial],
    [],
  ]);
  expect(
    listDenialRows(["a", "b"].flatMap((task) => listDenials(task).map((denial) => ({ task, ...denial })))),
  ).toEqual([{ task: "a", text: expect.stringMatching(/^in a run shared by a, b, .*shared.invalid/) }]);
});

test("a flaky pass names the test that failed in the first run", () => {
  const directory = join(createTempDirectory("attempt"), "attempt");
  writeFiles(directory, {
    "logs/commands-1.log": "✔ adds\n✖ is slow (2ms)\n",
    "logs/commands-1-retry-1.log": "✔ is slow\n",
  });
  const commands = [{ line: "npm test", passed: true, flaky: true, log: "logs/commands-1-retry-1.log" }];
  const records = [{ attemptNumber: 1, directory, verdicts: [{ stage: "commands", commands }] }];
  expect(collectFlakyRuns(null, [{ task: { id: "a" }, records }]).flaky).toMatchObject([
    { failure_excerpt: "✖ is slow" },
  ]);
});

test("a paused plan and its tasks name the command that restores its auto level", () => {
  const paused = { cause: "rework", reason: "too many reworks", previous_auto: "merge" };
  const plan = { id: "PL0001-a", settings: { title: "a" }, status: "confirmed", auto: "off", paused };
  const backlog = { config: { repository: { main_branch: "main" } }, plans: new Map([[plan.id, plan]]) };
  const task = { id: "TK0001-a", plan: plan.id };
  const expectedCommand = "radian arc auto PL0001-a merge";
  expect(buildPlanFields(backlog.config, plan).next_command).toBe(expectedCommand);
  expect(formatCommand(getNextCommand(getSchedulingBlockReason(backlog, null, task), task))).toBe(expectedCommand);
});

test("a long reason keeps the command that it ends with", () => {
  const line = toElidedLine(`${"cause ".repeat(200)}; to refuse it: radian arc rework TK0001-a`, 100);
  expect(line).toMatch(/^cause .* … .*radian arc rework TK0001-a$/);
  expect(line.length).toBeLessThanOrEqual(100);
});

test("an unknown cost names the price to set, if the worker reported tokens", () => {
  expect(formatUnknownCostCause({ is_price_missing: true, model: "m" })).toContain('[prices."m"]');
  expect(formatUnknownCostCause({ is_price_missing: false, model: "m" })).toBe("it reported no cost");
});
