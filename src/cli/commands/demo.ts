import type { Command } from "@commander-js/extra-typings";
import { isInteractiveTerminal } from "./tui.ts";

export function registerDemoCommand(program: Command): void {
  program
    .command("demo")
    .summary("watch a plan land in a scratch repository")
    .description(
      "Plans a goal in a scratch repository and lands it, with a question, a caught cheat, a batch and the report. The agents are scripts, so it needs no account and no network.",
    )
    .option("--no-tui", "run to the end at once and print each step, as without a terminal")
    .action(async ({ tui }) => {
      const { runDemo } = await import("../demo-steps.ts");
      await runDemo(tui && isInteractiveTerminal());
    });
}
