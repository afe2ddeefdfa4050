// Benchmark of the time that the sandbox adds to the start of a worker and to each gate command.
import { globSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setUpArc } from "./drain.mjs";
import { computeMedian } from "./results.mjs";
import { runScenarios } from "./scenarios.mjs";
import { createBenchmarkEnvironment } from "./scratch.mjs";

const TASK_COUNT = 4;
const COMMAND_COUNT = 8;
const PRINT_TIME_COMMAND = "date +time=%s%3N";

/** Stands in for Claude Code, because only a built-in agent is sandboxed. */
const AGENT_SCRIPT = `#!/bin/sh
${PRINT_TIME_COMMAND} >&2
date +%s%N > out/result; git add -A; git commit -qm result
echo '{"type":"result","subtype":"success","result":"done"}'
`;

export const runSandboxBenchmark = (options) =>
  runScenarios(
    {
      group: "sandbox",
      header: ["The sandbox adds, in", "To each gate command", "To the first worker", "To later workers"],
      scenarios: {
        "sandbox-small": createScenario("200 files", { files: 200 }),
        "sandbox-large": createScenario("10,000 files and 5,000 commits", { files: 10_000, commits: 5000 }),
      },
    },
    options,
  );

function createScenario(label, repositoryShape) {
  return {
    measure({ seed }) {
      const [sandboxed, plain] = [true, false].map((enabled) =>
        measureStartTimes({ ...repositoryShape, seed }, enabled),
      );
      return Object.fromEntries(Object.keys(plain).map((figure) => [figure, sandboxed[figure] - plain[figure]]));
    },
    formatRows: ({ commandMs, firstWorkerMs, laterWorkerMs }) => [
      [label, ...[commandMs, firstWorkerMs, laterWorkerMs].map((durationMs) => `${durationMs.toFixed(0)} ms`)],
    ],
  };
}

/** Returns the times from `arc start` to the worker's first instruction, and between those of consecutive commands. */
function measureStartTimes(repositoryOptions, isSandboxEnabled) {
  const scratch = createBenchmarkEnvironment(repositoryOptions);
  const readTimes = (taskId, pattern) =>
    globSync(join(scratch.repo, `.radian/arc/runs/${taskId}-*/attempts/*`, pattern))
      .map((path) => Number(/time=(\d+)/.exec(readFileSync(path, "utf8"))?.[1]))
      .filter(Boolean)
      .sort();
  try {
    writeFileSync(join(scratch.env.PATH, "claude"), AGENT_SCRIPT, { mode: 0o755 });
    const commands = Array.from({ length: COMMAND_COUNT }, (_, index) => `${PRINT_TIME_COMMAND} # ${index}`);
    setUpArc(scratch, {
      worker: {},
      sandbox: { enabled: isSandboxEnabled },
      gate: { profiles: { default: { stages: ["commands"], commands } } },
    });
    scratch.runArc(["add", "plan", "--title", "bench"]);
    const taskIds = Array.from({ length: TASK_COUNT }, (_, index) => `TK000${index + 1}`);
    for (const _ of taskIds) scratch.runArc(["add", "task", "--plan", "pl1", "--title", "task"]);
    scratch.runArc(["confirm", "pl1"]);
    const workerDelays = taskIds.map((taskId) => {
      const startTimeMs = Date.now();
      scratch.runArc(["start", taskId]);
      scratch.runArc(["merge", taskId]);
      return readTimes(taskId, "stderr.log")[0] - startTimeMs;
    });
    const intervals = taskIds.flatMap((taskId) => {
      const times = readTimes(taskId, "logs/**/*.log");
      return times.slice(1, COMMAND_COUNT).map((timeMs, index) => timeMs - times[index]);
    });
    return {
      commandMs: computeMedian(intervals),
      firstWorkerMs: workerDelays[0],
      laterWorkerMs: computeMedian(workerDelays.slice(1)),
    };
  } finally {
    scratch.remove();
  }
}
