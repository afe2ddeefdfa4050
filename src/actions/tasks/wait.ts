import { getJobLocation, isJobLocked } from "../../jobs/job-directory.ts";
import type { Backlog } from "../../model/backlog.ts";
import { listPlanTasks } from "../../model/backlog.ts";
import { ArcError } from "../../model/errors.ts";
import { getItemKind } from "../../model/ids.ts";
import { findActiveJob, hasStatus, isMergedOrCancelled, type Task } from "../../model/task.ts";
import { findLoopProcess } from "../../store/loop-lock.ts";
import type { Project } from "../../store/project.ts";
import { waitForStoreCondition } from "../../store/watch.ts";
import { assertProgressPossible } from "./stall-detection.ts";

/** How long to wait without a running loop or job. Allows a loop that was just started to acquire its lock. */
const LOOP_START_TIMEOUT_MS = 5000;

export interface WaitUntilMergedOptions {
  signal?: AbortSignal;
  /** Called once for each task initially, and again whenever its status changes. */
  onChange?: (task: Task) => void;
  /** If `verified`, a task in `review.awaiting_human` also counts as complete. */
  until?: "merged" | "verified";
}

/** Returns when the task, or every task of the plan, is merged. Throws if no task can advance without the owner. */
export async function waitUntilMerged(
  project: Project,
  reference: string,
  { signal, onChange, until }: WaitUntilMergedOptions = {},
): Promise<void> {
  const { store } = project;
  const id = store.records.resolveId(reference);
  const lastStatusByTask = new Map<string, string>();
  let lastActiveAtMs = Date.now();
  await waitForStoreCondition(project.store.paths, signal, async () => {
    const backlog = store.readBacklog();
    const tasks =
      getItemKind(id) === "task" ? [backlog.tasks.get(id) ?? store.records.readTask(id)] : listPlanTasks(backlog, id);
    for (const task of tasks.filter((candidate) => lastStatusByTask.get(candidate.id) !== candidate.status.name)) {
      lastStatusByTask.set(task.id, task.status.name);
      onChange?.(task);
    }
    const itemStatus = getItemKind(id) === "task" ? tasks[0]?.status.name : store.records.readPlan(id).status;
    if (itemStatus?.endsWith("cancelled")) throw new ArcError("refused", `${id} is cancelled`, `radian arc show ${id}`);
    if (itemStatus === "draft") throw new ArcError("refused", `${id} is a draft`, `radian arc confirm ${id}`);
    const isProposedFollowUp = (task: Task): boolean =>
      task.id !== id && task.follow_up && hasStatus(task, "todo.proposed");
    const hasReachedGoal = (task: Task): boolean => until === "verified" && hasStatus(task, "review.awaiting_human");
    const pendingTasks = tasks.filter(
      (task) => !isMergedOrCancelled(task) && !isProposedFollowUp(task) && !hasReachedGoal(task),
    );
    if (pendingTasks.length === 0 && getItemKind(id) === "plan") assertPlanHasMergedTask(project, backlog, id);
    if (pendingTasks.length === 0) return true;
    await assertProgressPossible(project, backlog, pendingTasks, signal);
    if (findLoopProcess(store.paths) || pendingTasks.some((task) => hasRunningJob(project, task)))
      lastActiveAtMs = Date.now();
    if (Date.now() - lastActiveAtMs > LOOP_START_TIMEOUT_MS)
      throw new ArcError("refused", `${id} cannot advance: no loop is running`, "radian arc serve");
    return false;
  });
}

/**
 * Throws unless the plan `planId` has a merged task. Also throws if any task record is corrupt, as it may belong to the
 * plan.
 */
function assertPlanHasMergedTask({ store }: Project, backlog: Backlog, planId: string): void {
  for (const id of backlog.corruptRecords.keys()) if (getItemKind(id) === "task") store.records.readTask(id);
  if (store.readPlanTotals(planId).merged > 0) return;
  throw new ArcError("refused", `${planId} has no task that is merged or still open`, `radian arc show ${planId}`);
}

function hasRunningJob(project: Project, task: Task): boolean {
  const job = findActiveJob(task);
  return job !== null && isJobLocked(getJobLocation(project, job));
}
