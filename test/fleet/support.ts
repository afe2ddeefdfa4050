// Creates a test project with a private Redis server, and runners with separate clones and HOME directories.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Redis } from "ioredis";
import { expect, onTestFinished, vi } from "vitest";
import { createIsolatedEnvironment } from "../../src/system/isolated-environment.ts";
import { listProcessTree } from "../../src/system/processes.ts";
import { findHostProgram } from "../support/prerequisites.ts";
import { createTestProject, getDistPath } from "../support/project.ts";
import { runGitCommand } from "../support/repo.ts";
import { createTempDirectory, waitUntil } from "../support/scratch.ts";
import { findFreePort } from "../support/servers.ts";

// Each test starts several servers and processes, and waits for leases to expire.
vi.setConfig({ testTimeout: 180_000 });

export const TEST_FLEET_SECRET = "a-secret-for-this-test-only";
export const TEST_REDIS_PASSWORD = "a-password-for-this-test-only";

function startProcess(program, args, options) {
  const child = spawn(program, args, { ...options, stdio: ["ignore", "pipe", "pipe"] });
  const processHandle = {
    child,
    pid: child.pid,
    output: "",
    exited: once(child, "close").then(([code, signal]) => code ?? signal),
    waitForOutput: (text) => waitUntil(() => processHandle.output.match(text)),
  };
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (chunk) => (processHandle.output += chunk));
  return processHandle;
}

async function startRedis() {
  const port = await findFreePort();
  const args = ["--port", `${port}`, "--bind", "127.0.0.1", "--save", "", "--requirepass", TEST_REDIS_PASSWORD];
  let server: ReturnType<typeof startProcess>;
  const redis = {
    url: `redis://:${TEST_REDIS_PASSWORD}@127.0.0.1:${port}`,
    async start() {
      server = startProcess(findHostProgram("redis-server"), args, { cwd: createTempDirectory("redis") });
      await server.waitForOutput("Ready to accept");
    },
    async kill() {
      server.child.kill("SIGKILL");
      await server.exited;
    },
    createClient() {
      const client = new Redis(redis.url).on("error", () => undefined);
      onTestFinished(() => client.disconnect());
      return client;
    },
  };
  await redis.start();
  onTestFinished(redis.kill);
  return redis;
}

export async function createTestFleet(config = {}) {
  process.env.ARC_FLEET_SECRET = TEST_FLEET_SECRET;
  const redis = await startRedis();
  const project = createTestProject({ ...config, fleet: { url: redis.url } });

  /** Starts a runner without waiting for it to be ready. Runners with the same `name` share a clone. */
  function startRunner(
    name,
    { flags = [], env = {}, remote = project.remote, bin = getDistPath("arc.cjs"), cwd = "" } = {},
  ) {
    const [machineDirectory, root] = [join(project.dir, name), cwd || join(project.dir, name, "clone")];
    if (!existsSync(root)) runGitCommand(project.dir, "clone", "-q", remote, root);
    const environment = {
      ...createIsolatedEnvironment(createTempDirectory(name), process.env.PATH),
      ARC_MARK: project.processTag,
      MACHINE: name,
    };
    const args = [bin, "runner", "--url", redis.url, "--name", name, ...flags];
    const runner = startProcess(process.execPath, args, {
      cwd: root,
      env: { ...environment, ARC_FLEET_SECRET: TEST_FLEET_SECRET, ...env },
    });
    /** Sends `signal` to the runner and all its descendants, to simulate a machine failure. */
    const signalAll = (signal) => {
      for (const { pid } of listProcessTree(({ pid }) => pid === runner.pid)) {
        try {
          process.kill(pid, signal);
        } catch {}
      }
    };
    return Object.assign(runner, { name, machineDirectory, root, signalAll });
  }

  return {
    ...project,
    redis,
    startRunner,
    async startReadyRunner(name, options = {}) {
      const runner = startRunner(name, options);
      await runner.waitForOutput(" serves ");
      return runner;
    },
    startLoop: (...flags) => project.spawn(["serve", "--interval", "0.2", ...flags]),
    /** Runs asynchronously, so that this process keeps reading the runners' output. */
    async runUntilIdle() {
      const loop = project.spawn(["serve", "--until-idle", "--interval", "0.2"]);
      expect(await loop.exited, loop.stdout + loop.stderr).toBe(0);
      return loop.stdout;
    },
    listRemoteBranches: () => runGitCommand(project.remote, "for-each-ref", "--format=%(refname:short)").split("\n"),
    readFileOnMain: (path) => runGitCommand(project.remote, "show", `main:${path}`),
  };
}

/** Returns the paths of the files under `dir` that contain `text`. */
export const findFilesContaining = (dir, text) =>
  readdirSync(dir, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name))
    .filter((path) => existsSync(path) && readFileSync(path).includes(text));
