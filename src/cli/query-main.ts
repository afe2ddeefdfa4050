// The entry point of the read-only commands. Their bundle omits the actions, which halves the code that Node parses.
import { registerDiffCommand } from "./commands/diff.ts";
import { registerListCommand } from "./commands/list.ts";
import { registerLogsCommand } from "./commands/logs.ts";
import { registerReportCommand } from "./commands/report.ts";
import { registerShowCommand } from "./commands/show.ts";
import { type CommandGroups, createProgram, runProgram } from "./program-builder.ts";

export const QUERY_COMMAND_GROUP: CommandGroups = {
  "Read:": [registerListCommand, registerShowCommand, registerLogsCommand, registerDiffCommand, registerReportCommand],
};

/** Runs `radian arc` with `args`, whose first element names a read-only command. Returns the exit code. */
export const main = (args: string[]): Promise<number> => runProgram(createProgram(QUERY_COMMAND_GROUP), args);
