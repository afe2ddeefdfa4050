// Measures the CPU time of the loop's own process for each landed task of a chain, in a small and in a large backlog.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setUpArc } from "./drain.mjs";
import { ARC_PATH, createBenchmarkEnvironment } from "./scratch.mjs";
import { importSource } from "./source.mjs";
import { readProcessUsage } from "./usage.mjs";

const { Store } = await importSource("src/store/store.ts");

/** The first landings are excluded, because they include the start of the process and its first read of the store. */
const WARM_UP_TASK_COUNT = 5;
const MEASURED_TASK_COUNT = 30;
const TIMEOUT_MS = 600_000;
const WORKER_SCRIPT = `echo $$ > out/$$; git add out; git commit -qm change; echo '{"type":"Result","outcome":"completed"}'`;

function addChain({ repo }, taskCount) {
  return new Store(join(repo, ".radian/arc")).runTransaction((transaction) => {
    const plan = transaction.addPlan(transaction.allocateId("plan", "chain"), { title: "Chain" }, "A request.");
    transaction.putPlan({ ...plan, status: "confirmed", auto: "merge" });
    for (let index = 0, after = []; index < taskCount; index++) {
      const id = transaction.allocateId("task", "change");
      const task = transaction.addTask(id, plan.id, { title: `Change number ${index}`, after }, "A brief.");
      transaction.putTask({ ...task, status: { name: "todo.ready" } });
      after = [id];
    }
  });
}

/** Returns the loop's CPU time in milliseconds for each landed task of a chain of `taskCount` tasks. */
async function measureChain(taskCount) {
  const scratch = createBenchmarkEnvironment({});
  try {
    setUpArc(scratch, {
      worker: { command: ["sh", "-c", WORKER_SCRIPT] },
      gate: { profiles: { default: { commands: [] } } },
    });
    await addChain(scratch, taskCount);
    const options = { cwd: scratch.repo, env: scratch.env, stdio: ["ignore", "pipe", "inherit"], timeout: TIMEOUT_MS };
    const loop = spawn(process.execPath, [ARC_PATH, "serve"], options);
    const cpuSecondsAtLandings = [];
    createInterface(loop.stdout).on("line", (line) => {
      if (loop.killed || !line.includes(" done.merged (")) return;
      if (cpuSecondsAtLandings.push(readProcessUsage(loop.pid).cpuSeconds) === WARM_UP_TASK_COUNT + MEASURED_TASK_COUNT)
        loop.kill();
    });
    await once(loop, "close");
    scratch.runArc(["stop", "--all"]);
    if (cpuSecondsAtLandings.length < WARM_UP_TASK_COUNT + MEASURED_TASK_COUNT)
      throw new Error(`the loop exited after ${cpuSecondsAtLandings.length} of ${taskCount} tasks landed`);
    return ((cpuSecondsAtLandings.at(-1) - cpuSecondsAtLandings[WARM_UP_TASK_COUNT - 1]) * 1000) / MEASURED_TASK_COUNT;
  } finally {
    scratch.remove();
  }
}

export const LOOP_CPU_SCENARIO = {
  measure: async () => ({ smallMs: await measureChain(100), largeMs: await measureChain(10_000) }),
  formatRows: ({ smallMs, largeMs }) => [
    [
      "The loop's CPU for a landed task of a chain, 10,000 open against 100",
      `${(largeMs / smallMs).toFixed(2)} times (${largeMs.toFixed(0)} ms against ${smallMs.toFixed(0)} ms)`,
      "at most 2 times",
      largeMs / smallMs <= 2,
    ],
  ],
};
