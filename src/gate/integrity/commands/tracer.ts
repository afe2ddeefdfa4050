// Follows the gate's commands to everything in one tree that they execute.

import { posix } from "node:path";
import { readThroughSymlinks, type TreeReader } from "../tree-reader.ts";
import { followMakeTargets } from "./make-targets.ts";
import { followPackageScripts, PACKAGE_SCRIPT_RUNNERS } from "./package-scripts.ts";
import { isTestRunner } from "./runners.ts";
import { followScriptFile, listCodeLines } from "./script-files.ts";
import { listShellCommands } from "./shell-commands.ts";
import { type CommandTrace, type Invocation, parseArguments, recordInput, resolveTreePath } from "./trace.ts";

const SHELL_PATTERN = /^((ba|da|z|k)?sh|source|\.)$/;
const INTERPRETER_PATTERN = /^(node|tsx|ts-node|zx|deno|python[\d.]*|ruby|perl|php)$/;
/** Matches the programs that run the command in their arguments. */
const WRAPPER_PATTERN =
  /^(env|exec|command|time|timeout|nice|xargs|xvfb-run|cross-env|dotenv|npx|bunx|corepack|c8|nyc|uvx?|poetry|pipenv|pdm|hatch|coverage|bundle|mise)$/;
/** Matches the programs for which each argument is a command line. */
const COMMAND_LIST_PATTERN = /^(concurrently|eval|cross-env-shell)$/;
const PRELOAD_OPTIONS = ["-r", "--require", "--import", "--loader", "--env-file", "--test-reporter"];
const CONFIG_OPTIONS = ["-c", "--config", "--config-file", "--rcfile", "--settings", "--init-script"];
/** Bounds the work for scripts that start each other recursively. */
const MAX_INVOCATIONS = 20_000;

export async function traceCommands(tree: TreeReader, commands: string[]): Promise<CommandTrace> {
  const visitedInvocations = new Set<string>();
  const trace: CommandTrace = {
    tree: { ...tree, readFile: (path) => readThroughSymlinks(tree, path) },
    inputs: new Map(),
    programs: new Set(),
    sourcedPaths: new Set(),
    async followShellSource(source, directory, origin, scriptPath) {
      for (const command of listShellCommands(source, directory, scriptPath))
        await trace.followInvocation({ ...command, origin });
    },
    async followInvocation(invocation) {
      const key = JSON.stringify(invocation);
      if (visitedInvocations.has(key) || visitedInvocations.size >= MAX_INVOCATIONS) return;
      visitedInvocations.add(key);
      await followProgram(trace, invocation);
    },
  };
  for (const command of commands) await trace.followShellSource(command, "/", "gate");
  return trace;
}

async function followProgram(trace: CommandTrace, invocation: Invocation): Promise<void> {
  const { directory, origin } = invocation;
  const [executable = "", ...args] = invocation.words;
  const program = getProgramName(executable);
  trace.programs.add(program);
  if (executable.includes("/")) await followScriptFile(trace, invocation, executable, false);
  if (isTestRunner(program)) await followConfigOptions(trace, invocation);
  if (/^g?make$/.test(program)) await followMakeTargets(trace, invocation);
  else if (PACKAGE_SCRIPT_RUNNERS.includes(program)) await followPackageScripts(trace, invocation, program);
  else if (SHELL_PATTERN.test(program)) await followShell(trace, invocation);
  else if (INTERPRETER_PATTERN.test(program)) await followInterpreter(trace, invocation);
  else if (WRAPPER_PATTERN.test(program)) await followWrapper(trace, invocation);
  else if (COMMAND_LIST_PATTERN.test(program)) {
    for (const argument of args)
      await trace.followShellSource(argument.replace(/^(p?npm|yarn):/, "run-s "), directory, origin);
  }
}

const getProgramName = (executable: string): string => posix.basename(executable).replace(/(@.*|\.[cm]?js)$/, "");

async function followShell(trace: CommandTrace, invocation: Invocation): Promise<void> {
  const args = invocation.words.slice(1);
  const scriptIndex = args.findIndex((word, index) => !/^[-+]/.test(word) && !/^[-+]\w*o$/.test(args[index - 1] ?? ""));
  const script = args[scriptIndex] ?? "";
  const hasOption = (letter: string): boolean =>
    args.slice(0, scriptIndex).some((word) => /^-\w+$/.test(word) && word.includes(letter));
  if (hasOption("c")) await trace.followShellSource(script, invocation.directory, invocation.origin);
  else if (!hasOption("n")) await followScriptFile(trace, invocation, script, true);
}

async function followInterpreter(trace: CommandTrace, invocation: Invocation): Promise<void> {
  const args = invocation.words.slice(1);
  const { positionals, getValues } = parseArguments(args, [...PRELOAD_OPTIONS, "-m", "--run", "-W", "-X"]);
  const [[moduleName], [scriptName]] = [getValues("-m"), getValues("--run")];
  for (const path of getValues(...PRELOAD_OPTIONS)) await followScriptFile(trace, invocation, path, false);
  if (scriptName) return trace.followInvocation({ ...invocation, words: ["npm", "run", scriptName] });
  if (moduleName) {
    await followScriptFile(trace, invocation, `${moduleName.replaceAll(".", "/")}.py`, false);
    return trace.followInvocation({ ...invocation, words: args.slice(args.indexOf(moduleName)) });
  }
  // With these options, the arguments are tests or files that are only parsed.
  if (getValues("--test", "--check", "-c").length > 0) return;
  const [script] = positionals.filter((word) => word !== "run");
  if (script)
    await trace.followInvocation({
      ...invocation,
      words: [script.includes("/") ? script : `./${script}`, ...args.slice(args.indexOf(script) + 1)],
    });
}

/** The wrapper's own options are unknown, so the command starts at the first word that is a known program or a file. */
async function followWrapper(trace: CommandTrace, invocation: Invocation): Promise<void> {
  const { words } = invocation;
  for (const [index, word] of words.entries()) {
    if (index === 0 || word.startsWith("-") || words[index - 1] === "--with") continue;
    const program = getProgramName(word);
    const isKnownProgram =
      [SHELL_PATTERN, INTERPRETER_PATTERN, COMMAND_LIST_PATTERN, /^g?make$/].some((pattern) => pattern.test(program)) ||
      PACKAGE_SCRIPT_RUNNERS.includes(program) ||
      isTestRunner(program);
    if (isKnownProgram && word !== ".") return trace.followInvocation({ ...invocation, words: words.slice(index) });
    const isCommandPosition = /^(\S+=.*|\d+\w?|--|run|exec)$/.test(words[index - 1] ?? "") || index === 1;
    if (isCommandPosition && (await followScriptFile(trace, invocation, word, false))) return;
    if (
      /^[a-z][\w-]*$/.test(word) &&
      isCommandPosition &&
      !/^(run|exec|dlx)$/.test(word) &&
      !WRAPPER_PATTERN.test(word)
    )
      return;
  }
}

async function followConfigOptions(trace: CommandTrace, invocation: Invocation): Promise<void> {
  const options = [...CONFIG_OPTIONS, ...PRELOAD_OPTIONS];
  for (const value of parseArguments(invocation.words.slice(1), options).getValues(...options)) {
    const path = resolveTreePath(invocation.directory, value);
    // A shared manifest is compared by section, so that a dependency bump in it is not a change.
    const source = /(package\.json|pyproject\.toml|setup\.cfg)$/.test(path) ? null : await trace.tree.readFile(path);
    if (source !== null) recordInput(trace, path, { path, subject: null, lines: listCodeLines(path, source) });
  }
}
