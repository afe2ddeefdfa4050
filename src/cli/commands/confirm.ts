import type { Command } from "@commander-js/extra-typings";
import { formatCheckLines } from "../../model/check-format.ts";
import type { Task } from "../../model/task.ts";
import { formatTestChangePermission } from "../../model/test-changes.ts";
import { toSingleLine } from "../../model/text.ts";
import { openCurrentProject } from "../current-project.ts";
import { writeStdout } from "../terminal.ts";

export function registerConfirmCommand(program: Command): void {
  program
    .command("confirm <id>")
    .summary("make a plan's proposed tasks, or one of them, ready to start")
    .description(
      "Confirms a plan and makes its proposed tasks ready, or makes one proposed task of a confirmed plan ready.",
    )
    .option("--dry-run", "only print what would become ready")
    .action(async (reference, { dryRun }) => {
      const { confirmPlanOrTask } = await import("../../actions/plans/settings.ts");
      const { plan, tasks } = await confirmPlanOrTask(openCurrentProject(), reference, { dryRun });
      writeStdout([
        `${plan.id} ${dryRun ? "would be" : "is"} confirmed`,
        ...formatTestChangePermission(plan.settings, "its tasks"),
        ...tasks.flatMap((task) => [
          `${task.id} ${dryRun ? "would become" : "->"} todo.ready${formatDependencies(task)}`,
          ...formatCheckLines(task.settings),
          ...formatTestChangePermission(task.settings, "it"),
          ...formatLeadAnswer(task),
        ]),
      ]);
      if (!dryRun && plan.auto === "off") writeStdout(`To have the loop work on it: radian arc auto ${plan.id} run`);
    });
}

/** A lead's answer is an instruction that the owner has not seen. */
function formatLeadAnswer({ messages, attempt }: Task): string[] {
  return messages
    .filter((message) => message.sender === "lead" && message.attempt === attempt)
    .map(({ text }) => `  the lead's answer: ${toSingleLine(text)}`);
}

function formatDependencies({ settings: { after } }: Task): string {
  return after.length > 0 ? ` (after ${after.join(", ")})` : "";
}
