// A conflict rework reserves its conflicted paths, so that main cannot change them again before the task lands.

import { getApprovalBlockReason, isApprovedByOwner } from "./approval.ts";
import { type Backlog, findTaskStatusName, getTaskTarget } from "./backlog.ts";
import { getSkipReason } from "./skip-reasons.ts";
import { findActiveJob, findVerified, hasStatus, type Task } from "./task.ts";

/** The task `holderId` is being reworked or landed on `path`. */
export interface ReservationBlockReason {
  kind: "path_reserved";
  path: string;
  holderId: string;
}

/** The part of `SchedulerUsage` that these rules read. */
export interface ReservationIndex {
  /** The tasks for which `isReservationHolder` is true. */
  reservationHolders: Task[];
  /** The tasks that a train is testing or landing. */
  trainMembers: Task[];
}

/** Returns the paths of the conflict that `task` is resolving, or an empty array. */
export const listConflictedPaths = (task: Task): string[] =>
  (task.counts.conflict_reworks > 0 && task.conflicts?.at(-1)) || [];

/**
 * Whether `task` reserves its conflicted paths: from its claim until it lands, but not while it waits for a person, a
 * retry, a forge or a predecessor.
 */
export function isReservationHolder(backlog: Backlog, task: Task): boolean {
  if (listConflictedPaths(task).length === 0) return false;
  if (findActiveJob(task)) return true;
  if (hasStatus(task, "review.ready_to_merge")) return !backlog.trains.get(task.status.landing.train.token)?.delay;
  const hasUnmergedPredecessor = task.stacked_on?.some(
    (entry) => findTaskStatusName(backlog, entry.task) !== "done.merged",
  );
  const isDelayed = task.gate?.hold || task.gate?.delay || (hasStatus(task, "review.integrating") && task.pull_request);
  const isInGate = hasStatus(task, "review.awaiting_human")
    ? !getApprovalBlockReason(backlog, task)
    : hasStatus(task, "review.verifying", "review.integrating");
  return isInGate && !isDelayed && !getSkipReason(backlog, task) && !hasUnmergedPredecessor;
}

/** Returns what the conflict rework of `task` waits for: another reservation, or a train that changes its paths. */
export const getReworkReservationBlock = (
  backlog: Backlog,
  index: ReservationIndex,
  task: Task,
): ReservationBlockReason | null =>
  findOverlap(backlog, task, listConflictedPaths(task), index.reservationHolders, listConflictedPaths) ??
  findOverlap(backlog, task, listConflictedPaths(task), index.trainMembers, listChangedPaths);

/**
 * Returns the reservation that prevents `task` from joining a train. A holder never waits, because two holders may each
 * change a path of the other.
 */
export function getLandingReservationBlock(
  backlog: Backlog,
  index: ReservationIndex,
  task: Task,
): ReservationBlockReason | null {
  if (listConflictedPaths(task).length > 0 || isApprovedByOwner(task)) return null;
  const holders = index.reservationHolders.filter(
    (holder) => !holder.stacked_on?.some((entry) => entry.task === task.id),
  );
  return findOverlap(backlog, task, listChangedPaths(task), holders, listConflictedPaths);
}

const listChangedPaths = (task: Task): string[] => findVerified(task)?.changed_paths ?? [];

function findOverlap(
  backlog: Backlog,
  task: Task,
  paths: string[],
  holders: Task[],
  listHolderPaths: (holder: Task) => string[],
): ReservationBlockReason | null {
  if (paths.length === 0) return null;
  for (const holder of holders) {
    const path = listHolderPaths(holder).find((holderPath) => paths.includes(holderPath));
    if (path !== undefined && getTaskTarget(backlog, holder) === getTaskTarget(backlog, task))
      return { kind: "path_reserved", path, holderId: holder.id };
  }
  return null;
}
