import { type Command, Option } from "@commander-js/extra-typings";
import { formatDependencyGraph } from "../../model/dependency-graph-format.ts";
import { hasStatus } from "../../model/task.ts";
import { openCurrentProject } from "../current-project.ts";
import { formatItemState, formatNotes } from "../plan-format.ts";
import { writeStderr, writeStdout } from "../terminal.ts";

export function registerEditCommand(program: Command): void {
  program
    .command("edit <id>")
    .summary("change a plan or a task in $EDITOR")
    .description(
      "Opens a plan or a task in $VISUAL or $EDITOR, with its title, after list and limits. A brief that changes after work began is a rework.",
    )
    .option("--onto <branch>", "with no editor: land a plan's remaining tasks on this branch")
    .addOption(new Option("--all", "edit a plan and all of its tasks as one Markdown file").conflicts("onto"))
    .action((reference, { onto, all }) => {
      if (all) return openWholePlanInEditor(reference);
      return onto === undefined ? openInEditor(reference) : changeTargetBranch(reference, onto);
    });
}

async function openWholePlanInEditor(reference: string): Promise<void> {
  const { editWholePlan } = await import("../../actions/plans/edit.ts");
  const result = await editWholePlan(openCurrentProject(), reference);
  if (!result) return writeStdout("nothing changed");
  const { plan, tasks, addedTasks, changedTasks, cancelledTasks, notes } = result;
  writeStderr(formatNotes(notes));
  writeStdout([
    `${plan.id} saved (${formatItemState(plan)})`,
    ...formatDependencyGraph(tasks.map(({ id, settings }) => ({ id, ...settings }))),
    ...addedTasks.map(({ id }) => `${id} added`),
    ...changedTasks.map((task) => `${task.id} changed (${formatItemState(task)})`),
    ...cancelledTasks.map(({ id }) => `${id} cancelled`),
    ...(tasks.some((task) => hasStatus(task, "todo.proposed"))
      ? [`To accept the proposed tasks: radian arc confirm ${plan.id}`]
      : []),
  ]);
}

async function openInEditor(reference: string): Promise<void> {
  const { editPlanOrTask } = await import("../../actions/plans/edit.ts");
  const planOrTask = await editPlanOrTask(openCurrentProject(), reference);
  writeStdout(planOrTask ? `${planOrTask.id} saved (${formatItemState(planOrTask)})` : "nothing changed");
}

async function changeTargetBranch(reference: string, branch: string): Promise<void> {
  const { setPlanTargetBranch } = await import("../../actions/plans/revise.ts");
  const plan = await setPlanTargetBranch(openCurrentProject(), reference, branch);
  writeStdout([`${plan.id} lands on ${plan.settings.onto}`, `For its pull request: radian arc pr ${plan.id}`]);
}
