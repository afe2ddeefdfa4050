// Benchmark of arc's overhead: command latency on a large store, idle CPU use, and wrapper memory under large output.
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { setUpArc } from "./drain.mjs";
import { populateStore } from "./history.mjs";
import { computeMedian, formatTable } from "./results.mjs";
import { ARC_PATH, createBenchmarkEnvironment } from "./scratch.mjs";
import { readProcessUsage } from "./usage.mjs";

const IDLE_SECONDS = 30;
const COMMANDS = [
  "list",
  "list --json",
  "show tk10050",
  "show tk5",
  "show pl201",
  "export pl201",
  "import --dry-run ../plan.md",
  "report",
  "run",
];

export async function runReadingBenchmark({ isSelected }) {
  if (!isSelected("reading")) return null;
  const scratch = createBenchmarkEnvironment({});
  try {
    setUpArc(scratch, {});
    await populateStore(scratch, { finished: 10_000, open: 100 });
    writeFileSync(join(scratch.dir, "plan.md"), scratch.runArc(["export", "pl201"]));
    const rows = [...measureCommands(scratch), await measureIdleServe(scratch), await measureWrapperMemory(scratch)];
    return formatTable(["With 100 open and 10,000 finished tasks", "Figure"], rows);
  } finally {
    scratch.remove();
  }
}

function measureCommands({ repo, env }) {
  const argumentLists = [["-e", "0"], ...COMMANDS.map((command) => [ARC_PATH, ...command.split(" ")])];
  const rounds = Array.from({ length: 31 }, () =>
    argumentLists.map((args) => {
      const startTime = performance.now();
      if (spawnSync(process.execPath, args, { cwd: repo, env }).status !== 0)
        throw new Error(`${args.join(" ")} failed`);
      return performance.now() - startTime;
    }),
  );
  const [baselineMs, ...commandTimes] = argumentLists.map((_, index) =>
    computeMedian(rounds.map((round) => round[index])),
  );
  const rows = commandTimes.map((durationMs, index) => [
    `\`arc ${COMMANDS[index]}\``,
    `${durationMs.toFixed(0)} ms, ${(durationMs / baselineMs).toFixed(1)} times bare Node`,
  ]);
  return [["`node -e 0`", `${baselineMs.toFixed(0)} ms`], ...rows];
}

async function measureIdleServe({ repo, env }) {
  const loop = spawn(process.execPath, [ARC_PATH, "serve"], { cwd: repo, env, stdio: ["ignore", "pipe", "inherit"] });
  await once(loop.stdout, "data");
  await setTimeout(1000);
  const initialUsage = readProcessUsage(loop.pid);
  await setTimeout(IDLE_SECONDS * 1000);
  const finalUsage = readProcessUsage(loop.pid);
  loop.kill();
  await once(loop, "exit");
  const cpuPercent = ((finalUsage.cpuSeconds - initialUsage.cpuSeconds) / IDLE_SECONDS) * 100;
  return ["Idle `arc serve`", `${cpuPercent.toFixed(2)}% of a core, ${finalUsage.peakMb.toFixed(0)} MB`];
}

/** Polls the wrapper's peak memory while its worker writes 100 MB of short lines and one line of 100 MB. */
async function measureWrapperMemory(scratch) {
  const largeOutputScript = `yes '{"type":"text"}' | head -c 100000000; head -c 100000000 /dev/zero | tr '\\0' x; echo`;
  const script = `echo $PPID > "$BENCH/wrapper"; ${largeOutputScript}; git commit -qm flood --allow-empty; echo '{"type":"Result","outcome":"completed"}'`;
  setUpArc(scratch, { worker: { command: ["sh", "-c", script] } });
  const id = scratch.runArc(["add", "task", "--plan", "pl201", "--title", "flood", "--allow-noop"]);
  scratch.runArc(["confirm", id]);
  const startProcess = spawn(process.execPath, [ARC_PATH, "start", id], {
    cwd: scratch.repo,
    env: scratch.env,
    stdio: "ignore",
  });
  let peakMb = 0;
  while (startProcess.exitCode === null) {
    try {
      peakMb = readProcessUsage(Number(readFileSync(join(scratch.dir, "wrapper"), "utf8"))).peakMb;
    } catch {
      // The wrapper has not started yet, or has exited.
    }
    await setTimeout(5);
  }
  if (startProcess.exitCode !== 0) throw new Error(`arc start ${id} exited with ${startProcess.exitCode}, expected 0`);
  return ["A wrapper under 200 MB of output", `${peakMb.toFixed(0)} MB`];
}
