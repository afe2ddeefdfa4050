import type { Command } from "@commander-js/extra-typings";
import { isQuiescent } from "../../model/progress.ts";
import { toSingleLine } from "../../model/text.ts";
import { findLoopProcess } from "../../store/loop-lock.ts";
import { openCurrentProject } from "../current-project.ts";
import { formatPlanHeading, formatTaskRows, NO_LOOP_MESSAGE } from "../plan-format.ts";
import { JSON_OPTION } from "../shared-options.ts";
import { printJson, writeStderr, writeStdout } from "../terminal.ts";

export function registerListCommand(program: Command): void {
  program
    .command("list")
    .summary("plans and tasks, and what each waits for")
    .description(
      "Lists the open plans and tasks with what each waits for, and up to 50 tasks that finished in the last day.",
    )
    .option("--plan <plan>", "every task of this plan")
    .option("--all", "finished and cancelled work too")
    .option(...JSON_OPTION)
    .action(async (options) => {
      const { getPlanListing } = await import("../../queries/list.ts");
      const project = openCurrentProject();
      const backlog = project.store.readBacklog();
      const { plans, damaged } = getPlanListing(project, options, backlog);
      if (options.json) printJson(plans);
      else if (plans.length > 0)
        writeStdout(
          plans.map((plan) => [formatPlanHeading(plan), ...formatTaskRows(plan.tasks)].join("\n")).join("\n\n"),
        );
      else writeStdout(`No ${options.all ? "" : "open "}plans. Add one with: radian arc add plan --title "…"`);
      writeStderr(damaged.map(({ id, reason }) => `radian arc: ${id} is skipped: ${toSingleLine(reason)}`));
      if (!options.json && !isQuiescent(backlog) && !findLoopProcess(project.store.paths))
        writeStdout(["", NO_LOOP_MESSAGE]);
    });
}
