import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { getObjectFormat } from "../ref-names.ts";

/**
 * Initializes `gitDir` as a git directory that is detached at `headId` and has no hooks or
 * settings. With `GIT_OBJECT_DIRECTORY`, git reads a repository's objects there without loading its control files.
 */
export function initializeIsolatedGitDir(gitDir: string, headId: string): void {
  mkdirSync(join(gitDir, "refs"), { recursive: true });
  writeFileSync(join(gitDir, "HEAD"), `${headId}\n`);
  writeFileSync(join(gitDir, "config"), formatIsolatedConfig(headId));
}

/** Returns a config that sets only the object format of `objectId`. */
export const formatIsolatedConfig = (objectId: string): string =>
  `[core]\nrepositoryformatversion=1\n[extensions]\nobjectformat=${getObjectFormat(objectId)}\n`;
