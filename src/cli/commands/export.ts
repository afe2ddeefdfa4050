import type { Command } from "@commander-js/extra-typings";
import { escapeControlCharacters } from "../../model/text.ts";
import { openCurrentProject } from "../current-project.ts";
import { writeStdout } from "../terminal.ts";

export function registerExportCommand(program: Command): void {
  program
    .command("export <plan>")
    .summary("print a plan and its tasks as Markdown")
    .description(
      "Prints a plan with its request, tasks, dependencies and settings, in the Markdown format that import reads. Merged tasks are checked, and cancelled tasks are omitted.",
    )
    .action(async (reference) => {
      const { exportPlanMarkdown } = await import("../../actions/plans/plan-markdown.ts");
      const text = await exportPlanMarkdown(openCurrentProject(), reference);
      writeStdout((process.stdout.isTTY ? escapeControlCharacters(text) : text).slice(0, -1));
    });
}
