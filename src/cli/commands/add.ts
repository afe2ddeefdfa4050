import type { Command } from "@commander-js/extra-typings";
import { MAX_BYTES } from "../../model/limits.ts";
import { readStream } from "../../system/files.ts";
import { parseIdList, parseNonNegativeNumber } from "../argument-parsers.ts";
import { openCurrentProject } from "../current-project.ts";
import {
  ALLOW_TEST_CHANGES_OPTION,
  CHECK_OPTION,
  convertKeysToSnakeCase,
  FLOW_OPTION,
  MAX_COST_OPTION,
  MODEL_OPTION,
  ONTO_OPTION,
  PRIORITY_OPTION,
  START_AFTER_OPTION,
} from "../shared-options.ts";
import { writeStderr, writeStdout } from "../terminal.ts";

const TITLE_OPTION = ["--title <text>", "one line"] as const;
const SLUG_OPTION = [
  "--slug <slug>",
  "the end of its id: 1 to 48 of a-z, 0-9 and - (default: made from the title)",
] as const;

export function registerAddCommand(program: Command): void {
  const addCommand = program
    .command("add")
    .summary("add a plan or a task; its text is read from stdin, and its id is printed")
    .description("Adds a plan or a task, whose text is read from stdin, and prints its id.");
  registerAddPlanCommand(addCommand);
  registerAddTaskCommand(addCommand);
}

function registerAddPlanCommand(addCommand: Command): void {
  addCommand
    .command("plan")
    .summary("add a draft plan; stdin is the request that its tasks serve")
    .description(
      "Adds a draft plan and prints its id. Stdin is the request, which every worker receives as background.",
    )
    .requiredOption(...TITLE_OPTION)
    .option(...SLUG_OPTION)
    .option(...MAX_COST_OPTION)
    .option(...ALLOW_TEST_CHANGES_OPTION)
    .option(...ONTO_OPTION)
    .option(...PRIORITY_OPTION)
    .option(...START_AFTER_OPTION)
    .addHelpText(
      "after",
      '\nExample:\n  echo "Let people sign in by email." | radian arc add plan --title "Email sign-in"',
    )
    .action(async (options) => {
      const { addPlan } = await import("../../actions/plans/add.ts");
      const project = openCurrentProject();
      const plan = await addPlan(project, { ...convertKeysToSnakeCase(options), body: await readBody("request") });
      writeStdout(plan.id);
    });
}

function registerAddTaskCommand(addCommand: Command): void {
  addCommand
    .command("task")
    .summary("add a proposed task; stdin is the brief that its worker gets")
    .description(
      "Adds a task to a plan and prints its id. Stdin is the worker's brief. The task is todo.proposed until you confirm it.",
    )
    .requiredOption(...TITLE_OPTION)
    .option(...SLUG_OPTION)
    .option(...MAX_COST_OPTION)
    .option(...ALLOW_TEST_CHANGES_OPTION)
    .requiredOption("--plan <plan>", "the plan that it belongs to")
    .option("--after <task>", "start only once this task is merged; may be repeated", parseIdList)
    .option(...CHECK_OPTION)
    .option("--allow-noop", "accept an attempt that changes nothing")
    .option(...FLOW_OPTION)
    .option(...MODEL_OPTION)
    .option("--max-attempts <count>", "overrides [limits] max_attempts", parseNonNegativeNumber)
    .option("--stall-timeout-secs <seconds>", "overrides [limits] stall_timeout_secs", parseNonNegativeNumber)
    .option("--max-wall-time-secs <seconds>", "overrides [limits] max_wall_time_secs", parseNonNegativeNumber)
    .addHelpText("after", '\nExample:\n  radian arc add task --plan pl1 --title "Send the link" --after tk1 < brief.md')
    .action(async ({ plan, check: checks, ...options }) => {
      const { addTask } = await import("../../actions/plans/add.ts");
      const project = openCurrentProject();
      // Resolve `plan` before reading stdin, so that an unknown id fails before the user types the brief.
      const planId = project.store.records.resolveId(plan, "plan");
      const task = await addTask(project, planId, {
        ...convertKeysToSnakeCase(options),
        checks,
        body: await readBody("brief"),
      });
      writeStdout(task.id);
    });
}

function readBody(label: "request" | "brief"): Promise<string> {
  if (process.stdin.isTTY) writeStderr(`Type the ${label}, then Ctrl-D on a line of its own.`);
  return readStream(process.stdin, `the ${label}`, MAX_BYTES.brief);
}
