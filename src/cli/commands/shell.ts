import type { Command } from "@commander-js/extra-typings";
import { openCurrentProject } from "../current-project.ts";
import { writeStderr } from "../terminal.ts";

export function registerShellCommand(program: Command): void {
  program
    .command("shell <task>")
    .summary("open a shell, or run a command, in a checkout of a task's work")
    .description(
      "Opens $SHELL, or runs the command after --, in a set-up checkout of a task's commits and uncommitted edits, and exits with its exit code. It runs outside the sandbox. Your commits go to the task's branch unless a job is using it; other changes are saved under a ref.",
    )
    .argument("[command...]", "the program and its arguments, after --")
    .action(async (reference, argv) => {
      const { runTaskShell } = await import("../../actions/tasks/shell.ts");
      // The terminal sends these signals to the program too. This process must survive them to save the changes.
      for (const signal of ["SIGINT", "SIGQUIT", "SIGHUP"]) process.on(signal, () => undefined);
      const { exitCode, changeNotice } = await runTaskShell(openCurrentProject(), reference, {
        buildArgv: () => argv,
        onNotice: writeStderr,
      });
      if (changeNotice) writeStderr(changeNotice);
      process.exitCode = exitCode;
    });
}
