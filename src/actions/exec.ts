import { existsSync, realpathSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { runAgent } from "../agents/exec/agent.ts";
import { assertAgentInstalled, type ExecArguments } from "../agents/exec-arguments.ts";
import type { ProgramResult } from "../agents/interface.ts";
import { findRepository, type Repository } from "../git/index.ts";
import { configSchema } from "../model/config.ts";
import { ArcError, isArcError } from "../model/errors.ts";
import { MAX_BYTES } from "../model/limits.ts";
import type { SandboxScope } from "../sandbox/index.ts";
import { assertSandboxAvailable } from "../sandbox/index.ts";
import { openStandaloneGit } from "../sandbox/standalone-git.ts";
import { STORE_PATH, StorePaths } from "../store/paths.ts";
import { parseSettings } from "../store/settings.ts";
import { readText } from "../system/files.ts";

const GRACE_SECS = 10;

export interface ExecStreams {
  readPrompt(): Promise<string>;
  writeLine(line: string): void;
  writeLog(chunk: Buffer): void;
  /** Called after the prompt is read. Before that, signals have their default action. */
  createInterruptSignal(): AbortSignal;
}

/** Runs `radian exec` without a task, in any directory. Returns `null` if the agent was interrupted. */
export async function runStandaloneAgent(execArgs: ExecArguments, streams: ExecStreams): Promise<ProgramResult | null> {
  const { flags } = execArgs;
  const sessionId = flags.get("session-id")?.at(-1);
  const isSandboxed = !flags.has("no-sandbox");
  if (flags.has("resume") && !sessionId) throw new ArcError("usage", "--resume needs a session", "add --session-id ID");
  if (flags.has("deny-read") && !isSandboxed) {
    throw new ArcError("usage", "--deny-read needs the sandbox", "leave out --no-sandbox");
  }
  const cwd = resolveWorkspace(flags.get("workspace")?.at(-1) ?? ".");
  assertAgentInstalled(execArgs);
  if (isSandboxed) await assertSandboxAvailable();
  const prompt = await streams.readPrompt();
  if (!prompt.trim()) throw new ArcError("usage", "the prompt is empty", 'echo "what to do" | radian exec');

  const signal = streams.createInterruptSignal();
  const repository = findRepositoryOrDefault(cwd);
  const { config: configPath } = new StorePaths(join(repository.root, STORE_PATH));
  const config = parseSettings(readText(configPath, MAX_BYTES.config) ?? "", configSchema, configPath);
  const scope = isSandboxed
    ? createStandaloneScope(repository, cwd, config.sandbox, flags.get("deny-read") ?? [])
    : null;
  const writeNotice = (text: string): void => streams.writeLog(Buffer.from(`radian exec: ${text}\n`));
  let resultLine: string | undefined;
  using cleanup = new DisposableStack();
  // A caller that has read the Result line expects the commits to be in its repository.
  cleanup.defer(() => resultLine && streams.writeLine(resultLine));
  await using privateGit = scope && (await openStandaloneGit(scope, findWorktreeRoot(cwd) ?? cwd, writeNotice));
  const { result } = await runAgent(execArgs, {
    writeLine: streams.writeLine,
    writeLog: streams.writeLog,
    writeResultLine: (line) => {
      resultLine = line;
    },
    signal,
    prompt,
    cwd,
    env: process.env,
    session: sessionId ? { id: sessionId, resume: flags.has("resume") } : null,
    stateDir: join(homedir(), ".radian", "exec"),
    sandbox: privateGit?.scope ?? scope,
    readOnly: flags.has("read-only"),
    budgetUsd: execArgs.maxCostUsd,
    prices: config.prices,
    stallSecs: 0,
    graceSecs: GRACE_SECS,
  });
  return result;
}

function resolveWorkspace(path: string): string {
  if (statSync(path, { throwIfNoEntry: false })?.isDirectory()) return realpathSync(path);
  throw new ArcError("usage", `the workspace ${path} is not a directory`, "pass an existing directory to --workspace");
}

/**
 * Returns the sandbox scope for `worktree`, with the `[sandbox]` settings of its repository. `gitDir` is the whole common
 * git directory, which applies unless `openStandaloneGit` replaces it.
 */
function createStandaloneScope(
  { root, commonDir }: Repository,
  worktree: string,
  settings: SandboxScope["settings"],
  deniedPaths: string[],
): SandboxScope {
  return {
    worktree,
    gitDir: commonDir,
    commonDir,
    store: join(root, STORE_PATH),
    settings: {
      ...settings,
      readable: [...settings.readable, findWorktreeRoot(worktree) ?? worktree],
      deny_read: [...settings.deny_read, ...deniedPaths.map((path) => resolve(path))],
    },
  };
}

/**
 * Returns the top of the git worktree that contains `directory`. If it were hidden, git would report its files as
 * deleted.
 */
function findWorktreeRoot(directory: string): string | null {
  if (existsSync(join(directory, ".git"))) return directory;
  return directory === "/" ? null : findWorktreeRoot(dirname(directory));
}

/** Returns the repository that contains `directory`, or else the paths that `git init` would create there. */
function findRepositoryOrDefault(directory: string): Repository {
  try {
    return findRepository(directory);
  } catch (error) {
    if (!isArcError(error)) throw error;
    return { root: directory, commonDir: join(directory, ".git") };
  }
}
