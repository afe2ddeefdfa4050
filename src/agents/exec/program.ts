import { readFileSync, writeFileSync } from "node:fs";
import type { ExecArguments } from "../exec-arguments.ts";
import type { ProgramExit, ProgramRunOptions } from "../interface.ts";
import { withRunFiles } from "../run-files.ts";
import { runAgent } from "./agent.ts";

const WORKER_RULES =
  "You are working unattended in a git worktree of your own. " +
  "Commit your work on the current branch and leave no uncommitted or untracked file. " +
  "Do not push, switch branches, rewrite earlier commits, or change git's config or hooks. " +
  "End with a short report of what you did. " +
  "If you cannot finish the task as it is written, or need a decision that only its owner can make, stop rather than " +
  "guess, leave a stub or weaken a test: end your final message with a line `BLOCKED: <question or reason>`. " +
  "Your work is then kept, nothing is merged, and you continue with the owner's answer. Otherwise omit that line.";

const SANDBOX_RULES =
  "You are in a sandbox, where little outside the worktree is visible, and the network reaches only allowed hosts.";

/** Runs `radian exec` in-process, as a worker or a reviewer. */
export function runAgentProgram(execArgs: ExecArguments, options: ProgramRunOptions): Promise<ProgramExit> {
  return withRunFiles(options, ({ briefFd, outputFd, stderrFd, checkLimits }) => {
    const briefText = readFileSync(briefFd, "utf8");
    const rules = options.sandbox ? `${WORKER_RULES} ${SANDBOX_RULES}` : WORKER_RULES;
    return runAgent(execArgs, {
      ...options,
      prompt: options.readOnly ? briefText : `${rules}\n\n${briefText}`,
      newSessionPrompt: options.newSessionBrief && `${rules}\n\n${options.newSessionBrief}`,
      mayBlock: !options.readOnly,
      writeLine: (json) => writeFileSync(outputFd, `${json}\n`),
      writeLog: (chunk) => writeFileSync(stderrFd, chunk),
      checkLimits,
    });
  });
}
