import type { Command } from "@commander-js/extra-typings";
import { openCurrentProject } from "../current-project.ts";
import { formatItemState } from "../plan-format.ts";
import { writeStdout } from "../terminal.ts";

export function registerAdoptCommand(program: Command): void {
  program
    .command("adopt <id>")
    .summary("accept a file that was changed outside arc")
    .description("Accepts a plan or task file that was changed outside arc, with the same validation as edit.")
    .action(async (reference) => {
      const { acceptExternalEdit } = await import("../../actions/plans/revise.ts");
      const planOrTask = await acceptExternalEdit(openCurrentProject(), reference);
      writeStdout(`${planOrTask.id} adopted (${formatItemState(planOrTask)})`);
    });
}
