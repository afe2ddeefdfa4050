import { readFileSync, realpathSync } from "node:fs";
import { sleep } from "./clock.ts";
import { getFileIdentity, ignoreNotFound } from "./files.ts";
import { reapChild, replaceProcessImage } from "./native.ts";
import { listProcesses } from "./process-table.ts";
import { isExecutable } from "./programs.ts";

const DEBOUNCE_MS = 1000;

/** Detects when the entry script of this process is replaced, and restarts the process from the new file. */
export class ExecutableWatcher {
  private readonly path = realpathSync(process.argv[1] ?? process.execPath);
  private identity = this.readIdentity();

  /** Returns true once for each replacement, after the new file has been unchanged for `DEBOUNCE_MS`. */
  async wasReplaced(signal: AbortSignal): Promise<boolean> {
    const newIdentity = this.readIdentity();
    if (newIdentity === null || newIdentity === this.identity) return false;
    await sleep(DEBOUNCE_MS, signal);
    if (signal.aborted || this.readIdentity() !== newIdentity) return false;
    this.identity = newIdentity;
    return true;
  }

  /** Executes the new file with the same pid, arguments and environment. Returns only on failure, with the error. */
  exec(): Error {
    const args = process.argv.slice(2);
    // Bypass the shebang: if `env` does not find Node on PATH, this process has already been replaced and cannot
    // recover.
    const isScript = ignoreNotFound(() => readFileSync(this.path, "latin1"))?.startsWith("#!/usr/bin/env node\n");
    if (!isScript) return replaceProcessImage(this.path, [this.path, ...args]);
    return replaceProcessImage(process.execPath, [process.execPath, ...process.execArgv, this.path, ...args]);
  }

  private readIdentity(): string | null {
    return isExecutable(this.path) ? getFileIdentity(this.path) : null;
  }
}

/**
 * Reaps the children inherited across an exec, which Node does not track and which would remain zombies. Calls `onExit`
 * after reaping any. Call it before starting a child process.
 */
export function reapInheritedChildren(onExit: () => void): void {
  let children = listProcesses().filter(({ parentPid }) => parentPid === process.pid);
  const reapExitedChildren = (): void => {
    const previousCount = children.length;
    children = children.filter(({ pid }) => !reapChild(pid));
    if (children.length === 0) process.off("SIGCHLD", reapExitedChildren);
    if (children.length < previousCount) onExit();
  };
  process.on("SIGCHLD", reapExitedChildren);
  reapExitedChildren();
}
