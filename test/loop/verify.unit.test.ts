import { describe, expect, test } from "vitest";
import { listWatchedBranches } from "../../src/loop/steps/remote.ts";
import { ZERO_USAGE } from "../../src/model/records.ts";
import {
  createFakeSha,
  createGateFailure,
  createRunningTasks,
  createTasksOnTrain,
  HEAD_SHA,
  MAIN_SHA,
} from "./snapshot-builder.ts";

const RUNNING_GATE = { gate: { status: "running" } };
const createGateError = (cause) => ({
  gate: { status: "error", cause, reason: "gate error", retry_at: null, spend: ZERO_USAGE },
});
const listPolledBranches = (builder) => listWatchedBranches(builder, builder.tasks.values());

function createVerifyingTask(config = {}) {
  const [builder, taskA, plan] = createRunningTasks(config, { auto: "run" });
  builder.finishAttempt(taskA);
  return [builder, taskA, plan];
}

test.each([
  ["crashes", RUNNING_GATE, [4, 4, 4, 2, 2, 2, 1, 1, 1]],
  ["fails", { gate: { status: "error", cause: "failure", reason: "git failed" } }, [4, 4, 4, 2, 2, 2, 1, 1, 1]],
])("a train that %s repeatedly is halved, and only the member that causes it is held", (_, state, expectedSizes) => {
  const [builder, ...ids] = createTasksOnTrain({ limits: { concurrency: 4, retry_backoff_secs: 0 } }, [
    "a",
    "b",
    "c",
    "d",
  ]);
  const trainSizes = expectedSizes.map(() => {
    const { members } = builder.trains.get(builder.getTask(ids[0]).gate.job.token);
    builder.finishJob(ids[0], state);
    return members.length;
  });
  expect(trainSizes).toEqual(expectedSizes);
  expect(ids.slice(0, 4).map((id) => builder.getTask(id).gate.hold !== null)).toEqual([true, false, false, false]);
});

test("a commit that failed its commands is verified again outside a batch", () => {
  const [builder, taskA] = createRunningTasks({ limits: { max_auto_rework: 0 } });
  builder.finishAttemptAndGate(taskA, { fault: createGateFailure("commands") });
  builder.setRemoteTips({ main: createFakeSha("d") }).runPass();
  expect(builder.getTask(taskA).status).toMatchObject({ name: "review.verifying", alone: true });
});

