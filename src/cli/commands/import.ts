import type { Command } from "@commander-js/extra-typings";
import type { PlanImportResult } from "../../actions/plans/import.ts";
import { formatDependencyGraph } from "../../model/dependency-graph-format.ts";
import { formatCount, toSingleLine, truncateList } from "../../model/text.ts";
import { createChoiceParser } from "../argument-parsers.ts";
import { openCurrentProject } from "../current-project.ts";
import { formatNotes } from "../plan-format.ts";
import {
  ALLOW_TEST_CHANGES_OPTION,
  convertKeysToSnakeCase,
  FLOW_OPTION,
  MAX_COST_OPTION,
  MODEL_OPTION,
  ONTO_OPTION,
  PRIORITY_OPTION,
  START_AFTER_OPTION,
} from "../shared-options.ts";
import { writeStderr, writeStdout } from "../terminal.ts";

const MAX_GRAPH_LINES = 200;

export function registerImportCommand(program: Command): void {
  program
    .command("import <file>")
    .summary("make a draft plan from Markdown, Ralph, Task Master, beads or issues")
    .description(
      "Makes a draft plan from a Markdown plan or checklist, a Ralph prd.json, a Task Master tasks.json, a beads export, or gh issue list --json; - is stdin. Prints the plan's id, then its tasks' ids. All or nothing.",
    )
    .option("--title <text>", "the plan's title (default: the one in the file, or its name)")
    .option("--slug <slug>", "the end of the plan's id (default: made from the title)")
    .option(...ONTO_OPTION)
    .option(...PRIORITY_OPTION)
    .option(...START_AFTER_OPTION)
    .option(...FLOW_OPTION)
    .option(...MODEL_OPTION)
    .option(...MAX_COST_OPTION)
    .option(...ALLOW_TEST_CHANGES_OPTION)
    .option(
      "--tasks <headings|list|h2|h3|h4>",
      "what marks a task, in Markdown (default: inferred)",
      createChoiceParser(["headings", "list", "h2", "h3", "h4"]),
    )
    .option("--tag <name>", "the task list to read from a Task Master file")
    .option("--dry-run", "print the tasks and their order, and write nothing")
    .option("--in-order", "each task comes after the one before it")
    .option("--no-in-order", "ignore the order that numbers, phases or a prd.json imply")
    .addHelpText(
      "after",
      "\nExamples:\n  radian arc import plan.md\n  gh issue list --label ready --limit 1000 --json number,title,body,url,blockedBy | radian arc import -",
    )
    .action(async (path, options) => {
      const { importPlan } = await import("../../actions/plans/import.ts");
      const project = openCurrentProject();
      if (path === "-" && process.stdin.isTTY) writeStderr("Type the plan, then Ctrl-D on a line of its own.");
      const result = await importPlan(project, path, process.stdin, convertKeysToSnakeCase(options));
      printImportResult(result, options.dryRun ?? false);
    });
}

function printImportResult({ plan, tasks, skipped, notes }: PlanImportResult, isDryRun: boolean): void {
  const graphLines = formatDependencyGraph(tasks.map(({ id, settings }) => ({ id, ...settings })));
  const summary = `${formatCount(tasks.length, "task")} as a draft${skipped > 0 ? `, and ${isDryRun ? "skip" : "skipped"} ${skipped} already done` : ""}.`;
  if (isDryRun) {
    writeStdout([toSingleLine(plan.settings.title), ...graphLines]);
    writeStderr([...formatNotes(notes), `Would import ${summary} Nothing was written.`]);
    return;
  }
  writeStdout([plan.id, ...tasks.map(({ id }) => id)]);
  writeStderr([
    ...truncateList(graphLines, MAX_GRAPH_LINES),
    ...formatNotes(notes),
    `Imported ${summary}`,
    `To read it: radian arc show ${plan.id}`,
    `To accept it: radian arc confirm ${plan.id}`,
  ]);
}
