// Writes and reads the refs of a private git directory. Git never runs there, because a sandbox controls its config.

import { mkdirSync, writeFileSync } from "node:fs";
import { join, relative } from "node:path";
import { tryLstat } from "../../system/directories.ts";
import { readTail, writeAtomicWithoutFsync } from "../../system/files.ts";
import type { GitContext } from "../context.ts";
import { listFilesRecursively } from "../control-files/reader.ts";
import { readGitOutput, splitRecords } from "../process/run-git.ts";
import { BRANCH_REF_PREFIX, isObjectId, toTrackingRef } from "../ref-names.ts";
import type { Worktree } from "../types.ts";
import { resolveWorktreeHead } from "../worktrees/head.ts";
import { type InitialState, OPERATION_REFS } from "./layout.ts";
import { filterPublishedTags } from "./published-tags.ts";

const MAX_REF_FILE_BYTES = 64 * 2 ** 20;
const OPERATION_ID_FILES = [
  "MERGE_HEAD",
  ...["rebase-merge", "rebase-apply"].flatMap((name) => [`${name}/autostash`, `${name}/orig-head`]),
  ...OPERATION_REFS,
];

export interface OfferedRefs extends Pick<InitialState, "headCommit" | "branchRef" | "branchTips"> {
  /** Maps each ref to an object id, or to `ref: <target>`. */
  values: Map<string, string>;
}

/** The refs of a sandbox after it exits. The object ids are well formed, but may not exist. */
export interface PrivateRefs {
  /** `null` if HEAD is unborn or invalid. */
  headCommit: string | null;
  /** The ref that HEAD names, or `null` if it is detached. */
  headRef: string | null;
  /** Maps the full name of each local branch to its tip. */
  branches: Map<string, string>;
  /** Oldest first. */
  stashCommits: string[];
  /** The commits that an unfinished operation refers to. */
  operationCommits: string[];
}

/**
 * Returns the remote-tracking refs, the tags in their history, the branch of `worktree`, and the refs that start with
 * one of `extraPrefixes`. Any other local branch is offered only if the remote has it, and at its remote-tracking
 * commit.
 */
export async function listOfferedRefs(
  context: GitContext,
  worktree: Worktree,
  extraPrefixes: string[],
): Promise<OfferedRefs> {
  const patterns = ["refs/heads", "refs/remotes", "refs/tags", ...extraPrefixes.map((prefix) => `${prefix}*`)];
  const [ownerValues, { headCommit, branchRef }] = await Promise.all([
    listRefValues(context, patterns),
    resolveWorktreeHead(context, worktree),
  ]);
  const listIds = (prefix: string): string[] =>
    [...ownerValues].flatMap(([ref, value]) => (ref.startsWith(prefix) && isObjectId(value) ? value : []));
  const publishedTags = await filterPublishedTags(context, listIds("refs/tags/"), listIds("refs/remotes/"));
  const values = new Map<string, string>();
  for (const [ref, value] of ownerValues) {
    if (ref.startsWith("refs/tags/") && !publishedTags.has(value)) continue;
    const isBranch = ref.startsWith(BRANCH_REF_PREFIX);
    const trackingRef = toTrackingRef(context.options.remote, ref.slice(BRANCH_REF_PREFIX.length));
    const offeredValue = isBranch ? ownerValues.get(trackingRef) : value;
    if (offeredValue) values.set(ref, offeredValue);
  }
  if (branchRef) values.set(branchRef, headCommit);
  const branchTips = [...values].filter(([ref]) => ref.startsWith(BRANCH_REF_PREFIX)).map(([, id]) => id);
  return { headCommit, branchRef, branchTips, values };
}

/** Maps each ref that matches one of `patterns` to an object id, or to `ref: <target>`. */
export async function listRefValues(context: GitContext, patterns: string[]): Promise<Map<string, string>> {
  const listing = await readGitOutput(context, [
    "for-each-ref",
    "--format=%(refname) %(objectname) %(symref)",
    "--",
    ...patterns,
  ]);
  const records = splitRecords(listing, "\n").map((line) => line.split(" "));
  return new Map(records.map(([ref = "", id = "", target]) => [ref, target ? `ref: ${target}` : id]));
}

export function writePrivateRefs(
  gitDir: string,
  { headCommit, branchRef, values }: Omit<OfferedRefs, "branchTips">,
): void {
  mkdirSync(join(gitDir, "refs"));
  writeFileSync(join(gitDir, "HEAD"), `${branchRef ? `ref: ${branchRef}` : headCommit}\n`);
  const packedLines: string[] = [];
  for (const [ref, value] of values) {
    if (isObjectId(value)) packedLines.push(`${value} ${ref}\n`);
    else writeAtomicWithoutFsync(join(gitDir, ref), `${value}\n`);
  }
  writeFileSync(join(gitDir, "packed-refs"), packedLines.join(""));
}

/** Maps each ref under `directory`, such as `refs/tags`, to its object id. */
export function readPrivateRefValues(gitDir: string, directory: string): Map<string, string> {
  const values = new Map<string, string>();
  for (const [, id = "", ref = ""] of readPrivateFile(gitDir, "packed-refs").matchAll(/^(\w+) ([^ \n]+)$/gm)) {
    if (isObjectId(id) && ref.startsWith(`${directory}/`)) values.set(ref, id);
  }
  for (const ref of listFilesRecursively(join(gitDir, directory)).map((path) => relative(gitDir, path))) {
    const value = readPrivateFile(gitDir, ref);
    if (isObjectId(value) && !ref.endsWith(".lock")) values.set(ref, value);
    else values.delete(ref);
  }
  return values;
}

/** `gitDir` must contain only directories and regular files. */
export function readPrivateRefs(gitDir: string): PrivateRefs {
  const branches = readPrivateRefValues(gitDir, "refs/heads");
  const head = readPrivateFile(gitDir, "HEAD");
  const headRef = head.startsWith("ref: ") ? head.slice("ref: ".length) : null;
  const stashLog = splitRecords(readPrivateFile(gitDir, "logs/refs/stash"), "\n");
  return {
    headCommit: isObjectId(head) ? head : (branches.get(headRef ?? "") ?? null),
    headRef,
    branches,
    stashCommits: stashLog.map((line) => line.split(" ")[1] ?? "").filter(isObjectId),
    operationCommits: readOperationCommits(gitDir),
  };
}

export const readOperationCommits = (gitDir: string): string[] =>
  OPERATION_ID_FILES.flatMap((name) => readPrivateFile(gitDir, name).split("\n")).filter(isObjectId);

/** Returns the trimmed text of the file `name` under `gitDir`, or "" if it is not a regular file. */
export const readPrivateFile = (gitDir: string, name: string): string =>
  tryLstat(join(gitDir, name))?.isFile() ? readTail(join(gitDir, name), MAX_REF_FILE_BYTES).trim() : "";
