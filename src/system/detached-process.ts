// Starts the processes that outlive their parent: jobs, the hook process, the fleet relay and a background loop.
import { type ChildProcess, type StdioOptions, spawn } from "node:child_process";
import { once } from "node:events";
import { rmSync } from "node:fs";
import * as z from "zod/mini";
import { ArcError, getErrorMessage } from "../model/errors.ts";
import { ERROR_REPORT_VARIABLE } from "./error-report.ts";
import { readTail, tryReadRecord, withOpenFile } from "./files.ts";
import type { FileLock } from "./lock.ts";
import { registerDetachedChild } from "./process-supervisor.ts";

/** The file descriptor at which the child receives `DetachedProcessOptions.lock`. */
export const INHERITED_LOCK_FD = 3;

const MAX_STDERR_BYTES = 2000;

const errorReportSchema = z.object({ message: z.string(), hint: z.optional(z.string()) });

export interface DetachedProcessOptions {
  cwd: string;
  /** Defaults to the environment of this process. */
  env?: NodeJS.ProcessEnv;
  /** A lock that the child inherits, so that it is never free during startup. The caller still releases its copy. */
  lock?: FileLock;
  /** The file that receives stderr, replacing any previous content. By default, stderr is discarded. */
  stderrPath?: string;
  /** Whether the child writes its fatal error beside `stderrPath`, for `readProcessError`. */
  reportErrors?: boolean;
  /** Whether to open an IPC channel. */
  ipc?: boolean;
  /** Called if the child exits before this process. `exitCode` is `null` if a signal killed it. */
  onExit(exitCode: number | null): void;
}

export type DetachedProcess = ChildProcess & { pid: number };

export const getErrorReportPath = (stderrPath: string): string => `${stderrPath}.error.json`;

/**
 * Spawns `program` in a new session, without keeping this process alive. Rejects if it cannot be spawned. The spawn is
 * synchronous, so the caller may release `lock` without awaiting the result.
 */
export async function startDetachedProcess(
  [program = "", ...args]: string[],
  { cwd, env = process.env, lock, stderrPath, reportErrors, ipc, onExit }: DetachedProcessOptions,
): Promise<DetachedProcess> {
  const reportPath = reportErrors && stderrPath ? getErrorReportPath(stderrPath) : undefined;
  for (const path of [stderrPath, reportPath]) if (path) rmSync(path, { force: true });
  const spawnChild = (stderr: number | "ignore"): ChildProcess => {
    const stdio: StdioOptions = ["ignore", "ignore", stderr];
    if (lock) stdio[INHERITED_LOCK_FD] = lock.fd;
    if (ipc) stdio.push("ipc");
    return spawn(program, args, { cwd, env: { ...env, [ERROR_REPORT_VARIABLE]: reportPath }, detached: true, stdio });
  };
  const child = stderrPath ? withOpenFile(stderrPath, "a", spawnChild) : spawnChild("ignore");
  if (child.pid === undefined) {
    const [error] = await once(child, "error");
    throw new ArcError("io", `cannot start ${program}: ${getErrorMessage(error)}`);
  }
  child.once("exit", registerDetachedChild(child.pid)).once("exit", onExit).unref();
  child.channel?.unref();
  return child as DetachedProcess;
}

/** Returns the error that a child started with `reportErrors` reported, or the tail of its stderr if it crashed. */
export const readProcessError = (stderrPath: string): z.output<typeof errorReportSchema> =>
  tryReadRecord(getErrorReportPath(stderrPath), errorReportSchema) ?? {
    message: readTail(stderrPath, MAX_STDERR_BYTES).trim() || "it wrote no error message",
  };
