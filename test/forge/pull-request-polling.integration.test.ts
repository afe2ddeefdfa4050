// Runs the scheduler on a real store and remote with a fake forge, for cases that are hard to cause on a real one.
import { expect, onTestFinished, test, vi } from "vitest";
import { createLoopContext } from "../../src/actions/daemon/launcher.ts";
import { createForge } from "../../src/forge/index.ts";
import { getAttemptPath, getLandingLockPath } from "../../src/jobs/job-directory.ts";
import { computeVerdictDigest } from "../../src/jobs/verdict-files.ts";
import { landTrain } from "../../src/loop/landing/land-train.ts";
import { Scheduler } from "../../src/loop/scheduler.ts";
import { ArcError } from "../../src/model/errors.ts";
import { NEW_PULL_REQUEST_RECORD } from "../../src/model/pull-request.ts";
import { getTaskDetail } from "../../src/queries/show.ts";
import { openProject } from "../../src/store/project.ts";
import { tryAcquireLock } from "../../src/system/lock.ts";
import { createPlanWithActions } from "../support/plans.ts";
import { createTestProject } from "../support/project.ts";
import { runGitCommand } from "../support/repo.ts";

vi.mock("../../src/forge/index.ts");

const OUTAGE = new ArcError("unreachable", "502 Bad Gateway");

function createFakeForge(headSha) {
  const state = { pullRequests: [], comments: [], reviews: [], checks: [{ id: "1", name: "ci", state: "success" }] };
  const rules = { requiredChecks: ["ci"], requiredApprovalCount: 1, requiresMergeQueue: false };
  const addPullRequest = ({ body = "" } = {}) => {
    const number = state.pullRequests.length + 1;
    const fields = { state: "open", author: "bot", baseBranch: "main", updatedAt: "1", mergeCommitSha: null };
    state.pullRequests.push({ number, url: `https://forge.example/${number}`, headSha, body, ...fields });
    return state.pullRequests.at(-1);
  };
  const methods = {
    getCurrentUser: () => "bot",
    hasWriteAccess: (login) => login !== "outsider",
    getBranchRules: () => rules,
    listChecks: () => state.checks,
    readCheckLog: () => "\x1b[31mexpected 1\x1b[0m\n```",
    listOpenPullRequests: () => state.pullRequests.filter((pullRequest) => pullRequest.state === "open"),
    findPullRequests: () => state.pullRequests.toReversed(),
    getPullRequest: (number) => state.pullRequests[number - 1],
    createPullRequest: addPullRequest,
    updatePullRequest: (number, change) =>
      change.state === "closed" ? Object.assign(state.pullRequests[number - 1], change) : null,
    listReviews: () => state.reviews,
    listReviewComments: () => [],
    listComments: () => state.comments,
    createComment: (_number, body) => state.comments.push({ author: "bot", body }),
  };
  const client = Object.fromEntries(
    Object.entries(methods).map(([name, method]) => [name, vi.fn(async (...args) => method(...args))]),
  );
  /** Makes the next call of `name` take effect and then fail, as it appears to the process after a kill. */
  const loseNextResponse = (name) =>
    client[name].mockImplementationOnce(async (...args) => {
      methods[name](...args);
      throw OUTAGE;
    });
  createForge.mockResolvedValue({ ...client, matchesRequiredCheck: (pattern, name) => pattern === name });
  return { ...state, rules, client, addPullRequest, loseNextResponse };
}

