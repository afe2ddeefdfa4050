import type { Command } from "@commander-js/extra-typings";
import type { SingleTaskPlan, SingleTaskPlanOptions } from "../../actions/plans/single-task-plan.ts";
import { hasStatus, type Task } from "../../model/task.ts";
import { abbreviateSha, escapeControlCharacters, getFirstLine, toSingleLine } from "../../model/text.ts";
import type { Project } from "../../store/project.ts";
import { openCurrentProject } from "../current-project.ts";
import { withTaskProgress } from "../progress.ts";
import {
  ALLOW_TEST_CHANGES_OPTION,
  CHECK_OPTION,
  FLOW_OPTION,
  MAX_COST_OPTION,
  MODEL_OPTION,
} from "../shared-options.ts";
import { colorizeState, formatColumns } from "../style.ts";
import { listHoldLines } from "../task-reporter.ts";
import { createInterruptSignal, INTERRUPTED_EXIT_CODE, writeStderr, writeStdout } from "../terminal.ts";
import { readTextArgument } from "../text-argument.ts";

const MAX_DETAIL_LENGTH = 400;

type NextStep = [label: string, command: string];

export function registerDoCommand(program: Command): void {
  program
    .command("do")
    .summary("take one sentence to a verified change")
    .description(
      "Adds a confirmed plan of one task, starts a loop if none runs, and waits until the task is verified. Ctrl-C ends only the wait. Exits 3 if the task needs you first.",
    )
    .argument("<text...>", "what to change; - reads it from stdin")
    .option("--merge", "land it too")
    .option("--no-wait", "return once the loop has it")
    .option("--onto <branch>", "land on this branch, made from main")
    .option(...CHECK_OPTION)
    .option(...FLOW_OPTION)
    .option(...MODEL_OPTION)
    .option(...MAX_COST_OPTION)
    .option(...ALLOW_TEST_CHANGES_OPTION)
    .addHelpText("after", '\nExample:\n  radian arc do --merge "Reject an empty email address in the sign-up form"')
    .action((words, { check: checks, ...options }) => handleDoCommand(words.join(" "), { ...options, checks }));
}

async function handleDoCommand(text: string, options: SingleTaskPlanOptions & { wait: boolean }): Promise<void> {
  const { createSingleTaskPlan } = await import("../../actions/plans/single-task-plan.ts");
  const { waitUntilMerged } = await import("../../actions/tasks/wait.ts");
  const project = openCurrentProject();
  const brief = await readTextArgument([text], "the task's text");
  const singleTaskPlan = await createSingleTaskPlan(project, brief, options);
  const { plan, task, warnings } = singleTaskPlan;
  let wasInterrupted = false;
  process.once("SIGINT", () => (wasInterrupted = true)).once("SIGTERM", () => (wasInterrupted = true));
  const signal = createInterruptSignal();
  writeStderr(warnings.map((warning) => `radian arc: ${toSingleLine(warning)}`));
  writeStdout(`${task.id} added in ${plan.id} (auto ${plan.auto})`);
  const loopPid = await startLoopIfNeeded(project);
  const targetMilestone = options.merge ? "merged" : "verified";
  const onChange = (changedTask: Task): void =>
    writeStdout(hasStatus(changedTask, "doing.starting") ? [] : formatStatusChange(changedTask));
  if (options.wait)
    await withTaskProgress(project, [task.id], () =>
      waitUntilMerged(project, task.id, { signal, onChange, until: targetMilestone }),
    );
  if (wasInterrupted) process.exitCode = INTERRUPTED_EXIT_CODE;
  const currentTask = project.store.records.readTask(task.id);
  const isComplete =
    hasStatus(currentTask, "done.merged") || (!options.merge && hasStatus(currentTask, "review.awaiting_human"));
  writeStdout(
    isComplete
      ? await formatResult(project, { ...singleTaskPlan, task: currentTask })
      : formatPendingResult(currentTask, loopPid),
  );
}

/** Returns the pid of the loop, and prints a line if the loop is new or frozen. */
async function startLoopIfNeeded(project: Project): Promise<number> {
  const { ensureLoopRunning, findProjectLoopProcess } = await import("../../actions/daemon/lifecycle.ts");
  const wasRunning = findProjectLoopProcess(project);
  const { pid, frozen } = await ensureLoopRunning(project);
  if (!wasRunning) writeStdout(`started a loop (pid ${pid}); it stays until: radian arc stop`);
  if (frozen) writeStderr(`radian arc: the loop (pid ${pid}) is frozen; run radian arc stop, then radian arc serve`);
  return pid;
}

function formatStatusChange(task: Task): string {
  const { status } = task;
  const detail =
    ("delay" in status && status.delay?.reason) ||
    ("reason" in status && status.reason) ||
    ("merged_sha" in status && abbreviateSha(status.merged_sha)) ||
    (hasStatus(task, "todo.ready") && getFirstLine(task.rework_notes.at(-1) ?? ""));
  const statusLabel = colorizeState(status.name.split(".")[0] ?? "", status.name);
  return `${task.id} ${statusLabel}${detail ? ` (${toSingleLine(detail, MAX_DETAIL_LENGTH)})` : ""}`;
}

function formatPendingResult(task: Task, loopPid: number): string[] {
  const shortId = removeSlug(task.id);
  return [
    `The loop (pid ${loopPid}) goes on with ${task.id}.`,
    ...formatNextSteps([
      ["To follow it:", `radian arc logs -f ${shortId}`],
      ["To end it:", `radian arc cancel ${shortId}`],
    ]),
  ];
}

/** Formats the worker's report and the next commands for a task that is merged or awaits approval. */
async function formatResult(project: Project, { task, plan, targetBranch }: SingleTaskPlan): Promise<string[]> {
  const { formatGitCommand } = await import("../../actions/owner-checkout.ts");
  const { buildAttemptView } = await import("../../queries/attempts.ts");
  const shortId = removeSlug(task.id);
  const { remote, main_branch } = project.store.readConfig().config.repository;
  const { report } = buildAttemptView(project, task, task.attempt);
  const reportLines = report ? [`The worker's report: ${toSingleLine(report, MAX_DETAIL_LENGTH)}`] : [];
  const diffStep: NextStep = ["To read it:", `radian arc diff ${shortId}`];
  const finalStep: NextStep =
    targetBranch === main_branch
      ? ["To get what landed:", formatGitCommand("pull", remote, targetBranch)]
      : ["To propose what landed:", `radian arc pr ${removeSlug(plan.id)}`];
  if (hasStatus(task, "done.merged"))
    return [
      "",
      ...reportLines,
      escapeControlCharacters(`It landed on ${targetBranch} of ${remote}. Your checkout is as you left it.`),
      ...formatNextSteps([diffStep, finalStep]),
    ];
  return [
    "",
    ...reportLines,
    "It is verified, and waits for you.",
    ...listHoldLines(project, task),
    ...formatNextSteps([
      diffStep,
      ["To send it back:", `radian arc rework ${shortId} --note "what to change"`],
      ["To land it:", `radian arc merge ${shortId}`],
      finalStep,
    ]),
  ];
}

const formatNextSteps = (steps: NextStep[]): string[] =>
  formatColumns(steps).map((line) => `  ${escapeControlCharacters(line)}`);

/** Shortens an id such as `TK0001-login` to `TK0001`. */
const removeSlug = (id: string): string => id.replace(/-.*/, "");
