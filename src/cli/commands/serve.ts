import type { Command } from "@commander-js/extra-typings";
import { parseInterval } from "../argument-parsers.ts";
import { openCurrentProject } from "../current-project.ts";
import { createInterruptSignal, terminalLoopOutput } from "../terminal.ts";

export function registerServeCommand(program: Command): void {
  program
    .command("serve")
    .summary("run the loop")
    .description("Repeats the loop's pass until SIGINT or SIGTERM. It wakes as soon as anything changes.")
    .option("--interval <seconds>", "the longest wait between passes", parseInterval, 5)
    .option("--until-idle", "exit when no task can advance without a person")
    .action(async ({ interval, untilIdle = false }) => {
      const { runDaemon } = await import("../../actions/daemon/serve.ts");
      // Node resets the SIGHUP disposition that `nohup` sets, so `nohup` is detected by its redirection of stdout.
      if (!process.stdout.isTTY) process.on("SIGHUP", () => undefined);
      await runDaemon(openCurrentProject(), terminalLoopOutput, {
        intervalSecs: interval,
        untilIdle,
        signal: createInterruptSignal(),
      });
    });
}
