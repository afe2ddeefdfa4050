import { formatCommand, getRetargetCommand } from "../block-reason-format.ts";
import type { LoopEvent } from "../events.ts";
import type { Plan } from "../plan.ts";
import { isLinearHistoryRejection, PULL_REQUEST_METHOD_HINT } from "../remote-failures.ts";
import type { ApprovedTask, Task, TaskWithStatus } from "../task.ts";
import type { Landing } from "../task-status.ts";
import { toSingleLine } from "../text.ts";
import type { Train } from "../train.ts";
import { computeRetryDelay, formatTransitionTime, type TransitionContext } from "./context.ts";
import { blockGate, getNextErrorCount, updateGateRun } from "./gate.ts";

/** The number of consecutive lost races with other pushes at which a task waits for the owner. */
const MAX_LOST_RACES = 10;
const MAX_REMOTE_MESSAGE_LENGTH = 700;
/** Matches the messages with which forges reject a direct push to a protected branch. */
const PROTECTED_BRANCH_PATTERN = /protected|rule violation|(pull|merge) request|not (allowed|permitted) to push/i;

type PushRefusal = { outcome: "refused"; message: string; target: string; base_sha: string };

/** The result of a train's push for one member. */
export type PushOutcome =
  /** `commit` is set if the member landed earlier than in its recorded commit. */
  | { outcome: "merged"; commit?: string }
  /** The target branch moved first, or the push never ran. */
  | { outcome: "missed" }
  | PushRefusal;

export function recordLanding(task: ApprovedTask, landing: Landing): Task {
  const status = { ...task.status, name: "review.ready_to_merge", landing } as const;
  return { ...updateGateRun(task, { status: "done" }), status };
}

/** The result of the push is unknown, so the members stay in `review.ready_to_merge` and the train backs off. */
export function recordLandingOutage(train: Train, reason: string, context: TransitionContext): Train {
  const outage_count = train.outage_count + 1;
  return { ...train, outage_count, delay: computeRetryDelay({ cause: "unreachable", reason }, outage_count, context) };
}

/** Returns `task` to `review.integrating`, with its approval. */
export function cancelLanding(task: TaskWithStatus<"review.ready_to_merge">): Task {
  const { verified, approver } = task.status;
  return { ...task, status: { name: "review.integrating", verified, approver } };
}

export function createMergeEvents(
  { id }: Task,
  { commit, touches_arc_code }: Pick<Landing, "commit" | "touches_arc_code">,
): [LoopEvent, ...LoopEvent[]] {
  const mergedEvent = { type: "merged", task: id, sha: commit } as const;
  return touches_arc_code ? [mergedEvent, { type: "changed_arc", task: id }] : [mergedEvent];
}

/** Adds the review suggestions of `mergedTasks` to `plan`. Returns `plan` itself if they have none. */
export function addPlanSuggestions(plan: Plan, mergedTasks: Task[]): Plan {
  const suggestions = mergedTasks
    .filter((task) => !task.follow_up)
    .flatMap((task) => task.suggestions.map((finding) => ({ task: task.id, finding })));
  return suggestions.length === 0 ? plan : { ...plan, suggestions: [...plan.suggestions, ...suggestions] };
}

export function applyPushOutcome(
  task: TaskWithStatus<"review.ready_to_merge">,
  pushOutcome: PushOutcome,
  context: TransitionContext,
): Task {
  const { landing } = task.status;
  const approvedTask = cancelLanding(task);
  switch (pushOutcome.outcome) {
    case "merged":
      return {
        ...task,
        status: {
          name: "done.merged",
          merged_sha: pushOutcome.commit ?? landing.commit,
          at: formatTransitionTime(context),
        },
        cleanup_pending: true,
      };
    case "missed": {
      const error_count = getNextErrorCount(task, undefined);
      const retriedTask = updateGateRun(approvedTask, { error_count, cause: undefined, delay: null });
      if (error_count < MAX_LOST_RACES) return retriedTask;
      const reason = `its target moved during each of ${error_count} test runs; land on a branch with ${formatCommand(getRetargetCommand(task.plan))} and open a pull request with radian arc pr ${task.plan}, or merge again when it is less busy`;
      return blockGate(retriedTask, "refused", { reason, is_target_busy: true }, context);
    }
    case "refused":
      return blockGate(
        approvedTask,
        "refused",
        { ...describeRefusal(task, pushOutcome, context), main_sha: pushOutcome.base_sha },
        context,
      );
  }
}

/** For a push to the main branch, the reason suggests pull requests. */
function describeRefusal(
  { plan }: Task,
  { message, target }: PushRefusal,
  { config }: TransitionContext,
): { reason: string; is_target_protected?: boolean } {
  const reason = `the remote refused the push: ${toSingleLine(message, MAX_REMOTE_MESSAGE_LENGTH)}`;
  if (isLinearHistoryRejection(message) && config.integration.style === "merge")
    return { reason: `${reason} (for a linear history, set integration.style = "squash")` };
  if (target !== config.repository.main_branch) return { reason: `the remote refused the push: ${message}` };
  const hint = `if ${target} is protected, ${PULL_REQUEST_METHOD_HINT}, or use ${formatCommand(getRetargetCommand(plan))}, then radian arc pr ${plan}`;
  return {
    reason: `${reason} (${hint})`,
    is_target_protected: PROTECTED_BRANCH_PATTERN.test(message),
  };
}
