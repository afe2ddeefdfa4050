import { version } from "../../package.json";
import { ArcError } from "../model/errors.ts";
import { reportError, writeStdout } from "./terminal.ts";

const RADIAN_HELP = `Usage: radian <command>

Commands:
  arc   run coding agents on a plan, and land only what passes ("arc" alone is short for it)
  exec  run one coding agent headless, and print its work as JSON lines`;

/** Runs `radian` with the command-line arguments that follow the program name. Returns the exit code. */
export async function main([product, ...args]: string[]): Promise<number> {
  try {
    if (product === "arc" && args.length === 0) await (await import("./commands/tui.ts")).handleTuiCommand();
    else if (product === "arc") return await (await import("./program.ts")).runArcProgram(args);
    else if (product === "exec") return await (await import("./commands/exec.ts")).handleExecCommand(args);
    else if (product === "--version" || product === "-V") writeStdout(version);
    else if (product === undefined || ["--help", "-h", "help"].includes(product)) writeStdout(RADIAN_HELP);
    else throw new ArcError("usage", `radian has no command ${product}`, `radian arc ${product}`);
    return Number(process.exitCode ?? 0);
  } catch (error) {
    return reportError(error);
  }
}
