import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { runProgram } from "../../src/agents/program-runner.ts";
import { sandboxSettingsSchema } from "../../src/model/config.ts";
import { createTestRepo, runGitCommand } from "../support/repo.ts";
import { createTempDirectory } from "../support/scratch.ts";

export const createShellProgram = (script) => ({ kind: "command", argv: ["sh", "-c", script] });
export const createExecProgram = (...args) => ({ kind: "exec", args });

/** Runs `program` as the wrapper does. Returns its `ProgramExit`, with readers for its output files. */
export async function runTestProgram(program, { brief = "Do the task.\n", ...options } = {}) {
  const dir = createTempDirectory("run");
  const [briefPath, outputPath, stderrPath] = ["brief.md", "result.jsonl", "stderr.log"].map((name) => join(dir, name));
  writeFileSync(briefPath, brief);
  const stopReasons = [];
  const programExit = await runProgram({
    ...{ program, cwd: dir, env: process.env, briefPath, outputPath, stderrPath, stateDir: dir },
    ...{ session: { id: "TK0001-a-1", resume: false }, sandbox: null, readOnly: false, budgetUsd: null },
    ...{ stallSecs: 0, maxOutputMb: 256, graceSecs: 1, signal: new AbortController().signal },
    onStop: (reason) => stopReasons.push(reason),
    ...options,
  });
  const readOutput = () => readFileSync(outputPath, "utf8");
  const readEvents = () => readOutput().split("\n").filter(Boolean).map(JSON.parse);
  return {
    ...programExit,
    dir,
    stopReasons,
    readOutput,
    readEvents,
    readStderr: () => readFileSync(stderrPath, "utf8"),
  };
}

/** Sets `variables` in `process.env` until the test ends. */
export function setEnv(variables) {
  const originalEnv = { ...process.env };
  Object.assign(process.env, variables);
  onTestFinished(() => {
    for (const name of Object.keys(variables)) delete process.env[name];
    Object.assign(process.env, originalEnv);
  });
}

/** Adds `script` to PATH as the executable `name` until the test ends. Returns its directory. */
export function createStubProgram(name, script) {
  const bin = createTempDirectory("bin");
  writeFileSync(join(bin, name), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
  setEnv({ PATH: `${bin}:${process.env.PATH}` });
  return bin;
}

/** Returns a shell command that prints `values` as JSON lines. */
export const buildPrintJsonCommand = (...values) =>
  `printf '%s\\n' ${values.map((value) => `'${JSON.stringify(value).replaceAll("'", "'\\''")}'`).join(" ")}`;

/** Creates a repository with a task worktree at `worktree`, and returns it with the sandbox scope. */
export function createSandboxScope(settings = {}, worktree = join(createTempDirectory("checkouts"), "1")) {
  const repo = createTestRepo();
  const store = join(repo.root, ".radian/arc");
  mkdirSync(store, { recursive: true });
  runGitCommand(repo.root, "worktree", "add", "-q", "-b", "work/TK0001-a", worktree);
  const gitDir = runGitCommand(worktree, "rev-parse", "--absolute-git-dir");
  const scope = {
    ...{ worktree, gitDir, commonDir: repo.commonDir, store },
    settings: sandboxSettingsSchema.parse(settings),
  };
  return { repo, scope };
}

/** Creates a Claude Code stub that executes the `run: ` lines of its prompt, and reports success. */
export const createScriptedAgent = () =>
  createStubProgram(
    "claude",
    `(eval "$(sed -n 's/^run: //p')") >&2; ${buildPrintJsonCommand({ type: "result", subtype: "success", result: "done" })}`,
  );
