import { describe, expect, test } from "vitest";
import { createTestChange } from "../../src/model/test-changes.ts";
import { applyPushOutcome, recordLandingOutage } from "../../src/model/transitions/landing.ts";
import { requestTaskCancellation } from "../../src/model/transitions/task.ts";
import {
  createFakeSha,
  createGateFailure,
  createRunningTasks,
  createTasksOnTrain,
  MAIN_SHA,
  SnapshotBuilder,
} from "./snapshot-builder.ts";

const listStartedTrains = (builder) => builder.listEffects("train").map(({ members }) => members.map(({ id }) => id));

function resolveLanding(builder, id, pushOutcome) {
  builder.landingTrainTokens.clear();
  builder.jobs.clear();
  const train = builder.trains.get(builder.getTask(id).status.landing.train.token);
  if (pushOutcome.outcome === "unreachable")
    builder.trains.set(train.id, recordLandingOutage(train, pushOutcome.message, builder));
  else
    builder.updateItem(
      id,
      applyPushOutcome(builder.getTask(id), { base_sha: train.push?.base_sha, ...pushOutcome }, builder),
    );
  return builder.runPass();
}

describe("trains", () => {
  test("auto merge approves as auto, and starts the train", () => {
    const [builder, taskA] = createRunningTasks();
    expect(builder.finishAttemptAndGate(taskA).slice(1)).toEqual([
      `${taskA} approved -> review.integrating (${taskA}-1)`,
      `train ${taskA}`,
    ]);
    expect(builder.listEffects("approve")[0].task.status.approver).toBe("auto");
  });

  test("a train has up to max_batch members in claim order, and the other tasks are queued", () => {
    const [builder, taskA, taskB, taskC] = createTasksOnTrain({ integration: { max_batch: 2 } }, ["a", "b", "c"]);
    expect([listStartedTrains(builder), builder.getBlockReason(taskC).reason]).toEqual([
      [[taskA, taskB]],
      "waiting for the next train",
    ]);
    expect(builder.finishTrain({ [taskA]: "passed", [taskB]: "passed" })).toEqual([]);
    expect(builder.listEffects("land")).toMatchObject([
      { push: true, train: { target: "main", members: [taskA, taskB] } },
    ]);
    resolveLanding(builder, taskA, { outcome: "merged" });
    expect(resolveLanding(builder, taskB, { outcome: "merged" })).toEqual([`train ${taskC}`]);
  });

  test("the members of a train share a gate profile, and each target has a separate train", () => {
    const config = {
      flows: { docs: { gate_profile: "light" } },
      gate: { profiles: { default: { commands: [] }, light: { commands: [] } } },
    };
    const builder = new SnapshotBuilder({ ...config, limits: { concurrency: 4 } });
    const [mainPlan, sidePlan] = [builder.addPlan("run"), builder.addPlan("run", { settings: { onto: "side" } })];
    const ids = [[mainPlan], [mainPlan, "docs"], [mainPlan], [sidePlan]].map(([plan, flow]) =>
      builder.addTask(plan, "t", { flow }),
    );
    builder.runPass();
    for (const id of ids) builder.finishAttemptAndGate(id);
    builder.updateItem(mainPlan, { auto: "merge" }).updateItem(sidePlan, { auto: "merge" }).runPass();
    expect(listStartedTrains(builder)).toEqual([[ids[0], ids[2]], [ids[3]]]);
  });

  test("after a failure the prefix lands, the failing member is reworked, and the rest stay approved", () => {
    const [builder, taskA, taskB, taskC] = createTasksOnTrain({}, ["a", "b", "c"]);
    const [line] = builder.finishTrain({
      [taskA]: "passed",
      [taskB]: createGateFailure("commands"),
      [taskC]: "deferred",
    });
    expect(line).toBe(`${taskB} integration failed -> review.rework_pending: commands failed`);
    expect([taskA, taskB, taskC].map(builder.getTaskState)).toEqual([
      "review.ready_to_merge",
      "doing.running",
      "review.integrating",
    ]);
  });

  test("a member whose paths became protected after verification needs the owner's approval", () => {
    const [builder, taskA, taskB] = createTasksOnTrain();
    const members = [taskA, taskB].map((task) => ({
      task,
      outcome: "passed",
      protected_paths: task === taskA ? ["a.sql"] : [],
    }));
    const result = { kind: "train", base_sha: MAIN_SHA, top_sha: createFakeSha("c"), members };
    expect(builder.finishJob(taskA, { gate: { status: "done", result } })).toEqual([
      `train ${taskB}`,
      `${taskA} -> review.awaiting_human (it touches protected paths)`,
    ]);
    expect([builder.listEffects("land"), builder.getBlockReason(taskA).command]).toEqual([[], `merge ${taskA}`]);
  });

  test("a member in which the train finds a new test change needs the owner's approval", () => {
    const [builder, task] = createTasksOnTrain({}, ["a"]);
    const new_test_changes = [createTestChange("test_deleted", "a.test.js")];
    const members = [{ task, outcome: "passed", new_test_changes }];
    const result = { kind: "train", base_sha: MAIN_SHA, top_sha: createFakeSha("c"), members };
    expect(builder.finishJob(task, { gate: { status: "done", result } })).toEqual([
      `${task} -> review.awaiting_human (it changes the tests that judge it)`,
    ]);
    expect([builder.listEffects("land"), builder.getBlockReason(task).command]).toEqual([
      [],
      expect.stringContaining(`rework ${task} --note`),
    ]);
  });

  test("a member whose branch moved is verified again", () => {
    const [builder, taskA] = createTasksOnTrain({}, ["a"]);
    expect(builder.finishTrain({ [taskA]: "moved" })).toEqual([
      `${taskA} -> review.verifying (its branch moved)`,
      `verify ${taskA}`,
    ]);
  });

  test.each([
    ["is cancelled", (builder, id) => builder.updateItem(id, requestTaskCancellation(builder.getTask(id), builder))],
    ["changes outside arc", (builder, id) => builder.externallyEditedIds.add(id)],
    ["has its verdicts changed", (builder, id) => builder.verdictDigests.set(id, "edited")],
  ])("when a member %s during the tests, nothing lands and the other members are restacked", (_, change) => {
    const [builder, taskA, taskB] = createTasksOnTrain();
    change(builder, taskB);
    builder.finishTrain({ [taskA]: "passed", [taskB]: "passed" });
    expect([builder.listEffects("land"), listStartedTrains(builder)]).toEqual([[], [[taskA]]]);
  });

  test("a scoped merge excludes a task whose verdicts changed", () => {
    const [builder, taskA, taskB] = createTasksOnTrain();
    builder.scope = new Set([taskA]);
    builder.verdictDigests.set(taskB, "edited");
    builder.finishTrain({ [taskA]: "passed", [taskB]: "passed" });
    expect(listStartedTrains(builder)).toEqual([[taskA]]);
  });

  test("a train that ran under another config does not land", () => {
    const [builder, taskA] = createTasksOnTrain({}, ["a"]);
    builder.configHash = "edited";
    expect([builder.finishTrain({ [taskA]: "passed" }), builder.listEffects("land")]).toEqual([
      [`${taskA} integration will run again: config.toml changed while it ran`, `train ${taskA}`],
      [],
    ]);
  });

  test("pausing a plan withdraws automatic approvals and keeps the owner's", () => {
    const [builder, taskA, taskB, plan] = createTasksOnTrain();
    builder
      .updateItem(taskA, { status: { ...builder.getTask(taskA).status, approver: "owner" } })
      .updateItem(plan, { auto: "off" });
    expect(builder.finishTrain({ [taskA]: "passed", [taskB]: "passed" })).toEqual([
      `${taskB} -> review.awaiting_human (its plan left auto merge)`,
      `train ${taskA}`,
    ]);
    expect(builder.listEffects("land")).toEqual([]);
  });

  test("the flaky runs of a train are stored once, also if nothing lands", () => {
    const [builder, taskA, taskB] = createTasksOnTrain();
    const flaky_runs = [{ line: "npm test", passed: true, flaky: true, failure_count: 1 }];
    const members = [taskA, taskB].map((task) => ({ task, outcome: "deferred" }));
    const result = { kind: "train", base_sha: MAIN_SHA, top_sha: null, members, flaky_runs };
    builder.finishJob(taskA, { gate: { status: "done", result } });
    expect([taskA, taskB].map((id) => builder.getTask(id).train_runs)).toEqual([flaky_runs, undefined]);
  });

  test("only consecutive crashes hold a train", () => {
    const [builder, taskA] = createTasksOnTrain({ limits: { max_gate_deaths: 2 } }, ["a"]);
    const crashGate = () => builder.finishJob(taskA, { gate: { status: "running" } }).at(-1);
    expect(crashGate()).toBe(`train ${taskA}`);
    builder.finishTrain({ [taskA]: "deferred" });
    expect(crashGate()).toBe(`train ${taskA}`);
    expect(crashGate()).toBe(`${taskA} integration cannot run: its gate died after it started`);
  });

  test("a held train runs again when main advances", () => {
    const [builder, taskA] = createTasksOnTrain({}, ["a"]);
    builder.finishJob(taskA);
    expect(builder.setRemoteTips({ main: MAIN_SHA }).runPass()).toEqual([]);
    expect(builder.setRemoteTips({ main: createFakeSha(1) }).runPass()).toEqual([`train ${taskA}`]);
  });
});