describe.each([
  ["verify", "verify", createVerifyingTask],
  ["integration", "train", (config) => createTasksOnTrain(config, ["a"])],
])("the record of a %s gate", (name, job, createFixture) => {
  test("started and running: no second gate", () => {
    const [builder, taskA] = createFixture();
    expect([builder.getTask(taskA).gate.status, builder.runPass()]).toEqual(["started", []]);
    expect(builder.finishJob(taskA, { ...RUNNING_GATE, alive: true })).toEqual([]);
  });

  test("no_record: reported once, and no gate starts until the config changes", () => {
    const [builder, taskA] = createFixture();
    const text = `${taskA} ${name} cannot run: its gate exited without a record`;
    expect(builder.finishJob(taskA)).toEqual([text]);
    expect([builder.getTask(taskA).gate.status, builder.advanceClock(1e6).runPass()]).toEqual(["no_record", []]);
    expect(builder.formatSummary()[2]).toMatch(`  ${text}; run: radian arc `);
    builder.configHash = "edited";
    expect(builder.runPass()).toEqual([`${job} ${taskA}`]);
  });

  test("died: restarted until max_gate_deaths, and new inputs reset the count", () => {
    const [builder, taskA] = createFixture({ limits: { max_gate_deaths: 2 } });
    const expectedRestartLines = [`${taskA} ${name} will run again: its gate died`, `${job} ${taskA}`];
    expect(builder.finishJob(taskA, RUNNING_GATE)).toEqual(expectedRestartLines);
    expect(builder.listEffects("recover")).toHaveLength(1);
    expect(builder.finishJob(taskA, RUNNING_GATE)).toEqual([
      `${taskA} ${name} cannot run: its gate died after it started`,
    ]);
    expect([builder.getTask(taskA).gate.status, builder.runPass()]).toEqual(["died", []]);
    builder.configHash = "edited";
    builder.runPass();
    expect(builder.finishJob(taskA, RUNNING_GATE)).toEqual(expectedRestartLines);
  });

  test("interrupted: restarted by the next loop, with no crash counted", () => {
    const [builder, taskA] = createFixture({ limits: { max_gate_deaths: 1 } });
    builder.mayLaunch = false;
    builder.finishJob(taskA, { ...RUNNING_GATE, stopped: true });
    expect(builder.getTask(taskA).gate).toMatchObject({ status: "interrupted", crash_count: 0 });
    builder.mayLaunch = true;
    expect(builder.runPass()).toEqual([`${job} ${taskA}`]);
  });

  test.each([{}, RUNNING_GATE, { readError: "it is damaged" }])("a reboot counts no crash with %o", (state) => {
    const [builder, taskA] = createFixture({ limits: { max_gate_deaths: 1 } });
    expect(builder.finishJob(taskA, { ...state, rebooted: true }).at(-1)).toBe(`${job} ${taskA}`);
    expect(builder.getTask(taskA).gate).toMatchObject({ crash_count: 0, error_count: 0 });
  });

  test.each([{}, RUNNING_GATE])("a reboot releases the hold of a gate that the shutdown ended with %o", (state) => {
    const [builder, taskA] = createFixture({ limits: { max_gate_deaths: 1 } });
    expect(builder.finishJob(taskA, state)).toEqual([expect.stringContaining("cannot run")]);
    builder.bootId = "next boot";
    expect(builder.runPass()).toEqual([`${taskA} ${name} will run again: its gate was interrupted`, `${job} ${taskA}`]);
    expect(builder.getTask(taskA).gate.crash_count).toBe(0);
    expect(builder.finishJob(taskA, state)).toEqual([expect.stringContaining("cannot run")]);
  });

  test("a reboot resets the crash count of a gate that was restarted during the shutdown", () => {
    const [builder, taskA] = createFixture();
    builder.finishJob(taskA, RUNNING_GATE);
    builder.bootId = "next boot";
    builder.finishJob(taskA, { ...RUNNING_GATE, rebooted: true });
    expect(builder.getTask(taskA).gate).toMatchObject({ status: "started", crash_count: 0 });
  });

  test("stopped before writing a record: reported as no_record", () => {
    const [builder, taskA] = createFixture();
    expect(builder.finishJob(taskA, { stopped: true })).toEqual([
      `${taskA} ${name} cannot run: its gate exited without a record`,
    ]);
  });

  test("refused: held with the gate's reason", () => {
    const [builder, taskA] = createFixture();
    const refusal = { status: "refused", reason: "no such stage", branch_moved: false };
    expect(builder.finishJob(taskA, { gate: refusal })).toEqual([`${taskA} ${name} cannot run: no such stage`]);
    expect([builder.getTask(taskA).gate.status, builder.advanceClock(1e6).runPass()]).toEqual(["refused", []]);
  });

  test("error: an outage is retried indefinitely, and three consecutive failures hold the gate", () => {
    const [builder, taskA] = createFixture();
    for (const cause of [...Array(5).fill("unreachable"), "failure", "failure"]) {
      expect(builder.finishJob(taskA, createGateError(cause))).toEqual([`${taskA} ${name} will run again: gate error`]);
      expect(builder.advanceClock(300).runPass()).toEqual([`${job} ${taskA}`]);
    }
    expect(builder.finishJob(taskA, createGateError("failure"))).toEqual([`${taskA} ${name} cannot run: gate error`]);
    expect(builder.getTask(taskA).gate.status).toBe("error");
  });
});

