import type { Command } from "@commander-js/extra-typings";
import { openCurrentProject } from "../current-project.ts";
import { withTaskProgress } from "../progress.ts";
import { createTaskReporter } from "../task-reporter.ts";

export function registerReverifyCommand(program: Command): void {
  program
    .command("reverify <task>")
    .summary("verify a task again, with no worker")
    .description(
      "Runs the gate's stages again, with any commits that you added in the task's worktree or pushed to its branch.",
    )
    .option("--override", "accept the conflict markers or the undone commit that the task is held for")
    .action(async (reference, { override }) => {
      const { reverifyTask } = await import("../../actions/tasks/reverify.ts");
      const project = openCurrentProject();
      const reporter = createTaskReporter();
      reporter.printOutcome(
        await withTaskProgress(project, [reference], () => reverifyTask(project, reference, reporter, { override })),
      );
    });
}
