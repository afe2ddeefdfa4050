// `radian exec` does not use commander, because worker configs share its argument parser.
import { runStandaloneAgent } from "../../actions/exec.ts";
import { AGENT_NAMES } from "../../agents/catalog.ts";
import { parseExecArgs } from "../../agents/exec-arguments.ts";
import { ArcError } from "../../model/errors.ts";
import { MAX_BYTES } from "../../model/limits.ts";
import { escapeControlCharacters } from "../../model/text.ts";
import { readStream } from "../../system/files.ts";
import { createInterruptSignal, printJson, writeStderr, writeStdout } from "../terminal.ts";

const EXEC_HELP = `Usage: radian exec [options] [-- ARGS] < PROMPT

Runs one coding agent headless in a sandbox, and prints its work as JSON lines that end with a Result.

Options:
  --agent NAME      ${AGENT_NAMES.join(", ")}; by default the first that is installed
  --acp CMD         any agent that speaks the Agent Client Protocol
  --model NAME      the model, as the agent names it
  --workspace DIR   where the agent works; by default the current directory
  --session-id ID   your name for the session
  --resume          continue the session of that name
  --deny-read PATH  hide one more path; may be repeated
  --read-only       the agent changes nothing
  --max-cost-usd N  stop at this cost, if the agent reports one
  --no-sandbox      run without the sandbox
  -- ARGS           more arguments for the agent`;

/** Runs `radian exec` with `args`. Returns the exit code: 0 if the agent's outcome is `completed`, otherwise 1. */
export async function handleExecCommand(args: string[]): Promise<number> {
  const helpFlagOrSeparator = args.find((arg) => ["--help", "-h", "--"].includes(arg));
  if (helpFlagOrSeparator && helpFlagOrSeparator !== "--") {
    writeStdout(EXEC_HELP);
    return 0;
  }
  const result = await runStandaloneAgent(parseExecArgs(args), {
    readPrompt,
    createInterruptSignal,
    writeLine: (line) => printJson(JSON.parse(line), 0),
    writeLog: (chunk) => writeStderr(escapeControlCharacters(chunk.toString().trimEnd())),
  });
  return result?.outcome === "completed" ? 0 : 1;
}

function readPrompt(): Promise<string> {
  if (process.stdin.isTTY)
    throw new ArcError(
      "usage",
      "expected the prompt on stdin, but stdin is a terminal",
      'echo "what to do" | radian exec',
    );
  return readStream(process.stdin, "the prompt", MAX_BYTES.brief);
}