describe("a recorded landing", () => {
  function createRecordedLanding() {
    const [builder, taskA, plan] = createTasksOnTrain({}, ["a"]);
    builder.finishTrain({ [taskA]: "passed" });
    return [builder, taskA, plan];
  }

  test("is not resolved while its lock is held, even if the plan is cancelled, and is then resolved without a push", () => {
    const [builder, taskA, plan] = createRecordedLanding();
    builder.jobs.clear();
    builder.updateItem(plan, { status: "cancelled", auto: "off" }).runPass();
    expect([builder.getTaskState(taskA), builder.effects]).toEqual(["review.ready_to_merge", []]);
    builder.landingTrainTokens.clear();
    builder.runPass();
    expect(builder.listEffects("land")).toMatchObject([{ push: false }]);
  });

  test("is restacked at once when main advanced, and waits for the owner after ten lost races", () => {
    const [builder, taskA] = createRecordedLanding();
    for (let lossCount = 1; lossCount < 10; lossCount++) {
      expect(resolveLanding(builder, taskA, { outcome: "missed" })).toEqual([`train ${taskA}`]);
      builder.finishTrain({ [taskA]: "passed" });
    }
    expect(resolveLanding(builder, taskA, { outcome: "missed" })).toEqual([]);
    for (const digit of [1, 2]) expect(builder.setRemoteTips({ main: String(digit).repeat(40) }).runPass()).toEqual([]);
    expect(builder.getBlockReason(taskA)).toEqual({
      reason: expect.stringMatching(/10 test runs.*--onto.*pull request/),
      command: `merge ${taskA}`,
    });
  });

  test("has independent backoff counts for outages and lost races", () => {
    const [builder, taskA] = createRecordedLanding();
    for (const _ of [1, 2, 3, 4, 5]) resolveLanding(builder, taskA, { outcome: "unreachable", message: "no route" });
    for (const _ of [1, 2]) {
      expect(resolveLanding(builder, taskA, { outcome: "missed" })).toEqual([`train ${taskA}`]);
      builder.finishTrain({ [taskA]: "passed" });
    }
    resolveLanding(builder, taskA, { outcome: "unreachable", message: "no route" });
    builder.advanceClock(10).runPass();
    expect(builder.listEffects("land")).toMatchObject([{ push: false }]);
  });

  test("that the remote refused is held until main advances", () => {
    const [builder, taskA] = createRecordedLanding();
    resolveLanding(builder, taskA, { outcome: "refused", message: "approval required" });
    expect(builder.setRemoteTips({ main: MAIN_SHA }).runPass()).toEqual([]);
    expect(builder.getBlockReason(taskA)).toEqual({
      reason: `${taskA} integration cannot run: the remote refused the push: approval required`,
      command: `merge ${taskA}`,
    });
    expect(builder.setRemoteTips({ main: createFakeSha(1) }).runPass()).toEqual([`train ${taskA}`]);
  });

  test("has a train record, which is rebuilt if it is lost and deleted once no task refers to it", () => {
    const [builder, taskA] = createRecordedLanding();
    expect([...builder.trains.values()]).toMatchObject([
      { target: "main", members: [taskA], push: { base_sha: MAIN_SHA } },
    ]);
    builder.trains.clear();
    builder.landingTrainTokens.clear();
    builder.runPass();
    expect(builder.listEffects("land")[0]).toMatchObject({ push: false, train: { members: [taskA], push: null } });
    resolveLanding(builder, taskA, { outcome: "merged" });
    expect(builder.trains.size).toBe(0);
  });

  test("stays recorded during an outage", () => {
    const [builder, taskA] = createRecordedLanding();
    resolveLanding(builder, taskA, { outcome: "unreachable", message: "no route" });
    expect([builder.getTaskState(taskA), builder.effects]).toEqual(["review.ready_to_merge", []]);
    builder.advanceClock(10).runPass();
    expect(builder.listEffects("land")).toMatchObject([{ push: false }]);
  });
});

test.each([true, false])("suggestions wait for the plan's last task (propose_followups = %s)", (propose_followups) => {
  const [builder, taskA, plan] = createRunningTasks({ gate: { review: { propose_followups } } });
  builder.updateItem(plan, { suggestions: [{ task: taskA, finding: { text: "Rename it." } }] }).runPass();
  expect(builder.listEffects("follow_up")).toEqual([]);
  builder.updateItem(taskA, { status: { name: "done.merged" } }).runPass();
  expect([builder.listEffects("follow_up").length, builder.plans.get(plan).suggestions]).toEqual([
    Number(propose_followups),
    [],
  ]);
});

test("a task keeps the suggestions of every review round, without duplicates", () => {
  const [builder, taskA] = createRunningTasks();
  builder.finishAttemptAndGate(taskA, {
    fault: createGateFailure("review"),
    suggestions: [{ text: "One." }, { text: "Two.", line: 1 }],
  });
  builder.finishAttemptAndGate(taskA, { suggestions: [{ text: "Two.", line: 5 }, { text: "Three." }] });
  expect(builder.getTask(taskA).suggestions).toEqual([{ text: "One." }, { text: "Two.", line: 5 }, { text: "Three." }]);
});
