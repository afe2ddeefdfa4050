import type { Command } from "@commander-js/extra-typings";
import { openCurrentProject } from "../current-project.ts";
import { FLOW_OPTION, MODEL_OPTION } from "../shared-options.ts";
import { writeStdout } from "../terminal.ts";

export function registerRetryCommand(program: Command): void {
  program
    .command("retry <task>")
    .summary("make a failed task ready again, or end its wait for a retry")
    .description(
      "Makes a failed or cancelled task ready, with all its attempts available again, or ends a todo.retry_wait or an agent's cooldown early.",
    )
    .option(...FLOW_OPTION)
    .option(...MODEL_OPTION)
    .action(async (reference, options) => {
      const { retryTask } = await import("../../actions/tasks/retry.ts");
      const task = await retryTask(openCurrentProject(), reference, options);
      writeStdout(`${task.id} -> ${task.status.name}`);
    });
}
