import type { Command } from "@commander-js/extra-typings";
import { hasUndeliveredMessage } from "../../model/messages.ts";
import { isTaskInProgress } from "../../model/task.ts";
import { openCurrentProject } from "../current-project.ts";
import { createTaskReporter } from "../task-reporter.ts";
import { writeStdout } from "../terminal.ts";
import { readTextArgument } from "../text-argument.ts";

export function registerTellCommand(program: Command): void {
  program
    .command("tell <task>")
    .summary("send a message to a running worker")
    .description(
      "Stops a task's running worker, and continues its session with your message. Its work is kept, and no failure is counted. A task that waits to start gets the message with its next attempt.",
    )
    .argument("<text...>", "the message; - reads it from stdin")
    .action(async (reference, words) => {
      const { tellTask } = await import("../../actions/tasks/messages.ts");
      const project = openCurrentProject();
      const text = await readTextArgument(words, "the message");
      const task = await tellTask(project, reference, text, createTaskReporter());
      if (hasUndeliveredMessage(task))
        writeStdout(`${task.id}: the loop stops its worker, and continues with your message`);
      else if (isTaskInProgress(task)) writeStdout(`${task.id} continues with your message`);
      else writeStdout(`${task.id} is ${task.status.name}; your message is in its brief`);
    });
}
