import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { ArcError } from "../../model/errors.ts";
import { type GitContext, removeAbortSignal } from "../context.ts";
import type { Worktree } from "../types.ts";
import type { ControlFileSnapshot, GitControlFiles } from "./interface.ts";
import { hasOnlyOwnerSettingChanges } from "./owner-settings.ts";
import { pinControlFiles } from "./pin.ts";
import { type ControlFileState, decodeContent, readControlFiles } from "./reader.ts";
import { restoreControlFiles } from "./restore.ts";

export function createControlFileOperations(context: GitContext): GitControlFiles {
  // The files of a cancelled attempt must still be checked and restored.
  const unabortableContext = removeAbortSignal(context);
  return {
    snapshotControlFiles: (worktree) => snapshotControlFiles(context, worktree),
    listChangedControlFiles: (snapshot, branchPrefix) =>
      listChangedControlFiles(unabortableContext, snapshot, branchPrefix),
    restoreControlFiles: (snapshot, paths, options) =>
      restoreControlFiles(unabortableContext, snapshot, paths, options),
    pinControlFiles: (worktree, sharedSnapshot, options) => pinControlFiles(context, worktree, sharedSnapshot, options),
  };
}

function snapshotControlFiles({ repository }: GitContext, worktree: Worktree | null): ControlFileSnapshot {
  const files: ControlFileSnapshot["files"] = {};
  for (const [path, state] of readControlFiles(repository, worktree)) {
    if (state.kind === "unusable") {
      const hint = "replace it with a readable regular file of at most 1 MiB, or remove it";
      throw new ArcError("refused", `the git control file ${path} ${state.reason}`, hint);
    }
    files[path] = state;
  }
  return { worktree, files };
}

async function listChangedControlFiles(
  context: GitContext,
  { worktree, files }: ControlFileSnapshot,
  branchPrefix: string,
): Promise<string[]> {
  const currentFiles = readControlFiles(context.repository, worktree);
  const paths = [...new Set([...Object.keys(files), ...currentFiles.keys()])];
  const changedPaths = paths.filter((path) => !isDeepStrictEqual(files[path], currentFiles.get(path))).sort();
  const configPath = join(context.repository.commonDir, "config");
  const isIgnorable =
    changedPaths.includes(configPath) &&
    (await isOwnerEdit(context, files[configPath], currentFiles.get(configPath), branchPrefix));
  return isIgnorable ? changedPaths.filter((path) => path !== configPath) : changedPaths;
}

async function isOwnerEdit(
  context: GitContext,
  recordedState: ControlFileState | undefined,
  currentState: ControlFileState | undefined,
  branchPrefix: string,
): Promise<boolean> {
  if (recordedState?.kind !== "file" || currentState?.kind !== "file" || recordedState.mode !== currentState.mode)
    return false;
  return hasOnlyOwnerSettingChanges(context, {
    recorded: decodeContent(recordedState),
    current: decodeContent(currentState),
    branchPrefix,
  });
}
