import type { Command } from "@commander-js/extra-typings";
import { openCurrentProject } from "../current-project.ts";
import { writeStdout } from "../terminal.ts";

export function registerStopCommand(program: Command): void {
  program
    .command("stop")
    .summary("end the loop and its gates")
    .description("Stops the loop and its gates. Workers keep running, unless --all is given.")
    .option("--all", "stop the workers too; their tasks become ready again, with their work kept")
    .action(async (options) => {
      const { stopLoop } = await import("../../actions/daemon/lifecycle.ts");
      const { pid, tasks } = await stopLoop(openCurrentProject(), options);
      writeStdout([
        pid === null ? "no loop is running" : `stopped the loop (pid ${pid})`,
        ...tasks.map((taskId) => `stopped the work on ${taskId}`),
      ]);
    });
}
