import { type Command, Option } from "@commander-js/extra-typings";
import { ArcError } from "../../model/errors.ts";
import { openCurrentProject } from "../current-project.ts";
import { createInterruptSignal, terminalLoopOutput } from "../terminal.ts";

export function registerRunCommand(program: Command): void {
  program
    .command("run")
    .summary("make one pass of the loop")
    .description(
      "Makes every transition that the auto levels allow, and exits without waiting for the workers and gates that it started.",
    )
    .addOption(new Option("--watch", "rejected, with a pointer to serve").hideHelp())
    .addOption(new Option("--interval [seconds]", "rejected, with a pointer to serve").hideHelp())
    .action(async ({ watch, interval }) => {
      if (watch) throw new ArcError("usage", "`run --watch` is now `radian arc serve`");
      if (interval !== undefined)
        throw new ArcError("usage", "run takes no option", "radian arc serve --interval SECONDS");
      const { runSinglePass } = await import("../../actions/daemon/serve.ts");
      await runSinglePass(openCurrentProject(), terminalLoopOutput, createInterruptSignal());
    });
}
