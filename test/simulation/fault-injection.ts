// The random events of a simulation: scheduler steps, crashes, outages, external pushes and the owner's commands.

import { DecisionBuilder } from "../../src/loop/decision-builder.ts";
import { grantApproval } from "../../src/loop/steps/approve.ts";
import { isAwaitingAnswer } from "../../src/model/messages.ts";
import { AGENT_OUTAGE_CAUSES } from "../../src/model/records.ts";
import { hasStatus, isMergedOrCancelled } from "../../src/model/task.ts";
import { isActionAllowed } from "../../src/model/task-actions.ts";
import { addOwnerMessage, answerQuestion } from "../../src/model/transitions/messages.ts";
import {
  claimReverification,
  holdForRework,
  requestTaskCancellation,
  requeueForRework,
} from "../../src/model/transitions/task.ts";
import { formatWorkerId } from "../../src/model/workers.ts";

const isInReview = (task) => task.status.name.startsWith("review.") && !hasStatus(task, "review.ready_to_merge");

export function approveTask(system, id) {
  const snapshot = system.readSnapshot();
  const builder = new DecisionBuilder(snapshot);
  grantApproval(builder, snapshot.tasks.get(id), "owner");
  system.applyDecision(snapshot, builder.buildDecision());
}

/** Returns an event in which the owner applies `transition` to a random task that satisfies `predicate`. */
const createOwnerEvent = (predicate, transition) => (system) => {
  const task = system.random.pick([...system.tasks.values()].filter(predicate));
  if (task) system.writeRecord(transition(task, system));
};

const createPlanEvent = (change) => (system) => {
  const plan = system.random.pick([...system.plans.values()].filter(({ status }) => status !== "cancelled"));
  if (plan) system.writeRecord({ ...plan, ...change(system.random) });
};

function killJob(system, corruptsRecord) {
  const job = system.random.pick(system.listLiveJobs());
  if (!job) return;
  const isFinished = job.attempt || (job.gate && job.gate.status !== "running");
  Object.assign(
    job,
    { alive: false, hasOrphans: !isFinished },
    corruptsRecord && { gate: null, readError: "the record is truncated" },
  );
}

/** Pairs of a relative weight and an event. */
/** Models an outage of a built-in agent that another repository of the user reports. */
function addSharedCooldown(system) {
  const { now, random } = system;
  const retryTime = new Date(now + random.pick([10_000, 1_000_000])).toISOString();
  const delay = { cause: random.pick(AGENT_OUTAGE_CAUSES), reason: "shared", until: retryTime };
  system.sharedCooldowns.set(formatWorkerId({ flow: random.pick(["agent", "strong"]) }), delay);
}

export const EVENTS = [
  [0.1, addSharedCooldown],
  [30, (system) => system.applyDecision(system.readSnapshot())],
  [40, (system) => system.listLiveJobs().length > 0 && system.advanceJob(system.random.pick(system.listLiveJobs()))],
  [
    20,
    (system) =>
      system.operations.size > 0 && system.advanceOperation(system.random.pick([...system.operations.keys()])),
  ],
  [4, (system) => system.pollRemote()],
  [3, (system) => (system.now += system.random.pick([1000, 20_000, 7_200_000]))],
  // An owner's command reads a snapshot concurrently with the loop, and applies its decision later.
  [
    3,
    (system) => (system.staleSnapshot = system.readSnapshot(new Set([system.random.pick([...system.tasks.keys()])]))),
  ],
  [3, (system) => system.staleSnapshot && system.applyDecision(system.staleSnapshot)],
  [2, (system) => killJob(system, false)],
  [0.5, (system) => killJob(system, true)],
  // The loop crashes during a decision or between two decisions.
  [
    3,
    (system) => {
      system.applyDecision(system.readSnapshot(), undefined, system.random.pick([0, 1, 2, 3, 5]));
      system.operations.clear();
      system.remoteView = null;
    },
  ],
  [2, (system) => system.deliverPush(system.random.pick([...system.pendingPushes.keys()]))],
  [1.5, ({ remote, random }) => (remote.reachable = random.nextBoolean(0.7))],
  [1, ({ remote, now }) => remote.setBranchTip("main", remote.createCommit([remote.getTip()], [`external-${now}`]))],
  [
    0.5,
    ({ remote }) => {
      remote.failingChanges.add("external");
      remote.setBranchTip(
        "main",
        remote.createCommit(
          [remote.getTip()],
          [remote.getTree(remote.getTip()).has("external") ? "fix:external" : "external"],
        ),
      );
    },
  ],
  [
    0.3,
    ({ remote, random, tasks }) => {
      const task = random.pick([...tasks.values()].filter(isInReview).filter(({ branch }) => remote.getTip(branch)));
      if (task) remote.setBranchTip(task.branch, remote.createCommit([remote.getTip(task.branch)], ["manual-commit"]));
    },
  ],
  [0.3, ({ verdicts, random }) => verdicts.size > 0 && verdicts.set(random.pick([...verdicts.keys()]), "changed")],
  [
    3,
    (system) => {
      const task = system.random.pick(
        [...system.tasks.values()].filter((task) => hasStatus(task, "review.awaiting_human")),
      );
      if (task) approveTask(system, task.id);
    },
  ],
  [
    0.4,
    createOwnerEvent(
      (task) => !isMergedOrCancelled(task) && !hasStatus(task, "review.ready_to_merge"),
      (task, { transitionContext }) => requestTaskCancellation(task, transitionContext),
    ),
  ],
  [
    0.5,
    createOwnerEvent(isInReview, (task, { transitionContext }) =>
      holdForRework(task, { cause: "rejected", reason: "no" }, transitionContext),
    ),
  ],
  [1.5, createOwnerEvent(isAwaitingAnswer, (task) => answerQuestion(task, "this one", "owner"))],
  [
    1,
    createOwnerEvent(
      (task) => isActionAllowed("tell", task.status.name),
      (task) => addOwnerMessage(task, "hurry"),
    ),
  ],
  [0.7, createOwnerEvent(isInReview, (task) => requeueForRework(task, "again"))],
  [
    0.5,
    createOwnerEvent(
      (task) => isInReview(task) && task.head_sha && task.base_sha,
      (task) => claimReverification(task, { rerun: true }),
    ),
  ],
  [1, createPlanEvent((random) => ({ auto: random.pick(["off", "run", "merge", "merge"]), paused: null }))],
  [0.3, createPlanEvent((random) => ({ priority: random.pick(["P0", "P5"]) }))],
  [0.06, createPlanEvent(() => ({ status: "cancelled", auto: "off" }))],
];
