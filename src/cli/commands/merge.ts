import type { Command } from "@commander-js/extra-typings";
import { openCurrentProject } from "../current-project.ts";
import { withTaskProgress } from "../progress.ts";
import { createTaskReporter } from "../task-reporter.ts";

export function registerMergeCommand(program: Command): void {
  program
    .command("merge <task-or-plan...>")
    .summary("approve verified tasks, and land them")
    .description(
      "Approves verified tasks, tests them together on the newest main, and pushes what passes. A plan stands for all of its verified tasks. Exits 3 if one does not land.",
    )
    .action(async (references) => {
      const { mergeTasks } = await import("../../actions/tasks/merge.ts");
      const project = openCurrentProject();
      const reporter = createTaskReporter();
      const tasks = await withTaskProgress(project, references, () => mergeTasks(project, references, reporter));
      for (const task of tasks) reporter.printOutcome(task);
    });
}
