import type { Command } from "@commander-js/extra-typings";
import type { LaterTask } from "../../actions/tasks/revert.ts";
import { hasStatus } from "../../model/task.ts";
import { openCurrentProject } from "../current-project.ts";
import { withTaskProgress } from "../progress.ts";
import { createTaskReporter } from "../task-reporter.ts";
import { writeStdout } from "../terminal.ts";

const MAX_LISTED_TASKS = 50;

export function registerRevertCommand(program: Command): void {
  program
    .command("revert <task>")
    .summary("land the inverse of a merged task")
    .description(
      "Names the tasks that came after a merged task, then lands its inverse change through the gate. A worker runs only if that conflicts or fails the gate. Tasks that depend on the reverted task do not start until it is redone.",
    )
    .option("--redo <note>", "propose the task again, with this note")
    .option("--dry-run", "only name the tasks that came after it")
    .action(async (reference, { redo: redoNote, dryRun }) => {
      const { landRevert, listLaterTasks, proposeRevert } = await import("../../actions/tasks/revert.ts");
      const project = openCurrentProject();
      writeStdout(formatLaterTasks(listLaterTasks(project, reference)));
      if (dryRun) return;
      const { revert, redo } = await proposeRevert(project, reference, redoNote);
      writeStdout(`${revert.id} reverts ${revert.reverts?.task}`);
      if (redo) writeStdout(`${redo.id} proposed; to start it: radian arc confirm ${redo.id}`);
      const reporter = createTaskReporter();
      reporter.printOutcome(
        await withTaskProgress(project, [revert.id], () => landRevert(project, revert.id, reporter)),
      );
    });
}

/** Lists the dependents first, so that truncation omits the other tasks. */
function formatLaterTasks(laterTasks: LaterTask[]): string[] {
  if (laterTasks.length === 0) return ["No task came after it."];
  const lines = laterTasks
    .toSorted((a, b) => Number(b.isDependent) - Number(a.isDependent))
    .map(({ task, isDependent }) => {
      const dependency = hasStatus(task, "done.merged") ? "depends on it, and stays merged" : "depends on it";
      return `  ${task.id} ${task.status.name}: ${isDependent ? dependency : "landed with or after it"}`;
    });
  const omittedCount = lines.splice(MAX_LISTED_TASKS).length;
  return [
    "These tasks came with or after it, and are not reverted:",
    ...lines,
    ...(omittedCount > 0 ? [`  and ${omittedCount} more`] : []),
  ];
}