describe("verification", () => {
  test("a moved branch holds the gate until the branch is reset to head_sha", () => {
    const [builder, taskA] = createVerifyingTask();
    builder.finishJob(taskA, { gate: { status: "refused", reason: "the branch moved", branch_moved: true } });
    expect(listPolledBranches(builder)).toEqual([`work/${taskA}`]);
    expect(builder.setRemoteTips({ [`work/${taskA}`]: createFakeSha(1) }).runPass()).toEqual([]);
    expect(builder.setRemoteTips({ [`work/${taskA}`]: HEAD_SHA }).runPass()).toEqual([`verify ${taskA}`]);
  });

  test("an unauthorized reviewer suggests the reverify command", () => {
    const [builder, taskA] = createVerifyingTask();
    builder.finishJob(taskA, createGateError("unauthorized"));
    expect(builder.getBlockReason(taskA).command).toBe(`reverify ${taskA}`);
  });

  test("changed verdicts return a verified task to review.verifying", () => {
    const [builder, taskA] = createVerifyingTask();
    builder.finishGate(taskA);
    expect(builder.getTask(taskA).gate.status).toBe("done");
    builder.verdictDigests.set(taskA, "edited");
    expect(builder.runPass()).toEqual([`${taskA} -> review.verifying (its verdicts changed)`, `verify ${taskA}`]);
    expect(builder.getTask(taskA).status.discard).toBe(true);
  });

  test("a protected path waits for the owner even at auto merge", () => {
    const [builder, taskA] = createRunningTasks();
    expect(builder.finishAttemptAndGate(taskA, { protected_paths: ["db.sql"] })).toEqual([
      `${taskA}-1 verified -> review.awaiting_human`,
    ]);
    expect(builder.getBlockReason(taskA)).toEqual({
      reason: "waiting for you: it touches protected paths (db.sql)",
      command: `merge ${taskA}`,
    });
  });
});

describe("automatic rework", () => {
  test("a command failure is requeued with its log, and at the limit only that task is blocked", () => {
    const [builder, taskA, plan] = createRunningTasks({ limits: { max_auto_rework: 1 } });
    expect(builder.finishAttemptAndGate(taskA, { fault: createGateFailure("commands") })).toEqual([
      `${taskA} verify failed -> review.rework_pending: commands failed`,
      `${taskA} commands failure -> todo.ready (automatic rework 1 of 1)`,
      `attempt ${taskA}`,
    ]);
    expect(builder.getTask(taskA).rework_notes[0]).toMatch(/the log.*Do not weaken/s);
    expect(builder.finishAttemptAndGate(taskA, { fault: createGateFailure("commands") })).toHaveLength(1);
    expect([builder.getBlockReason(taskA).command, builder.plans.get(plan).auto]).toEqual([`rework ${taskA}`, "merge"]);
    expect(builder.getBlockReason(taskA).reason).toBe(
      "commands failed, after 1 automatic rework (limits.max_auto_rework)",
    );
  });

  test("a delivery failure is requeued", () => {
    const [builder, taskA] = createRunningTasks();
    expect(builder.finishAttempt(taskA, "delivery")[1]).toBe(
      `${taskA} delivery failure -> todo.ready (automatic rework 1 of 2)`,
    );
  });

  test("a review failure past the limit pauses the plan, once", () => {
    const [builder, taskA, plan] = createRunningTasks({ limits: { max_auto_rework: 0 } });
    const reason = `${taskA} used 0 automatic reworks and [limits] max_auto_rework is 0`;
    expect(builder.finishAttemptAndGate(taskA, { fault: createGateFailure("review") })[1]).toBe(
      `${plan} -> auto off: ${reason}`,
    );
    expect(builder.formatSummary()[1]).toBe(
      `${plan} (auto off): paused, ${reason}; run: radian arc auto ${plan} merge`,
    );
    expect(builder.updateItem(plan, { auto: "merge", paused: null }).runPass()).toEqual([]);
  });

  test.each([
    ["at auto off", {}, "off", "commands"],
    ["for a cause that gate.auto_rework omits", { gate: { auto_rework: ["review"] } }, "merge", "commands"],
    ["for control files", {}, "merge", "control_files"],
    ["for a red main", {}, "merge", "red_main"],
    ["for an unusable review", {}, "merge", "review_unusable"],
  ])("does not run %s", (_, config, autoLevel, cause) => {
    const [builder, taskA, plan] = createRunningTasks(config);
    builder.updateItem(plan, { auto: autoLevel }).finishAttemptAndGate(taskA, { fault: createGateFailure(cause) });
    expect(builder.getTaskState(taskA)).toBe("review.rework_pending");
  });

  test("consecutive conflicts have a separate limit", () => {
    const [builder, taskA] = createRunningTasks({ limits: { max_conflict_rework: 1 } });
    const finishWithConflict = () => builder.finishAttemptAndGate(taskA, { fault: createGateFailure("conflict") })[0];
    expect(finishWithConflict()).toBe(`${taskA} conflict with main -> todo.ready (automatic rework)`);
    builder.finishAttemptAndGate(taskA, { fault: createGateFailure("commands") });
    expect(finishWithConflict()).toBe(`${taskA} conflict with main -> todo.ready (automatic rework)`);
    expect(finishWithConflict()).toMatch(
      `${taskA} conflict with main -> review.rework_pending: conflict failed; the task had 1 `,
    );
    expect(builder.getTask(taskA).counts).toMatchObject({ auto_reworks: 1, retries: 0 });
  });
});

