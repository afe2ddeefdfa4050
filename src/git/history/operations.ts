import type { GitContext } from "../context.ts";
import { listLooseObjects, packLooseObjects } from "../objects/packing.ts";
import { getCommitDetails, listCommitDetails } from "./commit-details.ts";
import { createCommit, isTemporaryCommit } from "./commits.ts";
import { findAddedConflictMarkers } from "./conflict-markers.ts";
import { getDiff, getDiffStat, listChangedPaths } from "./diff.ts";
import { listDiffs } from "./diff-batch.ts";
import { readFile, replaceFiles } from "./files.ts";
import { findUnencryptedPaths } from "./git-crypt.ts";
import type { GitHistory } from "./interface.ts";
import { isMergeEmpty, mergeTrees } from "./merge-trees.ts";
import {
  findMergeBase,
  getTreeId,
  hasCommit,
  isAncestor,
  isReachableFromAny,
  listCommits,
  listFiles,
  listUnreachableCommits,
} from "./queries.ts";
import { findUndoneChanges } from "./undone-changes.ts";

export const createHistoryOperations = (context: GitContext): GitHistory => ({
  hasCommit: (commit) => hasCommit(context, commit),
  isTemporaryCommit: (commit) => isTemporaryCommit(context, commit),
  getTreeId: (commit) => getTreeId(context, commit),
  listFiles: (commit) => listFiles(context, commit),
  readFile: (commit, path, maxBytes) => readFile(context, commit, path, maxBytes),
  replaceFiles: (commit, replacements) => replaceFiles(context, commit, replacements),
  findMergeBase: (left, right) => findMergeBase(context, left, right),
  isAncestor: (ancestor, descendant) => isAncestor(context, ancestor, descendant),
  isReachableFromAny: (commit, tips) => isReachableFromAny(context, commit, tips),
  listUnreachableCommits: (commits, tip) => listUnreachableCommits(context, commits, tip),
  listCommits: (fromCommit, toCommit, maxCount) => listCommits(context, fromCommit, toCommit, maxCount),
  getCommitDetails: (commit) => getCommitDetails(context, commit),
  listCommitDetails: (fromCommit, toCommit) => listCommitDetails(context, fromCommit, toCommit),
  findAddedConflictMarkers: (fromCommit, toCommit) => findAddedConflictMarkers(context, fromCommit, toCommit),
  findUndoneChanges: (sinceCommit, base, head) => findUndoneChanges(context, sinceCommit, base, head),
  listChangedPaths: (fromCommit, toCommit) => listChangedPaths(context, fromCommit, toCommit),
  findUnencryptedPaths: (fromCommit, toCommit) => findUnencryptedPaths(context, fromCommit, toCommit),
  getDiff: (fromCommit, toCommit, options) => getDiff(context, fromCommit, toCommit, options),
  listDiffs: (ranges, maxBytes) => listDiffs(context, ranges, maxBytes),
  getDiffStat: (fromCommit, toCommit) => getDiffStat(context, fromCommit, toCommit),
  mergeTrees: (ourCommit, theirCommit, base) => mergeTrees(context, ourCommit, theirCommit, base),
  isMergeEmpty: (ourCommit, theirCommit) => isMergeEmpty(context, ourCommit, theirCommit),
  createCommit: (options) => createCommit(context, options),
  listLooseObjects: () => listLooseObjects(context),
  packLooseObjects: (objectIds) => packLooseObjects(context, objectIds),
});
