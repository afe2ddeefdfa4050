import { existsSync, mkdirSync } from "node:fs";
import { dirname, join } from "node:path";
import * as z from "zod/mini";
import { ArcError } from "../model/errors.ts";
import { STORE_FORMAT_VERSION } from "../model/plan.ts";
import { readRecord, serializeJson, writeAllAtomic, writeAtomicWithoutFsync } from "../system/files.ts";
import type { StorePaths } from "./paths.ts";

const markerSchema = z.object({ schema_version: z.literal([1, STORE_FORMAT_VERSION]) });

export const isStoreInitialized = (paths: StorePaths): boolean => readRecord(paths.initMarker, markerSchema) !== null;

/**
 * Throws unless `init` ran in this clone. The config specifies commands to run, and may come from an untrusted
 * repository.
 */
export function assertStoreInitialized(paths: StorePaths): void {
  if (!isStoreInitialized(paths)) {
    const configPath = [paths.config, paths.sharedConfig].find((path) => existsSync(path));
    throw configPath
      ? new ArcError(
          "refused",
          `${paths.root} was not set up in this clone`,
          `read ${configPath === paths.config ? "its config.toml" : configPath}, which names commands to run, then: radian arc init`,
        )
      : new ArcError("refused", "arc is not set up in this repository", "radian arc init");
  }
  ensureStoreIgnored(paths);
}

/** Creates the store with a minimal `.git` directory, because `git clean -xfd` skips nested repositories. */
export function createStore(paths: StorePaths): void {
  const gitDirectory = dirname(paths.initMarker);
  const directories = [
    join(gitDirectory, "objects"),
    join(gitDirectory, "refs"),
    paths.getDocumentDirectory("plan"),
    paths.getDocumentDirectory("task"),
  ];
  for (const directory of [
    ...directories,
    paths.getRecordDirectory("plan"),
    paths.getRecordDirectory("task"),
    paths.trainsDirectory,
  ])
    mkdirSync(directory, { recursive: true });
  ensureStoreIgnored(paths);
  writeAllAtomic([
    [join(paths.root, ".gitignore"), "*\n"],
    [join(gitDirectory, "HEAD"), "ref: refs/heads/main\n"],
    [paths.initMarker, serializeJson({ schema_version: STORE_FORMAT_VERSION })],
  ]);
}

/** Marks the store as having the current format, so that older versions refuse it. Call it before the first write. */
export function upgradeStoreFormat(paths: StorePaths): void {
  if (readRecord(paths.initMarker, markerSchema)?.schema_version === 1) createStore(paths);
}

/** Recreates `.radian/.gitignore`, which is outside the store and is therefore deleted by `git clean -x`. */
export function ensureStoreIgnored(paths: StorePaths): void {
  const path = join(dirname(paths.root), ".gitignore");
  if (!existsSync(path) && existsSync(paths.root)) writeAtomicWithoutFsync(path, "/arc\n/.gitignore\n");
}