describe("automatic reverify", () => {
  function createFailedTask(cause = "commands") {
    const [builder, taskA, plan] = createRunningTasks({ gate: { auto_rework: [] }, limits: { max_auto_reverify: 1 } });
    builder.finishAttemptAndGate(taskA, { fault: createGateFailure(cause) });
    return [builder, taskA, plan];
  }

  test("waits for main to advance, then starts an attempt that runs no worker and uses no retry", () => {
    const [builder, taskA] = createFailedTask();
    expect([listPolledBranches(builder), builder.setRemoteTips({ main: MAIN_SHA }).runPass()]).toEqual([["main"], []]);
    expect(builder.setRemoteTips({ main: createFakeSha(1) }).runPass()).toEqual([
      `${taskA} main moved (1111111) -> auto reverify`,
      `verify ${taskA}`,
    ]);
    expect(builder.getTask(taskA)).toMatchObject({
      attempt: 2,
      head_sha: HEAD_SHA,
      counts: { retries: 0, auto_reworks: 0 },
    });
  });

  test("runs once for a pair of head and main, and reports the limit once for each", () => {
    const [builder, taskA] = createFailedTask();
    builder.setRemoteTips({ main: createFakeSha(1) }).runPass();
    builder.finishGate(taskA, { fault: createGateFailure("commands", createFakeSha(1)) });
    expect(builder.setRemoteTips({ main: createFakeSha(1) }).runPass()).toEqual([]);
    const reason = "the task used 1 automatic reverifies and [limits] max_auto_reverify is 1";
    for (const digit of ["2", "3"]) {
      const line = `${taskA} main moved (${digit.repeat(7)}) -> auto reverify limit reached: ${reason}`;
      expect(builder.setRemoteTips({ main: createFakeSha(digit) }).runPass()).toEqual([line]);
      expect(builder.setRemoteTips({ main: createFakeSha(digit) }).runPass()).toEqual([]);
    }
    expect(builder.getBlockReason(taskA).reason).toBe(`commands failed; it is not verified again, as ${reason}`);
  });

  test("a red_main failure is reverified for every new main, without a limit", () => {
    const [builder, taskA] = createFailedTask("red_main");
    for (const digit of [1, 2, 3]) {
      expect(builder.setRemoteTips({ main: createFakeSha(digit) }).runPass()).toContain(`verify ${taskA}`);
      builder.finishGate(taskA, { fault: createGateFailure("red_main", createFakeSha(digit)) });
    }
    expect(builder.getTask(taskA).counts.auto_reverifies).toBe(0);
  });

  test("a red_main failure is reverified once when the config changes", () => {
    const [builder, taskA] = createFailedTask("red_main");
    builder.configHash = "fixed";
    expect(builder.runPass()).toEqual([`${taskA} -> review.verifying (config.toml changed)`, `verify ${taskA}`]);
    builder.finishGate(taskA, { fault: createGateFailure("red_main") });
    expect(builder.runPass()).toEqual([]);
    expect(builder.getTaskState(taskA)).toBe("review.rework_pending");
  });

  test("a poll from before the failure is ignored", () => {
    const [builder, taskA] = createRunningTasks({ gate: { auto_rework: [] } });
    builder.setRemoteTips({ main: createFakeSha(1) }).advanceClock(1);
    expect(builder.finishAttemptAndGate(taskA, { fault: createGateFailure("commands") })).toHaveLength(1);
  });

  test.each([
    ["at auto off", "commands", "off"],
    ["for a review failure", "review", "merge"],
  ])("does not run %s, and the remote is not polled", (_, cause, autoLevel) => {
    const [builder, , plan] = createFailedTask(cause);
    builder.updateItem(plan, { auto: autoLevel });
    expect([listPolledBranches(builder), builder.setRemoteTips({ main: createFakeSha(1) }).runPass()]).toEqual([
      [],
      [],
    ]);
  });
});
