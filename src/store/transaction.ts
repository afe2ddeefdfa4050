import { rmSync } from "node:fs";
import { type Config, HOOK_POINTS } from "../model/config.ts";
import type { TaskTransition } from "../model/events.ts";
import { enqueueHookEvents, findPlanFinishingTaskIds } from "../model/hook-events.ts";
import { formatId, type ItemKind, parseIdNumber } from "../model/ids.ts";
import { createPlanRecord, type Plan, type PlanSettings } from "../model/plan.ts";
import { createTaskRecord, isMergedOrCancelled, type Task } from "../model/task.ts";
import type { TaskSettings } from "../model/task-settings.ts";
import type { Train } from "../model/train.ts";
import { getIsoTimestamp } from "../system/clock.ts";
import { type FileContent, serializeJson, writeAllAtomic, writeAtomicWithoutFsync } from "../system/files.ts";
import { unarchiveRecord } from "./archive.ts";
import { extractDocumentBody, formatDocument, hashDocument } from "./documents.ts";
import { appendTransitions } from "./event-log.ts";
import type { StorePaths } from "./paths.ts";
import type { RecordReader } from "./record-reader.ts";
import { listIds } from "./records.ts";

/** Buffers the writes of one `runTransaction` call. Nothing is written if the callback throws. */
export class Transaction {
  private readonly files = new Map<string, FileContent>();
  private readonly tasks = new Map<string, Task>();
  private readonly plans = new Map<string, Plan>();
  /** `null` deletes the record. */
  private readonly trains = new Map<string, Train | null>();
  private readonly transitions: TaskTransition[] = [];
  private readonly lastNumberByKind = new Map<ItemKind, number>();
  private readonly now = getIsoTimestamp();

  constructor(
    private readonly paths: StorePaths,
    private readonly recordReader: RecordReader,
    private readonly config: Config,
  ) {}

  get isEmpty(): boolean {
    return this.files.size + this.tasks.size + this.plans.size + this.trains.size === 0;
  }

  get taskIds(): Iterable<string> {
    return this.tasks.keys();
  }

  /** If `task` has a new state, the event log records the transition with `cause`. */
  putTask(task: Task, cause = "update"): void {
    const previousTask = this.tasks.get(task.id) ?? (task.revision > 0 ? this.recordReader.readTask(task.id) : null);
    const [previousStatusName, newStatusName] = [previousTask?.status.name ?? null, task.status.name];
    if (previousStatusName !== newStatusName)
      this.transitions.push({ task: task.id, from: previousStatusName, to: newStatusName, cause });
    this.tasks.set(task.id, task);
  }

  /** Returns the task `id` if this transaction has written it. */
  findTask(id: string): Task | undefined {
    return this.tasks.get(id);
  }

  putTrain(train: Train): void {
    this.trains.set(train.id, train);
  }

  deleteTrain(id: string): void {
    this.trains.set(id, null);
  }

  putPlan(plan: Plan): void {
    this.plans.set(plan.id, plan);
  }

  /** Adds a file that is written before the records that refer to it. */
  putFile(path: string, content: FileContent): void {
    this.files.set(path, content);
  }

  allocateId(kind: ItemKind, slug: string): string {
    const { paths } = this;
    const listExistingIds = (): string[] => [
      ...listIds(paths.getDocumentDirectory(kind), ".md"),
      ...listIds(paths.getRecordDirectory(kind), ".json"),
      ...listIds(paths.getArchiveDirectory(kind), ".json"),
    ];
    const number =
      (this.lastNumberByKind.get(kind) ??
        listExistingIds().reduce((maxNumber, id) => Math.max(maxNumber, parseIdNumber(id)), 0)) + 1;
    this.lastNumberByKind.set(kind, number);
    return formatId(kind, number, slug);
  }

  addPlan(id: string, settings: PlanSettings, request: string): Plan {
    const plan = createPlanRecord(id, settings, this.putDocument(id, formatDocument(settings, request)), this.now);
    this.putPlan(plan);
    return plan;
  }

  addTask(id: string, planId: string, settings: TaskSettings, brief: string, follow_up = false): Task {
    const text = formatDocument(settings, brief);
    const hashes = { hash: this.putDocument(id, text), brief_hash: hashDocument(extractDocumentBody(text)) };
    const task = createTaskRecord({ id, plan: planId, settings, ...hashes, follow_up }, this.now);
    this.putTask(task, "add");
    return task;
  }

  /** Adds the `.md` file of `id`, and returns the `hash` to store in its record. */
  putDocument(id: string, text: string): string {
    this.putFile(this.paths.getDocumentPath(id), text);
    return hashDocument(text);
  }

  /**
   * Writes files, then tasks, then plans. A task is visible only once its plan has a record, so an import is atomic.
   */
  commit(readStoredTasks: (changedTasks: Task[]) => Map<string, Task>): void {
    const { paths } = this;
    const tasks = this.addHookEvents([...this.tasks.values()], readStoredTasks);
    for (const planId of new Set([...this.plans.keys(), ...tasks.map((task) => task.plan)]))
      unarchiveRecord(paths, planId, planId);
    for (const task of tasks) if (task.revision > 0) unarchiveRecord(paths, task.id, task.plan);
    const serializeRecords = (items: (Task | Plan)[]): [string, string][] =>
      items.map((record) => [
        paths.getRecordPath(record.id),
        serializeJson({ ...record, revision: record.revision + 1, updated_at: this.now }),
      ]);
    writeAllAtomic([...this.files]);
    // The loop rebuilds a train record that a power failure loses, so it needs no fsync.
    for (const train of this.trains.values()) {
      if (train)
        writeAtomicWithoutFsync(
          paths.getTrainPath(train.id),
          serializeJson({ ...train, revision: train.revision + 1 }),
        );
    }
    writeAllAtomic(serializeRecords(tasks));
    writeAllAtomic(serializeRecords([...this.plans.values()]));
    appendTransitions(paths, this.now, this.transitions);
    for (const [id, train] of this.trains) if (!train) rmSync(paths.getTrainPath(id), { force: true });
  }

  /**
   * Of the tasks that are created together with their plan, only the first gets hook events, because an import may
   * contain thousands.
   */
  private addHookEvents(tasks: Task[], readStoredTasks: (changedTasks: Task[]) => Map<string, Task>): Task[] {
    if (HOOK_POINTS.every((point) => this.config.hooks[point].length === 0)) return tasks;
    const finishingIds =
      this.config.hooks.after_plan_finished.length > 0 && tasks.some(isMergedOrCancelled)
        ? findPlanFinishingTaskIds(tasks, readStoredTasks(tasks))
        : new Set<string>();
    return tasks.map((task, index) => {
      if (index > 0 && this.plans.get(task.plan)?.revision === 0) return task;
      const previousTask = task.revision > 0 ? this.recordReader.readTask(task.id) : null;
      return enqueueHookEvents({ previousTask, task, finishesPlan: finishingIds.has(task.id) }, this.config, this.now);
    });
  }
}
