import { parseBranchRef } from "../ref-names.ts";
import type { BranchTips, PushResult, RefUpdate } from "./interface.ts";

/** The network operations from which fetch and push are composed. */
export interface Transport {
  getDefaultBranch(): Promise<string | null>;
  listAllTips(): Promise<BranchTips>;
  /** Downloads the history of `tips`, and writes no ref. */
  downloadCommits(tips: BranchTips): Promise<void>;
  /** Updates the remote's branches, without uploading LFS objects. */
  pushRefUpdates(updates: RefUpdate[], dryRun: boolean): Promise<PushResult[]>;
}

/** Returns the branch tips in `remoteRefs`, which pairs full ref names with ids. */
export function toBranchTips(remoteRefs: Iterable<[string, string]>): BranchTips {
  const tips: BranchTips = new Map();
  for (const [ref, tip] of remoteRefs) {
    const branch = parseBranchRef(ref);
    if (branch) tips.set(branch, tip);
  }
  return tips;
}

/** Returns the entries of `allTips` for `branches`. */
export function selectBranchTips(branches: string[], allTips: BranchTips): BranchTips {
  const tips: BranchTips = new Map();
  for (const branch of branches) {
    const tip = allTips.get(branch);
    if (tip) tips.set(branch, tip);
  }
  return tips;
}
