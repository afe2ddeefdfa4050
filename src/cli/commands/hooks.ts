import type { Command } from "@commander-js/extra-typings";
import { openCurrentProject } from "../current-project.ts";
import { createInterruptSignal } from "../terminal.ts";

export function registerHooksCommand(program: Command): void {
  program
    .command("hooks", { hidden: true })
    .description("Runs the configured hooks for all pending events. arc starts it as a detached process.")
    .action(async () => {
      const { runPendingHooks } = await import("../../loop/hooks/pending-hooks.ts");
      await runPendingHooks(openCurrentProject(), createInterruptSignal());
    });
}
