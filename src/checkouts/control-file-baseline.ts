// Guards the control files that all worktrees share. Concurrent runs hold a single baseline, which is stored until the
// last holder exits, so that a file modified by one run is never recorded as the original by another.
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import * as z from "zod/mini";
import type { ControlFileSnapshot, Git } from "../git/index.ts";
import { sandboxSettingsSchema } from "../model/config.ts";
import { ArcError, getErrorMessage } from "../model/errors.ts";
import { filterWritablePaths, type SandboxScope } from "../sandbox/index.ts";
import { listDirectory, tryReadRecord, writeAtomicWithoutFsync } from "../system/files.ts";
import { isLockHeld, tryAcquireLock, withLock } from "../system/lock.ts";
import { type CheckoutClient, killOrphanedJobProcesses } from "./client.ts";
import {
  type AttributedChanges,
  controlSnapshotSchema,
  type GuardedRun,
  restoreAndRecordChanges,
} from "./control-file-restore.ts";

const SHARED_CONTROL_PATHS = ["config", "config.worktree", "hooks", "info", "modules"];

const baselineHolderSchema = z.object({
  id: z.string(),
  dir: z.string(),
  token: z.string(),
  sandbox: z.nullable(
    z.object({
      worktree: z.string(),
      gitDir: z.string(),
      commonDir: z.string(),
      store: z.string(),
      settings: sandboxSettingsSchema,
    }),
  ),
});
type BaselineHolder = z.output<typeof baselineHolderSchema>;

/** Returns a snapshot of the shared control files, after reverting the changes of every running or crashed holder. */
export const getTrustedBaseline = (client: CheckoutClient, git: Git): Promise<ControlFileSnapshot> =>
  withBaselineLock(
    client,
    async () => (await reconcileBaseline(client, git)) ?? git.controlFiles.snapshotControlFiles(null),
  );

/** Reverts the changes of every holder to the shared control files, and unregisters the holders that crashed. */
export async function restoreSharedControlFiles(client: CheckoutClient, git: Git): Promise<void> {
  await withBaselineLock(client, () => reconcileBaseline(client, git));
}

/**
 * Registers `run` as a holder if `sandbox` lets it write a shared control file. Returns a function to call after the
 * run, which restores the files from the in-memory baseline. If that fails, the holder stays registered and the next
 * job retries the restore.
 */
export function acquireBaseline(
  client: CheckoutClient,
  git: Git,
  run: GuardedRun,
  sandbox: SandboxScope | null,
): Promise<() => Promise<void>> {
  const holder: BaselineHolder = { ...run, token: client.token, sandbox };
  return withBaselineLock(client, async () => {
    const storedBaseline = await reconcileBaseline(client, git);
    const baseline = storedBaseline ?? git.controlFiles.snapshotControlFiles(null);
    const guardedPaths = [
      ...SHARED_CONTROL_PATHS.map((name) => join(client.host_paths.commonDir, name)),
      ...Object.keys(baseline.files),
    ];
    if (filterWritablePaths(sandbox, guardedPaths).length === 0) return async () => undefined;
    if (!storedBaseline) writeBaseline(client, baseline);
    const lock = tryAcquireLock(getHolderPath(client, holder));
    if (!lock) throw new ArcError("locked", `another process holds ${getHolderPath(client, holder)}`);
    writeFileSync(lock.fd, JSON.stringify(holder));
    return () => withBaselineLock(client, () => releaseBaseline(client, git, holder, baseline)).finally(lock.release);
  });
}

async function releaseBaseline(
  client: CheckoutClient,
  git: Git,
  holder: BaselineHolder,
  baseline: ControlFileSnapshot,
): Promise<void> {
  const changedPaths = await git.controlFiles.listChangedControlFiles(baseline, client.config.repository.branch_prefix);
  const writablePaths = filterWritablePaths(holder.sandbox, changedPaths);
  const otherHolders = writablePaths.length > 0 ? listHolders(client).filter(({ id }) => id !== holder.id) : [];
  await restoreAndRecordChanges(client, git, baseline, attributeChanges([holder, ...otherHolders], writablePaths));
  unregisterHolder(client, holder);
}

