// Lists the simple commands of a shell script without executing it.
import { posix } from "node:path";
import { forEachChild, parse, type SyntaxNode, type Word } from "unbash";

export interface ShellCommand {
  words: string[];
  /** The working directory. The repository root is `/`. */
  directory: string;
  /** True if the script consumes the command's output, as a test does with the program that it tests. */
  isCaptured: boolean;
}

/** Bounds the unrolling of `for` loops. */
const MAX_COMMANDS = 2000;
/** Bounds the recursion. A substitution is parsed again and a loop is unrolled, so each counts as several levels. */
const MAX_DEPTH = 100;
const REPEATED_NODE_DEPTH = 20;
const MAX_WORD_LENGTH = 4096;
const SCRIPT_DIRECTORY_PATTERN = /\$\(dirname (-- )?"?\$\{?(0|BASH_SOURCE(\[0\])?)\}?"?\)|\$\{0%\/\*\}/g;
const PRINTED_DIRECTORY_PATTERN = /^\$\(cd (?:-- )?(.{1,200}?) *(?:&&|;) *pwd(?: -P)?\)/;

/** Reading `value` parses the word, which is slow for a very long one. */
const getValue = (word: Word): string => (word.text.length > MAX_WORD_LENGTH ? "" : word.value);

/** `scriptPath` is the value of `$0`. A variable whose value is unknown stays unexpanded. */
export function listShellCommands(script: string, initialDirectory: string, scriptPath = "/"): ShellCommand[] {
  // A line this long is embedded data, which is slow to parse.
  const source = script.replace(/.+/g, (line) => (line.length > MAX_WORD_LENGTH ? "" : line));
  const commands: ShellCommand[] = [];
  const variables = new Map<string, string>();
  let directory = initialDirectory;

  const expandWord = (word: string): string =>
    word
      .replace(SCRIPT_DIRECTORY_PATTERN, () => posix.dirname(scriptPath))
      .replace(PRINTED_DIRECTORY_PATTERN, (_match, path: string) => path.replaceAll('"', ""))
      .replace("$(git rev-parse --show-toplevel)", "/")
      .replace(/\$(?:PWD\b|\{PWD\}|\(pwd\))/, () => directory)
      .replace(/\$(\w+)|\$\{(\w+)(?::?[-=]([^}]*))?\}/g, (reference, name, bracedName, defaultValue) => {
        return variables.get(name ?? bracedName) ?? defaultValue ?? reference;
      })
      .slice(0, MAX_WORD_LENGTH);

  const visitNode = (node: SyntaxNode, isCaptured: boolean, depth: number): void => {
    if (commands.length >= MAX_COMMANDS || depth > MAX_DEPTH) return;
    if (node.type === "Word" && node.text.length > MAX_WORD_LENGTH) return;
    const childDepth = depth + (node.type === "CommandExpansion" ? REPEATED_NODE_DEPTH : 1);
    const outerDirectory = directory;
    if (node.type === "Assignment" && node.value.type === "Word")
      variables.set(node.name, expandWord(getValue(node.value)));
    if (node.type === "For" && node.wordlist?.length) {
      for (const word of node.wordlist) {
        variables.set(node.name.value, expandWord(getValue(word)));
        visitNode(node.body, isCaptured, childDepth + REPEATED_NODE_DEPTH);
      }
    } else if (node.type === "Pipeline") {
      const isLogged = source.slice(node.commands.at(-1)?.pos).startsWith("tee ");
      for (const command of node.commands)
        visitNode(command, isCaptured || (!isLogged && command !== node.commands.at(-1)), childDepth);
    } else forEachChild(node, (child) => visitNode(child, isCaptured || node.type === "CommandExpansion", childDepth));
    if (node.type === "Subshell" || node.type === "CommandExpansion") directory = outerDirectory;
    if (node.type !== "Command" || !node.name) return;
    const args = node.args.map((argument) => expandWord(argument.type === "Word" ? getValue(argument) : argument.text));
    const name = expandWord(getValue(node.name));
    const words = [...(node.name.text.startsWith("$") ? name.split(/\s+/) : [name]), ...args];
    const lastArgument = args.at(-1) ?? "$";
    if (name !== "cd" && name !== "pushd") commands.push({ words, directory, isCaptured });
    else directory = /^[$-]/.test(lastArgument) ? initialDirectory : posix.resolve(directory, lastArgument);
  };
  visitNode(parse(source), false, 0);
  return commands;
}
