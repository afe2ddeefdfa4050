// The libraries that start git. They are a separate bundle, so that a command which starts no git process skips them.
import type { ChildProcess } from "node:child_process";
import { execa } from "execa";
import type { SimpleGit } from "simple-git";
import type { GitInvocation } from "./invocation.ts";

/** Starts git in a new session. The caller reads the streams and interprets the exit code. */
export function spawnGit(
  { cwd, env, settings }: GitInvocation,
  args: string[],
  stdin: "pipe" | "ignore",
): ChildProcess {
  const options = { cwd, env, stdin, detached: true, extendEnv: false, buffer: false, reject: false };
  return execa("git", [...settings.flatMap((setting) => ["-c", setting]), ...args], options).nodeChildProcess;
}

/** simple-git rejects every setting and `GIT_*` variable that is not explicitly allowed. */
export async function createSimpleGitClient(
  { cwd, env, settings }: GitInvocation,
  signal: AbortSignal | undefined,
): Promise<{ client: SimpleGit }> {
  const { simpleGit } = await import("simple-git");
  const client = simpleGit({
    baseDir: cwd,
    config: settings,
    allowConfig: settings.map((setting) => setting.slice(0, setting.indexOf("="))),
    allowEnvironment: Object.keys(env),
    unsafe: { allowUnsafeConfigEnvCount: true },
    abort: signal,
  });
  // `env` returns a thenable, which an async function would unwrap.
  return { client: client.env(env) };
}
