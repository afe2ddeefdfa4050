// Selects the remote and the main branch for a new config.
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join } from "node:path";
import { BRANCH_REF_PREFIX, type Git, toTrackingRef } from "../../git/index.ts";
import { ArcError, isArcError } from "../../model/errors.ts";

/** The name of the remote that `init` creates for a repository that has none. */
export const LOCAL_REMOTE_NAME = "arc";
const CONVENTIONAL_MAIN_BRANCHES = ["main", "master"];

export interface RemoteSelection {
  remote: string;
  main_branch: string;
  /** The remotes that were not selected. */
  otherRemotes: string[];
}

/** Returns the remote and its main branch. Creates a local remote if the repository has none. */
export async function selectRemote(git: Git): Promise<RemoteSelection> {
  const [remotes, currentBranch] = await Promise.all([git.remote.listRemotes(), git.refs.getCurrentBranch()]);
  const localBranches = await listBranchNames(git, BRANCH_REF_PREFIX);
  if (remotes.length === 0) {
    const main_branch = guessMainBranch(localBranches, currentBranch);
    if (!main_branch) throw createNoBranchError(currentBranch);
    await createLocalRemote(git, main_branch);
    return { remote: LOCAL_REMOTE_NAME, main_branch, otherRemotes: [] };
  }
  // In a fork the branch may track the upstream project, so `origin` takes precedence.
  const preferredRemotes = ["origin", currentBranch && (await git.config.getSetting(`branch.${currentBranch}.remote`))];
  const remote = preferredRemotes.find((name) => name && remotes.includes(name)) ?? (remotes[0] as string);
  const main_branch =
    (await findRemoteMainBranch(git.withOptions({ remote }), remote, currentBranch)) ??
    guessMainBranch(localBranches, currentBranch) ??
    currentBranch ??
    "main";
  return { remote, main_branch, otherRemotes: remotes.filter((name) => name !== remote) };
}

/** Creates a bare remote with `branch`. Never reuses a directory, which may contain another repository's only copy. */
export async function createLocalRemote(git: Git, branch: string): Promise<void> {
  const name = basename(git.repository.root).replace(/[^\w-]+/g, "-");
  let path = join(getLocalRemotesDirectory(), `${name}.git`);
  for (let suffix = 2; existsSync(path); suffix++) path = join(getLocalRemotesDirectory(), `${name}-${suffix}.git`);
  await git.withOptions({ remote: LOCAL_REMOTE_NAME }).remote.addLocalRemote(path, branch);
}

/** Returns the directory of `remote` if `init` created it, otherwise `null`. */
export async function findLocalRemotePath(git: Git, remote: string): Promise<string | null> {
  const url = await git.config.getSetting(`remote.${remote}.url`);
  return url !== null && dirname(url) === getLocalRemotesDirectory() ? url : null;
}

const getLocalRemotesDirectory = (): string => join(homedir(), ".radian", "remotes");

/** Returns the main branch of `remote`. Falls back to the remote-tracking refs if `remote` is unreachable. */
async function findRemoteMainBranch(git: Git, remote: string, currentBranch: string | null): Promise<string | null> {
  try {
    const candidates = currentBranch ? [...CONVENTIONAL_MAIN_BRANCHES, currentBranch] : CONVENTIONAL_MAIN_BRANCHES;
    return (
      (await git.remote.getDefaultBranch()) ??
      guessMainBranch([...(await git.remote.listRemoteTips(candidates)).keys()], currentBranch)
    );
  } catch (error) {
    if (!isArcError(error, "unreachable")) throw error;
    const trackingBranches = await listBranchNames(git, toTrackingRef(remote, ""));
    return guessMainBranch(
      trackingBranches.filter((name) => name !== "HEAD"),
      currentBranch,
    );
  }
}

function guessMainBranch(branches: string[], currentBranch: string | null): string | null {
  const conventionalBranches = CONVENTIONAL_MAIN_BRANCHES.filter((name) => branches.includes(name));
  const candidates = conventionalBranches.length > 0 ? conventionalBranches : branches;
  if (currentBranch && candidates.includes(currentBranch)) return currentBranch;
  return conventionalBranches[0] ?? (branches.length === 1 ? (branches[0] as string) : null);
}

const listBranchNames = async (git: Git, prefix: string): Promise<string[]> =>
  [...(await git.refs.listRefs(prefix)).keys()].map((ref) => ref.slice(prefix.length));

const createNoBranchError = (currentBranch: string | null): ArcError =>
  currentBranch
    ? new ArcError(
        "refused",
        `the branch ${currentBranch} has no commits, and tasks need a base commit`,
        'git add -A && git commit --allow-empty -m "First commit", then: radian arc init',
      )
    : new ArcError(
        "refused",
        "HEAD is detached, and no branch is named main or master",
        "git switch to the branch that work should land on, then: radian arc init",
      );
