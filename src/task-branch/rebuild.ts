// The owner may rewind main, for example to remove a secret. A branch based on the old main must not reintroduce it.

import { saveCommit } from "../checkouts/index.ts";
import { formatTaskSubject } from "../model/commit-message.ts";
import { getSavedRefName } from "../model/jobs.ts";
import type { BranchContext } from "./context.ts";

const REWOUND_REF_SUFFIX = ".rewound";

export interface RebuiltBranch {
  tipSha: string;
  /** Explains the rebuild to the worker, in Markdown. */
  note: string;
}

export interface SavedRef {
  ref: string;
  commit: string;
  /** True if `commit` was the tip of the task's branch before a rebuild. */
  isRewound: boolean;
}

/**
 * Returns `null` unless `tipSha` descends from a `job.base_sha` that `mainSha` no longer contains. Otherwise saves
 * `tipSha` and returns a new tip: the task's own change as one commit on `mainSha`, or `mainSha` itself if that
 * conflicts. `conflictingRemoteSha` also contains the old history, so it is saved too.
 */
export async function rebuildBranchIfRewound(
  { job, git }: BranchContext,
  mainSha: string,
  tipSha: string,
  conflictingRemoteSha: string | null,
): Promise<RebuiltBranch | null> {
  const baseSha = job.base_sha;
  if (!baseSha || (await git.history.isAncestor(baseSha, mainSha))) return null;
  if (!(await git.history.isAncestor(baseSha, tipSha))) return null;
  const savedRefs: string[] = [];
  for (const oldTipSha of conflictingRemoteSha ? [tipSha, conflictingRemoteSha] : [tipSha]) {
    savedRefs.push(await saveCommit(git, getSavedRefName(job.attempt_id) + REWOUND_REF_SUFFIX, oldTipSha));
  }
  const formatNote = (outcome: string): string =>
    `Main was rewound, or never contained this task's base commit (${baseSha}). ${outcome} ` +
    `The old branch is saved as ${savedRefs.map((ref) => `\`${ref}\``).join(" and ")}. ` +
    "Never merge it, or the owner's local main: that would publish commits that must not be on the remote.";

  const merge = await git.history.mergeTrees(mainSha, tipSha, baseSha);
  if (!merge.clean) {
    const outcome =
      "The task's change conflicts with the new main, so the branch was reset to main: " +
      `reapply the change from \`git diff ${baseSha} ${savedRefs[0]}\`.`;
    return { tipSha: mainSha, note: formatNote(outcome) };
  }
  const note = formatNote("The branch now contains the task's own change as one commit on the new main.");
  if (merge.tree === (await git.history.getTreeId(mainSha))) return { tipSha: mainSha, note };
  const rebuiltSha = await git.history.createCommit({
    tree: merge.tree,
    parents: [mainSha],
    message: formatTaskSubject(job.task, job.title),
    authorSourceCommit: tipSha,
  });
  return { tipSha: rebuiltSha, note };
}

/** Lists the refs of `job.task` under `refs/arc/saved/`. */
export async function listSavedRefs({ job, git }: BranchContext): Promise<SavedRef[]> {
  return [...(await git.refs.listRefs(getSavedRefName("")))]
    .filter(([ref]) => ref.startsWith(getSavedRefName(`${job.task}-`)))
    .map(([ref, commit]) => ({ ref, commit, isRewound: ref.includes(REWOUND_REF_SUFFIX) }));
}
