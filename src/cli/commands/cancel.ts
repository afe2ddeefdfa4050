import type { Command } from "@commander-js/extra-typings";
import { hasStatus, type Task } from "../../model/task.ts";
import { openCurrentProject } from "../current-project.ts";
import { createTaskReporter } from "../task-reporter.ts";
import { writeStdout } from "../terminal.ts";

export function registerCancelCommand(program: Command): void {
  program
    .command("cancel <id>")
    .summary("end a task or a whole plan; commits and uncommitted edits are kept")
    .description(
      "Cancels a task, or a plan and its tasks, and stops their workers and gates. Commits and uncommitted edits are kept. Cancelling a plan cannot be undone.",
    )
    .action(async (reference) => {
      const { cancelPlanOrTask } = await import("../../actions/tasks/interrupt.ts");
      const reporter = createTaskReporter();
      const { plan, tasks } = await cancelPlanOrTask(openCurrentProject(), reference, reporter);
      for (const task of tasks) {
        reporter.printOutcome(task);
        if (task.base_sha && !hasStatus(task, "done.merged")) writeStdout(formatSavedWork(task));
      }
      if (plan) writeStdout(`${plan.id} is cancelled`);
    });
}

function formatSavedWork({ branch, saved_ref }: Task): string {
  return `Its branch ${branch} is kept${saved_ref ? `, and its uncommitted edits are in ${saved_ref}` : ""}`;
}
