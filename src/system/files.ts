import {
  closeSync,
  existsSync,
  fstatSync,
  fsyncSync,
  mkdirSync,
  openSync,
  readdirSync,
  readFileSync,
  readSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { basename, dirname, join } from "node:path";
import type * as z from "zod/mini";
import { ArcError, getErrorCode, getErrorMessage, toArcError } from "../model/errors.ts";
import { formatMebibytes } from "../model/limits.ts";
import { flushFileSystem } from "./native.ts";

/** Above this file count, one `syncfs` is faster than one `fsync` per file. */
const SYNCFS_FILE_THRESHOLD = 64;

export type FileContent = string | Uint8Array;

/** Atomically replaces the file at `path` with `content`, and flushes it to disk. */
export const writeAtomic = (path: string, content: FileContent): void => writeAllAtomic([[path, content]]);

export const serializeJson = (value: unknown): string => `${JSON.stringify(value, null, 2)}\n`;

export const writeJson = (path: string, value: unknown): void => writeAtomic(path, serializeJson(value));

/**
 * Atomically replaces each of `files`, and flushes them to disk. All temporary files are written before the first
 * rename, so a full disk leaves every file unchanged.
 */
export function writeAllAtomic(files: [path: string, content: FileContent][]): void {
  const directories = [...new Set(files.map(([path]) => dirname(path)))];
  const useSyncfs = files.length > SYNCFS_FILE_THRESHOLD;
  try {
    for (const directory of directories) mkdirSync(directory, { recursive: true });
    for (const [path, content] of files) writeFileSync(getTemporaryPath(path), content, { flush: !useSyncfs });
    if (useSyncfs) for (const directory of directories) withOpenFile(directory, "r", flushFileSystem);
    for (const [path] of files) renameSync(getTemporaryPath(path), path);
    for (const directory of directories) withOpenFile(directory, "r", fsyncSync);
  } catch (error) {
    for (const [path] of files) ignoreNotFound(() => rmSync(getTemporaryPath(path), { force: true }));
    throw new ArcError(
      "io",
      `cannot write to ${directories.join(", ")}: ${getErrorMessage(error)}`,
      toArcError(error).hint,
      { cause: error },
    );
  }
}

/**
 * Atomically replaces the file at `path` without `fsync`. Use it for data that is reproducible, or obsolete after a
 * reboot.
 */
export function writeAtomicWithoutFsync(path: string, content: FileContent, mode?: number): void {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(getTemporaryPath(path), content, { mode });
  renameSync(getTemporaryPath(path), path);
}

const getTemporaryPath = (path: string): string => join(dirname(path), `.${basename(path)}.${process.pid}.tmp`);

export function withOpenFile<T>(path: string, flags: string, callback: (fd: number) => T): T {
  const fd = openSync(path, flags);
  try {
    return callback(fd);
  } finally {
    closeSync(fd);
  }
}

/** Returns the result of `readValue`, or `null` if it throws `ENOENT` or `ENOTDIR`. */
export function ignoreNotFound<T>(readValue: () => T): T | null {
  try {
    return readValue();
  } catch (error) {
    if (getErrorCode(error) === "ENOENT" || getErrorCode(error) === "ENOTDIR") return null;
    throw error;
  }
}

/** Returns the content of `path` as UTF-8 text, or `null` if it does not exist. */
export const tryReadFile = (path: string): string | null => ignoreNotFound(() => readFileSync(path, "utf8"));

export const listDirectory = (path: string): string[] => ignoreNotFound(() => readdirSync(path)) ?? [];

/**
 * Returns a string that changes whenever the file at `path` is modified or replaced, or `null` if it does not exist.
 */
export function getFileIdentity(path: string): string | null {
  const stat = statSync(path, { throwIfNoEntry: false });
  return stat ? `${stat.dev}:${stat.ino}:${stat.size}:${stat.mtimeMs}` : null;
}

/** Decodes `content` as UTF-8, strips a leading BOM, and converts CRLF to LF. */
export const decodeText = (content: Buffer | string): string =>
  content
    .toString()
    .replace(/^\ufeff/, "")
    .replaceAll("\r\n", "\n");

/**
 * Reads a user-edited file with `decodeText`. Returns `null` if `path` does not exist, and throws if it exceeds
 * `maxBytes`.
 */
export function readText(path: string, maxBytes: number): string | null {
  return ignoreNotFound(() => {
    const stat = statSync(path);
    if (stat.isDirectory())
      throw new ArcError("io", `${path} is a directory, not a file`, "replace it with a regular file");
    if (stat.size > maxBytes) throw createTooLargeError(path, maxBytes);
    return decodeText(readFileSync(path, "utf8"));
  });
}

/** Reads `stream` to its end with `decodeText`. Throws an error that cites `name` if it exceeds `maxBytes`. */
export async function readStream(stream: AsyncIterable<Buffer>, name: string, maxBytes: number): Promise<string> {
  return decodeText(await readStreamBytes(stream, name, maxBytes));
}

export async function readStreamBytes(stream: AsyncIterable<Buffer>, name: string, maxBytes: number): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of stream) {
    size += chunk.length;
    if (size > maxBytes) throw createTooLargeError(name, maxBytes);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

const createTooLargeError = (name: string, maxBytes: number): ArcError =>
  new ArcError("refused", `${name} is larger than ${formatMebibytes(maxBytes)}`, "shorten it, or split it into parts");

/** Returns the last `maxBytes` bytes of `path` as text, or an empty string if `path` does not exist. */
export function readTail(path: string, maxBytes: number): string {
  const readTailFromFd = (fd: number): string => {
    const { size } = fstatSync(fd);
    const buffer = Buffer.allocUnsafe(Math.min(size, maxBytes));
    const text = buffer.toString("utf8", 0, readSync(fd, buffer, 0, buffer.length, size - buffer.length));
    // The first bytes may be the end of a character.
    return size > maxBytes ? text.replace(/^\uFFFD{1,3}/, "") : text;
  };
  return ignoreNotFound(() => withOpenFile(path, "r", readTailFromFd)) ?? "";
}

/** Reads the JSON record at `path`. Returns `null` if it does not exist, and throws if it does not match `schema`. */
export function readRecord<T>(path: string, schema: z.ZodMiniType<T>): T | null {
  const text = tryReadFile(path);
  return text === null ? null : validateRecord(parseJson(text), schema, path);
}

/** Like `readRecord`, but also returns `null` if the file is not valid JSON or does not match `schema`. */
export function tryReadRecord<T>(path: string, schema: z.ZodMiniType<T>): T | null {
  const value = readJson(path);
  return value === undefined ? null : (schema.safeParse(value).data ?? null);
}

/**
 * Returns `value` parsed by `schema`, or throws an error that cites `path`. A `value` of `undefined` is reported as
 * invalid JSON.
 */
export function validateRecord<T>(value: unknown, schema: z.ZodMiniType<T>, path: string): T {
  const parseResult = schema.safeParse(value);
  if (parseResult.success) return parseResult.data;
  const { issues } = parseResult.error;
  if (issues.some((issue) => isNewerVersionIssue(issue, value))) {
    throw new ArcError("refused", `${path} was written by a newer version of arc`, "upgrade arc");
  }
  const reason = value === undefined ? "it is not valid JSON" : `bad ${issues[0]?.path.join(".") || "shape"}`;
  throw new ArcError("io", `${path} is damaged: ${reason}`, "restore the file from a backup, or move it away");
}

/** Returns true if `issue` rejects the `schema_version` of `record` for exceeding every version that it expects. */
function isNewerVersionIssue(issue: z.core.$ZodIssue, record: unknown): boolean {
  if (issue.code !== "invalid_value" || issue.path.join(".") !== "schema_version") return false;
  const { schema_version: version } = record as { schema_version?: unknown };
  return typeof version === "number" && issue.values.every((expected) => version > Number(expected));
}

/** Returns the parsed content of `path`, or `undefined` if the file is missing or is not valid JSON. */
export function readJson(path: string): unknown {
  // Many records are optional, and the exception for a missing file costs far more than this check.
  const text = ignoreNotFound(() => statSync(path, { throwIfNoEntry: false })) && tryReadFile(path);
  return text ? parseJson(text) : undefined;
}

/** Returns the lines in the last `maxBytes` bytes of `path` that are JSON and match `schema`. The file may be missing. */
export const readJsonLines = <T>(path: string, schema: z.ZodMiniType<T>, maxBytes: number): T[] =>
  (existsSync(path) ? readTail(path, maxBytes) : "")
    .split("\n")
    .flatMap((line) => (line && schema.safeParse(parseJson(line)).data) || []);

/** Returns the parsed value, or `undefined` if `text` is not valid JSON. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
