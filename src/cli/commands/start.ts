import type { Command } from "@commander-js/extra-typings";
import { openCurrentProject } from "../current-project.ts";
import { withTaskProgress } from "../progress.ts";
import { createTaskReporter } from "../task-reporter.ts";

export function registerStartCommand(program: Command): void {
  program
    .command("start <task>")
    .summary("run one attempt, and verify it")
    .description(
      "Runs one attempt whatever the auto level, verifies it, and waits for both. Exits 3 if the task is not verified.",
    )
    .action(async (reference) => {
      const { startTask } = await import("../../actions/tasks/start.ts");
      const project = openCurrentProject();
      const reporter = createTaskReporter();
      reporter.printOutcome(
        await withTaskProgress(project, [reference], () => startTask(project, reference, reporter)),
      );
    });
}
