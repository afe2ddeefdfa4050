import { Command, CommanderError } from "@commander-js/extra-typings";
import { version } from "../../package.json";
import { reportError, writeStdout } from "./terminal.ts";
import { createUsageError } from "./usage-error.ts";

/** Maps each help heading to the functions that register its commands, in display order. */
export type CommandGroups = Record<string, ((program: Command) => void)[]>;

/** Builds a `radian arc` program that has the commands in `groups`. */
export function createProgram(groups: CommandGroups): Command {
  const program: Command = new Command("radian arc")
    .description(
      "Runs a coding agent on each task of a plan, tests and reviews what comes back, and lands only what passes. With no command, it opens the TUI.",
    )
    .version(version)
    .exitOverride()
    .configureOutput({
      writeOut: (text) => writeStdout(text.trimEnd()),
      outputError: (text) => reportError(createUsageError(program, text)),
    })
    .addHelpText(
      "after",
      "\nAn id may be given whole, or as TK0001 or tk1.\nExit codes: 0 success, 1 a git or file error, 2 usage, 3 the state or config does not allow it, 4 a lock is held.",
    );
  for (const [heading, registrars] of Object.entries(groups)) {
    program.commandsGroup(heading);
    for (const registerCommand of registrars) registerCommand(program);
  }
  return program;
}

/** Parses `args`, runs the selected command of `program` and prints any error. Returns the exit code. */
export async function runProgram(program: Command, args: string[]): Promise<number> {
  try {
    await program.parseAsync(args, { from: "user" });
    return Number(process.exitCode ?? 0);
  } catch (error) {
    if (!(error instanceof CommanderError)) return reportError(error);
    // Commander has already printed the error. It also throws, with exit code 0, after `--help` and `--version`.
    return error.exitCode === 0 ? 0 : 2;
  }
}
