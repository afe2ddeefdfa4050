import type { ChildProcess } from "node:child_process";
import { mkdtempDisposableSync } from "node:fs";
import type { Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { registerDetachedChild } from "../../system/process-supervisor.ts";
import type { GitContext } from "../context.ts";
import { buildInvocation } from "../process/invocation.ts";
import { initializeIsolatedGitDir } from "../process/isolated-git-dir.ts";
import type { GitObject } from "./formats.ts";

/** A larger object closes the process, so that it is never buffered. */
const MAX_OBJECT_BYTES = 4 * 1024 * 1024;
/** After this time without a response, the process is closed and the callers fall back to git commands. */
const RESPONSE_TIMEOUT_MS = 2000;

/**
 * A long-lived `git cat-file --batch-command`.
 * - It runs in an isolated git directory, so it loads no config or hook and never fetches from a promisor remote.
 * - It keeps the event loop alive only while a request is pending, and exits when this process does.
 * - It has no process tag and is a registered child, so it is not killed as a descendant of a job or a worker.
 */
export class CatFileProcess {
  isClosed = false;
  private readonly pendingRequests: ((object: GitObject | null) => void)[] = [];
  private unreadOutput: Buffer = Buffer.alloc(0);
  private responseTimer: NodeJS.Timeout | undefined;

  /** `sampleId` is any object id of the repository, and gives its object format. */
  static async start(context: GitContext, sampleId: string): Promise<CatFileProcess> {
    const { spawnGit } = await import("../process/libraries.ts");
    const { env } = buildInvocation(context, { worktree: null });
    const { path: gitDir, remove: removeGitDir } = mkdtempDisposableSync(join(tmpdir(), "arc-git-"));
    initializeIsolatedGitDir(gitDir, sampleId);
    const isolatedEnv = {
      ...Object.fromEntries(Object.entries(env).filter(([name]) => !/^(ARC_|GIT_CONFIG_)/.test(name))),
      GIT_DIR: gitDir,
      GIT_OBJECT_DIRECTORY: join(context.repository.commonDir, "objects"),
      GIT_CONFIG_GLOBAL: "/dev/null",
      GIT_CONFIG_NOSYSTEM: "1",
    };
    const catFile = new CatFileProcess(
      spawnGit({ cwd: "/", env: isolatedEnv, settings: [] }, ["cat-file", "--batch-command"], "pipe"),
    );
    // Git has read `gitDir` by its first response. Removing it now leaves nothing behind if this process is killed.
    await catFile.readObject("0".repeat(sampleId.length));
    removeGitDir();
    return catFile;
  }

  private constructor(private readonly child: ChildProcess) {
    if (child.pid !== undefined) child.once("exit", registerDetachedChild(child.pid));
    child.on("error", () => this.close()).on("close", () => this.close());
    child.stdin?.on("error", () => this.close());
    child.stdout?.on("data", (chunk: Buffer) => this.handleOutput(chunk));
    child.stderr?.resume();
    child.unref();
    for (const pipe of child.stdio ?? []) (pipe as Socket | null)?.unref();
  }

  /** Returns `null` if the object is missing or too large, or if the process is closed before it responds. */
  readObject(id: string): Promise<GitObject | null> {
    if (this.isClosed) return Promise.resolve(null);
    const { promise, resolve } = Promise.withResolvers<GitObject | null>();
    this.pendingRequests.push(resolve);
    this.responseTimer ??= setTimeout(() => this.close(), RESPONSE_TIMEOUT_MS);
    this.child.stdin?.write(`contents ${id}\n`);
    return promise;
  }

  close(): void {
    if (this.isClosed) return;
    this.isClosed = true;
    clearTimeout(this.responseTimer);
    this.child.kill("SIGKILL");
    for (const resolve of this.pendingRequests.splice(0)) resolve(null);
  }

  /** Each response is `<id> <type> <size>\n<body>\n`, or `<id> missing\n`. */
  private handleOutput(chunk: Buffer): void {
    this.unreadOutput = Buffer.concat([this.unreadOutput, chunk]);
    while (!this.isClosed) {
      const bodyStart = this.unreadOutput.indexOf("\n") + 1;
      if (bodyStart === 0) return;
      const [, type, sizeText] = /^\w+ (\w+) (\d+)\n$/.exec(this.unreadOutput.toString("latin1", 0, bodyStart)) ?? [];
      const size = Number(sizeText ?? 0);
      const responseEnd = type ? bodyStart + size + 1 : bodyStart;
      if (size > MAX_OBJECT_BYTES) this.close();
      if (this.isClosed || this.unreadOutput.length < responseEnd) return;
      this.resolveNextRequest(type ? { type, body: this.unreadOutput.subarray(bodyStart, bodyStart + size) } : null);
      this.unreadOutput = this.unreadOutput.subarray(responseEnd);
    }
  }

  private resolveNextRequest(object: GitObject | null): void {
    this.pendingRequests.shift()?.(object);
    if (this.pendingRequests.length > 0) this.responseTimer?.refresh();
    else {
      clearTimeout(this.responseTimer);
      this.responseTimer = undefined;
    }
  }
}
