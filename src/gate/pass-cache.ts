// Caches the trees that passed the gate's commands, as files that contain the number of tests. Losing one only
// causes another run.

import { existsSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { computeCopiedFilesDigest, computeEnvironmentDigest } from "../checkouts/index.ts";
import type { Git } from "../git/index.ts";
import type { CommandRun } from "../model/command-run.ts";
import { getGateCommands, isJobSandboxed } from "../model/flow.ts";
import type { GateJob } from "../model/jobs.ts";
import { listDirectory, readTail, writeAtomicWithoutFsync } from "../system/files.ts";
import { computeSha256 } from "../system/hash.ts";
import { readPassedTestCount } from "./test-count.ts";

const MAX_MARKER_BYTES = 32;
const MARKER_TTL_MS = 30 * 24 * 3600 * 1000;

/** The trees that passed under the commands, the settings, the copied files and the environment of one job. */
export interface PassCache {
  hasPass(tree: string): boolean;
  /** Returns the number of tests that passed on `tree`, or `null` if that is unknown. */
  getTestCount(tree: string): number | null;
  /**
   * Adds `tree` to the cache if `hasPassed` is true, and removes it otherwise. `runs` are those of the gate's commands,
   * whose files must still be in `checkoutPath`.
   */
  recordResult(tree: string, hasPassed: boolean, runs: CommandRun[], checkoutPath: string): void;
}

export async function openPassCache(job: GateJob, git: Git): Promise<PassCache> {
  const { checkouts, sandbox } = job.config;
  const cacheDirectory = join(job.host_paths.store, "shared", "passed");
  const commands = getGateCommands(job);
  const sandboxPolicy = isJobSandboxed(job) ? sandbox : null;
  const copiedFilesDigest = commands.length > 0 ? await computeCopiedFilesDigest(job, git) : null;
  const keyInputs = [commands, checkouts.setup, checkouts.keep, sandboxPolicy, copiedFilesDigest];
  let environmentDigest: string | undefined;
  const getMarkerPath = (tree: string): string => {
    // A verification that leaves its commands to a batch never needs the digest.
    environmentDigest ??= computeEnvironmentDigest(job);
    return join(cacheDirectory, computeSha256(JSON.stringify([tree, ...keyInputs, environmentDigest])));
  };
  return {
    hasPass: (tree) => existsSync(getMarkerPath(tree)),
    getTestCount(tree) {
      const text = readTail(getMarkerPath(tree), MAX_MARKER_BYTES);
      return text === "" ? null : Number(text);
    },
    recordResult(tree, hasPassed, runs, checkoutPath) {
      const markerPath = getMarkerPath(tree);
      if (hasPassed) writeAtomicWithoutFsync(markerPath, `${readPassedTestCount(job.dir, runs, checkoutPath) ?? ""}`);
      else rmSync(markerPath, { force: true });
      // Expired markers are deleted on one update in 256, selected by the marker's hash.
      if (markerPath.endsWith("00")) deleteExpiredMarkers(cacheDirectory);
    },
  };
}

function deleteExpiredMarkers(cacheDirectory: string): void {
  for (const name of listDirectory(cacheDirectory)) {
    const stat = statSync(join(cacheDirectory, name), { throwIfNoEntry: false });
    if (stat && Date.now() - stat.mtimeMs > MARKER_TTL_MS) rmSync(join(cacheDirectory, name), { force: true });
  }
}
