// Builds in-memory snapshots of plans, tasks and job states for `computeDecision`. Uses no files and no processes.
import { computeDecision } from "../../src/loop/decision.ts";
import { formatLoopEvent } from "../../src/loop/event-format.ts";
import { formatBacklogSummary } from "../../src/loop/summary.ts";
import { sortInClaimOrder } from "../../src/model/backlog.ts";
import { formatBlockReason, formatCommand, getNextCommand } from "../../src/model/block-reason-format.ts";
import { getBlockReason } from "../../src/model/block-reasons.ts";
import { configSchema } from "../../src/model/config.ts";
import { formatId } from "../../src/model/ids.ts";
import { createPlanRecord } from "../../src/model/plan.ts";
import { ZERO_USAGE } from "../../src/model/records.ts";
import { computeSchedulerUsage } from "../../src/model/scheduler-usage.ts";
import { createTaskRecord } from "../../src/model/task.ts";

export const createFakeSha = (digit) => String(digit).repeat(40);
export const [MAIN_SHA, HEAD_SHA, TOP_SHA] = [createFakeSha("a"), createFakeSha("b"), createFakeSha("c")];
export const createGateFailure = (cause, main_sha = MAIN_SHA) => ({
  cause,
  reason: `${cause} failed`,
  detail: "the log",
  main_sha,
});
export const createUsdUsage = (amountUsd) => ({ micros: amountUsd * 1e6, tokens: null });

const START_TIME = "2030-01-01T00:00:00.000Z";
const EMPTY_JOB_RECORDS = { attempt: null, gate: null, readError: null, execution: null };

export class SnapshotBuilder {
  now = Date.parse(START_TIME);
  configHash = "config";
  bootId = "boot";
  plans = new Map();
  tasks = new Map();
  archivedTotals = new Map();
  archivedStates = new Map();
  externallyEditedIds = new Set();
  corruptRecords = new Map();
  jobs = new Map();
  verdictDigests = new Map();
  landingTrainTokens = new Set();
  trains = new Map();
  sharedCooldowns = new Map();
  remote = null;
  scope = null;
  mayLaunch = true;
  stopping = false;
  /** The effects of the last `runPass` call. */
  effects = [];
  decisionCount = 0;

  constructor(config = {}) {
    this.config = configSchema.parse({ ...config, gate: { profiles: { default: { commands: [] } }, ...config.gate } });
  }

  addPlan(autoLevel = "merge", { settings, ...fields } = {}) {
    const id = formatId("plan", this.plans.size + 1, "plan");
    const plan = createPlanRecord(id, { title: "plan", ...settings }, "", START_TIME);
    this.plans.set(id, { ...plan, status: "confirmed", auto: autoLevel, ...fields });
    return id;
  }

  addTask(plan, slug, settings = {}) {
    const id = formatId("task", this.tasks.size + 1, slug);
    const origin = { id, plan, settings: { title: slug, after: [], ...settings }, hash: "", brief_hash: "" };
    this.tasks.set(id, {
      ...createTaskRecord({ ...origin, follow_up: false }, START_TIME),
      status: { name: "todo.ready" },
    });
    return id;
  }

  getTask = (id) => this.tasks.get(id);
  getTaskState = (id) => this.getTask(id).status.name;
  /** Returns the reason as text, and its command without `radian arc`. */
  getBlockReason(id) {
    const task = this.getTask(id);
    const reason = getBlockReason(this, computeSchedulerUsage(this), task);
    const command = getNextCommand(reason, task);
    return {
      reason: formatBlockReason(reason, task),
      command: command && formatCommand(command).replace("radian arc ", ""),
    };
  }
  formatSummary = () => formatBacklogSummary(this.buildSnapshot());
  listEffects = (name) => this.effects.filter((effect) => effect.kind === name);
  /** Returns the state of the current wrapper or gate of the task `id`. */
  getJobState = (id) => this.jobs.get((this.getTask(id).status.job ?? this.getTask(id).gate.job).token);

  updateItem(id, change) {
    const items = this.plans.has(id) ? this.plans : this.tasks;
    items.set(id, { ...items.get(id), ...change });
    return this;
  }

  advanceClock(elapsedSecs) {
    this.now += elapsedSecs * 1000;
    return this;
  }

  /** Advances the clock by one second and records `tips` as the result of a remote poll. */
  setRemoteTips(tips) {
    this.remote = {
      polledAt: this.advanceClock(1).now,
      polledBranches: new Set(Object.keys(tips)),
      tips: new Map(Object.entries(tips)),
    };
    return this;
  }

