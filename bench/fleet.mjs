// A fleet on this machine, through the built command. Needs redis-server, and Linux for `crowd`.
//   node bench/fleet.mjs speed    [--tasks 60] [--wait 10] [--size 4]   one runner against three
//   node bench/fleet.mjs failures [--tasks 60] [--wait 10] [--size 4]   a kill, a freeze and an empty Redis
//   node bench/fleet.mjs crowd    [--tasks 1000] [--wait 20]            what that many live attempts cost the owner
import { deepStrictEqual } from "node:assert";
import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { loadavg } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { Worker } from "bullmq";
import { ARC_PATH, createBenchmarkEnvironment } from "./scratch.mjs";
import { importSource } from "./source.mjs";

const { findProgram } = await importSource("src/system/programs.ts");
const { killTaggedProcesses, listProcessTree, sendSignal } = await importSource("src/system/processes.ts");

const stringOption = { type: "string" };
const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { tasks: stringOption, wait: stringOption, size: stringOption },
});
const [mode = "speed"] = positionals;
const tasks = Number(values.tasks ?? (mode === "crowd" ? 1000 : 60));
const waitSecs = Number(values.wait ?? (mode === "crowd" ? 20 : 10));
const size = Number(values.size ?? 4);

await { speed: benchmarkSpeed, failures: benchmarkFailures, crowd: benchmarkScale }[mode]();
console.log(`load average at the end: ${loadavg()[0].toFixed(1)}`);

/** Runs both fleets concurrently, so that they are measured under the same system load. */
async function benchmarkSpeed() {
  const measureFleet = (count) =>
    withFleet(count * size, async (fleet) => {
      for (let number = 1; number <= count; number++) await fleet.startRunner(`runner-${number}`);
      const startTime = performance.now();
      await fleet.startLoop().exited;
      const seconds = (performance.now() - startTime) / 1000;
      checkLanded(fleet);
      console.log(`${count} x ${size} slots: ${tasks} tasks of ${waitSecs} s landed in ${seconds.toFixed(1)} s`);
      return seconds;
    });
  const [oneRunnerSeconds, threeRunnerSeconds] = await Promise.all([measureFleet(1), measureFleet(3)]);
  console.log(`three runners are ${(oneRunnerSeconds / threeRunnerSeconds).toFixed(2)} times as fast as one`);
}

function benchmarkFailures() {
  return withFleet(3 * size, async (fleet) => {
    const runners = [];
    for (const name of ["killed", "frozen", "healthy"]) runners.push(await fleet.startRunner(name, "--lease", "5"));
    const [killedRunner, frozenRunner] = runners;
    const startTime = performance.now();
    const loop = fleet.startLoop();
    const waitForMerged = (mergedFraction) =>
      loop.waitUntil(() => loop.output.split(" done.merged ").length > tasks * mergedFraction);
    const logStep = (message) => console.log(`${((performance.now() - startTime) / 1000).toFixed(1)} s: ${message}`);

    await waitForMerged(0.1);
    killedRunner.signalAll("SIGKILL");
    logStep("killed a runner, with its jobs");
    await waitForMerged(0.3);
    frozenRunner.signalAll("SIGSTOP");
    logStep("froze a runner, with its jobs");
    await loop.waitUntil(() => loop.output.includes("runner frozen exited or disconnected"));
    await sleep(waitSecs * 1000);
    frozenRunner.signalAll("SIGCONT");
    logStep("resumed it");
    await waitForMerged(0.6);
    await fleet.restartRedis();
    logStep("restarted Redis empty");
    await loop.exited;

    const mergedTasks = checkLanded(fleet);
    const attempts = mergedTasks.reduce((sum, task) => sum + task.attempt, 0);
    const retryCount = mergedTasks.reduce((sum, task) => sum + task.retry_count, 0);
    logStep(
      `${tasks} tasks landed once each, and main is green; ${attempts} attempts, ${retryCount} counted as failed`,
    );
    await sleep(3000);
    const branches = fleet.runProgram("git", ["for-each-ref", "--format=%(refname:short)"], { cwd: fleet.remote });
    console.log(`branches left on the remote: ${branches.replaceAll("\n", ", ")}`);
  });
}

