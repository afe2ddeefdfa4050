import type { Command } from "@commander-js/extra-typings";
import { openCurrentProject } from "../current-project.ts";
import { flushAndExit } from "../terminal.ts";

export function registerRelayCommand(program: Command): void {
  program
    .command("relay", { hidden: true })
    .description("Sends fleet jobs to Redis and collects their results. The loop starts it as a detached process.")
    .action(async () => {
      const { runRelay } = await import("../../fleet/main.ts");
      await runRelay(openCurrentProject());
      // A pending request to an unreachable Redis server would keep the process alive.
      await flushAndExit();
    });
}
