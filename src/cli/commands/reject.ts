import type { Command } from "@commander-js/extra-typings";
import { openCurrentProject } from "../current-project.ts";
import { createTaskReporter } from "../task-reporter.ts";

export function registerRejectCommand(program: Command): void {
  program
    .command("reject <task>")
    .summary("hold a task that is in review")
    .description("Holds a task that is in review, so that it does not land, and records the reason.")
    .requiredOption("--note <text>", "why; the next worker gets it if the task is reworked")
    .action(async (reference, { note }) => {
      const { rejectTask } = await import("../../actions/tasks/interrupt.ts");
      const reporter = createTaskReporter();
      reporter.printOutcome(await rejectTask(openCurrentProject(), reference, note, reporter));
    });
}
