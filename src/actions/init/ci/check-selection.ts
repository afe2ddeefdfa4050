// Selects the commands of a project's CI that belong in the gate, and records why each other one does not.
import { quoteShellArgument } from "../../../model/text.ts";
import type { ProjectFiles } from "../preset-types.ts";
import { type CommandKind, classifyCommand, removeAssignments } from "./command-kinds.ts";
import { listGitHubSteps } from "./github-actions.ts";
import { listGitLabSteps } from "./gitlab-ci.ts";
import { type CiStep, findSkipReason, type SkipReason } from "./step.ts";

const MAX_COMMAND_LENGTH = 500;
/** Matches a line whose effect on the later lines of its script would be lost in a separate command. */
const STATEFUL_LINE_PATTERN =
  /^(cd|pushd|export|source|\.|if|for|while|until|case|function|exit)( |$)|^\w+=\S*$|^\w+=["$]|<<|[{(]$/;
const GENERATOR_PATTERN = /\b(generate|(code|type|auto)?gen|protoc|configure|bootstrap)\b/;
/** Matches the variables that affect only the CI's presentation, tool installation or caches. */
const IGNORED_VARIABLE_PATTERN = /COLOR|VERSION|CACHE|TELEMETRY|NOLOGO|^(CI|PATH|HOME|GIT_\w+|CARGO_INCREMENTAL)$/;

export interface SkippedCiCommand {
  command: string;
  reason: SkipReason;
}

export interface CiSelection {
  /** The commands to add to the gate, in the order of the workflow. */
  commands: string[];
  skipped: SkippedCiCommand[];
}

export interface CiSelectionOptions {
  /** The commands that the gate has without the CI's. */
  testCommands: string[];
  /** True if `--test` specified `testCommands`, so that nothing is added. */
  isOverridden: boolean;
  isProgramAvailable(name: string): boolean;
}

export function selectCiChecks(files: ProjectFiles, options: CiSelectionOptions): CiSelection {
  const selectedCommands = new Map<string, string>();
  const skippedCommands = new Map<string, SkippedCiCommand>();
  const existingKeys = new Set(options.testCommands.map(toCommandKey));
  const generatingJobIds = new Set<string | undefined>();
  for (const step of [...listGitHubSteps(files), ...listGitLabSteps(files)]) {
    for (const { command, reason: commandReason } of evaluateStep(step, files, options)) {
      const reason = commandReason ?? (generatingJobIds.has(step.jobId) ? "prerequisite" : null);
      if (reason === "unknown" && GENERATOR_PATTERN.test(command)) generatingJobIds.add(step.jobId);
      const key = toCommandKey(command);
      if (existingKeys.has(key)) continue;
      if (reason) skippedCommands.getOrInsert(key, { command, reason });
      else selectedCommands.getOrInsert(key, `${formatAssignments(step.env)}${command}`);
    }
  }
  return {
    commands: [...selectedCommands.values()],
    skipped: [...skippedCommands].flatMap(([key, skippedCommand]) =>
      selectedCommands.has(key) ? [] : [skippedCommand],
    ),
  };
}

/** Returns the same key for `npm test` and `npm run test`. */
const toCommandKey = (command: string): string => command.replace(/^(npm|pnpm|yarn) run /, "$1 ");

const formatAssignments = (env: CiStep["env"]): string =>
  Object.entries(env)
    .filter(
      ([name, value]) => /^[A-Za-z_]\w*$/.test(name) && !IGNORED_VARIABLE_PATTERN.test(name) && !/[$\n]/.test(value),
    )
    .map(([name, value]) => `${name}=${quoteShellArgument(value)} `)
    .join("");

/** Returns each command of `step` other than an installation, with `reason` set if it must stay out of the gate. */
function evaluateStep(
  step: CiStep,
  files: ProjectFiles,
  options: CiSelectionOptions,
): { command: string; reason: SkipReason | null }[] {
  if (step.skipReason === "action" || step.skipReason === "unreadable")
    return [{ command: step.script, reason: step.skipReason }];
  const lines = step.script
    .replace(/\\\r?\n/g, " ")
    .split("\n")
    .map((line) => line.replace(/\s+/g, " ").trim())
    .filter((line) => line && !line.startsWith("#"))
    .flatMap((line) => (/['"]/.test(line) ? [line] : line.replace(/ #.*/, "").split(" && ")));
  const commands = lines
    .map((command): { command: string; kind: CommandKind } => ({
      command,
      kind: command.length > MAX_COMMAND_LENGTH ? "unknown" : classifyCommand(command, files),
    }))
    .filter(({ kind }) => kind !== "preparation");
  const isScript = lines.some((line) => STATEFUL_LINE_PATTERN.test(line));
  const stepReason =
    step.skipReason ?? findSkipReason({ deploys: commands.some(({ kind }) => kind === "deploys"), script: isScript });
  if (stepReason) {
    // A step that has no known check is reported once.
    const checks = commands.filter(({ kind }) => kind === "check" || kind === "test");
    return (checks.length > 0 ? checks : commands.slice(0, 1)).map(({ command }) => ({ command, reason: stepReason }));
  }
  return commands.map(({ command, kind }) => {
    const [program = ""] = removeAssignments(command).split(" ");
    const reason = findSkipReason({
      expression: command.includes("$"),
      unknown: kind === "unknown",
      script: /[|;&<>`#]/.test(command),
      modifies: kind === "modifies",
      overridden: options.isOverridden,
      other_tests: kind === "test" && options.testCommands.length > 0,
      program: !program.includes("/") && !options.isProgramAvailable(program),
    });
    return { command, reason };
  });
}
