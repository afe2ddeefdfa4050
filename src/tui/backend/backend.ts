// The queries and actions that the TUI calls. They run on a worker thread, so a slow action or a large file never
// delays a frame.

import { writeSync } from "node:fs";
import { ensureLoopRunning, stopLoop } from "../../actions/daemon/lifecycle.ts";
import { editTextInEditor } from "../../actions/editor.ts";
import { createPlanInEditor, createTaskInEditor } from "../../actions/plans/create-in-editor.ts";
import { editPlanOrTask } from "../../actions/plans/edit.ts";
import { runPlannerProcess } from "../../actions/plans/planner-process.ts";
import { createOrUpdatePullRequest } from "../../actions/plans/pull-request.ts";
import { acceptExternalEdit } from "../../actions/plans/revise.ts";
import { confirmPlanOrTask, resetBudget, setAutoLevel, setPlanPriority } from "../../actions/plans/settings.ts";
import { setDiffComment } from "../../actions/tasks/diff-comments.ts";
import { cancelPlanOrTask, rejectTask, reworkTask } from "../../actions/tasks/interrupt.ts";
import { mergeTasks } from "../../actions/tasks/merge.ts";
import { answerTask, tellTask } from "../../actions/tasks/messages.ts";
import { openTaskInEditor } from "../../actions/tasks/open-in-editor.ts";
import { retryTask } from "../../actions/tasks/retry.ts";
import { reverifyTask } from "../../actions/tasks/reverify.ts";
import { listLaterTasks, proposeRevert } from "../../actions/tasks/revert.ts";
import { runTaskShell, type ShellResult } from "../../actions/tasks/shell.ts";
import { startTask } from "../../actions/tasks/start.ts";
import { formatCheckLines } from "../../model/check-format.ts";
import { ArcError } from "../../model/errors.ts";
import type { DiffComment, DiffLocation } from "../../model/owner-review.ts";
import type { AutoLevel, Priority } from "../../model/plan.ts";
import { formatTestChangePermission } from "../../model/test-changes.ts";
import { getTaskDiff, readTaskWork } from "../../queries/diff.ts";
import { type LogWindow, readLogWindow } from "../../queries/log-window.ts";
import type { TaskSummary } from "../../queries/overview.ts";
import { filterDiffByPaths, type ParsedPatch, parsePatch } from "../../queries/patch.ts";
import { getTaskDetailWithLogs, type TaskDetailWithLogs } from "../../queries/task-detail.ts";
import { listTestChanges } from "../../queries/test-changes.ts";
import type { LoopProcess } from "../../store/loop-lock.ts";
import type { Project } from "../../store/project.ts";
import { openInBrowser } from "../../system/browser.ts";
import { getFileIdentity } from "../../system/files.ts";
import { computeSha256 } from "../../system/hash.ts";
import { readLoopLogWindow } from "./loop-log-window.ts";
import { type StoreUpdate, UpdateFeed } from "./update-feed.ts";

const LOG_WINDOW_ENTRY_COUNT = 200;
const MAX_DIFF_BYTES = 8 * 1024 * 1024;
/** Options that make an action record the request and return without waiting for the loop to complete it. */
const NO_WAIT = { wait: false };

/** A value with its `version`. A query that receives the current version as `knownVersion` returns `null`. */
export type Versioned<T> = T & { version: string };

/** The part of a task's change that a diff shows. */
export type DiffScope = "all" | "since_review" | "test_changes";

export type ScopedPatch = ParsedPatch & { scope: DiffScope };

type DisplayedTask = Pick<TaskSummary, "id" | "head_sha">;

export interface Backend {
  waitForUpdate(): Promise<StoreUpdate | null>;
  setIncludesHistory(includesHistory: boolean): Promise<void>;
  close(): Promise<void>;

  getTaskDetail(id: string): Promise<TaskDetailWithLogs>;
  readPlanBody(planId: string): Promise<string>;
  /** `includesSummaries` applies only to `loop.log`. */
  readLogWindow(
    path: string,
    centerOffset: number | null,
    includesSummaries: boolean,
    knownVersion?: string,
  ): Promise<Versioned<LogWindow> | null>;
  getPatch(id: string, scope: DiffScope, knownVersion?: string): Promise<Versioned<ScopedPatch> | null>;

