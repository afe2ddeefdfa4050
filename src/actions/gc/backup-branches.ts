// Creates branches for commits that are reachable only from arc's refs or its local remote, before those are deleted.

import { existsSync } from "node:fs";
import { saveCommit } from "../../checkouts/index.ts";
import {
  ARC_REF_PREFIX,
  BRANCH_REF_PREFIX,
  FETCHED_REF_PREFIX,
  openGit,
  parseBranchRef,
  toBranchRef,
} from "../../git/index.ts";
import { getSavedRefName } from "../../model/jobs.ts";
import type { Task } from "../../model/task.ts";
import { abbreviateSha } from "../../model/text.ts";
import { findLocalRemotePath, LOCAL_REMOTE_NAME } from "../init/remote.ts";
import type { GcContext } from "./context.ts";
import type { TargetHistory } from "./target-history.ts";

/** Creates `saved-*` branches for unmerged commits, then deletes all of arc's refs. */
export async function backUpUnmergedCommits(
  context: GcContext,
  history: TargetHistory,
  tasks: Task[],
  backupWriter: BackupBranchWriter,
): Promise<void> {
  const { git } = context;
  const refs = await git.refs.listRefs(ARC_REF_PREFIX);
  for (const task of tasks) {
    for (const commit of [task.unpushed_sha, task.head_sha]) {
      const isUnmerged =
        commit && (await git.history.hasCommit(commit)) && !(await history.containsChanges(commit, task));
      if (isUnmerged) await backupWriter.backUpCommit(commit, task.id, `commits of ${task.id}`);
    }
  }
  const tasksByHead = new Map(tasks.map((task) => [task.head_sha, task]));
  for (const [ref, commit] of refs) {
    if (await history.containsChanges(commit, tasksByHead.get(commit))) continue;
    const name = ref.startsWith(FETCHED_REF_PREFIX)
      ? abbreviateSha(commit)
      : ref.replace(getSavedRefName(""), "").replaceAll("/", "-");
    await backupWriter.backUpCommit(commit, name, `the work in ${ref}`);
  }
  if (refs.size === 0) return;
  if (!context.dryRun) await git.refs.updateRefs([...refs].map(([ref, expected]) => ({ ref, to: null, expected })));
  context.reportItem("removed", "refs", ARC_REF_PREFIX);
}

/** Removes the remote that `init` created, after backing up its branches: it may have the only copy of merged work. */
export async function backUpAndRemoveLocalRemote(context: GcContext, backupWriter: BackupBranchWriter): Promise<void> {
  const git = context.git.withOptions({ remote: LOCAL_REMOTE_NAME });
  const path = await findLocalRemotePath(git, LOCAL_REMOTE_NAME);
  if (!path) return;
  const options = { backend: "shell", remote: LOCAL_REMOTE_NAME, remoteTimeoutSecs: 0 } as const;
  const remoteRefs = existsSync(path)
    ? [...(await openGit({ root: path, commonDir: path }, options).refs.listRefs("refs/"))]
    : [];
  for (const [ref, id] of remoteRefs.filter(([name]) => parseBranchRef(name) === null)) {
    if ((await git.refs.resolveRef(ref)) !== id)
      return context.reportItem("kept", "remote", path, `only it has ${ref}`);
  }
  const branches = remoteRefs.flatMap(([ref, id]) => {
    const name = parseBranchRef(ref);
    return name === null ? [] : [[name, id] as const];
  });
  if (!context.dryRun && branches.length > 0) await git.remote.fetchBranches(branches.map(([name]) => name));
  for (const [name, tip] of branches) {
    // Merged work must not be reachable only from a task branch, which the owner may delete.
    if (name === context.config.repository.main_branch)
      await backupWriter.backUpCommit(tip, name.replaceAll("/", "-"), `merged work that your ${name} lacks`, name);
    else await backupWriter.backUpCommit(tip, name.replaceAll("/", "-"), `${name} of the local remote`);
  }
  if (!context.dryRun) await git.remote.removeRemote();
  context.removePaths("remote", path);
}

/** Creates a branch for each commit that is not reachable from an existing branch. */
export class BackupBranchWriter {
  private constructor(
    private readonly context: GcContext,
    private readonly branchTips: Map<string, string>,
  ) {}

  static async create(context: GcContext): Promise<BackupBranchWriter> {
    return new BackupBranchWriter(context, await context.git.refs.listRefs(BRANCH_REF_PREFIX));
  }

  /** Creates `saved-<name>` unless a branch contains `commit`. If `requiredBranch` is set, only that branch counts. */
  async backUpCommit(commit: string, name: string, description: string, requiredBranch?: string): Promise<void> {
    const { git, dryRun } = this.context;
    for (const [ref, tip] of [...this.branchTips].filter(
      ([branchRef]) => !requiredBranch || branchRef === toBranchRef(requiredBranch),
    )) {
      if (!(await git.history.isAncestor(commit, tip))) continue;
      if (!requiredBranch)
        this.context.reportItem("kept", "branch", parseBranchRef(ref) ?? ref, `it holds ${description}`);
      return;
    }
    const preferredRef = toBranchRef(`saved-${name}`);
    const ref = dryRun ? preferredRef : await saveCommit(git, preferredRef, commit);
    if (await git.history.hasCommit(commit)) this.branchTips.set(ref, commit);
    this.context.reportItem("saved", "branch", parseBranchRef(ref) ?? ref, `it holds ${description}`);
  }
}
