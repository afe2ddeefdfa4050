import { existsSync, rmSync } from "node:fs";
import type { ControlFileSnapshot, Git, Worktree } from "../git/index.ts";
import { getErrorMessage } from "../model/errors.ts";
import { tryReadRecord, writeAtomicWithoutFsync } from "../system/files.ts";
import { generateToken } from "../system/hash.ts";
import { type CheckoutClient, findSandboxScope } from "./client.ts";
import { acquireBaseline } from "./control-file-baseline.ts";
import {
  clearControlFileChanges,
  controlSnapshotSchema,
  type GuardedRun,
  readControlFileChanges,
  restoreAndRecordChanges,
} from "./control-file-restore.ts";

export interface ControlFileTampering {
  reason: string;
  /** The backup directory of the modified files, relative to the job directory. */
  displaced: string | null;
  /** False if the restore failed, in which case running git is unsafe. */
  restored: boolean;
}

/**
 * Snapshots the control files before a program runs in `worktree`. Returns a function that restores and reports any
 * changes, to be called after the program and its descendants have exited. `programName` appears in the `reason`.
 */
export async function startControlFileGuard(
  client: CheckoutClient,
  git: Git,
  worktree: Worktree,
  programName: string,
): Promise<() => Promise<ControlFileTampering | null>> {
  const run: GuardedRun = { id: `${client.token}-${generateToken()}`, dir: client.dir };
  const snapshot = git.controlFiles.snapshotControlFiles(worktree);
  const sandbox = findSandboxScope(client, worktree);
  const releaseBaseline = await acquireBaseline(client, git, run, sandbox);
  writeAtomicWithoutFsync(getSnapshotPath(worktree.path), JSON.stringify(snapshot));

  return async () => {
    const restoreErrors: string[] = [];
    const recordError = (error: unknown): void => void restoreErrors.push(getErrorMessage(error));
    await releaseBaseline().catch(recordError);
    // A sandboxed program cannot remove its own checkout, so a missing one was removed by the owner.
    if (sandbox && !existsSync(worktree.path)) deleteControlFileSnapshot(worktree.path);
    else await restoreFromSnapshot(client, git, run, snapshot, worktree.path).catch(recordError);
    const { paths, displaced } = readControlFileChanges(run);
    clearControlFileChanges(run);
    if (paths.length === 0 && restoreErrors.length === 0) return null;
    const reasons = [
      ...(paths.length > 0 ? [`${programName} changed git control files: ${paths.join(", ")}`] : []),
      ...restoreErrors.map((message) => `the control files were not restored: ${message}`),
    ];
    return { reason: reasons.join("; "), displaced, restored: restoreErrors.length === 0 };
  };
}

/** Restores the control files of `checkoutPath` from the snapshot that `crashedClient` stored, if there is one. */
export async function restoreCheckoutControlFiles(
  crashedClient: CheckoutClient,
  git: Git,
  checkoutPath: string,
): Promise<void> {
  const snapshot = tryReadRecord(getSnapshotPath(checkoutPath), controlSnapshotSchema);
  const run: GuardedRun = { id: crashedClient.token, dir: crashedClient.dir };
  if (snapshot) await restoreFromSnapshot(crashedClient, git, run, snapshot, checkoutPath);
}

export const deleteControlFileSnapshot = (checkoutPath: string): void =>
  rmSync(getSnapshotPath(checkoutPath), { force: true });

async function restoreFromSnapshot(
  client: CheckoutClient,
  git: Git,
  run: GuardedRun,
  snapshot: ControlFileSnapshot,
  checkoutPath: string,
): Promise<void> {
  const paths = await git.controlFiles.listChangedControlFiles(snapshot, client.config.repository.branch_prefix);
  await restoreAndRecordChanges(client, git, snapshot, [{ ...run, paths }]);
  deleteControlFileSnapshot(checkoutPath);
}

const getSnapshotPath = (checkoutPath: string): string => `${checkoutPath}.control.json`;