  startLoop(): Promise<LoopProcess>;
  stopLoop(shouldStopWorkers: boolean): Promise<unknown>;
  /** Approves `displayedTasks` together. Throws if the stored head of one differs from its `head_sha`. */
  mergeTasks(displayedTasks: DisplayedTask[]): Promise<unknown>;
  startTask(id: string): Promise<unknown>;
  reverifyTask(id: string): Promise<unknown>;
  rejectTask(id: string, note: string): Promise<unknown>;
  reworkTask(id: string, note: string): Promise<unknown>;
  setDiffComment(id: string, comment: DiffComment): Promise<unknown>;
  answerTask(id: string, text: string): Promise<unknown>;
  tellTask(id: string, text: string): Promise<unknown>;
  listLaterTaskIds(id: string): Promise<string[]>;
  /** Adds the task that reverts task `id`. The loop lands it. */
  revertTask(id: string, redoNote?: string): Promise<unknown>;
  cancelItem(id: string): Promise<unknown>;
  retryTask(id: string): Promise<unknown>;
  /** Returns the lines that show the checks of the tasks that `confirmItem` would make ready. */
  previewConfirmation(id: string): Promise<string[]>;
  confirmItem(id: string): Promise<unknown>;
  adoptItem(id: string): Promise<unknown>;
  resetBudget(id: string): Promise<unknown>;
  setAutoLevel(planId: string, level: AutoLevel): Promise<unknown>;
  setPriority(planId: string, priority: Priority): Promise<unknown>;
  openPullRequest(planId: string): Promise<{ url: string }>;
  /** Returns whether a browser was started. */
  openInBrowser(url: string): Promise<boolean>;

  /** Runs `plan` on the terminal, for the goal `text` or, with `draftId`, for the revision note `text`. */
  runPlanner(text: string, draftId?: string): Promise<{ id: string } | undefined>;
  /** Runs the owner's shell on the terminal. */
  openShell(id: string): Promise<ShellResult>;
  /** Runs the editor on the terminal, in a checkout of the task's work. */
  openInEditor(id: string, location: DiffLocation | null): Promise<ShellResult>;
  /** Runs the editor on the terminal, and returns the saved text. */
  editNote(text: string): Promise<string>;
  /** The next three methods run the editor on the terminal, and return `null` if the file was not changed. */
  editItem(id: string): Promise<{ id: string } | null>;
  createPlanInEditor(): Promise<{ id: string } | null>;
  createTaskInEditor(planId: string): Promise<{ id: string } | null>;
}

