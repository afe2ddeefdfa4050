import type { Command } from "@commander-js/extra-typings";
import { openCurrentProject } from "../current-project.ts";
import { FLOW_OPTION, MODEL_OPTION } from "../shared-options.ts";
import { createTaskReporter } from "../task-reporter.ts";

export function registerReworkCommand(program: Command): void {
  program
    .command("rework <task>")
    .summary("send a task that is in review back to a worker")
    .description(
      "Sends a task that is in review back to a worker, with your note, your comments on its diff in the TUI, and the reason that it was held. Resets its count of automatic reworks.",
    )
    .option("--note <text>", "what to change; a task that is held for a failure needs none")
    .option(...FLOW_OPTION)
    .option(...MODEL_OPTION)
    .action(async (reference, { note, ...options }) => {
      const { reworkTask } = await import("../../actions/tasks/interrupt.ts");
      const reporter = createTaskReporter();
      reporter.printOutcome(await reworkTask(openCurrentProject(), reference, note, reporter, options));
    });
}
