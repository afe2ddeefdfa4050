// Extends the simulated system with a forge, and with models of the loop's polls and merges of pull requests.
import { isDeepStrictEqual } from "node:util";
import {
  acceptsFeedback,
  findCurrentObservation,
  getObservationKey,
  isPullRequestPolled,
  isReadyToMerge,
  isWithdrawn,
  needsForgeCall,
} from "../../src/model/pull-request-rules.ts";
import { hasStatus } from "../../src/model/task.ts";
import { cancelLanding } from "../../src/model/transitions/landing.ts";
import { computePullRequestError, updatePullRequest } from "../../src/model/transitions/pull-request.ts";
import { assertInvariant, SimulatedSystem } from "./simulated-system.ts";

export class PullRequestSystem extends SimulatedSystem {
  /** By task id. `checks` maps a commit to `success` or `failure`, and a push dismisses the approval of `approvedHead`. */
  pullRequests = new Map();
  requiresUpToDate = this.random.nextBoolean(0.5);
  /** The merge commits whose tree a train tested before the merge, or a merge test afterwards. */
  testedMerges = new Set();

  getHead = (pullRequest) => this.remote.getTip(pullRequest.branch);

  mergeOnForge(pullRequest) {
    const { remote } = this;
    const [head, base] = [this.getHead(pullRequest), remote.getTip()];
    const ownChanges = [...remote.getTree(head)].filter((change) => change.includes(pullRequest.taskId));
    const commit = remote.createCommit([base, head], ownChanges, [base]);
    Object.assign(pullRequest, { state: "merged", commit, mergedHead: head, base });
    assertInvariant(!this.landings.has(pullRequest.taskId), `${pullRequest.taskId} landed twice`);
    this.landings.set(pullRequest.taskId, commit);
    remote.setBranchTip("main", commit);
  }

  /** Models `ForgePoller`: polls the tasks that need a call, or all of them if `isPeriodic`. */
  pollForge(isPeriodic) {
    const tasks = [...this.tasks.values()].filter(
      (task) => isPullRequestPolled(task) && (isPeriodic || needsForgeCall(task)),
    );
    if (tasks.length > 0) this.startOperation("forge", this.synchronizePullRequests(tasks.map(({ id }) => id)));
  }

  pollRemote() {
    super.pollRemote();
    if (this.injectsFaults) return this.pollForge(true);
    while (this.operations.has("forge")) this.advanceOperation("forge");
    for (const pullRequest of this.pullRequests.values()) approveHead(this, pullRequest);
    this.pollForge(true);
    while (this.operations.has("forge")) this.advanceOperation("forge");
  }

  applyDecision(...args) {
    const hasChanges = super.applyDecision(...args);
    if (this.injectsFaults) this.pollForge(false);
    return hasChanges;
  }

  *synchronizePullRequests(ids) {
    for (const id of ids) {
      const task = this.tasks.get(id);
      if (!isPullRequestPolled(task)) continue;
      yield;
      const change = this.remote.reachable
        ? { ...this.synchronizePullRequest(task), error: null }
        : this.createOutageChange(task);
      yield;
      this.saveChange(task, change);
    }
  }

  createOutageChange = ({ pull_request }) => ({
    error: computePullRequestError(
      pull_request.error,
      { cause: "unreachable", message: "no response" },
      this.transitionContext,
    ),
  });

  synchronizePullRequest(task) {
    const { state, is_closure_handled, pending_comments, merge } = task.pull_request;
    let pullRequest = this.pullRequests.get(task.id);
    for (const { key, text } of pending_comments)
      assertInvariant(pullRequest.comments.getOrInsert(key, text) === text, `two comments of ${task.id} share ${key}`);
    if (merge) return { pending_comments: [] };
    if (state === "opening") {
      if (is_closure_handled && !isWithdrawn(task)) return { is_closure_handled: false };
      if (!pullRequest || pullRequest.state === "closed") {
        if (!hasStatus(task, "review.integrating"))
          return { is_closure_handled: isWithdrawn(task), pending_comments: [] };
        pullRequest = this.openOnForge(task);
      }
    } else if (pullRequest.state === "open" && isWithdrawn(task) && !is_closure_handled) pullRequest.state = "closed";
    return { ...this.observePullRequest(task, pullRequest), pending_comments: [] };
  }

