// Finds the files that a change stores as plain text although git-crypt should have encrypted them.
import { basename } from "node:path";
import type { GitContext } from "../context.ts";
import { getCryptState } from "../git-crypt.ts";
import { readGitOutput, runGit, splitRecords } from "../process/run-git.ts";
import { buildDiffArguments } from "./diff.ts";
import { withCommitAttributes } from "./merge-trees.ts";
import { isRegularFile, parseRawDiff } from "./raw-diff.ts";

const ENCRYPTED_HEADER = Buffer.from("\0GITCRYPT\0");

export async function findUnencryptedPaths(
  context: GitContext,
  fromCommit: string,
  toCommit: string,
): Promise<string[]> {
  if (!getCryptState(context.repository)) return [];
  const rawDiff = await readGitOutput(context, buildDiffArguments(["-z", "--no-renames"], fromCommit, toCommit));
  const files = parseRawDiff(rawDiff)
    .filter(({ before, after }) => [before, after].every((version) => isRegularFile(version) || isNullId(version.id)))
    .map(({ before, after, path }) => ({ oldBlob: before.id, newBlob: after.id, path }));
  const addedFiles = files.filter(({ oldBlob }) => isNullId(oldBlob));
  const filteredPaths = await selectCryptFilteredPaths(
    context,
    toCommit,
    addedFiles.map(({ path }) => path),
  );
  const unencryptedPaths = new Set<string>();
  for (const { newBlob, path } of addedFiles) {
    if (filteredPaths.has(path) && (await isPlainText(context, newBlob))) unencryptedPaths.add(path);
  }
  for (const secretFile of files) {
    if (!ENCRYPTED_HEADER.equals(await readBlobHeader(context, secretFile.oldBlob))) continue;
    const plainTextBlob = await computePlainTextId(context, fromCommit, secretFile.path);
    for (const { oldBlob, newBlob, path } of files) {
      const isMovedByName =
        isNullId(secretFile.newBlob) && isNullId(oldBlob) && basename(path) === basename(secretFile.path);
      const containsSecret = path === secretFile.path || newBlob === plainTextBlob || isMovedByName;
      if (containsSecret && (await isPlainText(context, newBlob))) unencryptedPaths.add(path);
    }
  }
  return [...unencryptedPaths];
}

const isNullId = (id: string): boolean => /^0+$/.test(id);

/** Caches the result, because each commit of a branch is compared with the same base and so repeats most blobs. */
async function readBlobHeader(context: GitContext, blob: string): Promise<Buffer> {
  if (isNullId(blob)) return Buffer.alloc(0);
  context.cache.blobHeaders ??= new Map();
  const cachedHeader = context.cache.blobHeaders.get(blob);
  if (cachedHeader) return cachedHeader;
  const { stdoutBytes } = await runGit(context, ["cat-file", "blob", blob], { maxBytes: ENCRYPTED_HEADER.length });
  const header = Buffer.from(stdoutBytes.subarray(0, ENCRYPTED_HEADER.length));
  context.cache.blobHeaders.set(blob, header);
  return header;
}

async function isPlainText(context: GitContext, blob: string): Promise<boolean> {
  const header = await readBlobHeader(context, blob);
  return header.length > 0 && !ENCRYPTED_HEADER.equals(header);
}

/** Returns the `paths` whose `filter` attribute in `commit` is git-crypt. Git skips that filter while it is locked. */
async function selectCryptFilteredPaths(context: GitContext, commit: string, paths: string[]): Promise<Set<string>> {
  if (paths.length === 0) return new Set();
  const output = await withCommitAttributes(context, commit, (invocationOptions) =>
    readGitOutput(context, ["check-attr", "-z", "--stdin", "filter"], {
      ...invocationOptions,
      input: paths.join("\0"),
    }),
  );
  const fields = splitRecords(output);
  return new Set(fields.filter((_, index) => index % 3 === 0 && fields[index + 2]?.startsWith("git-crypt")));
}

/** Returns the blob id of the decrypted content of `path` in `commit`. */
function computePlainTextId(context: GitContext, commit: string, path: string): Promise<string> {
  return withCommitAttributes(context, commit, async (invocationOptions) => {
    const { stdoutBytes } = await runGit(context, ["cat-file", "--filters", `${commit}:${path}`], invocationOptions);
    return readGitOutput(context, ["hash-object", "--stdin"], { input: stdoutBytes });
  });
}
