// A simulated store, job table and clock that drive the real `computeDecision` and transitions.
import { computeDecision } from "../../src/loop/decision.ts";
import { sortInClaimOrder } from "../../src/model/backlog.ts";
import { isJobSandboxed } from "../../src/model/flow.ts";
import { isAgentOutage } from "../../src/model/records.ts";
import { hasStatus, isBatched, isTaskInProgress } from "../../src/model/task.ts";
import { applyPushOutcome, recordLandingOutage } from "../../src/model/transitions/landing.ts";
import { formatWorkerId, getGateSettings } from "../../src/model/workers.ts";
import { simulateTrain, simulateVerification, simulateWrapper } from "./jobs.ts";
import { Remote } from "./remote.ts";

class InvariantViolation extends Error {}

export function assertInvariant(condition, message) {
  if (!condition) throw new InvariantViolation(message);
}

export class SimulatedSystem {
  now = Date.parse("2030-01-01T00:00:00Z");
  remote = new Remote();
  plans = new Map();
  tasks = new Map();
  trains = new Map();
  jobs = new Map();
  verdicts = new Map();
  /** By key, the running landings, stops and cleanups. Each is a generator that is discarded when the loop crashes. */
  operations = new Map();
  /** By train id, the pushes in flight. One that outlives its loop still lands unless it is killed first. */
  pendingPushes = new Map();
  /** Maps each merge commit to the id of the task that it lands. */
  taskIdsByCommit = new Map();
  /** Maps each commit of a worker to the id of its task. */
  taskIdsByWorkerCommit = new Map();
  landings = new Map();
  recordedCommits = new Set();
  /** The cooldowns that another repository reported, keyed by worker id. */
  sharedCooldowns = new Map();
  /** The ids of the tasks that a built-in agent has worked on. */
  builtinTaskIds = new Set();
  remoteView = null;
  /** Faults are injected while this is true. Afterwards the system must become quiescent. */
  injectsFaults = true;
  decisionCount = 0;

  constructor(random, config) {
    Object.assign(this, { random, config });
  }

  get transitionContext() {
    return { now: this.now, config: this.config, configHash: "config" };
  }

  readSnapshot(scope = null) {
    const tasks = sortInClaimOrder(this.plans.values(), this.tasks.values());
    const jobRefs = tasks.flatMap((task) => [
      isTaskInProgress(task) && task.status.job,
      task.gate?.status === "started" && task.gate.job,
    ]);
    const verifiedTasks = tasks.filter(
      (task) => hasStatus(task, "review.awaiting_human", "review.integrating") || isBatched(task),
    );
    return {
      now: this.now,
      config: this.config,
      configHash: "config",
      plans: new Map(this.plans),
      tasks: new Map(tasks.map((task) => [task.id, task])),
      trains: new Map(this.trains),
      archivedTotals: new Map(),
      archivedStates: new Map(),
      externallyEditedIds: new Set(),
      corruptRecords: new Map(),
      jobs: new Map(jobRefs.filter(Boolean).map(({ token }) => [token, { ...this.jobs.get(token) }])),
      verdictDigests: new Map(verifiedTasks.map((task) => [task.id, this.verdicts.get(`${task.id}-${task.attempt}`)])),
      landingTrainTokens: new Set([...this.operations.keys()].map((key) => key.replace("land ", ""))),
      sharedCooldowns: new Map(this.sharedCooldowns.entries().filter(([, { until }]) => Date.parse(until) > this.now)),
      remote: this.remoteView,
      tokenSeed: `s${this.decisionCount++}x`,
      scope,
      mayLaunch: true,
      stopping: false,
    };
  }

