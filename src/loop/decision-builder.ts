import { getPlan } from "../model/backlog.ts";
import type { LoopEvent, MoveCause } from "../model/events.ts";
import { getTransitionCause } from "../model/events.ts";
import type { Plan } from "../model/plan.ts";
import type { JobRef } from "../model/record-fields.ts";
import { getSkipReason } from "../model/skip-reasons.ts";
import { hasStatus, type Task, type TaskWithStatus } from "../model/task.ts";
import type { TaskStatusName } from "../model/task-status.ts";
import type { Train } from "../model/train.ts";
import type { Decision, Effect, JobState, LoopSnapshot } from "./snapshot.ts";

/** Accumulates a `Decision`. Each step reads `snapshot` with the changes of the previous steps applied. */
export class DecisionBuilder {
  readonly snapshot: LoopSnapshot;
  private readonly taskChanges: Decision["taskChanges"] = [];
  private readonly changedTrainIds = new Set<string>();
  private readonly finishedTrains: Train[] = [];
  private readonly changedPlanIds = new Set<string>();
  private readonly effects: Effect[] = [];
  private tokenCount = 0;

  /** `defaultCause` is logged for a transition that has no event, such as the name of the owner's command. */
  constructor(
    snapshot: LoopSnapshot,
    private readonly defaultCause = "loop",
  ) {
    const { tasks, plans, trains } = snapshot;
    this.snapshot = { ...snapshot, tasks: new Map(tasks), plans: new Map(plans), trains: new Map(trains) };
  }

  /** Returns the tasks in `snapshot.scope`, or all tasks if it is `null`, in claim order. */
  listTasksInScope(): Task[] {
    const { tasks, scope } = this.snapshot;
    return [...tasks.values()].filter((task) => !scope || scope.has(task.id));
  }

  listTasksWithStatus<Name extends TaskStatusName>(...names: Name[]): TaskWithStatus<Name>[] {
    return this.listTasksInScope().filter((task) => hasStatus(task, ...names));
  }

  /** Like `listTasksWithStatus`, but omits the tasks for which `getSkipReason` returns a reason. */
  listEligibleTasks<Name extends TaskStatusName>(...names: Name[]): TaskWithStatus<Name>[] {
    return this.listTasksWithStatus(...names).filter((task) => !getSkipReason(this.snapshot, task));
  }

  getPlan(task: Task): Plan {
    return getPlan(this.snapshot, task);
  }

  /** Returns `undefined` for a job that this decision starts. */
  findJobState({ token }: JobRef): JobState | undefined {
    return this.snapshot.jobs.get(token);
  }

  /** `cause` is the event to emit, or only the cause to log if the loop prints nothing for this change. */
  putTask<T extends Task>(task: T, cause: LoopEvent | string = this.defaultCause): T {
    this.snapshot.tasks.set(task.id, task);
    this.taskChanges.push({ task, cause: typeof cause === "string" ? cause : getTransitionCause(cause) });
    if (typeof cause !== "string") this.emitEvent(cause);
    return task;
  }

  /** Stores `task`, which already has its new status, and emits a `moved` event. */
  moveTask(task: Task, cause: MoveCause): Task {
    return this.putTask(task, { type: "moved", task: task.id, to: task.status.name, cause });
  }

  putTrain(train: Train): Train {
    this.snapshot.trains.set(train.id, train);
    this.changedTrainIds.add(train.id);
    return train;
  }

  finishTrain(train: Train): void {
    this.snapshot.trains.delete(train.id);
    this.finishedTrains.push(train);
  }

  putPlan(plan: Plan): void {
    this.snapshot.plans.set(plan.id, plan);
    this.changedPlanIds.add(plan.id);
  }

  emitEvent(event: LoopEvent): void {
    this.effects.push({ kind: "emit", event });
  }

  addEffect(effect: Effect): void {
    this.effects.push(effect);
  }

  createJobToken(): string {
    return `${this.snapshot.tokenSeed}${(this.tokenCount++).toString(16)}`;
  }

  buildDecision(): Decision {
    return {
      tasks: [...new Map(this.taskChanges.map(({ task }) => [task.id, task])).values()],
      taskChanges: this.taskChanges,
      trains: [...this.changedTrainIds].flatMap((id) => this.snapshot.trains.get(id) ?? []),
      finishedTrains: this.finishedTrains,
      plans: [...this.changedPlanIds].flatMap((id) => this.snapshot.plans.get(id) ?? []),
      effects: this.effects,
    };
  }
}