  buildSnapshot() {
    const tasks = sortInClaimOrder(this.plans.values(), this.tasks.values());
    return { ...this, tasks: new Map(tasks.map((task) => [task.id, task])), tokenSeed: `seed${this.decisionCount++}-` };
  }

  /** Applies decisions until no record changes. Returns the log lines, and `<job> <task>` for each started job. */
  runPass() {
    this.effects = [];
    for (let passCount = 0; passCount < 20; passCount++) {
      const { tasks, plans, trains, finishedTrains, effects } = computeDecision(this.buildSnapshot());
      for (const task of tasks) this.tasks.set(task.id, task);
      for (const plan of plans) this.plans.set(plan.id, plan);
      for (const train of trains) this.trains.set(train.id, train);
      for (const train of finishedTrains) this.trains.delete(train.id);
      for (const effect of effects) this.#applyEffect(effect);
      if (tasks.length + plans.length + trains.length + finishedTrains.length === 0)
        return this.effects.flatMap(formatEffect);
    }
    throw new Error("the pass still changes records after 20 decisions");
  }

  #applyEffect(effect) {
    this.effects.push(effect);
    if (isLaunchEffect(effect))
      this.jobs.set(effect.job.token, { alive: true, launched: true, stopped: false, ...EMPTY_JOB_RECORDS });
    if (effect.kind === "land" && effect.push) this.landingTrainTokens.add(effect.train.id);
  }

  /** Marks the job of the task `id` as exited with `state`, and runs a pass. */
  finishJob(id, state = {}) {
    Object.assign(this.getJobState(id), { alive: false, ...state });
    return this.runPass();
  }

  finishAttempt(id, attemptEnding = "delivered", fields = {}) {
    const isDelivered = attemptEnding === "delivered";
    const outcome = {
      reason: isDelivered ? null : "worker error",
      head_sha: isDelivered ? HEAD_SHA : null,
      base_sha: MAIN_SHA,
    };
    return this.finishJob(id, {
      attempt: { ending: attemptEnding, spend: ZERO_USAGE, retry_at: null, ...outcome, ...fields },
    });
  }

  finishGate(id, { spend = ZERO_USAGE, ...fields } = {}) {
    const commits = { main_sha: MAIN_SHA, base_sha: MAIN_SHA, candidate_sha: TOP_SHA };
    const defaultResult = { fault: null, digest: "digest", protected_paths: [], blocking: [], suggestions: [] };
    this.verdictDigests.set(id, "digest");
    return this.finishJob(id, {
      gate: { status: "done", spend, result: { kind: "verify", ...commits, ...defaultResult, ...fields } },
    });
  }

  /** `outcomes` maps each member's id to `passed`, `moved`, `deferred` or a `GateFailure`. */
  finishTrain(outcomes) {
    const members = Object.entries(outcomes).map(([task, outcome]) =>
      outcome.cause ? { task, outcome: "fault", fault: outcome } : { task, outcome, commit: TOP_SHA },
    );
    const result = { kind: "train", base_sha: MAIN_SHA, top_sha: TOP_SHA, creates_target: false, members };
    return this.finishJob(members[0].task, { gate: { status: "done", spend: ZERO_USAGE, result } });
  }

  /** Finishes the attempt and the verification of the running task `id`. */
  finishAttemptAndGate(id, result = {}) {
    this.finishAttempt(id);
    return this.finishGate(id, result);
  }
}

const isLaunchEffect = (effect) => ["attempt", "verify", "train"].includes(effect.kind);

function formatEffect(effect) {
  if (effect.kind === "emit") return [formatLoopEvent(effect.event)];
  return isLaunchEffect(effect)
    ? [[effect.kind, ...(effect.members ?? [effect.task]).map(({ id }) => id)].join(" ")]
    : [];
}

/** Creates one plan with a task for each of `slugs`, and runs a pass. Returns `[builder, ...taskIds, planId]`. */
export function createRunningTasks(
  config = {},
  { auto = "merge", slugs = ["a"], plan: fields = {}, task: settings = {} } = {},
) {
  const builder = new SnapshotBuilder(config);
  const plan = builder.addPlan(auto, fields);
  const ids = slugs.map((slug) => builder.addTask(plan, slug, settings));
  builder.runPass();
  return [builder, ...ids, plan];
}

/** Like `createRunningTasks`, but with all the tasks verified and in one train. */
export function createTasksOnTrain(config = {}, slugs = ["a", "b"]) {
  const [builder, ...ids] = createRunningTasks(config, { auto: "run", slugs });
  for (const id of ids.slice(0, -1)) builder.finishAttemptAndGate(id);
  builder.updateItem(ids.at(-1), { auto: "merge" }).runPass();
  return [builder, ...ids];
}