/** Restores the files to the stored baseline and returns it. Returns `null` if no running holder remains. */
async function reconcileBaseline(client: CheckoutClient, git: Git): Promise<ControlFileSnapshot | null> {
  const holders = listHolders(client);
  if (holders.length === 0) return null;
  const crashedHolders = holders.filter((holder) => !isLockHeld(getHolderPath(client, holder)));
  for (const holder of crashedHolders) await killOrphanedJobProcesses(holder, client.token);
  const baseline = tryReadRecord(getBaselinePath(client), controlSnapshotSchema);
  if (baseline) await revertHolderChanges(client, git, holders, baseline);
  for (const holder of crashedHolders) unregisterHolder(client, holder);
  return crashedHolders.length < holders.length ? baseline : null;
}

async function revertHolderChanges(
  client: CheckoutClient,
  git: Git,
  holders: BaselineHolder[],
  baseline: ControlFileSnapshot,
): Promise<void> {
  const changedPaths = await git.controlFiles.listChangedControlFiles(baseline, client.config.repository.branch_prefix);
  const changes = attributeChanges(holders, changedPaths);
  await restoreAndRecordChanges(client, git, baseline, changes).catch((error) => {
    const message = `git control files were changed, and cannot be restored: ${getErrorMessage(error)}`;
    throw new ArcError(
      "io",
      message,
      `make these files writable, or restore them manually: ${changedPaths.join(", ")}`,
    );
  });
  // A path that no holder could write was changed by the owner, so the baseline is updated to match it.
  const ownerPaths = changedPaths.filter((path) => !changes.some(({ paths }) => paths.includes(path)));
  if (ownerPaths.length === 0) return;
  const { files } = git.controlFiles.snapshotControlFiles(null);
  for (const path of ownerPaths) {
    const file = files[path];
    if (file) baseline.files[path] = file;
    else delete baseline.files[path];
  }
  writeBaseline(client, baseline);
}

/** Attributes each of `changedPaths` to every holder whose sandbox could write it. */
const attributeChanges = (holders: BaselineHolder[], changedPaths: string[]): AttributedChanges[] =>
  holders.map(({ id, dir, sandbox }) => ({
    id,
    dir,
    paths: filterWritablePaths(sandbox, changedPaths),
  }));

function unregisterHolder(client: CheckoutClient, holder: BaselineHolder): void {
  rmSync(getHolderPath(client, holder), { force: true });
  if (listDirectory(getHoldersDirectory(client)).length === 0) rmSync(getBaselinePath(client), { force: true });
}

const listHolders = (client: CheckoutClient): BaselineHolder[] =>
  listDirectory(getHoldersDirectory(client)).flatMap(
    (name) => tryReadRecord(join(getHoldersDirectory(client), name), baselineHolderSchema) ?? [],
  );

const writeBaseline = (client: CheckoutClient, baseline: ControlFileSnapshot): void =>
  writeAtomicWithoutFsync(getBaselinePath(client), JSON.stringify(baseline));

const getGuardDirectory = (client: CheckoutClient): string => join(client.host_paths.store, "shared", "guard");
const getBaselinePath = (client: CheckoutClient): string => join(getGuardDirectory(client), "baseline.json");
const getHoldersDirectory = (client: CheckoutClient): string => join(getGuardDirectory(client), "holders");
/** Returns the path of the holder's record, which its process keeps locked until the run ends. */
const getHolderPath = (client: CheckoutClient, { id }: BaselineHolder): string =>
  join(getHoldersDirectory(client), `${id}.json`);
const withBaselineLock = <T>(client: CheckoutClient, callback: () => Promise<T>): Promise<T> =>
  withLock(join(getGuardDirectory(client), "lock"), callback);
