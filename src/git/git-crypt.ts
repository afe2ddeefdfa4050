import { cpSync } from "node:fs";
import { join } from "node:path";
import { removeRecursively } from "../system/directories.ts";
import { listDirectory, tryReadFile } from "../system/files.ts";
import type { CryptState } from "./config/interface.ts";
import type { Repository } from "./types.ts";

const getKeyDirectory = (gitDir: string): string => join(gitDir, "git-crypt", "keys");
const hasKeys = (gitDir: string): boolean => listDirectory(getKeyDirectory(gitDir)).length > 0;

/**
 * Copies the keys of `commonDir` to a worktree's `gitDir`. With a symlink instead, `git-crypt lock` in the worktree
 * would delete the owner's keys. Returns true if this locked or unlocked the worktree.
 */
export function copyCryptKeys(commonDir: string, gitDir: string): boolean {
  const [wasUnlocked, isUnlocked] = [hasKeys(gitDir), hasKeys(commonDir)];
  removeRecursively(join(gitDir, "git-crypt"));
  if (isUnlocked) cpSync(getKeyDirectory(commonDir), getKeyDirectory(gitDir), { recursive: true, dereference: true });
  return wasUnlocked !== isUnlocked;
}

export function getCryptState({ root, commonDir }: Repository): CryptState {
  if (hasKeys(commonDir)) return "unlocked";
  const attributes = tryReadFile(join(root, ".gitattributes")) ?? "";
  return /^[^#\n]*\sfilter=git-crypt/m.test(attributes) ? "locked" : null;
}
