// A worker can write a submodule's config and its `.git` file, so git never runs with either as the worker left it.
import { appendFileSync, existsSync, mkdirSync, readFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { removeUrlCredentials } from "../../model/credentials.ts";
import {
  hasOnlyDirectoryParents,
  removeRecursively,
  tryLstat,
  withTemporaryDirectory,
} from "../../system/directories.ts";
import { listDirectory, writeAtomicWithoutFsync } from "../../system/files.ts";
import { type GitSettings, quoteConfigValue } from "../config/settings.ts";
import { loadGitSettings } from "../config/settings-loader.ts";
import type { GitContext } from "../context.ts";
import { listSubmoduleControlFiles } from "../control-files/reader.ts";
import { initializeIsolatedGitDir } from "../process/isolated-git-dir.ts";
import { runGit } from "../process/run-git.ts";
import { findGitDir } from "../repository-discovery.ts";
import type { Worktree } from "../types.ts";
import { getIndexSummary, readIndexSummary } from "./index-summary.ts";
import { readPorcelainStatus } from "./porcelain-status.ts";

/** Matches the config lines that `git clone` writes. None of them can name a program. */
const SAFE_CONFIG_LINE_PATTERN =
  /^(\[\w+( "[^"\\]*")?\]|\t(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode|symlinks|worktree|objectformat|refstorage|url|fetch|remote|merge) = [^\\]*)$/i;

/** Replaces the files of each submodule that `isSelected` accepts with a new checkout, reusing its existing objects. */
export async function checkoutSubmodules(
  context: GitContext,
  worktree: Worktree,
  isSelected: (path: string, commit: string) => boolean = () => true,
): Promise<void> {
  if (!existsSync(join(worktree.path, ".gitmodules"))) return;
  const { submodules } = await getIndexSummary(context, worktree);
  const paths = [...submodules].filter(([path, commit]) => isSelected(path, commit)).map(([path]) => path);
  if (paths.length === 0) return;
  for (const directory of paths.map((path) => join(worktree.path, path))) {
    if (!hasOnlyDirectoryParents(worktree.path, directory)) continue;
    removeRecursively(directory);
    mkdirSync(directory);
  }
  for (const path of listSubmoduleControlFiles(join(worktree.gitDir, "modules"))) sanitizeControlFile(path);
  try {
    await runGit(context, ["submodule", "-q", "update", "--force", "--recursive", "--", ...paths], {
      worktree,
      isRemote: true,
      settings: [
        // `submodule.active` replaces `--init`, which would write to the shared config.
        "submodule.active=.",
        `include.path=${getCredentialConfigPath(worktree)}`,
        ...listSettingOverrides(await loadGitSettings(context), worktree),
      ],
      env: { GIT_LITERAL_PATHSPECS: "1" },
    });
  } finally {
    moveUrlCredentials(worktree);
  }
}

const getCredentialConfigPath = ({ gitDir }: Worktree): string => join(gitDir, "submodule-credentials.config");

/** Moves the credentials in each submodule's URLs from its config, which a sandbox reads, to a file that is hidden. */
function moveUrlCredentials(worktree: Worktree): void {
  for (const path of listSubmoduleControlFiles(join(worktree.gitDir, "modules"))) {
    if (basename(path) !== "config" || !tryLstat(path)?.isFile()) continue;
    const text = readFileSync(path, "utf8");
    const rewriteRules = [...text.matchAll(/^\turl = "?([^"\n]+)/gm)]
      .map(([, url = ""]) => ({ url, publicUrl: removeUrlCredentials(url) }))
      .filter(({ url, publicUrl }) => url !== publicUrl)
      .map(({ url, publicUrl }) => `[url ${quoteConfigValue(url)}]\n\tinsteadOf = ${quoteConfigValue(publicUrl)}\n`);
    if (rewriteRules.length === 0) continue;
    appendFileSync(getCredentialConfigPath(worktree), rewriteRules.join(""), { mode: 0o600 });
    writeAtomicWithoutFsync(path, removeUrlCredentials(text));
  }
}

/** Overrides each `update` mode except `none` with `checkout`, and each `gitdir`, which names the owner's copy. */
function listSettingOverrides(settings: GitSettings, { gitDir }: Worktree): string[] {
  return settings.flatMap(({ key, value }) => {
    const [, name = "", field] = /^submodule\.(.+)\.(update|gitdir)$/.exec(key) ?? [];
    if (field === "gitdir") return `${key}=${join(gitDir, "modules", encodeURIComponent(name))}`;
    return field ? `${key}=${value === "none" ? value : "checkout"}` : [];
  });
}

/** If `path` is a config file, removes the lines that a clone would not have written. Removes any other control file. */
function sanitizeControlFile(path: string): void {
  if (basename(path) !== "config" || !tryLstat(path)?.isFile()) {
    removeRecursively(path);
    return;
  }
  const text = readFileSync(path, "utf8");
  const safeText = text
    .split("\n")
    .filter((line) => line === "" || SAFE_CONFIG_LINE_PATTERN.test(line))
    .join("\n");
  if (safeText !== text) writeAtomicWithoutFsync(path, safeText);
  for (const name of listDirectory(dirname(path))) {
    if (name.endsWith(".lock")) removeRecursively(join(dirname(path), name));
  }
}

/** Returns the paths of the `submodules` under `root` whose files differ from their commit, recursively. */
export async function listDirtySubmodules(
  context: GitContext,
  root: string,
  submodules: ReadonlyMap<string, string>,
): Promise<string[]> {
  const dirtyPaths: string[] = [];
  for (const [path, commit] of submodules) {
    if (await isSubmoduleDirty(context, join(root, path), commit)) dirtyPaths.push(path);
  }
  return dirtyPaths;
}

/** Runs git on the files, index and objects of the submodule at `path`, but with an isolated git directory. */
async function isSubmoduleDirty(context: GitContext, path: string, commit: string): Promise<boolean> {
  const submoduleGitDir = tryLstat(path)?.isDirectory() ? findGitDir(path) : null;
  if (!submoduleGitDir) return false;
  return withTemporaryDirectory(async (gitDir) => {
    initializeIsolatedGitDir(gitDir, commit);
    const invocationOptions = {
      worktree: { path, gitDir, commonDir: gitDir },
      env: { GIT_INDEX_FILE: join(submoduleGitDir, "index"), GIT_OBJECT_DIRECTORY: join(submoduleGitDir, "objects") },
    };
    // Git fails if the submodule's objects lack `commit`, which also means that it changed since its checkout.
    const [status, index] = await Promise.all([
      readPorcelainStatus(context, invocationOptions),
      readIndexSummary(context, invocationOptions),
    ]).catch(() => []);
    if (!status || !index || status.dirty.length > 0) return true;
    return (await listDirtySubmodules(context, path, index.submodules)).length > 0;
  });
}