export function createBackend(project: Project): Backend {
  const feed = new UpdateFeed(project);
  return {
    waitForUpdate: () => feed.waitForUpdate(),
    setIncludesHistory: async (includesHistory) => feed.setIncludesHistory(includesHistory),
    close: async () => feed.close(),

    getTaskDetail: async (id) => getTaskDetailWithLogs(project, feed.backlog, id),
    readPlanBody: async (planId) => project.store.records.readBody(planId),
    readLogWindow: async (path, centerOffset, includesSummaries, knownVersion) =>
      readIfChanged(`${path}:${getFileIdentity(path)}:${centerOffset}:${includesSummaries}`, knownVersion, () =>
        path === project.store.paths.loopLog
          ? readLoopLogWindow(path, { centerOffset, lineCount: LOG_WINDOW_ENTRY_COUNT, includesSummaries })
          : readLogWindow(path, centerOffset, LOG_WINDOW_ENTRY_COUNT),
      ),
    async getPatch(id, scope, knownVersion) {
      const taskDiff = await getTaskDiff(project, id, {
        maxBytes: MAX_DIFF_BYTES,
        sinceReview: scope === "since_review",
      });
      const testPaths =
        scope === "test_changes" && listTestChanges(project.store.records.readTask(id)).map(({ path }) => path);
      const scopedDiff = testPaths ? filterDiffByPaths(taskDiff, testPaths) : taskDiff;
      return readIfChanged(`${scope}:${taskDiff.head_sha}:${computeSha256(scopedDiff.diff)}`, knownVersion, () => ({
        ...parsePatch(scopedDiff),
        scope,
      }));
    },

    startLoop: () => ensureLoopRunning(project).finally(feed.refresh),
    stopLoop: (shouldStopWorkers) => stopLoop(project, { all: shouldStopWorkers, ...NO_WAIT }).finally(feed.refresh),
    async mergeTasks(displayedTasks) {
      for (const task of displayedTasks) await assertHeadIsDisplayed(project, task);
      return mergeTasks(
        project,
        displayedTasks.map(({ id }) => id),
        NO_WAIT,
      );
    },
    startTask: (id) => startTask(project, id, NO_WAIT),
    reverifyTask: (id) => reverifyTask(project, id, NO_WAIT),
    rejectTask: (id, note) => rejectTask(project, id, note, NO_WAIT).finally(feed.refresh),
    reworkTask: (id, note) => reworkTask(project, id, note, NO_WAIT).finally(feed.refresh),
    setDiffComment: (id, comment) => setDiffComment(project, id, comment).finally(feed.refresh),
    answerTask: (id, text) => answerTask(project, id, text),
    tellTask: (id, text) => tellTask(project, id, text, NO_WAIT),
    listLaterTaskIds: async (id) => listLaterTasks(project, id).map(({ task }) => task.id),
    revertTask: (id, redoNote) => proposeRevert(project, id, redoNote),
    cancelItem: (id) => cancelPlanOrTask(project, id, NO_WAIT).then(() => null),
    retryTask: (id) => retryTask(project, id),
    async previewConfirmation(id) {
      const { plan, tasks } = await confirmPlanOrTask(project, id, { dryRun: true });
      const sections = [
        [plan.id, ...formatTestChangePermission(plan.settings, "its tasks")],
        ...tasks.map(({ id: taskId, settings }) => [
          taskId,
          ...formatCheckLines(settings),
          ...formatTestChangePermission(settings, "it"),
        ]),
      ];
      return sections.filter((lines) => lines.length > 1).flat();
    },
    confirmItem: (id) => confirmPlanOrTask(project, id).then(() => null),
    adoptItem: (id) => acceptExternalEdit(project, id),
    resetBudget: (id) => resetBudget(project, id),
    setAutoLevel: (planId, level) => setAutoLevel(project, planId, level),
    setPriority: (planId, priority) => setPlanPriority(project, planId, priority),
    openPullRequest: (planId) => createOrUpdatePullRequest(project, planId),
    openInBrowser,

    runPlanner: async (text, draftId) => runPlannerProcess(project, text, draftId),
    openShell: (id) => runTaskShell(project, id, { buildArgv: () => [], onNotice: writeNotice }),
    openInEditor: (id, location) => openTaskInEditor(project, id, location, writeNotice),
    editNote: (text) => editTextInEditor("note.md", text, async (savedText) => savedText.trimEnd()),
    editItem: (id) => editPlanOrTask(project, id),
    createPlanInEditor: () => createPlanInEditor(project),
    createTaskInEditor: (planId) => createTaskInEditor(project, planId),
  };
}

async function assertHeadIsDisplayed(
  project: Project,
  { id, head_sha: displayedHeadSha }: DisplayedTask,
): Promise<void> {
  const headSha = project.store.records.readTask(id).head_sha;
  if (headSha !== displayedHeadSha)
    throw new ArcError(
      "refused",
      `${id} has newer work than the screen showed: expected head ${displayedHeadSha}, found ${headSha}`,
      "read it, then merge again",
    );
  const { head } = await readTaskWork(project, id);
  if (head !== headSha)
    throw new ArcError(
      "refused",
      `the diff of ${id} shows commits that are not verified: expected head ${headSha}, found ${head}`,
      "press v to verify them",
    );
}

/** The `process.stderr` of a worker thread is asynchronous, so its text would follow a child process's output. */
const writeNotice = (text: string): void => void writeSync(2, `${text}\n`);

const readIfChanged = <T>(
  version: string,
  knownVersion: string | undefined,
  readValue: () => T,
): Versioned<T> | null => (version === knownVersion ? null : { ...readValue(), version });
