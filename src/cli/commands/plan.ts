import type { Command } from "@commander-js/extra-typings";
import type { GeneratedPlan, GeneratedPlanSettings, PlannerControl } from "../../actions/plans/generate.ts";
import { formatPlannerCost } from "../../model/budget.ts";
import { formatCheckLines } from "../../model/check-format.ts";
import { formatDependencyGraph } from "../../model/dependency-graph-format.ts";
import { ArcError } from "../../model/errors.ts";
import { MAX_BYTES } from "../../model/limits.ts";
import { formatTestChangePermission } from "../../model/test-changes.ts";
import { formatCount, toSingleLine } from "../../model/text.ts";
import { readText } from "../../system/files.ts";
import { openCurrentProject } from "../current-project.ts";
import { formatNotes } from "../plan-format.ts";
import { withProgress } from "../progress.ts";
import {
  ALLOW_TEST_CHANGES_OPTION,
  convertKeysToSnakeCase,
  MAX_COST_OPTION,
  ONTO_OPTION,
  PRIORITY_OPTION,
  START_AFTER_OPTION,
} from "../shared-options.ts";
import { createInterruptSignal, INTERRUPTED_EXIT_CODE, reportError, writeStderr, writeStdout } from "../terminal.ts";
import { readTextArgument } from "../text-argument.ts";

export function registerPlanCommand(program: Command): void {
  program
    .command("plan")
    .summary("have an agent turn a goal into a draft plan")
    .description(
      "Runs a read-only agent on a checkout of main, and stores its plan as a draft: small tasks, with dependencies and a check for each. Prints the plan's id, then its tasks' ids. The planner's cost counts toward the plan's.",
    )
    .argument("[text...]", "the goal, or the note for --revise; - reads it from stdin")
    .option("--file <spec>", "read the goal or the note from this file, after the text if there is any")
    .option("--revise <plan>", "change this draft as the note asks")
    .option("--title <text>", "the plan's title (default: the planner's)")
    .option("--slug <slug>", "the end of the plan's id (default: made from the title)")
    .option(...ONTO_OPTION)
    .option(...PRIORITY_OPTION)
    .option(...START_AFTER_OPTION)
    .option(...MAX_COST_OPTION)
    .option(...ALLOW_TEST_CHANGES_OPTION)
    .addHelpText(
      "after",
      '\nExamples:\n  radian arc plan "Let users sign in with a link sent by email"\n  radian arc plan --revise pl1 "Split the second task, and leave out the settings page"',
    )
    .action(async (words, { file, revise, ...options }) => {
      const [optionName] = Object.keys(convertKeysToSnakeCase(options));
      if (revise !== undefined && optionName)
        throw new ArcError(
          "usage",
          `--${optionName.replaceAll("_", "-")} applies only to a new plan, not to --revise`,
          `radian arc edit ${revise}`,
        );
      const texts = [await readTextArgument(words, "the text"), file === undefined ? "" : readSpecification(file)];
      await handlePlanCommand(texts.filter(Boolean).join("\n\n"), revise, convertKeysToSnakeCase(options));
    });
}

async function handlePlanCommand(
  text: string,
  draftReference: string | undefined,
  settings: GeneratedPlanSettings,
): Promise<void> {
  const { generatePlan, reviseDraftPlan } = await import("../../actions/plans/generate.ts");
  const { readLatestAction } = await import("../../queries/activity.ts");
  const project = openCurrentProject();
  const signal = createInterruptSignal();
  // The planner runs in a separate session, so it does not receive the SIGHUP of a closed terminal.
  process.on("SIGHUP", () => process.emit("SIGTERM"));
  let outputPath: string | undefined;
  const plannerControl: PlannerControl = {
    signal,
    onRunStart(path, runNumber) {
      outputPath = path;
      if (runNumber > 1) writeStderr("The planner's answer is invalid, so it goes back with the error.");
    },
  };
  const getLabel = (): string =>
    outputPath ? toSingleLine(`planner: ${readLatestAction(outputPath) ?? "starting"}`, 500) : "preparing a checkout";
  try {
    const result = await withProgress(getLabel, () =>
      draftReference === undefined
        ? generatePlan(project, text, settings, plannerControl)
        : reviseDraftPlan(project, draftReference, text, plannerControl),
    );
    printGeneratedPlan(result, draftReference === undefined ? "Planned" : "Revised to");
  } catch (error) {
    if (!signal.aborted) throw error;
    reportError(error);
    process.exitCode = INTERRUPTED_EXIT_CODE;
  }
}

function readSpecification(path: string): string {
  const text = readText(path, MAX_BYTES.brief);
  if (text === null) throw new ArcError("io", `${path} does not exist`, "give the path of a text file");
  if (/[\0\ufffd]/.test(text)) throw new ArcError("refused", `${path}: it is not UTF-8 text`, "save it as UTF-8");
  return text;
}

function printGeneratedPlan({ plan, tasks, cancelledTasks, notes, usage }: GeneratedPlan, summaryVerb: string): void {
  writeStdout([plan.id, ...tasks.map(({ id }) => id)]);
  const checkSections = tasks.map(({ id, settings }) => [
    id,
    ...formatCheckLines(settings),
    ...formatTestChangePermission(settings, "it"),
  ]);
  writeStderr([
    "",
    toSingleLine(plan.settings.title),
    ...formatDependencyGraph(tasks.map(({ id, settings }) => ({ id, ...settings }))),
    "",
    ...checkSections.filter((lines) => lines.length > 1).flat(),
    ...cancelledTasks.map(({ id }) => `${id} is cancelled`),
    ...formatNotes(notes),
    `${summaryVerb} ${formatCount(tasks.length, "task")} as a draft; ${formatPlannerCost(usage)}.`,
    `To read it: radian arc export ${plan.id}`,
    `To change it: radian arc plan --revise ${plan.id} "what to change"`,
    `To accept it: radian arc confirm ${plan.id}`,
  ]);
}