  /**
   * Models `applyDecision`: checks all revisions, writes each record, then runs the effects. Stops after `maxSteps` to
   * model a crash.
   */
  applyDecision(
    snapshot,
    { tasks, plans, trains, finishedTrains, effects } = computeDecision(snapshot),
    maxSteps = Number.POSITIVE_INFINITY,
  ) {
    for (const effect of effects) if (effect.kind === "recover") this.jobs.get(effect.job.token).hasOrphans = false;
    const planIds = [...plans.map(({ id }) => id), ...tasks.map(({ plan }) => plan)];
    const changedTrains = [...trains, ...finishedTrains];
    const members = changedTrains.flatMap((train) => train.members.map((id) => snapshot.tasks.get(id)));
    const areTasksCurrent = [...tasks, ...members].every(
      ({ id, revision }) => this.tasks.get(id).revision === revision,
    );
    if (changedTrains.some(({ id, revision }) => (this.trains.get(id)?.revision ?? 0) !== revision)) return false;
    if (!areTasksCurrent || planIds.some((id) => this.plans.get(id).revision !== snapshot.plans.get(id).revision))
      return false;
    for (const effect of effects) this.checkWorkerInvariants(snapshot, effect);
    for (const { kind, job, task } of effects.filter((effect) =>
      ["attempt", "verify", "train"].includes(effect.kind),
    )) {
      const state = {
        alive: false,
        launched: false,
        stopped: false,
        attempt: null,
        gate: null,
        readError: null,
        execution: null,
      };
      this.jobs.set(job.token, { token: job.token, kind, task: task?.id, hasOrphans: false, ...state });
    }
    const writeSteps = [
      ...trains.map((train) => () => this.writeTrain(train)),
      ...tasks.map((task) => () => this.writeRecord(task)),
      ...plans.map((plan) => () => this.writeRecord(plan)),
      ...finishedTrains.map(
        ({ id }) =>
          () =>
            this.trains.delete(id),
      ),
      ...effects.map((effect) => () => this.runEffect(effect)),
    ];
    for (const step of writeSteps.slice(0, maxSteps)) step();
    return tasks.length + plans.length + changedTrains.length > 0;
  }

  writeTrain(train) {
    this.trains.set(train.id, { ...train, revision: train.revision + 1 });
  }

  writeRecord(record) {
    if (this.tasks.has(record.id)) this.checkMessageInvariants(this.tasks.get(record.id), record);
    const updatedRecord = { ...record, revision: record.revision + 1, updated_at: new Date(this.now).toISOString() };
    (record.id.startsWith("PL") ? this.plans : this.tasks).set(record.id, updatedRecord);
    if (record.status.name === "review.ready_to_merge") {
      const plan = this.plans.get(record.plan);
      const isNewLanding = !this.recordedCommits.has(record.status.landing.commit);
      assertInvariant(
        !isNewLanding || (plan.status !== "cancelled" && (record.status.approver === "owner" || plan.auto === "merge")),
        `${record.id} is landed without an approval`,
      );
      assertInvariant(
        !isNewLanding || record.status.approver === "owner" || record.status.verified.protected_paths.length === 0,
        `${record.id} is landed on a protected path`,
      );
      this.recordedCommits.add(record.status.landing.commit);
    }
  }

