import { closeSync, constants, mkdirSync, openSync } from "node:fs";
import { dirname } from "node:path";
import { ArcError } from "../model/errors.ts";
import { pollUntil } from "./clock.ts";
import { ignoreNotFound, withOpenFile } from "./files.ts";
import { tryFlock } from "./native.ts";

const LOCK_TIMEOUT_MS = 60_000;

/** A `flock` lock. The kernel releases it when the last copy of `fd` is closed, including by a crash. */
export interface FileLock extends Disposable {
  fd: number;
  release(): void;
}

/** Wraps `fd`, a locked file descriptor such as an inherited one. Releasing more than once has no effect. */
export function createFileLock(fd: number): FileLock {
  let isOpen = true;
  const releaseLock = (): void => {
    if (isOpen) closeSync(fd);
    isOpen = false;
  };
  return { fd, release: releaseLock, [Symbol.dispose]: releaseLock };
}

/** Acquires the lock at `path` without blocking. Returns `null` if it is held, even by this process. */
export function tryAcquireLock(path: string): FileLock | null {
  mkdirSync(dirname(path), { recursive: true });
  using cleanup = new DisposableStack();
  const lock = cleanup.use(createFileLock(openSync(path, constants.O_RDWR | constants.O_CREAT)));
  if (!tryFlock(lock.fd, "exclusive")) return null;
  cleanup.move();
  return lock;
}

/**
 * Returns true if `path` is locked exclusively. The check briefly takes a shared lock, so code that acquires a lock
 * that is checked this way must retry.
 */
export function isLockHeld(path: string): boolean {
  return ignoreNotFound(() => withOpenFile(path, "r", (fd) => !tryFlock(fd, "shared"))) ?? false;
}

/** Runs `callback` while holding the lock at `path`. Throws if `timeoutMs` passes or `signal` aborts before it is free. */
export async function withLock<T>(
  path: string,
  callback: () => T | Promise<T>,
  { timeoutMs = LOCK_TIMEOUT_MS, signal }: { timeoutMs?: number; signal?: AbortSignal } = {},
): Promise<T> {
  using lock = await pollUntil(() => tryAcquireLock(path), { timeoutMs, signal, maxIntervalMs: 10 });
  if (!lock) throw new ArcError("locked", `another process holds ${path}`, "wait for it to finish, then try again");
  return await callback();
}