  openOnForge({ id, branch, settings }) {
    for (const predecessorId of settings.after)
      assertInvariant(this.landings.has(predecessorId), `${id} opened before its predecessor ${predecessorId} merged`);
    const newPullRequest = { taskId: id, branch, checks: new Map(), reviews: [], comments: new Map() };
    return Object.assign(this.pullRequests.getOrInsert(id, newPullRequest), { state: "open" });
  }

  observePullRequest(task, pullRequest) {
    const record = task.pull_request;
    const { state, commit, mergedHead, base } = pullRequest;
    const fields = {
      number: 1,
      url: "url",
      state,
      observation: null,
      is_closure_handled: record.is_closure_handled || isWithdrawn(task),
    };
    if (state === "closed") return fields;
    if (state === "merged") {
      const test = this.testedMerges.has(commit) && hasStatus(task, "review.ready_to_merge") ? "passed" : "pending";
      const base_sha = mergedHead === task.head_sha ? task.base_sha : base;
      return {
        ...fields,
        merge: { commit, base_sha, head_sha: mergedHead, touches_arc_code: false, test, test_failure: null },
      };
    }
    const head = this.getHead(pullRequest);
    const check = pullRequest.checks.get(head);
    const observation = {
      key: getObservationKey(task),
      since: findCurrentObservation(task)?.since ?? new Date(this.now).toISOString(),
      updated_at: "",
      unmet_rules: [
        ...(check ? [] : [{ kind: "checks_pending", names: ["ci"] }]),
        ...(pullRequest.approvedHead === head ? [] : [{ kind: "approvals", missing_count: 1 }]),
      ],
      failed_checks: check === "failure" ? [{ id: head, name: "ci", detail: "log" }] : [],
      new_reviews: pullRequest.reviews.filter(({ id }) => !record.handled_review_ids.includes(id)),
      pushed_sha: head === task.head_sha ? null : head,
      conflict: null,
    };
    const is_closure_handled = record.is_closure_handled && isWithdrawn(task);
    return { ...fields, head_sha: head, is_closure_handled, observation: acceptsFeedback(task) ? observation : null };
  }

  /** Models `savePullRequestChange`, and returns the stored task, or `null` if `task` is stale. */
  saveChange(task, change, transition = (updatedTask) => updatedTask) {
    const storedTask = this.tasks.get(task.id);
    const isCurrent =
      storedTask.status.name === task.status.name &&
      getObservationKey(storedTask) === getObservationKey(task) &&
      isDeepStrictEqual(storedTask.pull_request, task.pull_request);
    if (!isCurrent) return null;
    const updatedTask = transition(updatePullRequest(storedTask, change));
    if (!isDeepStrictEqual(updatedTask, storedTask)) this.writeRecord(updatedTask);
    return this.tasks.get(task.id);
  }

  /** Models `mergePullRequest`. */
  *landTrain({ train, push }) {
    const { remote } = this;
    assertInvariant(train.members.length === 1, "a train has several pull requests");
    let task = this.tasks.get(train.members[0]);
    if (task.status.landing?.train.token !== train.id) return;
    const pullRequest = this.pullRequests.get(task.id);
    assertInvariant(pullRequest, `${task.id} is landed without a pull request`);
    yield;
    const { observation } = this.observePullRequest(task, pullRequest);
    const { base_sha, top_sha } = train.push ?? {};
    if (push && remote.reachable && observation && isReadyToMerge(observation) && remote.getTip() === base_sha) {
      if (this.requiresUpToDate && !remote.isAncestor(base_sha, task.head_sha)) {
        const sha = remote.createCommit([task.head_sha, base_sha], [], [top_sha]);
        const required_at = new Date(this.now).toISOString();
        task = this.saveChange(task, { update: { sha, previous_sha: task.head_sha, base_sha, required_at } });
        yield;
        if (remote.getTip(task.branch) === task.head_sha) remote.setBranchTip(task.branch, sha);
      } else {
        this.mergeOnForge(pullRequest);
        assertInvariant(remote.passesTests(remote.getTip()), "main moved to a tree that fails the tests");
        this.testedMerges.add(remote.getTip());
      }
    }
    yield;
    const change = remote.reachable
      ? this.observePullRequest(task, pullRequest)
      : { ...this.createOutageChange(task), observation: null };
    this.saveChange(task, change, change.merge ? undefined : cancelLanding);
    this.remoteView = null;
  }

