import { posix } from "node:path";
import type { TreeReader } from "../tree-reader.ts";
import type { GateInput } from "./gate-input.ts";
import type { ShellCommand } from "./shell-commands.ts";

/** The source of a command line: the gate's config, a package script or a recipe, or a script file. */
export type CommandOrigin = "gate" | "task_runner" | "script_file";

export interface Invocation extends ShellCommand {
  origin: CommandOrigin;
}

/** Accumulates the files and settings that the gate commands depend on in `tree`. */
export interface CommandTrace {
  tree: TreeReader;
  /** A key identifies the same input in every tree, even if another file defines it there. */
  inputs: Map<string, GateInput>;
  /** The names of the programs that the commands start. */
  programs: Set<string>;
  /** The files that a shell reads with `.` or `source`. */
  sourcedPaths: Set<string>;
  followShellSource(source: string, directory: string, origin: CommandOrigin, scriptPath?: string): Promise<void>;
  followInvocation(invocation: Invocation): Promise<void>;
}

/** Records `input` and returns true, unless `key` is already recorded. */
export function recordInput({ inputs }: CommandTrace, key: string, input: GateInput): boolean {
  if (inputs.has(key)) return false;
  inputs.set(key, input);
  return true;
}

/** Returns the files that the commands execute or read as a whole. */
export const listScriptPaths = ({ inputs }: CommandTrace): string[] =>
  [...inputs.values()].flatMap(({ path, subject }) => (subject === null ? [path] : []));

/** Resolves `path` against `directory`, in which `/` is the repository root, to a repository-relative path. */
export const resolveTreePath = (directory: string, path: string): string => posix.resolve(directory, path).slice(1);

/** Resolves `pattern` like `resolveTreePath`, and returns the matching files if it contains `*`. */
export async function expandTreePath({ tree }: CommandTrace, directory: string, pattern: string): Promise<string[]> {
  const path = resolveTreePath(directory, pattern);
  return path.includes("*") ? (await tree.listFiles()).filter((filePath) => posix.matchesGlob(filePath, path)) : [path];
}

/** Separates the positional arguments from the options. Each of `valueOptions` consumes the following argument. */
export function parseArguments(
  args: string[],
  valueOptions: string[],
): { positionals: string[]; getValues(...names: string[]): string[] } {
  const positionals: string[] = [];
  const options: [name: string, value: string][] = [];
  for (let index = 0; index < args.length && args[index] !== "--"; index++) {
    const argument = args[index] as string;
    const [name = "", ...inlineValue] = argument.split("=");
    if (!argument.startsWith("-")) positionals.push(argument);
    else if (valueOptions.includes(argument)) options.push([name, args[++index] ?? ""]);
    else options.push([name, inlineValue.join("=")]);
  }
  return {
    positionals,
    getValues: (...names) => options.flatMap(([name, value]) => (names.includes(name) ? value : [])),
  };
}
