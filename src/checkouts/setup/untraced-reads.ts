// Infers from the text of a setup the reads that leave no access time: those through git, and copies by reflink.
import { readFileSync } from "node:fs";
import { basename, extname, join, matchesGlob, normalize } from "node:path";
import { tryLstat } from "../../system/directories.ts";
import type { AccessTrace } from "./access-trace.ts";

export const MAX_SCRIPT_BYTES = 2 ** 20;

/** Excludes a Makefile, most of whose targets are no part of the setup. */
const SCRIPT_PATH_PATTERN = /\.((ba|z)?sh|[cm]?[jt]s|py|rb|pl)$/;
/** Matches a git command that reads tracked files or their names, as a command line or as a list of arguments. */
const GIT_READ_PATTERN =
  /\bgit\b(?:[\s"',[]+-[Cc][\s"',]+[^\s"',]+|[\s"',[]+--[\w=-]+){0,4}[\s"',[]+(ls-files|ls-tree|show|cat-file|archive|grep|checkout-index)(?![\w-])/;
const COPY_COMMAND_PATTERN = /\bcp\s[^\n;&|]{1,1000}/g;

/** Returns `commands`, and the text of the scripts and the install hooks that they accessed. */
export function readSetupScripts(checkoutPath: string, commands: string[], { accessedFiles }: AccessTrace): string[] {
  const scripts = accessedFiles.flatMap((path) => {
    const isManifest = basename(path) === "package.json";
    if (!isManifest && !SCRIPT_PATH_PATTERN.test(path) && extname(path) !== "") return [];
    const stat = tryLstat(join(checkoutPath, path));
    if (!stat?.isFile() || stat.size > MAX_SCRIPT_BYTES) return [];
    const text = readFileSync(join(checkoutPath, path), "utf8");
    if (isManifest) return text.match(/(?<="(?:pre|post)?(?:install|prepare)":\s{0,8}")(?:[^"\\]|\\.)*/g) ?? [];
    return SCRIPT_PATH_PATTERN.test(path) || text.startsWith("#!") ? [text] : [];
  });
  return [...commands, ...scripts].map((script) => script.replace(/^[ \t]*(#|\/\/).*/gm, ""));
}

export const readsFilesThroughGit = (scripts: string[]): boolean =>
  scripts.some((script) => GIT_READ_PATTERN.test(script));

/** Returns the `sourcePaths` that a `cp` in `scripts` names. Its working directory is unknown, so any is assumed. */
export function listCopiedSources(scripts: string[], sourcePaths: string[]): string[] {
  const globs = scripts
    .flatMap((script) => script.match(COPY_COMMAND_PATTERN) ?? [])
    .flatMap((command) => command.trim().split(/\s+/).slice(1, -1))
    .filter((word) => !word.startsWith("-"))
    .map((word) => normalize(word.replace(/["']/g, "")).replace(/^(\$[^/]*\/|\.\.\/)+|\/$/g, ""));
  return [...new Set(globs)].flatMap((glob) => {
    const directoryPattern = new RegExp(`(^|/)${RegExp.escape(glob)}(/|$)`);
    return sourcePaths.filter((path) =>
      glob.includes("*")
        ? matchesGlob(path, `**/${glob}`) || matchesGlob(path, `**/${glob}/**`)
        : directoryPattern.test(path),
    );
  });
}