  runEffect(effect) {
    const [task] = effect.members ?? [];
    if (effect.kind !== "train" || !hasStatus(task, "done.merged")) return super.runEffect(effect);
    const job = this.jobs.get(effect.job.token);
    Object.assign(job, { alive: true, launched: true, steps: this.testMergeCommit(job, task) });
  }

  *testMergeCommit(job, { id, status: { merged_sha: commit } }) {
    yield;
    const outcome = this.remote.passesTests(commit)
      ? { outcome: "passed", commit }
      : { outcome: "fault", fault: { cause: "commands", reason: "commands" } };
    this.testedMerges.add(commit);
    job.gate = { token: job.token, status: "done", result: { kind: "train", members: [{ task: id, ...outcome }] } };
  }

  writeRecord(record) {
    const previousRecord = this.tasks.get(record.id)?.pull_request;
    const hasNewReview =
      previousRecord && record.pull_request.handled_review_ids.length > previousRecord.handled_review_ids.length;
    assertInvariant(
      !hasNewReview || record.counts.auto_reworks === 0,
      `a review of ${record.id} was counted as an automatic rework`,
    );
    super.writeRecord(record);
  }

  checkForgeInvariants() {
    for (const { taskId, state, commit, reviews } of this.pullRequests.values()) {
      const task = this.tasks.get(taskId);
      const { merge, pending_comments, handled_review_ids, is_closure_handled } = task.pull_request;
      assertInvariant(
        state !== "merged" || task.status.merged_sha === commit,
        `${taskId} was merged, but is ${task.status.name}`,
      );
      assertInvariant(
        state !== "open" || !isWithdrawn(task) || is_closure_handled,
        `the pull request of ${taskId} was never closed`,
      );
      assertInvariant(
        state !== "closed" || !hasStatus(task, "review.integrating"),
        `${taskId} waits for a closed pull request`,
      );
      assertInvariant(
        !hasStatus(task, "review.integrating") || task.gate?.hold,
        `${taskId} was approved, but never merged`,
      );
      assertInvariant(pending_comments.length === 0, `a comment of ${taskId} was never posted`);
      if (merge) {
        const isAsExpected = this.testedMerges.has(commit)
          ? (merge.test === "passed") === this.remote.passesTests(commit)
          : merge.test === "failed";
        assertInvariant(
          isAsExpected || merge.test_failure?.includes("cannot run"),
          `the merge of ${taskId} was never tested`,
        );
      }
      for (const { id, text } of reviews) {
        const noteCount = task.rework_notes.filter((note) => note.includes(text)).length;
        assertInvariant(noteCount === Number(handled_review_ids.includes(id)), `${text} caused ${noteCount} reworks`);
        assertInvariant(noteCount === 1 || state !== "open" || !acceptsFeedback(task), `${text} was ignored`);
      }
    }
  }
}

function approveHead(system, pullRequest) {
  if (pullRequest.state !== "open") return;
  pullRequest.approvedHead = system.getHead(pullRequest);
  pullRequest.checks.set(pullRequest.approvedHead, "success");
}

/** Returns an event in which a person or the CI applies `action` to a random pull request that has `state`. */
const createForgeEvent = (state, action) => (system) => {
  const pullRequest = system.random.pick([...system.pullRequests.values()].filter((item) => item.state === state));
  if (pullRequest) action(pullRequest, system);
};

/** Pairs of a relative weight and an event. */
export const FORGE_EVENTS = [
  [15, (system) => system.operations.has("forge") && system.advanceOperation("forge")],
  [6, createForgeEvent("open", (pullRequest, system) => approveHead(system, pullRequest))],
  [
    1.5,
    createForgeEvent("open", (pullRequest, system) => pullRequest.checks.set(system.getHead(pullRequest), "failure")),
  ],
  [
    1.5,
    createForgeEvent("open", ({ reviews, taskId }) =>
      reviews.push({ id: `${reviews.length}`, author: "reviewer", text: `<review ${reviews.length} of ${taskId}>` }),
    ),
  ],
  [1, createForgeEvent("open", (pullRequest) => (pullRequest.state = "closed"))],
  [1, createForgeEvent("closed", (pullRequest) => (pullRequest.state = "open"))],
  [1, createForgeEvent("open", (pullRequest, system) => system.mergeOnForge(pullRequest))],
];
