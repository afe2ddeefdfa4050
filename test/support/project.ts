// Test fixture that runs the built command in a temporary repository.
import { spawn, spawnSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { stringify } from "smol-toml";
import { expect, onTestFailed, onTestFinished } from "vitest";
import { createStore } from "../../src/store/initialization.ts";
import { StorePaths } from "../../src/store/paths.ts";
import { readTail } from "../../src/system/files.ts";
import { killTaggedProcesses } from "../../src/system/processes.ts";
import { CREATE_PLAN_BUNDLE } from "./bundle-paths.ts";
import { createTestRepo, getFixturePath } from "./repo.ts";
import { waitUntil } from "./scratch.ts";

export const getDistPath = (name) => fileURLToPath(new URL(`../../dist/${name}`, import.meta.url));

/** Runs `arc` synchronously in `cwd`, and returns its exit code and output. */
export function runArcInDirectory(
  cwd,
  args,
  { input = "", env = {}, bin = getDistPath("arc.cjs"), timeoutMs = 50_000 } = {},
) {
  const options = {
    cwd,
    input,
    env: { ...process.env, ...env },
    encoding: "utf8",
    timeout: timeoutMs,
    maxBuffer: 1 << 28,
  };
  const { status, stdout, stderr } = spawnSync(process.execPath, [bin, ...args], options);
  return { code: status, stdout, stderr };
}

const DEFAULT_CONFIG = {
  worker: { command: [getFixturePath("workers/runs-brief.sh")] },
  limits: { retry_backoff_secs: 0, cancel_grace_secs: 1 },
  gate: { profiles: { default: { commands: ["sh test.sh"] } } },
};

const isTable = (value) => value && typeof value === "object" && !Array.isArray(value);

function mergeConfig(base, overrides) {
  const keys = new Set([...Object.keys(base), ...Object.keys(overrides)]);
  const getMergedValue = (key) =>
    isTable(base[key]) && isTable(overrides[key])
      ? mergeConfig(base[key], overrides[key])
      : key in overrides
        ? overrides[key]
        : base[key];
  return Object.fromEntries(
    [...keys].map((key) => [key, getMergedValue(key)]).filter(([, value]) => value !== undefined),
  );
}

/**
 * Initializes arc in `repo`. By default the worker executes the `run: ` lines of the brief, and the gate runs `sh
 * test.sh`. `config` is deep-merged into these defaults, where `undefined` removes a key. Every process that the
 * project starts is killed when the test finishes.
 */
export function createTestProject(config = {}, repo = createTestRepo()) {
  const store = join(repo.root, ".radian/arc");
  const processTag = `test-${repo.dir.replace(/\W/g, "")}`;
  const env = { ARC_MARK: processTag };
  let currentConfig = DEFAULT_CONFIG;
  onTestFinished(() => killTaggedProcesses(processTag));
  onTestFailed(() => console.error(readLogTails(store)));

  const runArc = (args, options = {}) =>
    runArcInDirectory(repo.root, args, { ...options, env: { ...env, ...options.env } });
  /** Asserts exit code 0, and returns stdout without trailing whitespace. */
  const runArcExpectingSuccess = (args, options) => {
    const { code, stdout, stderr } = runArc(args, options);
    expect(code, `arc ${args.join(" ")}\n${stdout}${stderr}`).toBe(0);
    return stdout.trimEnd();
  };
  const showItem = (id) => JSON.parse(runArcExpectingSuccess(["show", id, "--json"]));
  const readTaskRecord = (id) => JSON.parse(readFileSync(join(store, "state/tasks", `${id}.json`), "utf8"));

  const project = {
    ...repo,
    store,
    processTag,
    runArc,
    runArcExpectingSuccess,
    showItem,
    readTaskRecord,
    /** Returns the status name, such as `review.verifying`, from the task record. Starts no process. */
    getTaskState: (id) => readTaskRecord(id).status.name,
    waitForState: (id, state) => waitUntil(() => readTaskRecord(id).status.name === state),
    configure(overrides) {
      currentConfig = mergeConfig(currentConfig, overrides);
      writeFileSync(join(store, "config.toml"), stringify(currentConfig));
    },
    addPlan: (title = "plan", ...flags) => runArcExpectingSuccess(["add", "plan", "--title", title, ...flags]),
    /** Adds a task whose worker executes `script`, and returns the task id. */
    addTask: (plan, title, script = `echo ${title} > ${title}.txt`, ...flags) =>
      runArcExpectingSuccess(["add", "task", "--plan", plan, "--title", title, ...flags], {
        input: script.replace(/^/gm, "run: "),
      }),
    /**
     * Creates a confirmed plan, and returns `[planId, ...taskIds]`. `tasks` maps each title to a script, or to
     * `[script, ...flags]`.
     */
    createConfirmedPlan(tasks, autoLevel = "merge", ...flags) {
      // Only the CLI parses flags. Without any, one process replaces a CLI call for each step.
      if (flags.length === 0 && !Object.values(tasks).some(Array.isArray)) {
        const input = JSON.stringify([repo.root, tasks, autoLevel], (_, value) => value ?? null);
        return JSON.parse(runArcExpectingSuccess([], { bin: CREATE_PLAN_BUNDLE, input }));
      }
      const planId = project.addPlan("plan", ...flags);
      const ids = Object.entries(tasks).map(([title, task]) =>
        project.addTask(planId, title, ...[task ?? undefined].flat()),
      );
      runArcExpectingSuccess(["confirm", planId]);
      if (autoLevel !== "off") runArcExpectingSuccess(["auto", planId, autoLevel]);
      return [planId, ...ids];
    },
    /** Runs the loop until no task can progress without the owner, and returns its stdout. */
    runUntilIdle: () => runArcExpectingSuccess(["serve", "--until-idle", "--interval", "0.2"]),
    /** Starts `arc` asynchronously, and returns a handle that collects its output. */
    spawn(args, { bin = getDistPath("arc.cjs"), env: extraEnv = {} } = {}) {
      const child = spawn(process.execPath, [bin, ...args], {
        cwd: repo.root,
        env: { ...process.env, ...env, ...extraEnv },
        stdio: ["ignore", "pipe", "pipe"],
      });
      const handle = {
        child,
        pid: child.pid,
        stdout: "",
        stderr: "",
        exited: new Promise((resolve) => child.on("close", (code, signal) => resolve(code ?? signal))),
      };
      child.stdout.on("data", (chunk) => (handle.stdout += chunk));
      child.stderr.on("data", (chunk) => (handle.stderr += chunk));
      return Object.assign(handle, {
        waitForOutput: (text) => waitUntil(() => `${handle.stdout}${handle.stderr}`.match(text)),
      });
    },
    getAttemptDirectory: (id, attempt = 1) => join(store, "runs", id, "attempts", `${id}-${attempt}`),
    readAttemptFile: (id, name, attempt = 1) =>
      readFileSync(join(project.getAttemptDirectory(id, attempt), name), "utf8"),
    /** Returns a handle to a file outside the repository, which synchronizes the test with a shell script. */
    createSignalFile(name) {
      const path = join(repo.dir, name);
      const createFile = () => writeFileSync(path, "");
      return {
        path,
        create: createFile,
        remove: () => rmSync(path),
        exists: () => existsSync(path),
        touchCommand: `touch ${path}`,
        waitCommand: `until [ -e ${path} ]; do sleep 0.02; done`,
      };
    },
    /** Returns the contents of the store's files by path, so that a test can assert that a command wrote nothing. */
    readStoreFiles: () =>
      Object.fromEntries(
        readdirSync(store, { recursive: true, withFileTypes: true })
          .filter((entry) => entry.isFile() && !/^(state\.lock|wake)$|\.next$/.test(entry.name))
          .map((entry) => [
            join(entry.parentPath, entry.name),
            readFileSync(join(entry.parentPath, entry.name), "utf8"),
          ]),
      ),
  };
  createStore(new StorePaths(store));
  project.configure(config);
  return project;
}

/** Returns the tails of `loop.log`, the job logs and the gate records, for diagnosing a failed test. */
const readLogTails = (store) =>
  (existsSync(store) ? readdirSync(store, { recursive: true }) : [])
    .filter((name) => /(^loop\.log|[0-9a-f]{8}\.log|gate\.json)$/.test(name))
    .map((name) => [name, readTail(join(store, name), 4000)])
    .flatMap(([name, text]) => (text ? [`${name}:\n${text}`] : []))
    .slice(0, 20)
    .join("\n");
