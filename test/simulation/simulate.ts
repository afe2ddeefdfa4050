import { formatBacklogSummary } from "../../src/loop/summary.ts";
import { getNextCommand } from "../../src/model/block-reason-format.ts";
import { getBlockReason } from "../../src/model/block-reasons.ts";
import { configSchema } from "../../src/model/config.ts";
import { formatId } from "../../src/model/ids.ts";
import { createPlanRecord } from "../../src/model/plan.ts";
import { willAdvance } from "../../src/model/progress.ts";
import { computeSchedulerUsage } from "../../src/model/scheduler-usage.ts";
import {
  createTaskRecord,
  hasStatus,
  isMergedOrCancelled,
  isTaskInProgress,
  taskSchema,
} from "../../src/model/task.ts";
import { createSeededRandom } from "../support/random.mjs";
import { approveTask, EVENTS } from "./fault-injection.ts";
import { FORGE_EVENTS, PullRequestSystem } from "./pull-request-system.ts";
import { assertInvariant, SimulatedSystem } from "./simulated-system.ts";

const FAULT_INJECTION_STEPS = 250;
const MAX_RECOVERY_ROUNDS = 400;
const expandWeights = (events) => events.flatMap(([weight, event]) => Array(Math.round(weight * 50)).fill(event));
/** The system and the events for each value of `integration.method`. */
const METHODS = {
  push: { System: SimulatedSystem, events: expandWeights(EVENTS) },
  pull_request: { System: PullRequestSystem, events: expandWeights([...EVENTS, ...FORGE_EVENTS]) },
};

/**
 * Injects faults, then runs until quiescent, and returns the final tasks. Throws an error that names `seed` if an
 * invariant is violated.
 */
export function simulate(seed, method = "push") {
  const system = createSystem(createSeededRandom(seed), method);
  try {
    for (let step = 0; step < FAULT_INJECTION_STEPS; step++) {
      system.now++;
      system.random.pick(METHODS[method].events)(system);
      checkStepInvariants(system);
    }
    runUntilQuiescent(system);
    checkFinalInvariants(system);
    system.checkForgeInvariants?.();
    return [...system.tasks.values()];
  } catch (error) {
    error.message = `seed ${seed}: ${error.message}`;
    throw error;
  }
}

function createSystem(random, method) {
  const limits = { concurrency: random.pick([1, 2, 4]), max_cost_usd: random.pick([undefined, undefined, 1]) };
  const system = new METHODS[method].System(
    random,
    configSchema.parse({
      limits,
      worker: {
        command: ["primary"],
        fallback_flows: random.pick([[], ["agent"], ["script", "agent"]]),
        escalation_flow: random.pick([undefined, "strong"]),
      },
      flows: {
        agent: { exec_args: [], concurrency: 1 },
        script: { command: ["script"] },
        strong: { exec_args: ["--model", "strong"] },
      },
      gate: { profiles: { default: { commands: random.pick([[], ["test"], ["test"]]) } } },
      integration: { method, max_batch: random.pick([1, 3, 16]) },
    }),
  );
  const createdAt = new Date(system.now).toISOString();
  for (const number of [1, 2]) {
    const plan = createPlanRecord(
      formatId("plan", number, "p"),
      { title: "p", max_cost_usd: random.pick([undefined, undefined, 3]) },
      "",
      createdAt,
    );
    system.writeRecord({
      ...plan,
      status: "confirmed",
      auto: random.pick(["run", "merge", "merge"]),
      start_after: random.pick(["merged", "verified", "delivered"]),
    });
  }
  const conflictRate = random.pick([0.05, 0.05, 0.6]);
  for (let number = 1; number <= 6; number++) {
    const [id, earlierTaskId] = [formatId("task", number, "t"), random.pick([...system.tasks.keys()])];
    const settings = { title: "t", after: [...system.tasks.keys()].filter(() => random.nextBoolean(0.2)) };
    const origin = {
      id,
      plan: random.pick([...system.plans.keys()]),
      settings,
      hash: "",
      brief_hash: "",
      follow_up: false,
    };
    system.writeRecord({ ...createTaskRecord(origin, createdAt), status: { name: "todo.ready" } });
    if (random.nextBoolean(0.15)) system.remote.failingChanges.add(id);
    if (earlierTaskId && random.nextBoolean(0.2)) system.remote.incompatiblePairs.push([id, earlierTaskId]);
    for (const otherId of system.tasks.keys())
      if (otherId !== id && random.nextBoolean(conflictRate)) system.remote.conflictingPairs.push([id, otherId]);
  }
  return system;
}

