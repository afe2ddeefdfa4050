// Checks of git, the remote and the disk.

import { accessSync, constants, statfsSync } from "node:fs";
import { expandCopyPatterns } from "../../checkouts/copied-paths.ts";
import { BRANCH_REF_PREFIX, toBranchRef } from "../../git/index.ts";
import { listParentRefNames } from "../../model/ids.ts";
import { formatBytes, formatTruncatedList } from "../../model/text.ts";
import { getHostPaths } from "../../store/project.ts";
import { findExistingAncestor } from "../../system/disk-space.ts";
import { findUnpushedCommitsWarning } from "../owner-checkout.ts";
import {
  type CheckContext,
  createFailureFinding,
  createOkFinding,
  createWarningFinding,
  type DoctorCheck,
} from "./check.ts";

const MIN_GIT_VERSION = "2.38";
const MIN_FREE_BYTES = 100 * 2 ** 20;
const LOW_DISK_WARNING_BYTES = 2 ** 30;

export const gitVersionCheck: DoctorCheck<Pick<CheckContext, "git">> = {
  name: "git",
  async run({ git }) {
    const version = await git.config.getVersion();
    const isUnsupported = version.localeCompare(MIN_GIT_VERSION, "en", { numeric: true }) < 0;
    if (isUnsupported)
      return [createFailureFinding(`git ${version} is too old`, `install git ${MIN_GIT_VERSION} or newer`)];
    const lockedMessage = "git-crypt is locked, so tasks can neither read nor add encrypted files";
    return [
      git.config.getCryptState() === "locked"
        ? createWarningFinding(lockedMessage, "git-crypt unlock")
        : createOkFinding(version),
    ];
  },
};

export const gitIdentityCheck: DoctorCheck<Pick<CheckContext, "git">> = {
  name: "identity",
  dependsOn: ["git"],
  run: async ({ git }) => [createOkFinding(await git.config.getIdentity())],
};

export const remoteCheck: DoctorCheck = {
  name: "remote",
  dependsOn: ["git"],
  async run({ git, config }) {
    const { remote, main_branch: mainBranch } = config.repository;
    const tip = (await git.remote.listRemoteTips([mainBranch])).get(mainBranch);
    if (tip) {
      const unpushedWarning = await findUnpushedCommitsWarning(git, config, tip);
      return [
        unpushedWarning
          ? createWarningFinding(unpushedWarning.message, unpushedWarning.command)
          : createOkFinding(`${remote} is reachable, and has ${mainBranch}`),
      ];
    }
    const defaultBranch = await git.remote.getDefaultBranch();
    const commitHint = (await git.refs.resolveRef(toBranchRef(mainBranch)))
      ? ""
      : `make a first commit on ${mainBranch}, then: `;
    const fix = defaultBranch
      ? `set repository.main_branch = "${defaultBranch}"`
      : `${commitHint}git push -u ${remote} ${mainBranch}`;
    return [createFailureFinding(`${remote} has no branch ${mainBranch}`, fix)];
  },
};

export const pushPermissionCheck: DoctorCheck = {
  name: "push",
  dependsOn: ["remote"],
  async run({ git, config: { repository } }) {
    const head = await git.refs.resolveRef("HEAD");
    const branch = `${repository.branch_prefix}arc-doctor`;
    const [result] = await git.remote.pushBranches([{ branch, to: head, expected: null }], { dryRun: true });
    return [
      result?.status === "refused"
        ? createFailureFinding(
            `${repository.remote} refuses a push: ${result.message}`,
            "get write access, or set repository.remote to a fork of your own",
          )
        : createOkFinding(
            `${repository.remote} accepts a dry-run push, which does not show whether ${repository.main_branch} is protected`,
          ),
    ];
  },
};

const MAX_LISTED_COPIED_PATHS = 10;

export const copiedPathsCheck: DoctorCheck = {
  name: "copy",
  async run({ project, git, config }) {
    const paths = await expandCopyPatterns({ host_paths: getHostPaths(project, config), config }, git);
    if (paths.length === 0) return [];
    const pathList = formatTruncatedList(paths, MAX_LISTED_COPIED_PATHS);
    return [createOkFinding(`agents can read ${pathList}, which each worktree gets from your checkout`)];
  },
};

/** Fails if a branch such as `work` exists, because git then cannot create `work/<task>`. */
export const branchPrefixCheck: DoctorCheck = {
  name: "branches",
  dependsOn: ["remote"],
  async run({ git, config: { repository } }) {
    const names = listParentRefNames(repository.branch_prefix);
    if (names.length === 0) return [];
    const [remoteTips, localRefs] = await Promise.all([
      git.remote.listRemoteTips(names),
      git.refs.listRefs(BRANCH_REF_PREFIX),
    ]);
    return names
      .filter((name) => localRefs.has(toBranchRef(name)) || remoteTips.has(name))
      .map((name) =>
        createFailureFinding(
          `the branch ${name}${remoteTips.has(name) ? ` on ${repository.remote}` : ""} blocks every ${repository.branch_prefix}<task>`,
          'rename it, or set repository.branch_prefix = "tasks/"',
        ),
      );
  },
};

export const diskSpaceCheck: DoctorCheck = {
  name: "disk",
  run({ project, config }) {
    const { checkouts, commonDir } = getHostPaths(project, config);
    const parent = findExistingAncestor(checkouts);
    try {
      accessSync(`${parent}/.`, constants.W_OK);
    } catch {
      return [
        createFailureFinding(`checkouts cannot be created in ${parent}`, "set checkouts.dir to a writable directory"),
      ];
    }
    const [path, freeBytes] = [parent, commonDir]
      .map((directory): [string, number] => [directory, statfsSync(directory).bavail * statfsSync(directory).bsize])
      .reduce((minimum, entry) => (entry[1] < minimum[1] ? entry : minimum));
    if (freeBytes >= LOW_DISK_WARNING_BYTES) return [createOkFinding(`${formatBytes(freeBytes)} free`)];
    const createFinding = freeBytes < MIN_FREE_BYTES ? createFailureFinding : createWarningFinding;
    return [
      createFinding(
        `only ${formatBytes(freeBytes)} free for ${path}`,
        "radian arc gc, or set checkouts.dir to another disk",
      ),
    ];
  },
};
