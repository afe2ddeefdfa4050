import { ArcError } from "../model/errors.ts";
import { isValidRefName } from "../model/ids.ts";
import { computeSha256 } from "../system/hash.ts";

export const BRANCH_REF_PREFIX = "refs/heads/";
/** The namespace of every ref that arc creates besides branches. */
export const ARC_REF_PREFIX = "refs/arc/";
export const FETCHED_REF_PREFIX = `${ARC_REF_PREFIX}fetched/`;

/** Returns true if `text` is a full SHA-1 or SHA-256 object id. */
export const isObjectId = (text: string): boolean => /^([0-9a-f]{40}|[0-9a-f]{64})$/.test(text);

export const getObjectFormat = (objectId: string): "sha1" | "sha256" => (objectId.length === 64 ? "sha256" : "sha1");

export function toBranchRef(branch: string): string {
  if (!isValidRefName(branch)) {
    throw new ArcError("io", `${JSON.stringify(branch)} is not a valid branch name`, "see git help check-ref-format");
  }
  return BRANCH_REF_PREFIX + branch;
}

/** Returns the branch name in `ref`, or `null` if `ref` is not under `refs/heads/`. */
export const parseBranchRef = (ref: string | undefined): string | null =>
  ref?.startsWith(BRANCH_REF_PREFIX) ? ref.slice(BRANCH_REF_PREFIX.length) : null;

/** Returns the ref that protects the fetched tip of `branch` from `git gc`. Hashed names cannot clash as paths. */
export const getFetchedTipRef = (remote: string, branch: string): string =>
  FETCHED_REF_PREFIX + computeSha256(`${remote} ${branch}`).slice(0, 20);

export const toTrackingRef = (remote: string, branch: string): string => `refs/remotes/${remote}/${branch}`;