/** Measures the real loop, relay and Redis. This process simulates the runners: each job writes one line per second. */
async function benchmarkScale() {
  const { FLEET_VERSION, MessageAuthenticator, parseRepositoryName } =
    await importSource("src/fleet/authentication.ts");
  const { RedisConnection } = await importSource("src/fleet/redis-connection.ts");
  const { JobLease } = await importSource("src/fleet/runner/job-lease.ts");
  await withFleet(tasks, async (fleet) => {
    const connection = new RedisConnection(
      fleet.url,
      new MessageAuthenticator(fleet.secret, parseRepositoryName(fleet.remote, ""), FLEET_VERSION),
    );
    const base64 = Buffer.from(`${"x".repeat(999)}\n`).toString("base64");
    let [startedCount, isFinished] = [0, false];
    const processJob = async (bullJob) => {
      const lease = new JobLease({ connection, leaseMs: 3_600_000 }, bullJob, bullJob.id.replace("job-", ""));
      await lease.sendMessage({ type: "start", runner: "crowd" });
      startedCount++;
      for (let offset = 0; !isFinished; offset += 1000) {
        await lease.sendMessage({ type: "file", path: "result.jsonl", offset, base64 });
        await sleep(1000);
      }
      lease.release();
    };
    const options = {
      connection: connection.workerConnectionOptions,
      prefix: connection.authenticator.keyPrefix,
      concurrency: tasks,
    };
    const worker = new Worker("default.attempts", processJob, options);
    const startTime = performance.now();
    const loop = fleet.startLoop();
    await loop.waitUntil(() => startedCount === tasks);
    console.log(`${tasks} attempts were out after ${((performance.now() - startTime) / 1000).toFixed(1)} s`);
    await sleep(5000);
    const relay = Number(readFileSync(join(fleet.repo, ".radian/arc/fleet/relay.lock"), "utf8"));
    const monitoredProcesses = Object.entries({ loop: loop.pid, relay, redis: fleet.getRedisPid() });
    const initialUsage = monitoredProcesses.map(([, pid]) => readProcessUsage(pid));
    const runs = join(fleet.repo, ".radian/arc/runs");
    const getOutputSize = (task) =>
      statSync(join(runs, task, "attempts", `${task}-1`, "result.jsonl"), { throwIfNoEntry: false })?.size ?? 0;
    const countLines = () => readdirSync(runs).reduce((sum, task) => sum + getOutputSize(task) / 1000, 0);
    const linesBefore = countLines();
    await sleep(waitSecs * 1000);
    console.log(`${((countLines() - linesBefore) / waitSecs).toFixed(0)} lines of 1 kB a second reached the store`);
    for (const [index, [name, pid]] of monitoredProcesses.entries()) {
      const { ticks, mb } = readProcessUsage(pid);
      console.log(
        `${name}: ${((ticks - initialUsage[index].ticks) / waitSecs).toFixed(0)}% of a core, ${mb} MB; ${initialUsage[index].ticks / 100} s of CPU to start`,
      );
    }
    isFinished = true;
    await worker.close();
    connection.redis.disconnect();
  });
}

function readProcessUsage(pid) {
  const fields = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1].split(" ");
  return { ticks: Number(fields[11]) + Number(fields[12]), mb: Math.round(fields[21] / 256) };
}

/** Asserts that each task was merged by exactly one commit, and that the gate command passes on main. */
function checkLanded({ arc, run, remote, dir }) {
  const mergedTasks = JSON.parse(arc(["list", "--all", "--json"]))[0].tasks;
  const merges = run("git", ["log", "--first-parent", "--merges", "--format=%s", "main"], { cwd: remote }).split("\n");
  deepStrictEqual([...new Set(mergedTasks.map(({ phase }) => phase))], ["merged"]);
  deepStrictEqual(merges.map((subject) => subject.split(/[ :]/)[1]).sort(), mergedTasks.map(({ id }) => id).sort());
  run("git", ["clone", "-q", remote, "check"], { cwd: dir });
  const count = run("sh", ["-c", "! grep -L job- out/*.txt | grep . && ls out | wc -l"], { cwd: join(dir, "check") });
  deepStrictEqual(Number(count), tasks);
  return mergedTasks;
}

