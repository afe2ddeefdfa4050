import { join } from "node:path";
import { openGit } from "../../src/git/index.ts";
import { createTempDirectory } from "../support/scratch.ts";

/** Imports the private git directory of `scope`, as a lease does. Returns the rejection and the commits to be saved. */
export async function importSandboxWork({ worktree, gitDir, commonDir }) {
  const git = openGit(
    { root: join(commonDir, ".."), commonDir },
    { backend: "auto", remote: "origin", remoteTimeoutSecs: 30 },
  );
  const savedCommits = [];
  const recoveryPath = join(createTempDirectory("rescued"), "attempt.git");
  const rejection = await git.privateDirs.importPrivateGitDir(
    { path: worktree, gitDir },
    { recoveryPath, saveCommit: async (kind, commit) => savedCommits.push({ kind, commit }) },
  );
  return { rejection, savedCommits, recoveryPath };
}
