import { UNKNOWN_USAGE } from "../model/records.ts";
import { superviseProcess } from "../system/process-supervisor.ts";
import type { ProgramExit, ProgramRunOptions } from "./interface.ts";
import { readLastResult } from "./last-result.ts";
import { withRunFiles } from "./run-files.ts";

/** Runs the user-configured command `argv`, with stdout and stderr redirected directly to files. */
export function runCommandProgram(argv: string[], options: ProgramRunOptions): Promise<ProgramExit> {
  const { cwd, env, graceSecs, signal, onStop } = options;
  return withRunFiles(options, async ({ briefFd, outputFd, stderrFd, checkLimits }) => {
    const processExit = await superviseProcess({
      argv,
      cwd,
      env,
      stdio: [briefFd, outputFd, stderrFd],
      graceSecs,
      signal,
      onStop,
      checkLimits,
    });
    const result = readLastResult(options.outputPath);
    return { exit: processExit, result, spend: result?.spend ?? UNKNOWN_USAGE };
  });
}
