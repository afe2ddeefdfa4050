import { type Command, Option } from "@commander-js/extra-typings";
import type { ReportFormatter } from "../../queries/report/render.ts";
import { parseTimestamp } from "../argument-parsers.ts";
import { openCurrentProject } from "../current-project.ts";
import { JSON_OPTION } from "../shared-options.ts";
import { colorizeText } from "../style.ts";
import { printJson, writeStdout } from "../terminal.ts";

const TERMINAL_FORMATTER: ReportFormatter = {
  formatHeading: (text, level) => [colorizeText(level === 1 ? "bold" : "underline", text)],
  formatRow: (text) => `  ${text}`,
  formatText: (text) => text,
  formatCode: (text) => colorizeText("cyan", text),
};

export function registerReportCommand(program: Command): void {
  program
    .command("report [plan]")
    .summary("what landed, what waits, and what it cost")
    .description(
      "Prints what landed, what waits and on which command, where the time and the cost went, flaky passes, conflicts, and changes to tests and test commands. With no plan, it covers open work and the last day.",
    )
    .option("--since <time>", "finished work since then: such as 90m, 12h, 7d or 2027-01-31", parseTimestamp)
    .addOption(new Option("--markdown", "print Markdown").conflicts("json"))
    .addOption(
      new Option("--html", "print a self-contained page with a timeline and the diffs").conflicts(["json", "markdown"]),
    )
    .option(...JSON_OPTION)
    .action(async (planReference, { since, markdown, html, json }) => {
      const { buildReport } = await import("../../queries/report/build.ts");
      const { MARKDOWN_FORMATTER, renderReport } = await import("../../queries/report/render.ts");
      const project = openCurrentProject();
      const report = await buildReport(project, { plan: planReference, since });
      if (json) printJson(report);
      else if (html) {
        const { buildReportPage } = await import("../../queries/report/html.ts");
        writeStdout(await buildReportPage(project, report));
      } else writeStdout(renderReport(report, markdown ? MARKDOWN_FORMATTER : TERMINAL_FORMATTER));
    });
}