/** Creates `taskCount` approved tasks with the same head. The scheduler starts no job. */
async function createApprovedTasks({ taskCount = 1, files = { "a.txt": "a" } } = {}) {
  const testProject = createTestProject({ integration: { method: "pull_request" } });
  const tasks = Object.fromEntries(Array.from({ length: taskCount }, (_, index) => [`t${index}`, null]));
  const [, ...ids] = await createPlanWithActions(testProject.root, tasks, "merge");
  const project = openProject(testProject.root);
  const [base_sha, head_sha] = [testProject.getRemoteTip(), testProject.pushExternalCommit(files, "work", "main")];
  const updateTasks = (computeFields) =>
    project.store.runTransaction((transaction) => {
      for (const [index, id] of ids.entries()) {
        const task = project.store.records.readTask(id);
        transaction.putTask({ ...task, ...computeFields(task, index) });
      }
    });
  const digest = computeVerdictDigest(getAttemptPath(project, project.store.records.readTask(ids[0]), 1));
  const verified = { digest, main_sha: base_sha, candidate_sha: head_sha, protected_paths: [] };
  const approvedStatus = { name: "review.integrating", verified, approver: "owner" };
  await updateTasks(() => ({ attempt: 1, branch: "work", base_sha, head_sha, status: approvedStatus }));
  /** Does what one `arc run` does. */
  const runOnce = async () => {
    const scheduler = new Scheduler(
      createLoopContext(project, () => undefined),
      { intervalMs: 1000, drainOnly: true },
    );
    onTestFinished(() => scheduler.close());
    do {
      await scheduler.backgroundOperations.waitUntilIdle();
      await scheduler.runPass();
    } while (scheduler.hasPendingOperations);
    return getTaskDetail(project, ids[0]);
  };
  return { ...testProject, project, forge: createFakeForge(head_sha), ids, approvedStatus, updateTasks, runOnce };
}

const CANCELLED = { status: { name: "failed.cancelled", at: new Date(0).toISOString() } };

test("a lost response creates no second pull request or comment, and an outage counts against nothing", async () => {
  const { forge, runOnce, updateTasks } = await createApprovedTasks();
  forge.loseNextResponse("createPullRequest");
  expect(await runOnce()).toMatchObject({
    waiting_on: expect.stringMatching(/^the forge cannot be reached \(502 Bad Gateway\); trying again at /),
    next_command: null,
    retry_count: 0,
    pull_request_url: null,
  });
  await updateTasks(() => CANCELLED);
  forge.loseNextResponse("createComment");
  expect((await runOnce()).pull_request).toMatchObject({ state: "open", error: expect.stringContaining("502") });
  expect((await runOnce()).pull_request).toMatchObject({ state: "closed", error: null });
  expect([forge.pullRequests.length, forge.comments.length]).toEqual([1, 1]);
});

test("a pull request that cannot be reopened is replaced, and one of another store is ignored", async () => {
  const { forge, runOnce, updateTasks, approvedStatus } = await createApprovedTasks();
  forge.addPullRequest({ body: "<!-- arc:task TK0001-t0 2020-01-01T00:00:00.000Z -->" }).state = "merged";
  expect((await runOnce()).pull_request).toMatchObject({ number: 2, state: "open" });
  forge.pullRequests[1].state = "closed";
  expect((await runOnce()).rework_reason).toBe("pull request #2 was closed without a merge");
  await updateTasks(() => ({ status: approvedStatus }));
  expect((await runOnce()).pull_request).toMatchObject({ number: 3, state: "open" });
});

test("each unmet rule is named, and an outsider's approval does not count", async () => {
  const { forge, runOnce, ids } = await createApprovedTasks();
  await runOnce();
  forge.reviews.push({ id: "1", author: "outsider", state: "approved", body: "" });
  forge.rules.requiresMergeQueue = true;
  Object.assign(forge.pullRequests[0], { isDraft: true, baseBranch: "other" });
  expect(await runOnce()).toMatchObject({
    waiting_on: expect.stringMatching(
      /needs 1 more approval, and is a draft, and has the base other.* merge queue: https:/,
    ),
    next_command: `radian arc merge ${ids[0]}`,
  });
});

test("a failed check holds the task with its log after the last automatic rework, until a rerun passes", async () => {
  const { forge, runOnce, updateTasks } = await createApprovedTasks();
  await updateTasks(({ counts }) => ({ counts: { ...counts, auto_reworks: 2 } }));
  forge.checks[0].state = "failure";
  expect(await runOnce()).toMatchObject({
    phase: "rework_pending",
    rework_reason: "the required check ci failed on pull request #1",
    rework_detail: expect.stringContaining("````\nexpected 1\n```\n````"),
  });
  expect(forge.client.readCheckLog).toHaveBeenCalledOnce();
  forge.checks[0].state = "success";
  expect(await runOnce()).toMatchObject({ phase: "verifying", attempt: 2 });
});

