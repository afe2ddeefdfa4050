import type { Command } from "@commander-js/extra-typings";
import { parsePriority } from "../argument-parsers.ts";
import { openCurrentProject } from "../current-project.ts";
import { writeStdout } from "../terminal.ts";

export function registerPriorityCommand(program: Command): void {
  program
    .command("priority")
    .summary("set which plan gets the next free slot")
    .description("Sets a plan's priority, which decides which plan gets the next free slot.")
    .argument("<plan>", "the plan's id")
    .argument("<Pn>", "P0, which goes first, to P5", parsePriority)
    .action(async (reference, priority) => {
      const { setPlanPriority } = await import("../../actions/plans/settings.ts");
      const plan = await setPlanPriority(openCurrentProject(), reference, priority);
      writeStdout(`${plan.id} -> ${priority}`);
    });
}
