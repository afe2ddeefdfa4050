import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { buildSync } from "esbuild";
import { onTestFinished } from "vitest";
import { getTaskStateDirectory } from "../../src/checkouts/index.ts";
import { createGitFromConfig } from "../../src/git/index.ts";
import { attemptFinishedSchema } from "../../src/model/records.ts";
import { readProcessInfo } from "../../src/system/process-table.ts";
import { createProcessTagEnvironment, killTaggedProcesses } from "../../src/system/processes.ts";
import { runAttempt } from "../../src/worker/attempt.ts";
import { createBaseJob } from "../support/jobs.ts";
import { createTempDirectory, waitUntil } from "../support/scratch.ts";

/** Shell functions for stub worker scripts. `barrier NAME` blocks until the test calls `releaseBarrier(NAME)`. */
const SHELL_PRELUDE = `
result() { printf '{"type":"Result","outcome":"%s","text":"%s"}\\n' "\${1:-completed}" "\${2:-report of $ARC_ATTEMPT}"; }
commit() { echo "\${2:-$ARC_ATTEMPT}" > "$1"; git add -A; git commit -qm "Write $1"; }
barrier() { touch "$ARC_STATE_DIR/$1.reached"; until [ -e "$ARC_STATE_DIR/$1.go" ]; do sleep 0.02; done; }
`;

/** Creates a task that builds each attempt's job from the records of the earlier attempts, as the loop does. */
export function createTestTask(repo, id = "TK0001-a", config = {}) {
  const state = { attempt: 0, base_sha: null, pushed_sha: null, previous: null };
  const { host_paths: hostPaths, config: parsedConfig } = createBaseJob(repo, id, config);
  const stateDir = getTaskStateDirectory(hostPaths, id);

  function createAttemptJob(script, overrides = {}) {
    const attempt = ++state.attempt;
    const attempt_id = `${id}-${attempt}`;
    const command = Array.isArray(script) ? script : ["sh", "-c", SHELL_PRELUDE + script];
    const job = {
      ...createBaseJob(repo, attempt_id, { ...config, worker: { ...config.worker, command } }),
      ...state,
      kind: "attempt",
      task: id,
      title: "A title",
      attempt_id,
      branch: `work/${id}`,
      session: { id: attempt_id, resume: false },
      brief: "The task's brief.",
      worker_instructions: null,
      unpushed_sha: null,
      allow_noop: false,
      stall_timeout_secs: 0,
      max_wall_time_secs: 0,
      budget_usd: null,
      release_worktree: false,
      ...overrides,
    };
    return job;
  }

  function recordPreviousAttempt({ dir, attempt_id }, report) {
    if (existsSync(join(dir, "execution.json"))) state.previous = { attempt_id, report };
  }

  function collectResult(job) {
    const readFile = (name) => readFileSync(join(job.dir, name), "utf8");
    const record = attemptFinishedSchema.parse(JSON.parse(readFile("attempt_finished.json")));
    state.base_sha = record.base_sha;
    if (record.ending === "delivered") state.pushed_sha = record.head_sha;
    recordPreviousAttempt(job, record.report);
    return { ...record, job, readFile, hasFile: (name) => existsSync(join(job.dir, name)) };
  }

  return {
    id,
    branch: `work/${id}`,
    hostPaths,
    config: parsedConfig,
    git: createGitFromConfig(hostPaths, parsedConfig),
    stateDir,
    /** Reads a file that a worker wrote to `ARC_STATE_DIR`. */
    readStateFile: (name) => readFileSync(join(stateDir, name), "utf8").trim(),
    waitForBarrier: (name) => waitUntil(() => existsSync(join(stateDir, `${name}.reached`))),
    releaseBarrier: (name) => writeFileSync(join(stateDir, `${name}.go`), ""),

    async run(script, overrides) {
      const job = createAttemptJob(script, overrides);
      await runAttempt(job, new AbortController().signal);
      return collectResult(job);
    },

    /** Starts the wrapper in a separate process. */
    start(script, overrides) {
      const job = createAttemptJob(script, overrides);
      writeFileSync(join(job.dir, "job.json"), JSON.stringify(job));
      const child = spawn(process.execPath, [buildWrapperBundle(), join(job.dir, "job.json")], {
        env: { ...process.env, ...createProcessTagEnvironment(job.token) },
        stdio: ["ignore", "ignore", "inherit"],
        detached: true,
      });
      const exitPromise = once(child, "exit");
      onTestFinished(() => killTaggedProcesses(job.token));
      const sendSignal = (name) => child.kill(name) && exitPromise;
      const crashJob = async () => {
        await sendSignal("SIGKILL");
        await killTaggedProcesses(job.token);
        recordPreviousAttempt(job, null);
      };
      return { job, sendSignal, crash: crashJob, waitForResult: () => exitPromise.then(() => collectResult(job)) };
    },
  };
}

export const isProcessRunning = (pid) => readProcessInfo(Number(pid))?.isZombie === false;

let bundlePath = "";

function buildWrapperBundle() {
  if (bundlePath) return bundlePath;
  bundlePath = join(createTempDirectory("wrapper"), "wrapper.cjs");
  buildSync({
    entryPoints: [fileURLToPath(new URL("wrapper-process.ts", import.meta.url))],
    outfile: bundlePath,
    bundle: true,
    platform: "node",
    logLevel: "error",
  });
  return bundlePath;
}