  /** Checks the worker of a claim against the records in `snapshot`, and the sandbox policy of a gate. */
  checkWorkerInvariants(snapshot, { kind, task, members }) {
    if (kind === "verify" || kind === "train") {
      const isSandboxed = isJobSandboxed({ config: this.config, ...getGateSettings(task ?? members[0]) });
      for (const { id } of members ?? [task])
        assertInvariant(isSandboxed || !this.builtinTaskIds.has(id), `the gate of ${id} is not sandboxed`);
    }
    if (kind !== "attempt") return;
    const { escalation_flow, fallback_flows } = this.config.worker;
    const flows = [(task.is_escalated && escalation_flow) || null, ...fallback_flows];
    const cooldownFlows = [...snapshot.tasks.values()]
      .flatMap(({ cooldowns = [] }) => cooldowns)
      .filter(({ delay }) => Date.parse(delay.until) > snapshot.now)
      .map(({ worker }) => worker.flow);
    assertInvariant(flows.includes(task.worker.flow), `${task.id} has the unrelated flow ${task.worker.flow}`);
    // An attempt that continues with a message ignores cooldowns, as the `start` command does.
    if (isTaskInProgress(snapshot.tasks.get(task.id)) && task.messages.length > 0) return;
    const isConflictRework = ({ counts }) => counts.conflict_reworks > 0;
    const otherReworks = [...snapshot.tasks.values()].filter(
      (otherTask) =>
        otherTask.id !== task.id &&
        isConflictRework(otherTask) &&
        this.jobs.get(otherTask.status.job?.token)?.alive &&
        !this.jobs.get(otherTask.status.job.token).attempt,
    );
    assertInvariant(
      !isConflictRework(task) || otherReworks.length === 0 || snapshot.trains.values().some(({ delay }) => delay),
      `${task.id} was reworked on a reserved path`,
    );
    assertInvariant(
      !cooldownFlows.includes(task.worker.flow) && !snapshot.sharedCooldowns.has(formatWorkerId(task.worker)),
      `${task.id} was claimed for ${task.worker.flow} during its cooldown`,
    );
  }

  checkMessageInvariants(previousTask, task) {
    assertInvariant(task.messages.length >= previousTask.messages.length, `${task.id} lost a message`);
    if (!isTaskInProgress(previousTask)) return;
    if (hasStatus(task, "review.verifying") && task.attempt === previousTask.attempt) {
      const tree = this.remote.getTree(task.head_sha);
      assertInvariant(
        task.messages.every((_, index) => tree.has(`message:${task.id}:${index}`)),
        `${task.id} was delivered by a worker that had not read every message`,
      );
    }
    const { attempt: record } = this.jobs.get(previousTask.status.job.token);
    if (
      isAgentOutage(record?.ending) ||
      record?.question ||
      previousTask.messages.some(({ attempt }) => attempt === previousTask.attempt)
    )
      assertInvariant(task.counts.retries <= previousTask.counts.retries, `${task.id} was charged a retry`);
  }

  runEffect(effect) {
    const simulateJob = { attempt: simulateWrapper, verify: simulateVerification, train: simulateTrain }[effect.kind];
    if (simulateJob) {
      const job = this.jobs.get(effect.job.token);
      Object.assign(job, { alive: true, launched: true, steps: simulateJob(this, job, effect) });
    } else if (effect.kind === "land") this.startOperation(`land ${effect.train.id}`, this.landTrain(effect));
    else if (effect.kind === "stop")
      this.startOperation(`stop ${effect.job.token} ${effect.task}`, this.stopJob(effect));
    else if (effect.kind === "cleanup") this.startOperation("cleanup", this.cleanUpTasks(effect));
  }

  startOperation(key, steps) {
    if (!this.operations.has(key)) this.operations.set(key, steps);
  }

  *landTrain({ train, push }) {
    const token = train.id;
    const listLandingMembers = () =>
      train.members.map((id) => this.tasks.get(id)).filter((task) => task.status.landing?.train.token === token);
    const [firstMember] = listLandingMembers();
    if (!firstMember) return;
    if (push) {
      this.pendingPushes.set(token, train.push);
      yield;
      this.deliverPush(token);
    }
    this.pendingPushes.delete(token);
    yield;
    const [mainTip, isReachable] = [this.remote.getTip(), this.remote.reachable];
    yield;
    if (!isReachable) {
      this.writeTrain(recordLandingOutage(this.trains.get(token) ?? train, "no response", this.transitionContext));
      return;
    }
    for (const task of listLandingMembers()) {
      const isMerged = this.remote.isAncestor(task.status.landing.commit, mainTip);
      this.writeRecord(applyPushOutcome(task, { outcome: isMerged ? "merged" : "missed" }, this.transitionContext));
      this.remoteView = null;
      yield;
    }
  }

