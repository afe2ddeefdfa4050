import type { Argument, Command, CommandUnknownOpts, Option } from "@commander-js/extra-typings";
import type { ItemKind } from "../../model/ids.ts";
import { toSingleLine } from "../../model/text.ts";
import { openCurrentProject } from "../current-project.ts";
import { writeStdout } from "../terminal.ts";

/** The output that tells a completion script to use the shell's file name completion. */
export const FILE_COMPLETION = ":files";

type Candidate = [word: string, description: string];
type Candidates = Candidate[] | typeof FILE_COMPLETION;

const PRODUCT_CANDIDATES: Candidate[] = [
  ["arc", "run coding agents on a plan"],
  ["exec", "run one coding agent"],
];

export function registerCompleteCommand(program: Command): void {
  program
    .command("complete [words...]", { hidden: true })
    .description("Prints the completions of the last word. The shell completion scripts call it.")
    .action((words) => writeStdout(listCompletions(program, words)));
}

/** Completes the last of the words that follow `radian`. Returns one `word<TAB>description` line per candidate. */
function listCompletions(program: CommandUnknownOpts, [product = "", ...words]: string[]): string[] {
  const prefix = words.at(-1) ?? product;
  if (words.length > 0 && product !== "arc") return [];
  const candidates = words.length === 0 ? PRODUCT_CANDIDATES : listCandidates(program, words.slice(0, -1), prefix);
  if (candidates === FILE_COMPLETION) return [FILE_COMPLETION];
  // An id also matches without its leading zeros, so the prefix `tk1` matches both TK0001 and TK0012.
  const matchesPrefix = (word: string): boolean =>
    [word, word.replace(/^(TK|PL)0+/, "$1")].some((form) => form.toLowerCase().startsWith(prefix.toLowerCase()));
  return candidates
    .filter(([word]) => matchesPrefix(word))
    .map(([word, description]) => `${word}\t${toSingleLine(description, 80)}`.trimEnd());
}

function listCandidates(program: CommandUnknownOpts, precedingWords: string[], prefix: string): Candidates {
  let command = program;
  let pendingOption: Option | undefined;
  let argumentCount = 0;
  // bash splits `--plan=x` into three words.
  for (const word of precedingWords.filter((precedingWord) => precedingWord !== "=")) {
    const subcommand = command.commands.find((child) => child.name() === word);
    if (pendingOption) pendingOption = undefined;
    else if (word.startsWith("-"))
      pendingOption = command.options.find((option) => option.required && [option.long, option.short].includes(word));
    else if (subcommand) command = subcommand;
    else if (word !== "help" || command.commands.length === 0) argumentCount++;
  }
  if (pendingOption) return listValueCandidates(/<(.*)>/.exec(pendingOption.flags)?.[1] ?? "", pendingOption);
  const help = command.createHelp();
  if (prefix.startsWith("-"))
    return help.visibleOptions(command).map((option) => [option.long ?? option.flags, option.description]);
  if (command.commands.length > 0)
    return argumentCount > 0
      ? []
      : help.visibleCommands(command).map((child) => [child.name(), help.subcommandDescription(child)]);
  const lastArgument = command.registeredArguments.at(-1);
  const argument = command.registeredArguments[argumentCount] ?? (lastArgument?.variadic ? lastArgument : undefined);
  return argument ? listValueCandidates(argument.name(), argument) : [];
}

/** Returns the choices of the value's parser, or else the candidates for `placeholder`, its name in the help text. */
function listValueCandidates(placeholder: string, { parseArg, argChoices }: Argument | Option): Candidates {
  const choices = argChoices ?? (parseArg as { choices?: readonly string[] } | undefined)?.choices;
  if (choices) return choices.map((choice) => [choice, ""]);
  if (placeholder === "file") return FILE_COMPLETION;
  if (placeholder === "id" || placeholder === "task-or-plan")
    return [...listIdCandidates("plan"), ...listIdCandidates("task")];
  return placeholder === "plan" || placeholder === "task" ? listIdCandidates(placeholder) : [];
}

/** Returns an empty array if the working directory is not in a readable project. */
function listIdCandidates(kind: ItemKind): Candidate[] {
  try {
    const { plans, tasks } = openCurrentProject().store.readBacklog();
    return [...(kind === "plan" ? plans : tasks).values()].map(({ id, settings }) => [id, settings.title]);
  } catch {
    return [];
  }
}
