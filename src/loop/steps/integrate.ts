import type { Backlog } from "../../model/backlog.ts";
import { getTaskTarget } from "../../model/backlog.ts";
import { isDelayElapsed } from "../../model/retry-delay.ts";
import type { Task } from "../../model/task.ts";
import { hasStatus } from "../../model/task.ts";
import type { Train } from "../../model/train.ts";
import { createTrainRecord, findTrainJob, isTrainCandidate } from "../../model/train.ts";
import { removeFromTrain } from "../../model/transitions/approval.ts";
import type { DecisionBuilder } from "../decision-builder.ts";
import { withdrawInvalidApproval } from "./approve.ts";
import { collectTrainResult } from "./train-result.ts";
import { startTrain } from "./train-start.ts";

/** Step 6, second part: advances the train of each target branch, and starts one where none is running. */
export function scheduleIntegrations(builder: DecisionBuilder): void {
  const { snapshot } = builder;
  // A train takes every approved task of its target, so a scoped run also handles members outside its scope.
  const tasksInScope = builder.listTasksWithStatus("review.verifying", "review.integrating", "review.ready_to_merge");
  for (const target of new Set(tasksInScope.filter(isLanding).map((task) => getTaskTarget(snapshot, task)))) {
    const listTasks = (): Task[] =>
      [...snapshot.tasks.values()].filter((task) => isLanding(task) && getTaskTarget(snapshot, task) === target);
    for (const task of listTasks()) if (hasStatus(task, "review.integrating")) withdrawInvalidApproval(builder, task);
    restoreTrainRecords(builder, target, listTasks());
    for (const train of [...snapshot.trains.values()]) {
      // A train that has pushed keeps its target, which differs from its members' if `main_branch` has changed since.
      const [firstMember] = listTrainMembers(snapshot, train);
      if (firstMember && getTaskTarget(snapshot, firstMember) === target) advanceTrain(builder, train);
    }
    if (!listTasks().some(findTrainJob)) startTrain(builder, target, listTasks().filter(isTrainCandidate));
  }
  for (const train of [...snapshot.trains.values()]) {
    if (listTrainMembers(snapshot, train).length === 0) builder.finishTrain(train);
  }
}

const isLanding = (task: Task): boolean => isTrainCandidate(task) || hasStatus(task, "review.ready_to_merge");

/** Returns the tasks that `train` is still testing or landing. */
const listTrainMembers = ({ tasks }: Backlog, train: Train): Task[] =>
  train.members.flatMap((id) => tasks.get(id) ?? []).filter((task) => findTrainJob(task)?.token === train.id);

/**
 * Creates the record of each train that `tasks` refer to and that has none: it was damaged, or the store had format 1.
 * Removes a task from a train that is testing it on another branch than `target`.
 */
function restoreTrainRecords(builder: DecisionBuilder, target: string, tasks: Task[]): void {
  for (const task of tasks) {
    const job = findTrainJob(task);
    if (!job) continue;
    const train = builder.snapshot.trains.get(job.token) ?? createTrainRecord(job, target, []);
    if (train.target !== target && isTrainCandidate(task)) builder.putTask(removeFromTrain(task));
    else if (!train.members.includes(task.id)) builder.putTrain({ ...train, members: [...train.members, task.id] });
  }
}

function advanceTrain(builder: DecisionBuilder, train: Train): void {
  const { snapshot } = builder;
  const members = listTrainMembers(snapshot, train);
  const testedMembers = members.filter(isTrainCandidate);
  if (testedMembers.length > 0) {
    collectTrainResult(builder, train, testedMembers);
    return;
  }
  // No live process holds the landing lock, so the remote has to be asked what landed.
  const isUnresolved = members.length > 0 && !snapshot.landingTrainTokens.has(train.id);
  if (isUnresolved && !snapshot.stopping && isDelayElapsed(train.delay, snapshot))
    builder.addEffect({ kind: "land", train: { ...train, members: members.map(({ id }) => id) }, push: false });
}