  /** Delivers the push of the train `token`. The remote accepts it only if main is at `base_sha`. */
  deliverPush(token) {
    const { remote } = this;
    const push = this.pendingPushes.get(token);
    this.pendingPushes.delete(token);
    if (!push || !remote.reachable || remote.getTip() !== push.base_sha) return;
    assertInvariant(remote.passesTests(push.top_sha), "main moved to a tree that fails the tests");
    assertInvariant(remote.isAncestor(push.base_sha, push.top_sha), "main moved backwards");
    for (const [commit, id] of this.taskIdsByCommit) {
      if (!remote.isAncestor(commit, push.top_sha) || remote.isAncestor(commit, push.base_sha)) continue;
      assertInvariant(
        hasStatus(this.tasks.get(id), "review.ready_to_merge"),
        `${id} landed while it was ${this.tasks.get(id).status.name}`,
      );
      assertInvariant(!this.landings.has(id), `${id} landed twice`);
      for (const predecessorId of this.tasks.get(id).settings.after)
        assertInvariant(this.landings.has(predecessorId), `${id} landed without its predecessor ${predecessorId}`);
      this.landings.set(id, commit);
    }
    for (const [commit, id] of this.taskIdsByWorkerCommit) {
      const isOnMain = remote.isAncestor(commit, push.top_sha) || remote.getTree(push.top_sha).has(id);
      assertInvariant(!isOnMain || this.landings.has(id), `the work of ${id} landed through another task`);
    }
    remote.setBranchTip("main", push.top_sha);
  }

  *stopJob({ job: { token }, task: id }) {
    const job = this.jobs.get(token);
    job.stopped = job.alive;
    while (job.alive) yield;
    const task = this.tasks.get(id);
    if (!task.jobs_to_stop.some((jobRef) => jobRef.token === token)) return;
    job.hasOrphans = false;
    this.writeRecord({ ...task, jobs_to_stop: task.jobs_to_stop.filter((jobRef) => jobRef.token !== token) });
  }

  *cleanUpTasks({ tasks }) {
    yield;
    for (const { id, branch, head_sha, status } of tasks) {
      if (status.name === "done.merged" && this.remote.getTip(branch) === head_sha) {
        assertInvariant(
          this.remote.isAncestor(head_sha, this.remote.getTip()),
          `the branch of ${id} was deleted, but its head is not on main`,
        );
        this.remote.setBranchTip(branch, null);
      }
      this.writeRecord({ ...this.tasks.get(id), cleanup_pending: false });
    }
  }

  createMergeCommit(topCommit, task) {
    const commit = this.remote.createCommit([topCommit, task.head_sha], this.remote.listOwnChanges(task), [topCommit]);
    this.taskIdsByCommit.set(commit, task.id);
    return commit;
  }

  checkWorkerStart(task, mainTip) {
    if (["agent", "strong"].includes(task.worker.flow)) this.builtinTaskIds.add(task.id);
    for (const id of task.settings.after)
      assertInvariant(this.remote.getTree(mainTip).has(id), `${task.id} started without the work of ${id}`);
    const activeJobs = [...this.jobs.values()].filter(
      (job) => job.kind === "attempt" && job.task === task.id && (job.alive || job.hasOrphans),
    );
    assertInvariant(activeJobs.filter((job) => !job.attempt).length === 1, `${task.id} has two workers at once`);
  }

  advanceJob(job) {
    if (job.steps.next().done) job.alive = false;
  }

  advanceOperation(key) {
    if (this.operations.get(key).next().done) this.operations.delete(key);
  }

  pollRemote() {
    const { branches, getTip, reachable } = this.remote;
    const tips = [...branches.keys()].map((branch) => [branch, getTip(branch)]).filter(([, sha]) => sha);
    this.remoteView = reachable
      ? { polledAt: ++this.now, polledBranches: new Set(branches.keys()), tips: new Map(tips) }
      : null;
  }

  listLiveJobs = () => [...this.jobs.values()].filter((job) => job.alive);
}