test("a comment is feedback only from the pull request's author", async () => {
  const { forge, runOnce } = await createApprovedTasks();
  forge.reviews.push({ id: "1", author: "reviewer", state: "commented", body: "nice" });
  expect((await runOnce()).reworks).toEqual([]);
  forge.reviews.push({ id: "2", author: "bot", state: "commented", body: "rename it" });
  expect((await runOnce()).reworks).toEqual([expect.stringMatching(/^bot requested changes.*\n\nrename it$/)]);
});

test("a change request includes the reviewer's single comments since their previous verdict", async () => {
  const { forge, runOnce } = await createApprovedTasks();
  const reviews = [
    ["reviewer", "commented"],
    ["reviewer", "approved"],
    ["reviewer", "commented"],
    ["outsider", "commented"],
    ["reviewer", "changes_requested"],
  ];
  forge.reviews.push(...reviews.map(([author, state], index) => ({ id: String(index), author, state, body: "" })));
  forge.client.listReviewComments.mockImplementation(async (_number, id) =>
    id === "4" ? [] : [{ path: "a.txt", line: 1, body: `comment ${id}` }],
  );
  const { reworks } = await runOnce();
  expect(reworks.map((text) => text.match(/comment \d/g))).toEqual([["comment 2"]]);
});

test("a conflict is reworked without waiting for checks, and a stale conflict flag is ignored", async () => {
  const { forge, runOnce, pushExternalCommit } = await createApprovedTasks();
  await runOnce();
  forge.pullRequests[0].mayConflict = true;
  expect((await runOnce()).phase).toBe("integrating");
  pushExternalCommit({ "a.txt": "other" });
  expect((await runOnce()).reworks).toEqual([expect.stringContaining("conflict with main in a.txt")]);
});

test("a task that changes nothing gets no pull request", async () => {
  const { forge, runOnce } = await createApprovedTasks({ files: {} });
  expect((await runOnce()).waiting_on).toBe("waiting for the next train");
  expect(forge.pullRequests).toEqual([]);
});

test("a merge that the forge did not report is found by its trailer, and the pull request is closed", async () => {
  const { forge, runOnce, updateTasks, approvedStatus, ids, root, project, pushExternalCommit } =
    await createApprovedTasks();
  await runOnce();
  runGitCommand(root, "merge", "--no-ff", "-m", `Merge\n\nArc-Task: ${ids[0]}`, forge.pullRequests[0].headSha);
  runGitCommand(root, "push", "origin", "main");
  const tip = pushExternalCommit({ "later.txt": "later" });
  const job = { token: "train", directory: "trains/train" };
  const landing = { train: job, commit: tip, touches_arc_code: false };
  await updateTasks(() => ({ status: { ...approvedStatus, name: "review.ready_to_merge", landing } }));
  const train = { id: job.token, job, target: "main", members: ids, push: { base_sha: tip, top_sha: tip } };
  const lock = tryAcquireLock(getLandingLockPath(project, job));
  await landTrain(
    createLoopContext(project, vi.fn()),
    project.store.readConfig().config,
    train,
    lock,
    new AbortController().signal,
  );
  expect(await runOnce()).toMatchObject({
    merged_sha: runGitCommand(root, "rev-parse", "main"),
    pull_request: { state: "closed" },
  });
});

test("a poll reads only a tenth of 100 unchanged pull requests, and every changed one", async () => {
  const { forge, runOnce, updateTasks, getTaskState, ids } = await createApprovedTasks({ taskCount: 100 });
  await updateTasks(() => ({
    pull_request: { ...NEW_PULL_REQUEST_RECORD, state: "open", number: forge.addPullRequest().number },
  }));
  await runOnce();
  forge.client.getPullRequest.mockClear();
  await runOnce();
  expect(forge.client.getPullRequest).toHaveBeenCalledTimes(10);
  forge.pullRequests[41].state = "closed";
  await runOnce();
  expect(getTaskState(ids[41])).toBe("review.rework_pending");
});
