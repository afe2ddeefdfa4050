import type { CommandUnknownOpts } from "@commander-js/extra-typings";
import { ArcError } from "../model/errors.ts";

/** Maps the command names of other tools to arc's equivalents, for the hint after an unknown command. */
const COMMAND_SYNONYMS = new Map(
  Object.entries({
    status: "list",
    ls: "list",
    approve: "merge",
    land: "merge",
    new: "add",
    create: "add",
    kill: "cancel",
    clean: "gc",
    prune: "gc",
    watch: "logs -f",
    resume: "auto",
  }),
);

/** Converts commander's `errorText` to an `ArcError`. The hint is a suggested spelling, or else the help command. */
export function createUsageError(program: CommandUnknownOpts, errorText: string): ArcError {
  const [message = "", suggestion] = errorText
    .replace(/^error: /, "")
    .trim()
    .split(/\n(?=\(Did you mean)/);
  const commandPath = getCommandPath(program);
  const synonym = commandPath.length === 0 && COMMAND_SYNONYMS.get(program.args[0] ?? "");
  if (synonym) return new ArcError("usage", message, `did you mean ${synonym}?`);
  const helpCommand = ["radian arc", ...commandPath, "--help"].join(" ");
  return new ArcError("usage", message, suggestion?.replace(/^\(D(.*)\)$/, "d$1") ?? helpCommand);
}

/** Returns the names of the subcommands that the parsed arguments select, such as `["add", "task"]`. */
function getCommandPath(command: CommandUnknownOpts): string[] {
  const subcommand = command.commands.find((candidate) => candidate.name() === command.args[0]);
  return subcommand ? [subcommand.name(), ...getCommandPath(subcommand)] : [];
}
