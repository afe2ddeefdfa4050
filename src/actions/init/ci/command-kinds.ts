// Classifies one simple command of a CI script. Only a command on the allow-list can enter the gate.
import * as z from "zod/mini";
import { splitWords } from "../../../model/text.ts";
import { parseJson } from "../../../system/files.ts";
import type { ProjectFiles } from "../preset-types.ts";
import { DEPLOYMENT_PATTERN } from "./step.ts";

export type CommandKind = "check" | "test" | "preparation" | "deploys" | "modifies" | "unknown";

const createPrefixPattern = (alternatives: string): RegExp =>
  new RegExp(
    `^(?:${alternatives
      .trim()
      .split(/\s*[,\n]\s*/)
      .join("|")})(?: |$)`,
  );

const ASSIGNMENTS_PATTERN = /^(\w+=('[^']*'|"[^"]*"|[^\s'"]*) )+/;
/** Matches what starts a tool from the project's dependencies. */
const LAUNCHER_PATTERN =
  /^((npx|bunx|uvx|(npm|pnpm|yarn|bundle|composer) exec|(uv|poetry|pdm|pipenv) run|python3? -m)( --?[\w=-]+)* |(\.\/)?(vendor|node_modules\/\.|\.venv)\/?bin\/|(\.\/)?bin\/|\.\/(?=mvnw|gradlew))/;
const TASK_PATTERN =
  /^(npm|pnpm|yarn|bun|composer|deno task|make|just|rake)(?: -[\w-]+)*(?: run(?:-script)?)?(?: -[\w-]+)* (\w.*)/;

const PREPARATION_PATTERN = createPrefixPattern(`
  (npm|pnpm|yarn|bun|deno|bundle|composer|gem|pip3?|pipx|poetry|pdm|pipenv|uv|uv pip|uv python|uv tool|cargo|go|playwright) (ci|i|install|add|sync|update|require|config|fetch)
  yarn( --[\\w-]+)*$, go mod download, dotnet (tool )?restore, rustup, corepack, sudo, apt(-get)?, apk, brew
  echo, printf, cat, ls, pwd, env, mkdir, chmod, set, git (config|fetch|submodule), \\S+ (--version|-v|version)$`);
const CHECK_TOOL_PATTERN = createPrefixPattern(`
  (vue-)?tsc, tsgo, eslint, oxlint, stylelint, xo, knip, svelte-check, biome (ci|check|lint), dprint check
  mypy, pyright, flake8, pylint, ruff check, ty check, codespell, shellcheck, yamllint, actionlint
  cargo (clippy|check|build|doc), go (vet|build), staticcheck, golangci-lint run, deno (lint|check)
  rubocop, standardrb, phpstan, psalm, phpcs, composer validate, dotnet build`);
const FORMATTER_PATTERN = createPrefixPattern(
  "prettier, black, isort, ruff format, cargo fmt, deno fmt, dotnet format, php-cs-fixer, pint",
);
const READ_ONLY_FLAG_PATTERN = / (--check(-only)?|-c|--dry-run|--verify-no-changes|--test)( |$)/;
const MODIFYING_FLAG_PATTERN = / --(fix|write|watch|autocorrect(-all)?)( |$)/;
const TEST_TOOL_PATTERN = createPrefixPattern(`
  vitest, jest, mocha, node --test, pytest, unittest, (cargo|go|deno|dotnet|rails) test, cargo nextest run, rspec, phpunit, pest`);

/** Every word of a task's name must be one of these, so that `build:docker` and `lint:fix` do not match. */
const CHECK_TASK_PATTERN =
  /^(?=.*(lint|check|type|tsc|vet|clippy|build|compile|verify|validate|stan|analy|rubocop))((es|style)?lint|(type|spell)?checks?|types?|tsc|vet|clippy|build|compile|verify|validate|phpstan|analy[sz]e|rubocop|format|fmt|prettier|style|test|ci|all|js|ts|css|md|[:_-])+$/;
const TEST_TASK_PATTERN = /^(tests?|spec|coverage)([:_-][\w:-]+)?$/;
const JVM_CHECK_GOAL_PATTERN =
  /^(clean|test|check|verify|build|package|assemble|compile|lint|detekt|\w+(:check|Check))$/;
const PUSH_PATTERN =
  /\b(git|docker|gem|nuget) push\b|\b(gh|aws|gcloud|kubectl|terraform|ssh|scp|vercel|netlify|wrangler) /;

const scriptsSchema = z.object({ scripts: z.record(z.string(), z.unknown()) });

export const removeAssignments = (command: string): string => command.replace(ASSIGNMENTS_PATTERN, "");

/** Ignores flags, so that `cargo build --release` is no deployment. */
const isDeployment = (text: string): boolean =>
  DEPLOYMENT_PATTERN.test(
    text.replace(/(^|\s)(-c|--configuration|--config|--profile) \w+|(^|\s)--?(?!deploy|publish|upload)\w\S*/g, " "),
  ) || PUSH_PATTERN.test(text);

export function classifyCommand(command: string, files: ProjectFiles): CommandKind {
  const invocation = removeAssignments(command).replace(LAUNCHER_PATTERN, "");
  if (PREPARATION_PATTERN.test(invocation)) return "preparation";
  if (isDeployment(invocation)) return "deploys";
  if (MODIFYING_FLAG_PATTERN.test(invocation)) return "modifies";
  if (FORMATTER_PATTERN.test(invocation)) return READ_ONLY_FLAG_PATTERN.test(invocation) ? "check" : "modifies";
  if (CHECK_TOOL_PATTERN.test(invocation)) return "check";
  if (TEST_TOOL_PATTERN.test(invocation)) return "test";
  if (/^(mvnw?|gradlew?) /.test(invocation)) return classifyJvmGoals(invocation);
  const [, runnerName, taskArguments] = TASK_PATTERN.exec(invocation) ?? [];
  return runnerName && taskArguments ? classifyTasks(runnerName, taskArguments, files) : "unknown";
}

function classifyJvmGoals(invocation: string): CommandKind {
  const goals = splitWords(invocation.replace(/ (--file|-f) pom\.xml/, ""))
    .slice(1)
    .filter((word) => !word.startsWith("-"));
  if (goals.length === 0 || !goals.every((goal) => JVM_CHECK_GOAL_PATTERN.test(goal))) return "unknown";
  return goals.some((goal) => /^(test|verify|build|package)$/.test(goal)) ? "test" : "check";
}

function classifyTasks(runnerName: string, taskArguments: string, files: ProjectFiles): CommandKind {
  const words = splitWords(taskArguments);
  const names = /^(make|just|rake)$/.test(runnerName)
    ? words.filter((word) => /^\w[^=]*$/.test(word))
    : words.slice(0, 1);
  const definitions = readTaskDefinitions(runnerName, files);
  // Iterating a `Set` also visits the names that are added meanwhile.
  const reachableNames = new Set(names);
  for (const name of reachableNames) {
    const references = [`pre${name}`, `post${name}`, ...(definitions.get(name)?.match(/[\w:-]+/g) ?? [])];
    for (const reference of references) if (definitions.has(reference)) reachableNames.add(reference);
  }
  if ([...reachableNames].some((name) => isDeployment(definitions.get(name) ?? ""))) return "deploys";
  if (names.some((name) => MODIFYING_FLAG_PATTERN.test(definitions.get(name) ?? ""))) return "modifies";
  if (names.length === 0) return "unknown";
  if (names.every((name) => CHECK_TASK_PATTERN.test(name))) return "check";
  if (names.every((name) => CHECK_TASK_PATTERN.test(name) || TEST_TASK_PATTERN.test(name))) return "test";
  // The name is not conventional, or is a tool that `pnpm` or `yarn` starts.
  const invocation = definitions.get(names[0] ?? "") ?? taskArguments;
  const isCheck =
    CHECK_TOOL_PATTERN.test(invocation) ||
    ((FORMATTER_PATTERN.test(invocation) || /^\S+ (fmt|format) /.test(invocation)) &&
      READ_ONLY_FLAG_PATTERN.test(invocation));
  return isCheck && names.length === 1 && !/[;&|]/.test(invocation) ? "check" : "unknown";
}

/** Returns the text of each script, target or recipe of `runnerName`, by name. */
function readTaskDefinitions(runnerName: string, files: ProjectFiles): Map<string, string> {
  if (runnerName === "make" || runnerName === "just") {
    const pattern = runnerName === "make" ? /^(GNUm|[Mm])akefile$/ : /^\.?justfile$/i;
    const text = files.readFile(files.paths.find((path) => pattern.test(path)) ?? "");
    const rules = text.matchAll(/^@?([\w-]+)[^:\n]*:(?!=)(.*(?:\r?\n[ \t].*)*)/gm);
    return new Map(rules.map(([, name = "", body = ""]) => [name, body.replace(/#.*/g, "").trim()]));
  }
  const manifestName = { composer: "composer.json", "deno task": "deno.json" }[runnerName] ?? "package.json";
  const manifest = parseJson(files.readFile(manifestName).replace('"tasks":', '"scripts":'));
  const scripts = Object.entries(scriptsSchema.safeParse(manifest).data?.scripts ?? {});
  return new Map(scripts.map(([name, script]) => [name, typeof script === "string" ? script : JSON.stringify(script)]));
}
