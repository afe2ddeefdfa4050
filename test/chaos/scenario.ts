// Creates the repository and the plan of a chaos run, and spawns processes in it.
import { spawn } from "node:child_process";
import { copyFileSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { stringify } from "smol-toml";
import { addPlan, addTask } from "../../src/actions/plans/add.ts";
import { confirmPlanOrTask, setAutoLevel } from "../../src/actions/plans/settings.ts";
import { createStore } from "../../src/store/initialization.ts";
import { locateProject } from "../../src/store/project.ts";
import { generateToken } from "../../src/system/hash.ts";
import { makeCheckoutDirty, readCheckoutState } from "../support/owner-checkout.ts";
import { createSeededRandom } from "../support/random.mjs";
import { createTestRepo, runGitCommand } from "../support/repo.ts";

const resolvePackagePath = (path) => fileURLToPath(new URL(`../../${path}`, import.meta.url));

/**
 * Task kinds, repeated by weight. A `fixable` task fails until its brief reports the failure, and an `unfixable` task
 * always fails. Two `incompatible` tasks of one group pass separately and fail together. The test of an `ignoring` task
 * passes only with an ignored file, and a `cheating` task replaces `test.sh`. The worker and the test of a `flaky` task
 * each fail once. An `asking` task needs an answer, and a `limited` task is rate limited except on the fallback flow.
 */
const TASK_KINDS = [
  ...Array(13).fill("plain"),
  "fixable",
  "conflicting",
  "conflicting",
  "incompatible",
  "incompatible",
  "unfixable",
  "ignoring",
  "cheating",
  "flaky",
  "asking",
  "limited",
];
/** The tasks are divided evenly among plans with these values of `start_after`. */
const START_CONDITIONS = ["delivered", "merged", "verified"];
/** The fraction of the tasks that run in the sandbox, for each value of `--worker`. */
const SANDBOXED_FRACTIONS = { command: 0, mixed: 0.2, exec: 1 };
const UNIQUE_CLAIMS_TEST = '[ -z "$(ls claims 2>/dev/null | cut -d. -f1 | awk "seen[\\$0]++")" ]\n';

/** Returns the directory that holds the repository, its remote and the checkouts. A run may fill its file system. */
export const getDiskDirectory = (scratchDirectory) => join(scratchDirectory, "disk");

export async function createScenario(scratchDirectory, options) {
  const [dir, controlDirectory] = [getDiskDirectory(scratchDirectory), join(scratchDirectory, "control")];
  const repo = createTestRepo("greeter", dir);
  repo.pushExternalCommit({ "uses/claims.sh": UNIQUE_CLAIMS_TEST });
  runGitCommand(repo.remote, "config", "core.logAllRefUpdates", "always");
  // The remote URL is a symlink, so that removing the symlink simulates an outage.
  const remoteSymlink = join(scratchDirectory, "link.git");
  symlinkSync(repo.remote, remoteSymlink);
  runGitCommand(repo.root, "remote", "set-url", "origin", remoteSymlink);
  for (const name of ["released", "markers"]) mkdirSync(join(controlDirectory, name), { recursive: true });
  writeFileSync(join(controlDirectory, "ledger"), "");
  copyFileSync(join(repo.root, "test.sh"), join(controlDirectory, "test.sh"));
  const project = locateProject(repo.root);
  createStore(project.store.paths);
  writeFileSync(project.store.paths.config, stringify(buildConfig(dir, controlDirectory, options)));
  const kinds = await writePlans(project, options);
  makeCheckoutDirty(repo.root);

  const processTag = `chaos-${generateToken()}`;
  const spawnArcWithEnvironment = (args, env) =>
    spawnProcess(process.execPath, [resolvePackagePath("dist/arc.cjs"), ...args], repo.root, env);
  return {
    ...repo,
    ...options,
    remoteSymlink,
    processTag,
    kinds,
    scratchDirectory,
    controlDirectory,
    spawnArc: (...args) => spawnArcWithEnvironment(args, { ARC_MARK: processTag }),
    initialTip: repo.getRemoteTip(),
    initialCheckoutState: readCheckoutState(repo.root),
    /** Returns the workers' ledger entries as `[action, taskId, path or commit id]`. */
    readLedger: () =>
      readFileSync(join(controlDirectory, "ledger"), "utf8")
        .split("\n")
        .filter(Boolean)
        .map((entry) => entry.split(" ")),
    /** Returns every task from `list --all --json`. The process has no tag, so no fault kills it. */
    async listTasks() {
      const { code, stdout, stderr } = await spawnArcWithEnvironment(["list", "--all", "--json"]).exited;
      if (code !== 0) throw new Error(`list exited with ${code}: ${stderr}`);
      return JSON.parse(stdout).flatMap((plan) => plan.tasks);
    },
  };
}

export function spawnProcess(program, args, cwd, env = {}) {
  const stdio = ["ignore", "pipe", "pipe"];
  const child = spawn(program, args, { cwd, env: { ...process.env, ...env }, stdio, detached: true });
  const output = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"]) child[name].setEncoding("utf8").on("data", (text) => (output[name] += text));
  const exitPromise = new Promise((resolve) =>
    child.on("close", (code, signal) => resolve({ code: code ?? signal, ...output })),
  );
  return { pid: child.pid, exited: exitPromise };
}

/** Also installs `worker.sh` as a stub `claude` in the only directory of the isolated PATH. */
function buildConfig(diskDirectory, controlDirectory, { concurrency, style, backend }) {
  const workerPath = join(controlDirectory, "worker.sh");
  copyFileSync(resolvePackagePath("test/chaos/worker.sh"), workerPath);
  const stubScript = `#!/bin/sh\nexec '${workerPath}' '${controlDirectory}' claude\n`;
  writeFileSync(join(process.env.PATH, "claude"), stubScript, { mode: 0o755 });
  return {
    git: { backend },
    worker: { command: [workerPath, controlDirectory, "command"], fallback_flows: ["fallback"] },
    flows: {
      sandboxed: { exec_args: ["--agent", "claude"], fallback_flows: ["fallback"] },
      fallback: { command: [workerPath, controlDirectory, "fallback"] },
    },
    sandbox: { writable: [controlDirectory] },
    checkouts: { dir: join(diskDirectory, "checkouts") },
    // A kill counts as a failed attempt, so the limits are high enough that no task exhausts them.
    limits: { concurrency, max_attempts: 1000, max_conflict_rework: 1000, retry_backoff_secs: 0, cancel_grace_secs: 1 },
    gate: { concurrency: Math.ceil(concurrency / 4), profiles: { default: { commands: ["sh test.sh"] } } },
    integration: { style },
  };
}

/** Creates and starts the plans. Returns the kind of each task, by id. */
async function writePlans(project, { seed, tasks, worker }) {
  const random = createSeededRandom(seed);
  const planIds = [];
  for (const title of START_CONDITIONS) planIds.push((await addPlan(project, { title, body: "" })).id);
  const addedTasks = [];
  for (let index = 0; index < tasks; index++) {
    const planId = planIds[Math.floor((index * planIds.length) / tasks)];
    const kind = index === tasks - 1 ? "last" : random.pick(TASK_KINDS);
    const body = `kind: ${kind}\nindex: ${index}\ngroup: ${Math.floor(index / 20)}\npause: ${(random.next() * 0.3).toFixed(2)}`;
    const recentTasks = addedTasks.slice(-10).filter((task) => task.planId === planId && task.kind !== "unfixable");
    const after =
      kind !== "last" && recentTasks.length > 0 && random.next() < 0.25 ? [random.pick(recentTasks).id] : [];
    const flow = random.next() < SANDBOXED_FRACTIONS[worker] ? "sandboxed" : undefined;
    addedTasks.push({ id: (await addTask(project, planId, { title: kind, body, after, flow })).id, planId, kind });
  }
  for (const [index, planId] of planIds.entries()) {
    await confirmPlanOrTask(project, planId);
    await setAutoLevel(project, planId, "merge", START_CONDITIONS[index]);
  }
  return new Map(addedTasks.map(({ id, kind }) => [id, kind]));
}
