import { getTaskBranch } from "../backlog.ts";
import { addTaskUsage } from "../budget.ts";
import { hasSpentBudgetShare } from "../budget-shares.ts";
import { resolveFlow, type WorkerSelection } from "../flow.ts";
import { hasUndeliveredMessage } from "../messages.ts";
import { addMissingPrice } from "../missing-prices.ts";
import { type AttemptFinished, isAgentOutage } from "../records.ts";
import { getAttemptDirectory, type InProgressTask, type Task } from "../task.ts";
import { addCooldown, getLatestWorker } from "../workers.ts";
import { computeRetryDelay, MAX_DISK_FULL_DELAYS, type TransitionContext } from "./context.ts";
import { holdForRework, markTaskReady, transitionToVerifying, updateTaskCounts } from "./task.ts";

/**
 * A server error may be caused by the task's own request, and each run has a cost, so this many in a row count as one
 * failed attempt. At the longest backoff they span about eight hours.
 */
const MAX_UNAVAILABLE_DELAYS = 100;

export function claimTask(
  task: Task,
  token: string,
  worker: WorkerSelection,
  { config, configHash }: TransitionContext,
): InProgressTask {
  const attemptNumber = task.attempt + 1;
  const job = { token, directory: getAttemptDirectory(task, attemptNumber) };
  // While `base_sha` is `null` the branch name is recomputed, so that a new `branch_prefix` resolves a name collision
  // with another clone.
  const branch = getTaskBranch(config, task.base_sha === null ? { ...task, branch: null } : task);
  const { program } = resolveFlow(config, worker.flow);
  const previousProgram = resolveFlow(config, getLatestWorker(task).flow).program;
  return {
    ...task,
    attempt: attemptNumber,
    branch,
    status: { name: "doing.starting", job },
    gate: null,
    attempt_failure: null,
    claim_config_hash: configHash,
    worker,
    has_worker_changed: task.attempt > 0 && JSON.stringify(program) !== JSON.stringify(previousProgram),
    has_builtin_attempt: task.has_builtin_attempt || program.kind === "exec",
  };
}

export const markAttemptRunning = (task: InProgressTask): Task => ({
  ...task,
  status: { name: "doing.running", job: task.status.job },
});

/** Copies the commits, the usage and the failure reason from `record` to `task`. Does not change the status. */
export function applyAttemptRecord(task: Task, record: AttemptFinished): Task {
  const isDelivered = record.ending === "delivered";
  const keepsUnpushedCommit =
    record.ending === "unreachable" || record.ending === "disk_full" || (record.ending === "failed" && !!task.reverts);
  return {
    ...addTaskUsage(task, record.spend),
    base_sha: record.ending === "branch" ? task.base_sha : (record.base_sha ?? task.base_sha),
    head_sha: isDelivered ? record.head_sha : task.head_sha,
    initial_base_sha: task.initial_base_sha ?? record.start_base_sha,
    // An attempt that only pushes `unpushed_sha` does not repeat the comparison.
    note_head_sha: record.head_sha && !record.is_note_ignored && !task.unpushed_sha ? undefined : task.note_head_sha,
    unpushed_sha: keepsUnpushedCommit && !hasUndeliveredMessage(task) ? (record.head_sha ?? task.unpushed_sha) : null,
    attempt_failure: isDelivered ? null : (record.reason ?? record.outcome),
    saved_ref: record.saved_ref ?? task.saved_ref,
    displaced: record.displaced ? `${getAttemptDirectory(task)}/${record.displaced}` : task.displaced,
  };
}

export function recordAttemptCompletion(previousTask: Task, record: AttemptFinished, context: TransitionContext): Task {
  const updatedTask = applyAttemptRecord(previousTask, record);
  const task = updateTaskCounts(updatedTask, { delays: 0 });
  const reason = record.reason ?? record.outcome;
  const waitCount = (task.wait_count ?? 0) + 1;
  switch (record.ending) {
    case "delivered":
      return transitionToVerifying(task);
    case "blocked":
      return {
        ...task,
        attempt_failure: null,
        status: { name: "todo.needs_input", question: record.question ?? reason },
      };
    case "delivery": {
      const { question, denials } = record;
      return question === undefined
        ? holdForRework(task, { cause: "delivery", reason }, context)
        : holdForRework(task, { cause: "empty", reason, question, denials }, context);
    }
    case "control_files":
    case "branch":
      return holdForRework(task, { cause: record.ending, reason }, context);
    case "unreachable":
    case "disk_full":
    case "rate_limited":
    case "unavailable":
    case "unauthorized": {
      const delayCount =
        (updatedTask.delay_cause ?? record.ending) === record.ending ? updatedTask.counts.delays + 1 : 1;
      if (record.ending === "unavailable" && delayCount > MAX_UNAVAILABLE_DELAYS)
        return recordAttemptFailure(
          task,
          `the agent's provider failed ${delayCount} times in a row: ${reason}`,
          context,
        );
      if (record.ending === "disk_full" && delayCount > MAX_DISK_FULL_DELAYS)
        return recordAttemptFailure(task, `the disk filled up in ${delayCount} attempts in a row: ${reason}`, context);
      const delay = computeRetryDelay({ cause: record.ending, reason, retry_at: record.retry_at }, delayCount, context);
      const delayedTask = isAgentOutage(record.ending)
        ? addCooldown(task, { worker: getLatestWorker(task), delay })
        : task;
      return {
        ...updateTaskCounts(delayedTask, { delays: delayCount }),
        wait_count: waitCount,
        delay_cause: record.ending,
        status: { name: "todo.retry_wait", delay },
      };
    }
    case "stack_conflict":
      return markTaskReady({ ...task, attempt_failure: null, wait_count: waitCount });
    case "poisoned":
      return { ...task, session_attempt: null, status: { name: "failed.irrecoverable", reason } };
    case "failed":
      if (record.unpriced_model !== undefined) {
        // The price may have been added while the attempt ran.
        const blockedTask = addMissingPrice(task, record.unpriced_model, task.claim_config_hash ?? context.configHash);
        return markTaskReady({ ...blockedTask, attempt_failure: null, wait_count: waitCount });
      }
      if (hasSpentBudgetShare(task, record))
        return markTaskReady({ ...task, session_attempt: task.session_attempt ?? task.attempt });
      return recordAttemptFailure(task, reason, context);
  }
}

/** Records a failure that counts toward `max_attempts`. */
export function recordAttemptFailure(task: Task, reason: string, context: TransitionContext): Task {
  const retryCount = task.counts.retries + 1;
  const failedTask = {
    ...updateTaskCounts(task, { retries: retryCount }),
    attempt_failure: reason,
    session_attempt: null,
    is_escalated: true,
  };
  if (retryCount >= (task.settings.max_attempts ?? context.config.limits.max_attempts)) {
    return { ...failedTask, status: { name: "failed.exhausted", reason } };
  }
  return {
    ...failedTask,
    status: { name: "todo.retry_wait", delay: computeRetryDelay({ cause: "failure", reason }, retryCount, context) },
  };
}
