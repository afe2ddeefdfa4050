import type { Command } from "@commander-js/extra-typings";
import { registerAddCommand } from "./commands/add.ts";
import { registerAdoptCommand } from "./commands/adopt.ts";
import { registerAnswerCommand } from "./commands/answer.ts";
import { registerAutoCommand } from "./commands/auto.ts";
import { registerCancelCommand } from "./commands/cancel.ts";
import { registerCompleteCommand } from "./commands/complete.ts";
import { registerCompletionCommand } from "./commands/completion.ts";
import { registerConfirmCommand } from "./commands/confirm.ts";
import { registerDemoCommand } from "./commands/demo.ts";
import { registerDoCommand } from "./commands/do.ts";
import { registerDoctorCommand } from "./commands/doctor.ts";
import { registerEditCommand } from "./commands/edit.ts";
import { registerExportCommand } from "./commands/export.ts";
import { registerGcCommand } from "./commands/gc.ts";
import { registerHooksCommand } from "./commands/hooks.ts";
import { registerImportCommand } from "./commands/import.ts";
import { registerInitCommand } from "./commands/init.ts";
import { registerMcpCommand } from "./commands/mcp.ts";
import { registerMergeCommand } from "./commands/merge.ts";
import { registerPauseCommand } from "./commands/pause.ts";
import { registerPlanCommand } from "./commands/plan.ts";
import { registerPrCommand } from "./commands/pr.ts";
import { registerPriorityCommand } from "./commands/priority.ts";
import { registerRejectCommand } from "./commands/reject.ts";
import { registerRelayCommand } from "./commands/relay.ts";
import { registerResetBudgetCommand } from "./commands/reset-budget.ts";
import { registerRetryCommand } from "./commands/retry.ts";
import { registerReverifyCommand } from "./commands/reverify.ts";
import { registerRevertCommand } from "./commands/revert.ts";
import { registerReworkCommand } from "./commands/rework.ts";
import { registerRunCommand } from "./commands/run.ts";
import { registerRunnerCommand } from "./commands/runner.ts";
import { registerSchemaCommand } from "./commands/schema.ts";
import { registerServeCommand } from "./commands/serve.ts";
import { registerShellCommand } from "./commands/shell.ts";
import { registerStartCommand } from "./commands/start.ts";
import { registerStopCommand } from "./commands/stop.ts";
import { registerTellCommand } from "./commands/tell.ts";
import { registerWaitCommand } from "./commands/wait.ts";
import { type CommandGroups, createProgram, runProgram } from "./program-builder.ts";
import { QUERY_COMMAND_GROUP } from "./query-main.ts";

/** The commands by help heading, in display order. Each handler imports its action lazily, to keep start-up fast. */
const COMMAND_GROUPS: CommandGroups = {
  "Set up:": [
    registerInitCommand,
    registerDemoCommand,
    registerDoctorCommand,
    registerGcCommand,
    registerSchemaCommand,
    registerCompletionCommand,
    registerCompleteCommand,
  ],
  "Write work:": [
    registerDoCommand,
    registerPlanCommand,
    registerAddCommand,
    registerImportCommand,
    registerExportCommand,
    registerMcpCommand,
    registerEditCommand,
    registerAdoptCommand,
  ],
  ...QUERY_COMMAND_GROUP,
  "Steer:": [
    registerConfirmCommand,
    registerAutoCommand,
    registerPauseCommand,
    registerPriorityCommand,
    registerResetBudgetCommand,
    registerRetryCommand,
    registerPrCommand,
  ],
  "Act on a task now:": [
    registerStartCommand,
    registerAnswerCommand,
    registerTellCommand,
    registerShellCommand,
    registerMergeCommand,
    registerReverifyCommand,
    registerRejectCommand,
    registerReworkCommand,
    registerCancelCommand,
    registerRevertCommand,
  ],
  "The loop:": [
    registerServeCommand,
    registerRunCommand,
    registerStopCommand,
    registerHooksCommand,
    registerWaitCommand,
  ],
  "A fleet:": [registerRunnerCommand, registerRelayCommand],
};

/** Builds the `radian arc` program with every command. Reads no files and runs no handler. */
export const createArcProgram = (): Command => createProgram(COMMAND_GROUPS);

/** Runs `radian arc` with `args`. Returns the exit code. */
export const runArcProgram = (args: string[]): Promise<number> => runProgram(createArcProgram(), args);