function checkStepInvariants({ tasks, landings, config }) {
  const agentTasks = [...tasks.values()].filter((task) => isTaskInProgress(task) && task.worker.flow === "agent");
  assertInvariant(
    agentTasks.length <= 1 || agentTasks.some((task) => task.messages.length > 0),
    "the flow agent exceeded its concurrency",
  );
  let runningCount = 0;
  for (const task of tasks.values()) {
    const state = task.status.name;
    if (isTaskInProgress(task)) runningCount++;
    assertInvariant(state !== "done.merged" || landings.has(task.id), `${task.id} is done.merged but is not on main`);
    // A person may merge a pull request in any state of its task, which then lags until the next poll.
    assertInvariant(
      !landings.has(task.id) || task.pull_request || hasStatus(task, "done.merged", "review.ready_to_merge"),
      `${task.id} is on main but has the status ${state}`,
    );
    assertInvariant(task.counts.retries <= config.limits.max_attempts, `${task.id} exceeded max_attempts`);
    assertInvariant(task.counts.auto_reworks <= config.limits.max_auto_rework, `${task.id} exceeded max_auto_rework`);
    assertInvariant(
      task.counts.auto_reverifies <= config.limits.max_auto_reverify,
      `${task.id} exceeded max_auto_reverify`,
    );
  }
  assertInvariant(
    runningCount <= config.limits.concurrency,
    `${runningCount} attempts are running, but the limit is ${config.limits.concurrency}`,
  );
}

/** Disables fault injection and runs until no record changes. The owner's only action is to approve tasks. */
function runUntilQuiescent(system) {
  system.injectsFaults = false;
  system.remote.reachable = true;
  for (let round = 0, idleRoundCount = 0; idleRoundCount < 3; round++) {
    if (round > MAX_RECOVERY_ROUNDS)
      assertInvariant(
        false,
        `not quiescent after ${round} rounds:\n${formatBacklogSummary(system.readSnapshot()).join("\n")}`,
      );
    system.now += 400_000;
    system.pollRemote();
    const hasChanges = system.applyDecision(system.readSnapshot());
    const [jobs, operations] = [system.listLiveJobs(), [...system.operations.keys()]];
    for (const job of jobs) system.advanceJob(job);
    for (const key of operations) system.advanceOperation(key);
    const unapprovedTask = [...system.tasks.values()].find((task) => hasStatus(task, "review.awaiting_human"));
    if (unapprovedTask) approveTask(system, unapprovedTask.id);
    checkStepInvariants(system);
    idleRoundCount = hasChanges || unapprovedTask || jobs.length + operations.length > 0 ? 0 : idleRoundCount + 1;
  }
}

function checkFinalInvariants(system) {
  assertInvariant(![...system.jobs.values()].some((job) => job.hasOrphans), "a dead job's processes were never killed");
  assertInvariant(system.trains.size === 0, "a train record was never deleted");
  const snapshot = system.readSnapshot();
  const usage = computeSchedulerUsage(snapshot);
  for (const task of system.tasks.values()) {
    assertInvariant(taskSchema.safeParse(task).success, `the record of ${task.id} fails schema validation`);
    assertInvariant(
      !willAdvance(snapshot, usage, task) && !task.cleanup_pending && task.jobs_to_stop.length === 0,
      `${task.id} has pending work in ${task.status.name}`,
    );
    if (isMergedOrCancelled(task)) continue;
    const blockReason = getBlockReason(snapshot, usage, task);
    assertInvariant(
      getNextCommand(blockReason, task) || ["dependency", "stack_conflict"].includes(blockReason.kind),
      `${task.id} is blocked in ${task.status.name} with no command: ${blockReason.kind}`,
    );
  }
}
