import { basename } from "node:path";
import type { WorkerProgram } from "../model/flow.ts";
import { runCommandProgram } from "./command-program.ts";
import { getAgentDisplayName, parseExecArgs } from "./exec-arguments.ts";
import type { ProgramExit, ProgramRunOptions } from "./interface.ts";

/** Runs a worker or a reviewer until it exits or exceeds a limit in `options`. Throws if it cannot be started. */
export async function runProgram(options: ProgramRunOptions): Promise<ProgramExit> {
  if (options.program.kind === "command") return runCommandProgram(options.program.argv, options);
  const { runAgentProgram } = await import("./exec/program.ts");
  return runAgentProgram(parseExecArgs(options.program.args), options);
}

/** Returns the agent name of a `radian exec` program, or the executable's base name for a command program. */
export function getProgramName(program: WorkerProgram): string {
  return program.kind === "command"
    ? basename(program.argv[0] ?? "")
    : getAgentDisplayName(parseExecArgs(program.args));
}

/** Returns the `--model` of a `radian exec` program, or `null` if the program selects the model itself. */
export const getProgramModel = (program: WorkerProgram): string | null =>
  (program.kind === "exec" && parseExecArgs(program.args).model) || null;
