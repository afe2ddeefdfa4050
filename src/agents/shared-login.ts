// Shares a subscription login between the owner's agent and every sandboxed one. A refresh token is valid once, so all
// of them must see the same login and the same refresh lock. An agent's commands have the agent's access, and must not
// delete or replace the owner's login. The sandboxes therefore share a copy, which this module synchronizes with the
// original. Only refreshed tokens are copied back.

import {
  closeSync,
  constants,
  fstatSync,
  mkdirSync,
  openSync,
  readFileSync,
  renameSync,
  rmdirSync,
  watch,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { SESSIONS_DIRECTORY_NAME } from "../sandbox/agent-directories.ts";
import { type AgentDirectory, getLoginCopyDirectory } from "../sandbox/index.ts";
import { resolveRealPath } from "../sandbox/policy.ts";
import { removeRecursively, tryLstat } from "../system/directories.ts";
import { parseJson, readText } from "../system/files.ts";
import { computeSha256 } from "../system/hash.ts";
import { tryFlock } from "../system/native.ts";

/** The suffix of the file that contains the hash of the owner's login file at the last synchronization. */
const BASE_HASH_SUFFIX = ".base-hash";
const LOCK_DIRECTORY = ".oauth_refresh.lock";
/** Distinguishes a mirrored lock from a lock that an agent holds, so that any process can release it. */
const STICKY_BIT = 0o1000;
const MAX_CREDENTIALS_BYTES = 1 << 20;
const POLL_INTERVAL_MS = 500;
/** The keys of a time that each refresh increases. */
const REFRESH_TIME_KEYS = ["expiresAt", "expires", "expires_at", "expiry_date", "last_refresh"];
const TOKEN_KEY_PATTERN = /^((access|refresh|id)(_?token)?|\w*expires(_?at)?|expiry_date|last_refresh)$/i;

/** Synchronizes the `loginFiles` of each of `directories` with their copies, until the result is disposed. */
export function shareLogins(directories: AgentDirectory[]): Disposable {
  const cleanup = new DisposableStack();
  for (const { path, loginFiles } of directories) {
    if (!loginFiles) continue;
    mkdirSync(getLoginCopyDirectory(path), { recursive: true, mode: 0o700 });
    const trySynchronizeLogin = (): boolean => {
      try {
        synchronizeLogin(path, loginFiles);
        return true;
      } catch {
        // Another process changed an entry concurrently. The next event or poll repeats the synchronization.
        return false;
      }
    };
    const usageLockFd = cleanup.adopt(acquireUsageLock(path), closeSync);
    trySynchronizeLogin();
    cleanup.defer(() => {
      // The last user removes the copies, so that no token outlasts a logout. An unsynchronized refresh is kept.
      if (trySynchronizeLogin() && tryFlock(usageLockFd, "exclusive"))
        for (const name of loginFiles) removeLoginCopy(join(getLoginCopyDirectory(path), name));
    });
    cleanup.adopt(setInterval(trySynchronizeLogin, POLL_INTERVAL_MS), clearInterval);
    try {
      for (const directory of [path, getLoginCopyDirectory(path)]) {
        const watcher = watch(directory, (_, name) => {
          if ([...loginFiles, LOCK_DIRECTORY].includes(name ?? "")) trySynchronizeLogin();
        });
        cleanup.defer(() => watcher.close());
        watcher.on("error", () => undefined);
      }
    } catch {
      // The inotify limit is reached, so only the poll applies.
    }
  }
  return cleanup;
}

/** Returns a descriptor with a shared lock, on a file that sandboxes cannot open, for a user of the copies in `agentPath`. */
function acquireUsageLock(agentPath: string): number {
  const directory = join(agentPath, SESSIONS_DIRECTORY_NAME);
  mkdirSync(directory, { recursive: true, mode: 0o700 });
  const fd = openSync(join(directory, "login.lock"), "a");
  // An exclusive lock is held only while a few files are removed.
  while (!tryFlock(fd, "shared"));
  return fd;
}

function removeLoginCopy(path: string): void {
  for (const suffix of [BASE_HASH_SUFFIX, ""]) removeRecursively(path + suffix);
}

/** Copies the credentials before it releases a mirrored lock, so that the next holder reads the refreshed token. */
function synchronizeLogin(ownerDirectory: string, fileNames: string[]): void {
  const locks = [ownerDirectory, getLoginCopyDirectory(ownerDirectory)].map((directory) => {
    const path = join(directory, LOCK_DIRECTORY);
    const stat = tryLstat(path);
    return { path, state: stat ? (stat.mode & STICKY_BIT ? "mirrored" : "held") : "free" };
  });
  const isHeld = locks.some(({ state }) => state === "held");
  for (const { path, state } of locks) if (isHeld && state === "free") mkdirSync(path, STICKY_BIT | 0o700);
  for (const fileName of fileNames) synchronizeLoginFile(ownerDirectory, fileName);
  for (const { path, state } of locks) if (!isHeld && state === "mirrored") rmdirSync(path);
}

/** A change to the owner's file, such as a logout or another account, takes precedence over a sandbox's refresh. */
function synchronizeLoginFile(ownerDirectory: string, fileName: string): void {
  const ownerPath = resolveRealPath(join(ownerDirectory, fileName));
  const sharedPath = join(getLoginCopyDirectory(ownerDirectory), fileName);
  const baseHashPath = sharedPath + BASE_HASH_SUFFIX;
  const baseHash = readUntrustedFile(baseHashPath);
  let ownerText = readText(ownerPath, MAX_CREDENTIALS_BYTES);
  if (ownerText === null) {
    removeLoginCopy(sharedPath);
    return;
  }
  // A file that is being written in place is empty.
  if (ownerText === "") return;
  const sharedText = readUntrustedFile(sharedPath);
  if (baseHash === computeSha256(ownerText)) {
    if (sharedText === "" && Date.now() - Number(tryLstat(sharedPath)?.mtimeMs) < POLL_INTERVAL_MS) return;
    const ownerCredentials = parseJson(ownerText);
    const mergedText = JSON.stringify(mergeRefreshedTokens(ownerCredentials, parseJson(sharedText ?? "")));
    if (mergedText !== JSON.stringify(ownerCredentials)) {
      replaceFile(ownerPath, mergedText);
      ownerText = mergedText;
    }
  }
  if (sharedText !== ownerText) replaceFile(sharedPath, ownerText);
  if (baseHash !== computeSha256(ownerText)) replaceFile(baseHashPath, computeSha256(ownerText));
}

const isObject = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !Array.isArray(value);

/** Returns `ownerValue` with the tokens of each login that was refreshed later in `sharedValue`. Adds no key. */
function mergeRefreshedTokens(ownerValue: unknown, sharedValue: unknown, isParentRefreshed = false): unknown {
  if (!isObject(ownerValue) || !isObject(sharedValue)) return ownerValue;
  const isRefreshed = isParentRefreshed || REFRESH_TIME_KEYS.some((key) => isLater(sharedValue[key], ownerValue[key]));
  return Object.fromEntries(
    Object.entries(ownerValue).map(([key, value]) => [
      key,
      isRefreshed && TOKEN_KEY_PATTERN.test(key) && typeof sharedValue[key] === typeof value
        ? sharedValue[key]
        : mergeRefreshedTokens(value, sharedValue[key], isRefreshed),
    ]),
  );
}

/** Compares two times, each a number or an ISO timestamp. Returns false if either is invalid. */
function isLater(time: unknown, otherTime: unknown): boolean {
  const parseTime = (value: unknown): number => (typeof value === "number" ? value : Date.parse(String(value)));
  return parseTime(time) > parseTime(otherTime);
}

/** Returns `null` unless `path` is a regular file of at most `MAX_CREDENTIALS_BYTES`. Does not follow a symlink. */
function readUntrustedFile(path: string): string | null {
  if (!tryLstat(path)?.isFile()) return null;
  using cleanup = new DisposableStack();
  const fd = cleanup.adopt(openSync(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK), closeSync);
  return fstatSync(fd).size <= MAX_CREDENTIALS_BYTES ? readFileSync(fd, "utf8") : null;
}

/** Atomically replaces `path` with a file that only the owner can read. */
function replaceFile(path: string, text: string): void {
  if (tryLstat(path)?.isDirectory()) removeRecursively(path);
  const temporaryPath = `${path}.${crypto.randomUUID()}.tmp`;
  writeFileSync(temporaryPath, text, { mode: 0o600, flag: "wx", flush: true });
  renameSync(temporaryPath, path);
}