async function withFleet(concurrency, callback) {
  const scratch = createBenchmarkEnvironment({ files: 200 });
  const secret = randomBytes(32).toString("hex");
  const processTag = `bench-${randomBytes(8).toString("hex")}`;
  const env = { ...scratch.env, ARC_MARK: processTag, ARC_FLEET_SECRET: secret };
  const port = await findFreePort();
  const url = `redis://127.0.0.1:${port}`;
  const startRedis = async () => {
    const args = ["--port", `${port}`, "--bind", "127.0.0.1", "--save", ""];
    const server = startProcess(findProgram("redis-server") ?? "redis-server", args, { cwd: scratch.dir, env });
    await server.waitUntil(() => server.output.includes("Ready to accept"));
    return server;
  };
  let redis;
  try {
    redis = await startRedis();
    writePlan(scratch, url, concurrency);
    return await callback({
      ...scratch,
      url,
      secret,
      getRedisPid: () => redis.pid,
      startLoop: () => startProcess(process.execPath, [ARC_PATH, "serve", "--until-idle"], { cwd: scratch.repo, env }),
      async restartRedis() {
        redis.signalAll("SIGKILL");
        await redis.exited;
        redis = await startRedis();
      },
      async startRunner(name, ...flags) {
        const [home, clone] = [join(scratch.dir, name), join(scratch.dir, name, "clone")];
        scratch.runProgram("git", ["clone", "-q", scratch.remote, clone]);
        writeFileSync(join(home, ".gitconfig"), readFileSync(join(env.HOME, ".gitconfig")));
        const args = [ARC_PATH, "runner", "--url", url, "--name", name, "--concurrency", `${size}`, ...flags];
        const runner = startProcess(process.execPath, args, { cwd: clone, env: { ...env, HOME: home } });
        await runner.waitUntil(() => runner.output.includes(" serves "));
        return runner;
      },
    });
  } finally {
    await killTaggedProcesses(processTag);
    // Redis overwrites its environment with its process title, so the process tag does not find it.
    redis?.signalAll("SIGKILL");
    scratch.remove();
  }
}

function writePlan({ dir, repo, arc }, url, concurrency) {
  const names = Array.from({ length: tasks }, (_, index) => `job-${index + 1}`);
  mkdirSync(join(dir, "tasks"));
  for (const name of names) writeFileSync(join(dir, "tasks", `${name}.seconds`), `${waitSecs}\n`);
  mkdirSync(join(repo, ".radian/arc"), { recursive: true });
  const config = `[worker]
command = [${JSON.stringify(fileURLToPath(new URL("agent.sh", import.meta.url)))}]
[limits]
concurrency = ${concurrency}
[gate.profiles.default]
commands = ["! grep -L job- out/*.txt | grep ."]
`;
  writeFileSync(join(repo, ".radian/arc/config.toml"), config);
  arc(["init"]);
  writeFileSync(join(repo, ".radian/arc/config.toml"), `${config}[fleet]\nurl = "${url}"\n`);
  writeFileSync(join(dir, "plan.md"), `# Fleet\n\n${names.map((name) => `## ${name}\n\nDo ${name}.\n`).join("\n")}`);
  const [plan] = arc(["import", join(dir, "plan.md")]).split("\n");
  arc(["confirm", plan]);
  arc(["auto", plan, "merge"]);
}

function startProcess(program, args, options) {
  const child = spawn(program, args, { ...options, stdio: ["ignore", "pipe", "pipe"] });
  const processHandle = {
    pid: child.pid,
    output: "",
    exited: once(child, "exit"),
    /** Signals the process and all its descendants, to simulate a machine failure. */
    signalAll: (signal) => listProcessTree(({ pid }) => pid === child.pid).map(({ pid }) => sendSignal(pid, signal)),
    async waitUntil(condition) {
      while (!condition()) {
        if (child.exitCode !== null)
          throw new Error(`${args.join(" ")} ended early:\n${processHandle.output.slice(-2000)}`);
        await sleep(50);
      }
    },
  };
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (chunk) => (processHandle.output += chunk));
  return processHandle;
}

async function findFreePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}
