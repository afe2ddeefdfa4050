// Restores control files, and writes a change record for each job that could have modified them.
import { existsSync, rmSync } from "node:fs";
import { join, relative } from "node:path";
import * as z from "zod/mini";
import type { ControlFileSnapshot, Git } from "../git/index.ts";
import { getErrorMessage } from "../model/errors.ts";
import { JOB_FILES } from "../model/jobs.ts";
import { listDirectory, serializeJson, tryReadRecord, writeAtomicWithoutFsync } from "../system/files.ts";
import { generateToken } from "../system/hash.ts";
import type { CheckoutClient } from "./client.ts";

const CHANGE_RECORDS_DIRECTORY = "restored";

/** One program run under the control-file guard. `id` starts with the job's token, and `dir` is the job directory. */
export interface GuardedRun {
  id: string;
  dir: string;
}

/** A run, and the changed control files that it had permission to write. */
export interface AttributedChanges extends GuardedRun {
  paths: string[];
}

/** The changes that were attributed to a run. `displaced` is their backup directory, relative to the job directory. */
export interface ControlFileChanges {
  paths: string[];
  displaced: string | null;
}

const changeRecordSchema = z.object({ paths: z.array(z.string()), displaced: z.string() });

export const controlSnapshotSchema = z.object({
  worktree: z.nullable(z.object({ path: z.string(), gitDir: z.string() })),
  files: z.record(
    z.string(),
    z.discriminatedUnion("kind", [
      z.object({ kind: z.literal("file"), mode: z.number(), base64: z.string() }),
      z.object({ kind: z.literal("symlink"), target: z.string() }),
    ]),
  ),
});

/**
 * Writes a change record for each of `runs` that has `paths`, and then restores those paths from `snapshot`. The
 * modified files are backed up in the job directory of the first such run.
 */
export async function restoreAndRecordChanges(
  { config }: CheckoutClient,
  git: Git,
  snapshot: ControlFileSnapshot,
  runs: AttributedChanges[],
): Promise<void> {
  const affectedRuns = runs.filter(({ paths }) => paths.length > 0);
  if (!affectedRuns[0]) return;
  const backupRoot = join(affectedRuns[0].dir, JOB_FILES.displaced);
  const restoreFiles = (): Promise<void> =>
    git.controlFiles.restoreControlFiles(snapshot, [...new Set(affectedRuns.flatMap(({ paths }) => paths))], {
      branchPrefix: config.repository.branch_prefix,
      backupDirectory: join(backupRoot, String(listDirectory(backupRoot).length + 1)),
    });
  for (const { id, dir, paths } of affectedRuns) {
    try {
      const recordPath = join(dir, CHANGE_RECORDS_DIRECTORY, `${id}.${generateToken()}.json`);
      writeAtomicWithoutFsync(recordPath, serializeJson({ paths, displaced: relative(dir, backupRoot) }));
    } catch (error) {
      await restoreFiles();
      throw new Error(`cannot record the change to ${paths.join(", ")}: ${getErrorMessage(error)}`);
    }
  }
  await restoreFiles();
}

/** Merges the change records of every run whose id starts with `run.id`. */
export function readControlFileChanges(run: GuardedRun): ControlFileChanges {
  const records = listChangeRecordPaths(run).flatMap((path) => tryReadRecord(path, changeRecordSchema) ?? []);
  const backupRoots = records.map(({ displaced }) => displaced).filter((path) => existsSync(join(run.dir, path)));
  const displacedDirectory = backupRoots.includes(JOB_FILES.displaced) ? JOB_FILES.displaced : (backupRoots[0] ?? null);
  return { paths: [...new Set(records.flatMap(({ paths }) => paths))].sort(), displaced: displacedDirectory };
}

export function clearControlFileChanges(run: GuardedRun): void {
  for (const path of listChangeRecordPaths(run)) rmSync(path, { force: true });
}

const listChangeRecordPaths = ({ id, dir }: GuardedRun): string[] =>
  listDirectory(join(dir, CHANGE_RECORDS_DIRECTORY))
    .filter((name) => name.startsWith(id))
    .map((name) => join(dir, CHANGE_RECORDS_DIRECTORY, name));
