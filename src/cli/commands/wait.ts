import type { Command } from "@commander-js/extra-typings";
import type { Task } from "../../model/task.ts";
import { openCurrentProject } from "../current-project.ts";
import { withTaskProgress } from "../progress.ts";
import { stdoutClosedSignal, writeStdout } from "../terminal.ts";

export function registerWaitCommand(program: Command): void {
  program
    .command("wait <id>")
    .summary("exit 0 once a task or a plan is merged, or 3 once it needs a person")
    .description(
      "Prints each state change of a task or a plan, and exits 0 once it is merged. Exits 3 once it needs a person, or after 5 seconds with no process that can advance it.",
    )
    .action(async (reference) => {
      const { waitUntilMerged } = await import("../../actions/tasks/wait.ts");
      const project = openCurrentProject();
      const onChange = (task: Task): void => writeStdout(`${task.id} ${task.status.name}`);
      await withTaskProgress(project, [reference], () =>
        waitUntilMerged(project, reference, { signal: stdoutClosedSignal, onChange }),
      );
    });
}
