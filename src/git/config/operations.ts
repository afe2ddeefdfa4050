import type { GitContext } from "../context.ts";
import { getCryptState } from "../git-crypt.ts";
import { createGitStartError } from "../process/errors.ts";
import { readGitOutput } from "../process/run-git.ts";
import { runSimpleGit } from "../process/run-simple-git.ts";
import type { GitConfig } from "./interface.ts";
import { findLastSettingValue } from "./settings.ts";
import { loadGitSettings } from "./settings-loader.ts";

export const createConfigOperations = (context: GitContext): GitConfig => ({
  getSetting: async (key) => findLastSettingValue(await loadGitSettings(context), key),
  getVersion: () => getVersion(context),
  getIdentity: async () => (await readGitOutput(context, ["var", "GIT_COMMITTER_IDENT"])).replace(/ \d+ \S+$/, ""),
  getCryptState: () => getCryptState(context.repository),
});

async function getVersion(context: GitContext): Promise<string> {
  const { installed, major, minor, patch } = await runSimpleGit(context, (client) => client.version(), {
    worktree: null,
  });
  if (!installed) throw createGitStartError("it is not on PATH");
  return `${major}.${minor}.${patch}`;
}
