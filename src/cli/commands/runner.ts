import { type Command, InvalidArgumentError } from "@commander-js/extra-typings";
import type { RunnerOptions } from "../../fleet/main.ts";
import { QUEUE_NAME_PATTERN } from "../../model/config.ts";
import { toSingleLine } from "../../model/text.ts";
import { locateProject } from "../../store/project.ts";
import { parseIdList, parseInterval } from "../argument-parsers.ts";
import { createInterruptSignal, flushAndExit, writeStderr, writeStdout } from "../terminal.ts";

const MAX_LOG_LINE_LENGTH = 2000;

export function registerRunnerCommand(program: Command): void {
  program
    .command("runner")
    .summary("run a fleet's attempts and gates on this machine")
    .description(
      "Takes signed jobs from Redis and runs them in this clone, with this machine's agents and sandbox. It needs ARC_FLEET_SECRET. SIGTERM lets its jobs finish, and a second one stops them.",
    )
    .option("--url <url>", "the Redis server (default: [fleet] url, if arc is set up in this clone)")
    .option("--queue <name>", 'a queue to serve; may be repeated (default: "default")', parseQueueNames)
    .option("--concurrency <n>", "attempts at once, and as many gates, for each queue", parseConcurrency, 3)
    .option("--name <name>", "the name shown to the owner (default: the host and this directory)")
    .option("--remote <name>", "this clone's name for the owner's remote (default: origin)")
    .option(
      "--lease <seconds>",
      "the time without a heartbeat after which this runner counts as dead",
      parseInterval,
      30,
    )
    .action(handleRunnerCommand);
}

async function handleRunnerCommand(options: RunnerOptions): Promise<void> {
  const drainSignal = createInterruptSignal();
  const abortController = new AbortController();
  let signalCount = 0;
  for (const signalName of ["SIGINT", "SIGTERM"])
    process.on(signalName, () => ++signalCount > 1 && abortController.abort());
  // `--url` may contain a password, and `ps` shows the command line to every user.
  process.title = "radian arc runner";
  const { serveQueues } = await import("../../fleet/main.ts");
  await serveQueues(locateProject(process.cwd()), options, {
    drainSignal,
    abortSignal: abortController.signal,
    logInfo: (line) => writeStdout(toSingleLine(line, MAX_LOG_LINE_LENGTH)),
    logWarning: (line) => writeStderr(`radian arc: ${toSingleLine(line, MAX_LOG_LINE_LENGTH)}`),
  });
  // A pending request to an unreachable Redis server would keep the process alive.
  await flushAndExit();
}

function parseQueueNames(text: string, previousNames?: string[]): string[] {
  const names = parseIdList(text, previousNames);
  if (names.length > 0 && names.every((name) => QUEUE_NAME_PATTERN.test(name))) return [...new Set(names)];
  throw new InvalidArgumentError("It must be 1 to 64 letters, digits, - and _.");
}

function parseConcurrency(text: string): number {
  if (/^[1-9]\d{0,3}$/.test(text)) return Number(text);
  throw new InvalidArgumentError("It must be a whole number from 1 to 9999.");
}
