// One poll of the tasks' pull requests: makes the forge calls that are due, and records what the forge reports.
import { isDeepStrictEqual } from "node:util";
import type { PullRequestSummary } from "../../forge/interface.ts";
import type { Config } from "../../model/config.ts";
import { isPullRequestPolled, isWithdrawn, needsForgeCall } from "../../model/pull-request-rules.ts";
import { pollUntil } from "../../system/clock.ts";
import { tryAcquireLock } from "../../system/lock.ts";
import type { LoopContext } from "../context.ts";
import type { SubmittedTask } from "./branch.ts";
import { observePullRequest, type PullRequestChange } from "./observe.ts";
import { openPullRequest } from "./open.ts";
import { createErrorChange, readSubmittedTask, savePullRequestChange } from "./record.ts";
import { type ForgeFailure, type ForgeSession, handleForgeError, openForgeSession } from "./session.ts";
import { formatClosingComment, postComment } from "./text.ts";

/** Of the pull requests that the forge lists as unchanged, each poll still reads about this many, in rotation. */
const ROTATION_SIZE = 10;

/** Holds `forge.lock`, so that a command and a loop never both find that a pull request or a comment is missing. */
export async function synchronizePullRequests(
  context: LoopContext,
  config: Config,
  taskIds: string[],
  signal: AbortSignal,
): Promise<void> {
  using lock = await pollUntil(() => tryAcquireLock(context.store.paths.forgeLock), { signal });
  if (!lock) return;
  let session: ForgeSession | undefined;
  let summaries: Map<number, PullRequestSummary> | undefined;
  /** A failure that would also occur for the remaining tasks. */
  let sharedFailure: ForgeFailure | undefined;
  const rotationCount = Math.ceil(taskIds.length / ROTATION_SIZE);
  const rotationIndex = Math.floor(Math.random() * rotationCount);

  const computeChange = async (task: SubmittedTask, isInRotation: boolean): Promise<PullRequestChange> => {
    if (sharedFailure) return createErrorChange(task, sharedFailure, config);
    try {
      session ??= await openForgeSession(context, config, signal);
      if (!isInRotation && mayUseSummary(task)) {
        summaries ??= new Map((await session.forge.listOpenPullRequests()).map((item) => [item.number, item]));
        if (matchesSummary(task, summaries.get(task.pull_request.number ?? 0))) return {};
      }
      return clearResolvedError(task, await synchronizePullRequest(session, task));
    } catch (error) {
      const failure = handleForgeError(error, signal);
      if (failure.cause !== "failure") sharedFailure = failure;
      return createErrorChange(task, failure, config);
    }
  };
  for (const [index, id] of taskIds.entries()) {
    const task = readSubmittedTask(context, config, id);
    if (task && isPullRequestPolled(task))
      await savePullRequestChange(context, task, await computeChange(task, index % rotationCount === rotationIndex));
  }
}

/** The list of open pull requests does not show the results of checks. */
function mayUseSummary(task: SubmittedTask): boolean {
  const { state, error, observation } = task.pull_request;
  const awaitsChecks =
    observation?.failed_checks.length || observation?.unmet_rules.some(({ kind }) => kind === "checks_pending");
  return (state === "open" || state === "closed") && !error && !awaitsChecks && !needsForgeCall(task);
}

function matchesSummary({ pull_request }: SubmittedTask, summary: PullRequestSummary | undefined): boolean {
  const { state, head_sha, observation } = pull_request;
  if (!summary || state === "closed") return !summary && state === "closed";
  return summary.headSha === head_sha && (!observation || observation.updated_at === summary.updatedAt);
}

/** A refused merge keeps its backoff until the pull request changes. */
function clearResolvedError({ pull_request }: SubmittedTask, change: PullRequestChange): PullRequestChange {
  const isUnchanged = !("observation" in change) || isDeepStrictEqual(change.observation, pull_request.observation);
  return pull_request.error?.cause === "merge_refused" && isUnchanged && !pull_request.merge
    ? change
    : { ...change, error: null };
}

async function synchronizePullRequest(session: ForgeSession, task: SubmittedTask): Promise<PullRequestChange> {
  const { number, state, merge, pending_comments } = task.pull_request;
  if (number !== null) for (const comment of pending_comments) await postComment(session, task, number, comment);
  if (merge) return { pending_comments: [] };
  const change = await (number === null || state === "opening"
    ? openPullRequest(session, task)
    : closeOrObservePullRequest(session, task, number));
  return { ...change, pending_comments: [] };
}

async function closeOrObservePullRequest(
  session: ForgeSession,
  task: SubmittedTask,
  number: number,
): Promise<PullRequestChange> {
  const { forge } = session;
  const { is_closure_handled } = task.pull_request;
  let pullRequest = await forge.getPullRequest(number);
  if (pullRequest.state === "open" && isWithdrawn(task) && !is_closure_handled) {
    await postComment(session, task, number, formatClosingComment(task));
    pullRequest = (await forge.updatePullRequest(number, { state: "closed" })) ?? (await forge.getPullRequest(number));
    if (pullRequest.state === "open") throw new Error(`the forge refused to close pull request #${number}`);
  }
  return observePullRequest(session, task, pullRequest);
}
