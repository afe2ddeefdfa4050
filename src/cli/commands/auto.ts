import type { Command } from "@commander-js/extra-typings";
import type { StartCondition } from "../../model/plan.ts";
import { AUTO_LEVELS, type AutoLevel } from "../../model/plan.ts";
import { findLoopProcess } from "../../store/loop-lock.ts";
import { createChoiceParser } from "../argument-parsers.ts";
import { openCurrentProject } from "../current-project.ts";
import { NO_LOOP_MESSAGE } from "../plan-format.ts";
import { START_AFTER_OPTION } from "../shared-options.ts";
import { writeStdout } from "../terminal.ts";

export function registerAutoCommand(program: Command): void {
  program
    .command("auto")
    .summary("set how far the loop takes a plan by itself")
    .description("Sets a plan's auto level, which decides whether the loop starts its tasks and whether it lands them.")
    .argument("<plan>", "the plan's id")
    .argument("<level>", "off: start nothing; run: start and verify; merge: land too", createChoiceParser(AUTO_LEVELS))
    .option(...START_AFTER_OPTION)
    .action((reference, level, { startAfter }) => handleAutoCommand(reference, level, startAfter));
}

export async function handleAutoCommand(
  reference: string,
  level: AutoLevel,
  startAfter?: StartCondition,
): Promise<void> {
  const { setAutoLevel } = await import("../../actions/plans/settings.ts");
  const project = openCurrentProject();
  const plan = await setAutoLevel(project, reference, level, startAfter);
  writeStdout(`${plan.id} -> auto ${level}${startAfter ? `, start after ${startAfter}` : ""}`);
  if (level !== "off" && !findLoopProcess(project.store.paths)) writeStdout(NO_LOOP_MESSAGE);
}
