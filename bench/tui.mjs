// Benchmarks the TUI in tmux at 160x48, with 10,000 tasks, a 200 MB conversation and a 50,000-line diff.
import { spawn } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { openPane } from "../scripts/tmux.mjs";
import { setUpArc } from "./drain.mjs";
import { populateStore } from "./history.mjs";
import { computeMedian, formatTable } from "./results.mjs";
import { ARC_PATH, createBenchmarkEnvironment } from "./scratch.mjs";
import { importSource } from "./source.mjs";
import { readProcessUsage } from "./usage.mjs";

const { findProgram } = await importSource("src/system/programs.ts");
const STORE_SIZES = {
  "9,900 finished, 100 open": { finished: 9900, open: 100 },
  "10,000 open": { finished: 0, open: 10_000 },
};
const KEY_PRESS_COUNT = 21;
const IDLE_SECONDS = 10;
/** Delay before idle CPU is measured: V8 compacts the heap once, several seconds after a process becomes idle. */
const IDLE_DELAY_SECONDS = 20;
/** The sequence that ends a synchronized update, which Ink writes after each frame. */
const FRAME_END = "[?2026l";

const EVENTS = [
  { type: "Text", text: "I will read the module, and then change the function that `format` calls." },
  { type: "ToolCall", id: "1", name: "Read", input: "src/d0/f1.ts" },
  { type: "ToolResult", id: "1", output: "export const value = 12345;\n".repeat(12), failed: false },
];
const WORKER_SCRIPT = `yes "$(cat "$BENCH/events")" | head -c 200000000; echo
for file in $(seq 50); do seq 1000 | sed "s/.*/export const value_& = 'line & of file $file';/" > out/$file.ts; done
git add -A; git commit -qm large; echo '{"type":"Result","outcome":"completed"}'`;

export async function runTuiBenchmark({ isSelected, runs }) {
  if (!isSelected("tui")) return null;
  const program = findProgram("tmux", process.env.PATH);
  if (!program) return "The TUI's benchmark needs tmux.";
  const columns = [];
  for (const store of Object.values(STORE_SIZES)) columns.push(await measureStore(program, store, runs));
  const rows = Object.keys(columns[0]).map((name) => [name, ...columns.map((column) => column[name])]);
  return formatTable(["The TUI", ...Object.keys(STORE_SIZES)], rows);
}

async function measureStore(program, store, runs) {
  const scratch = createBenchmarkEnvironment({});
  const { NO_COLOR: _, ...env } = scratch.env;
  setUpArc(scratch, { worker: { command: ["sh", "-c", WORKER_SCRIPT] } });
  const pane = openPane(["sh", "-c", 'while read _; do "$@"; echo closed; done', "sh", process.execPath, ARC_PATH], {
    program,
    socketDirectory: scratch.dir,
    cwd: scratch.repo,
    env,
    columns: 160,
    rows: 48,
  });
  const measureKeyPress = createKeyTimer(program, pane, env);
  try {
    writeFileSync(join(scratch.dir, "events"), EVENTS.map((event) => JSON.stringify(event)).join("\n"));
    scratch.runArc(["add", "plan", "--title", "large"]);
    scratch.runArc(["add", "task", "--plan", "pl1", "--title", "large"]);
    scratch.runArc(["confirm", "pl1"]);
    scratch.runArc(["start", "tk1"]);
    await populateStore(scratch, store);
    const startupSamples = [];
    // Run 0 also starts the loop, so it is excluded from the medians.
    for (let run = 0; run <= runs; run++) {
      if (run > 0) await measureKeyPress("q", "closed");
      await setTimeout(1000);
      const times = await measureKeyPress("Enter", FRAME_END, "Needs you");
      startupSamples.push([...times, readProcessUsage(getTuiPid(pane)).cpuSeconds * 1000]);
      await pane.waitForText("loop pid");
    }
    const formatStartupMedian = (index) =>
      `${computeMedian(startupSamples.slice(1).map((times) => times[index])).toFixed(0)} ms`;
    return {
      "First frame": formatStartupMedian(0),
      "First frame with the tasks": `${formatStartupMedian(1)}, CPU ${formatStartupMedian(2)}`,
      ...(await measureInteraction(pane, measureKeyPress, getTuiPid(pane))),
    };
  } finally {
    pane.close();
    scratch.runArc(["stop"]);
    scratch.remove();
  }
}

function getTuiPid(pane) {
  const shellPid = pane.getFormatValue("pane_pid");
  return Number(readFileSync(`/proc/${shellPid}/task/${shellPid}/children`, "utf8"));
}

async function measureInteraction(pane, measureKeyPress, pid) {
  const openPage = async (keys, text) => {
    pane.press(...keys);
    await pane.waitForText(text);
    await setTimeout(500);
  };
  const measureKeyLatency = async (key) => {
    const [times, initialCpuSeconds] = [[], readProcessUsage(pid).cpuSeconds];
    for (let count = 0; count < KEY_PRESS_COUNT; count++) {
      times.push(...(await measureKeyPress(key, FRAME_END)));
      await setTimeout(120);
    }
    const cpuMsPerKey = ((readProcessUsage(pid).cpuSeconds - initialCpuSeconds) / KEY_PRESS_COUNT) * 1000;
    return `${computeMedian(times).toFixed(0)} ms, worst ${Math.max(...times).toFixed(0)} ms, CPU ${cpuMsPerKey.toFixed(0)} ms`;
  };
  const results = {};
  await openPage(["g"], "Gate");
  results["A key on Plans"] = await measureKeyLatency("j");
  await openPage(["2"], "Todo");
  results["A key on the Board"] = await measureKeyLatency("j");
  await openPage(["1", "g", "3"], "attempt 1/1");
  results["Half a page of the conversation"] = await measureKeyLatency("C-u");
  await openPage(["4"], "+50000");
  results["Half a page of the diff"] = await measureKeyLatency("C-d");
  await openPage(["1"], "Needs you");
  await setTimeout(IDLE_DELAY_SECONDS * 1000);
  const initialUsage = readProcessUsage(pid);
  await setTimeout(IDLE_SECONDS * 1000);
  const { cpuSeconds, peakMb } = readProcessUsage(pid);
  results.Idle = `${(((cpuSeconds - initialUsage.cpuSeconds) / IDLE_SECONDS) * 100).toFixed(1)}% of a core`;
  return { ...results, "Peak memory": `${peakMb.toFixed(0)} MB` };
}

/**
 * Returns a function that sends `key` to `pane` and resolves with the milliseconds until each of `texts` is printed.
 */
function createKeyTimer(program, pane, env) {
  const client = spawn(program, [...pane.serverArguments, "-C", "attach"], { env, stdio: ["pipe", "pipe", "inherit"] });
  let onOutput = () => undefined;
  createInterface(client.stdout).on(
    "line",
    (line) => line.startsWith("%output") && onOutput(line.replace(/^\S+ \S+ /, "")),
  );
  return (key, ...texts) =>
    new Promise((resolve) => {
      const [startedAtMs, times] = [performance.now(), []];
      let receivedOutput = "";
      onOutput = (output) => {
        receivedOutput += output;
        while (times.length < texts.length && receivedOutput.includes(texts[times.length]))
          times.push(performance.now() - startedAtMs);
        if (times.length === texts.length) resolve(times);
      };
      client.stdin.write(`send-keys ${key}\n`);
    });
}

if (process.argv[1] === fileURLToPath(import.meta.url))
  console.log(await runTuiBenchmark({ isSelected: () => true, runs: 3 }));
