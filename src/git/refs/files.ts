// Reads and writes refs in process. Each function throws `FALL_BACK_TO_GIT` for a ref that it cannot handle.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { isValidRefName } from "../../model/ids.ts";
import { tryLstat, usesReftable } from "../../system/directories.ts";
import { ignoreNotFound } from "../../system/files.ts";
import type { GitContext } from "../context.ts";
import { callIsomorphicGit, FALL_BACK_TO_GIT } from "../in-process.ts";
import { isObjectId } from "../ref-names.ts";

const MAX_LOOSE_REF_BYTES = 4096;
/** Above this size, starting git is faster than searching `packed-refs` for a name. */
const MAX_SEARCHED_BYTES = 1024 * 1024;
/** Above this size, starting git is faster than having isomorphic-git parse `packed-refs`. */
const MAX_PARSED_BYTES = 128 * 1024;

/** The content of a ref: an object id, or the `target` of a symbolic ref. */
export type RefValue = { id: string } | { target: string };

/** Returns the object id of `ref`, or `null` if it does not exist. */
export async function readRef({ repository: { commonDir } }: GitContext, ref: string): Promise<string | null> {
  if (!ref.startsWith("refs/") || !isValidRefName(ref) || usesReftable(commonDir)) throw FALL_BACK_TO_GIT;
  // Git packs a ref before it deletes the loose file, so checking in this order never misses a ref.
  const isLoose = hasLooseRef(commonDir, ref);
  if (!isLoose && !hasPackedRef(commonDir, ref)) return null;
  const value = await readRefFile(commonDir, ref, isLoose ? ref : "packed-refs");
  if ("target" in value) throw FALL_BACK_TO_GIT;
  return value.id;
}

/** Returns the HEAD of the checkout whose git directory is `gitDir`. */
export async function readHead({ repository }: GitContext, gitDir: string): Promise<RefValue> {
  if (usesReftable(repository.commonDir) || !hasLooseRef(gitDir, "HEAD")) throw FALL_BACK_TO_GIT;
  return readRefFile(gitDir, "HEAD", "HEAD");
}

/** Overwrites `ref` in `gitDir`, without a reflog entry. */
export async function writeRef(
  { repository }: GitContext,
  gitDir: string,
  ref: string,
  value: RefValue,
): Promise<void> {
  if (usesReftable(repository.commonDir) || tryLstat(join(gitDir, ref))?.isFile() === false) throw FALL_BACK_TO_GIT;
  await callIsomorphicGit((library) => library.writeRefValue(gitDir, ref, value));
}

async function readRefFile(gitDir: string, ref: string, fileName: string): Promise<RefValue> {
  const text = await callIsomorphicGit((library) => library.readRefValue(gitDir, ref, fileName));
  if (text.startsWith("ref: ")) return { target: text.slice("ref: ".length) };
  if (!isObjectId(text)) throw FALL_BACK_TO_GIT;
  return { id: text };
}

function hasLooseRef(gitDir: string, ref: string): boolean {
  const stat = tryLstat(join(gitDir, ref));
  if (!stat || stat.isDirectory()) return false;
  if (!stat.isFile() || stat.size > MAX_LOOSE_REF_BYTES) throw FALL_BACK_TO_GIT;
  return true;
}

/** For a missing ref, isomorphic-git would parse the whole file and then try other names, such as `refs/tags/<ref>`. */
function hasPackedRef(commonDir: string, ref: string): boolean {
  const path = join(commonDir, "packed-refs");
  const size = tryLstat(path)?.size;
  if (size === undefined) return false;
  if (size > MAX_SEARCHED_BYTES) throw FALL_BACK_TO_GIT;
  const isPacked = ignoreNotFound(() => readFileSync(path))?.includes(` ${ref}\n`) ?? false;
  if (isPacked && size > MAX_PARSED_BYTES) throw FALL_BACK_TO_GIT;
  return isPacked;
}
