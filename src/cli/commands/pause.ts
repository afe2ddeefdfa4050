import type { Command } from "@commander-js/extra-typings";
import { handleAutoCommand } from "./auto.ts";

export function registerPauseCommand(program: Command): void {
  program
    .command("pause <plan>")
    .summary("set a plan to auto off; running attempts finish")
    .description("Sets a plan to auto off, so that no new attempt starts. Running attempts finish and are verified.")
    .action((reference) => handleAutoCommand(reference, "off"));
}
