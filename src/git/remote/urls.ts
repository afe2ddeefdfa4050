import { existsSync, realpathSync } from "node:fs";
import { join, resolve } from "node:path";
import { ArcError } from "../../model/errors.ts";
import { type GitSetting, type GitSettings, listSettingValues } from "../config/settings.ts";
import type { GitContext } from "../context.ts";

export type TransferDirection = "fetch" | "push";

/** Returns the remote's configured URLs, before any `insteadOf` rewrite. Throws if the remote is not configured. */
export function listRemoteUrls(
  { options: { remote } }: GitContext,
  settings: GitSettings,
  direction: TransferDirection,
): string[] {
  const listValues = (key: string): string[] => {
    const values = listSettingValues(settings, `remote.${remote}.${key}`);
    // An empty value clears the list.
    return values.slice(values.lastIndexOf("") + 1);
  };
  const urls = listValues("url");
  if (urls.length === 0) {
    const hint = `git remote add ${remote} URL, or set repository.remote to another`;
    throw new ArcError("io", `this repository has no remote named ${remote}`, hint);
  }
  if (direction === "fetch") return urls.slice(0, 1);
  const pushUrls = listValues("pushurl");
  return pushUrls.length > 0 ? pushUrls : urls;
}

/**
 * Returns the git directory that a push writes to, or `null` unless the remote is one local path that no setting
 * redirects. No server cleans up such a remote, so arc removes its stale locks and disables its maintenance.
 */
export function findLocalRemoteGitDir(context: GitContext, settings: GitSettings): string | null {
  const [url = "", ...otherUrls] = listRemoteUrls(context, settings, "push");
  const path = url.replace(/^file:\/\/(?=\/[^%]*$)/, "");
  const isRedirect = ({ key, value }: GitSetting): boolean =>
    /^url\..*insteadof$/.test(key) ? url.startsWith(value) : /^remote\..*\.(uploadpack|receivepack|vcs)$/.test(key);
  if (otherUrls.length > 0 || /^~|^[^/]*:/.test(path) || settings.some(isRedirect)) return null;
  const directory = resolve(context.repository.root, path);
  const gitDir = existsSync(join(directory, ".git")) ? join(directory, ".git") : directory;
  return existsSync(join(gitDir, "objects")) ? realpathSync(gitDir) : null;
}
