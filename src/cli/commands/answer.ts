import type { Command } from "@commander-js/extra-typings";
import { findLoopProcess } from "../../store/loop-lock.ts";
import { openCurrentProject } from "../current-project.ts";
import { writeStdout } from "../terminal.ts";
import { readTextArgument } from "../text-argument.ts";

export function registerAnswerCommand(program: Command): void {
  program
    .command("answer <task>")
    .summary("answer a worker's question, so that its task continues")
    .description(
      "Answers a task that is todo.needs_input, or held for an empty change, and makes it ready. Its next attempt gets the answer, in the same session if the agent has one.",
    )
    .argument("[text...]", "the answer; - reads it from stdin")
    .action(async (reference, words) => {
      const { answerTask } = await import("../../actions/tasks/messages.ts");
      const project = openCurrentProject();
      const { id, plan, status } = await answerTask(project, reference, await readTextArgument(words, "the answer"));
      writeStdout(`${id} -> ${status.name}`);
      if (project.store.records.readPlan(plan).auto === "off" || !findLoopProcess(project.store.paths))
        writeStdout(`To continue it now: radian arc start ${id}`);
    });
}
