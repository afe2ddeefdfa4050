export type * from "./control-files/interface.ts";
export type * from "./history/interface.ts";
export type * from "./interface.ts";
export { createGitFromConfig, openGit } from "./open.ts";
export { getMirrorPaths, getPrivateGitPaths, listUnimportedDirectories } from "./private-dir/layout.ts";
export {
  ARC_REF_PREFIX,
  BRANCH_REF_PREFIX,
  FETCHED_REF_PREFIX,
  parseBranchRef,
  toBranchRef,
  toTrackingRef,
} from "./ref-names.ts";
export { removeEmptyBranchDirectories } from "./refs/branch-directories.ts";
export type * from "./remote/interface.ts";
export { findGitDir, findRepository } from "./repository-discovery.ts";
export type * from "./types.ts";
export { toLiteralPattern } from "./worktrees/ignore-patterns.ts";
export type * from "./worktrees/interface.ts";
