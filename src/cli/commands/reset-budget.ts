import type { Command } from "@commander-js/extra-typings";
import { openCurrentProject } from "../current-project.ts";
import { formatItemState } from "../plan-format.ts";
import { writeStdout } from "../terminal.ts";

export function registerResetBudgetCommand(program: Command): void {
  program
    .command("reset-budget <id>")
    .summary("let a plan or a task spend its max_cost_usd again")
    .description(
      "Stops counting a plan's or a task's cost so far against its max_cost_usd. A plan that its budget paused returns to its previous auto level.",
    )
    .action(async (reference) => {
      const { resetBudget } = await import("../../actions/plans/settings.ts");
      const planOrTask = await resetBudget(openCurrentProject(), reference);
      writeStdout(`${planOrTask.id} budget reset -> ${formatItemState(planOrTask)}`);
    });
}
