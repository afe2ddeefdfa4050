export { acquireWorktreeLease, withGateCheckout } from "./acquire.ts";
export { getSharedCacheDirectory, removeSharedCache } from "./caches/layers.ts";
export { buildAttemptEnvironment } from "./client.ts";
export { restoreSharedControlFiles } from "./control-file-baseline.ts";
export type { ControlFileTampering } from "./control-file-guard.ts";
export { computeCopiedFilesDigest, expandCopyPatterns } from "./copied-paths.ts";
export { recoverCrashedJob } from "./crash-recovery.ts";
export { computeEnvironmentDigest } from "./environment-digest.ts";
export { walkCheckout } from "./file-tree.ts";
export type { Checkout, CheckoutLease } from "./lease.ts";
export type { TaskAssignment } from "./pool.ts";
export {
  type CheckoutInfo,
  findTaskWorktree,
  getTaskStateDirectory,
  listCheckouts,
  releaseTaskWorktree,
  removeCheckout,
} from "./release.ts";
export { getRecoveryDirectory, type SavedWork, saveCommit } from "./saved-work.ts";
export type { ShellCommandResult } from "./shell-command.ts";
export { getIgnoredFilesDirectory } from "./unsaved-files.ts";
