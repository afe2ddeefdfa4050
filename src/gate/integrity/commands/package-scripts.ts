// Follows a package manager or a JavaScript task runner to the package.json scripts that it runs.
import { posix } from "node:path";
import * as z from "zod/mini";
import { parseJson } from "../../../system/files.ts";
import { type CommandTrace, type Invocation, parseArguments, recordInput, resolveTreePath } from "./trace.ts";

const patternsSchema = z.array(z.string());
const manifestSchema = z.object({
  name: z.catch(z.string(), ""),
  scripts: z.catch(z.record(z.string(), z.catch(z.string(), "")), {}),
  workspaces: z.catch(z.union([patternsSchema, z.object({ packages: patternsSchema })]), []),
});

interface Package extends z.output<typeof manifestSchema> {
  directory: string;
}

export const PACKAGE_MANAGERS = ["npm", "pnpm", "yarn", "bun"];
/** The programs that run every script named in their arguments, in the current package. */
const SCRIPT_SEQUENCERS = ["npm-run-all", "npm-run-all2", "run-s", "run-p"];
/** The programs that run a script in every workspace. */
const MONOREPO_RUNNERS = ["turbo", "lerna", "nx"];
export const PACKAGE_SCRIPT_RUNNERS = [...PACKAGE_MANAGERS, ...SCRIPT_SEQUENCERS, ...MONOREPO_RUNNERS];

const DIRECTORY_OPTIONS = ["--prefix", "-C", "--dir", "--cwd"];
const FILTER_OPTIONS = ["--workspace", "--filter", "-F", "--scope"];
const RECURSIVE_OPTIONS = ["--workspaces", "-ws", "--ws", "-r", "--recursive"];
const SUBCOMMANDS = ["run", "run-script", "run-many", "affected", "workspaces", "foreach", "recursive"];
const SCRIPT_ALIASES = new Map(["t", "tst", "it", "cit", "install-test"].map((alias) => [alias, "test"]));

export async function followPackageScripts(
  trace: CommandTrace,
  invocation: Invocation,
  program: string,
): Promise<void> {
  const args = invocation.words.slice(1);
  const filterOptions = program === "npm" ? ["-w", ...FILTER_OPTIONS] : FILTER_OPTIONS;
  const { positionals, getValues } = parseArguments(args, [...DIRECTORY_OPTIONS, ...filterOptions]);
  const filters = [...getValues(...filterOptions), ...(positionals[0] === "workspace" ? positionals.splice(0, 2) : [])];
  const directory = posix.resolve(invocation.directory, ...getValues(...DIRECTORY_OPTIONS));
  const isRecursive =
    MONOREPO_RUNNERS.includes(program) ||
    getValues(...RECURSIVE_OPTIONS).length > 0 ||
    ["workspaces", "recursive"].includes(positionals[0] ?? "");
  const names = positionals.filter((word) => !SUBCOMMANDS.includes(word));
  const isManager = PACKAGE_MANAGERS.includes(program);
  const patterns = isManager
    ? names.slice(0, 1).map((name) => SCRIPT_ALIASES.get(name) ?? name)
    : [...names, ...getValues("--target", "--targets")].flatMap((name) => name.split(","));

  const nearestPackage = await findNearestPackage(trace, directory);
  const packages =
    nearestPackage && (isRecursive || filters.length > 0)
      ? selectPackages(await listWorkspaces(trace, nearestPackage), filters)
      : [nearestPackage ?? []].flat();
  for (const selectedPackage of packages) {
    for (const pattern of patterns) await followMatchingScripts(trace, selectedPackage, pattern);
  }
  // A package manager runs a program or a file if it has no script of that name.
  const [name = ""] = names;
  if (!isManager || packages.some(({ scripts }) => Object.hasOwn(scripts, name)) || !name) return;
  await trace.followInvocation({ ...invocation, directory, words: ["npx", ...args.slice(args.indexOf(name))] });
}

async function followMatchingScripts(
  trace: CommandTrace,
  { directory, scripts }: Package,
  pattern: string,
): Promise<void> {
  const path = resolveTreePath(directory, "package.json");
  const toGlobPath = (name: string): string => name.replaceAll(":", "/");
  const names = pattern.includes("*")
    ? Object.keys(scripts).filter((name) => posix.matchesGlob(toGlobPath(name), toGlobPath(pattern)))
    : [pattern];
  for (const name of names.flatMap((scriptName) => [`pre${scriptName}`, scriptName, `post${scriptName}`])) {
    const text = (Object.hasOwn(scripts, name) && scripts[name]) || "";
    const lines = text.split("&&").flatMap((command) => command.trim() || []);
    // A script that a package did not have replaces nothing, unlike a hook, which runs before or after another script.
    const input = { path, subject: `scripts.${name}`, lines, text };
    if (text === "" && names.includes(name)) continue;
    if (recordInput(trace, `${path}\0${name}`, input)) await trace.followShellSource(text, directory, "task_runner");
  }
}

async function readPackage({ tree }: CommandTrace, directory: string): Promise<Package | null> {
  const source = await tree.readFile(resolveTreePath(directory, "package.json"));
  const { data: manifest } = manifestSchema.safeParse(parseJson(source?.trimStart() ?? ""));
  return manifest ? { ...manifest, directory } : null;
}

async function findNearestPackage(trace: CommandTrace, directory: string): Promise<Package | null> {
  const foundPackage = await readPackage(trace, directory);
  return foundPackage || directory === "/" ? foundPackage : findNearestPackage(trace, posix.dirname(directory));
}

async function listWorkspaces(trace: CommandTrace, root: Package): Promise<Package[]> {
  const pnpmSource = (await trace.tree.readFile(resolveTreePath(root.directory, "pnpm-workspace.yaml"))) ?? "";
  const pnpmSection = /^packages:(.*(?:\n[ \t#-].*|\n$)*)/m.exec(pnpmSource)?.[1] ?? "";
  const patterns = [
    ...(Array.isArray(root.workspaces) ? root.workspaces : root.workspaces.packages),
    ...(pnpmSection.replace(/#.*/g, "").match(/[^\s"'[\],-][^\s"'[\],]*/g) ?? []),
  ];
  const matchesPattern = (directory: string, pattern: string): boolean =>
    posix.matchesGlob(directory, posix.resolve(root.directory, pattern));
  const directories = (await trace.tree.listFiles())
    .filter((path) => posix.basename(path) === "package.json")
    .map((path) => posix.dirname(`/${path}`))
    .filter((directory) => patterns.some((pattern) => matchesPattern(directory, pattern)))
    .filter(
      (directory) => !patterns.some((pattern) => pattern[0] === "!" && matchesPattern(directory, pattern.slice(1))),
    );
  return (await Promise.all(directories.map((directory) => readPackage(trace, directory)))).flatMap(
    (matches) => matches ?? [],
  );
}

/** Returns every package if no name or directory matches, because `filters` may use syntax that is not modelled. */
function selectPackages(packages: Package[], filters: string[]): Package[] {
  const selectedPackages = packages.filter(({ name, directory }) =>
    filters.some((filter) => filter === name || directory.endsWith(posix.resolve("/", filter))),
  );
  return selectedPackages.length > 0 ? selectedPackages : packages;
}
