// Measures the time that one tool takes from a confirmed plan until all its tasks are on main.
import { execFileSync, spawnSync } from "node:child_process";
import { closeSync, mkdirSync, openSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { stringify } from "smol-toml";
import { ARC_PATH, createBenchmarkEnvironment } from "./scratch.mjs";
import { importSource } from "./source.mjs";

const { configSchema } = await importSource("src/model/config.ts");
const { findProgram } = await importSource("src/system/programs.ts");

export const AGENT_PATH = fileURLToPath(new URL("agent.sh", import.meta.url));
export const DEFAULT_CONCURRENCY = configSchema.parse({}).limits.concurrency;
const SERIAL_QUEUE_PATH = fileURLToPath(new URL("serial-queue.mjs", import.meta.url));
const TIMEOUT_MS = 3_600_000;
/** The files in the scratch directory that get one line for each counted event. */
const COUNTER_FILES = {
  workerRunCount: "worker-runs.log",
  suiteRunCount: "suite-runs.log",
  connectionCount: "connections.log",
};

/**
 * Runs `workload` with one tool, and returns `seconds`, `landedCount` and the counts in `COUNTER_FILES`. `prepareTool`
 * sets the tasks up, and returns the `argv` to time and the `resultRepository` whose main is checked afterwards.
 * `workload.inspect`, if set, receives the scratch environment after the run and returns further figures.
 */
export async function measureLanding(prepareTool, workload) {
  const scratch = createBenchmarkEnvironment(workload);
  try {
    installAgent(scratch, workload.tasks);
    for (const program of workload.programs ?? []) linkProgram(scratch, program);
    const { argv, resultRepository } = prepareTool(scratch, workload);
    // Refreshes the index and flushes the disk cache before the measurement starts.
    await setTimeout(1000);
    scratch.runProgram("git", ["status", "-s"]);
    execFileSync("sync");
    for (const file of Object.values(COUNTER_FILES)) writeFileSync(join(scratch.dir, file), "");
    const seconds = timeCommand(scratch, argv);
    const counts = Object.entries(COUNTER_FILES).map(([figure, file]) => [
      figure,
      readFileSync(join(scratch.dir, file), "utf8").split("\n").length - 1,
    ]);
    const markerFiles = scratch.runProgram("git", ["ls-tree", "--name-only", "main", "out/"], {
      cwd: resultRepository,
    });
    const landedTasks = markerFiles.match(/job-\d+/g) ?? [];
    return {
      seconds,
      landedCount: landedTasks.length,
      ...Object.fromEntries(counts),
      ...workload.inspect?.(scratch, landedTasks),
    };
  } finally {
    if (workload.keepsScratch) console.error(`kept ${scratch.dir}`);
    else scratch.remove();
  }
}

/** Adds the host's `program` to the isolated PATH, unless it is already there. */
function linkProgram({ env }, program) {
  if (findProgram(program, env.PATH)) return;
  const programPath = findProgram(program, process.env.PATH);
  if (!programPath) throw new Error(`--program ${program} is not on PATH`);
  symlinkSync(programPath, join(env.PATH, basename(program)));
}

/** Writes the files from which `agent.sh` reads each task's duration and edits. */
function installAgent({ dir, env }, tasks) {
  mkdirSync(join(dir, "tasks"));
  for (const { name, seconds, ...edits } of tasks) {
    writeFileSync(join(dir, "tasks", `${name}.seconds`), `${seconds}\n`);
    for (const kind of ["change", "rework", "patch"]) {
      if (edits[kind]) writeFileSync(join(dir, "tasks", `${name}.${kind}`), edits[kind]);
    }
  }
  symlinkSync(AGENT_PATH, join(env.PATH, "claude"));
}

/** Returns the duration of `argv` in seconds. Its output goes to `output.log` in the scratch directory. */
function timeCommand({ dir, repo, env }, [program, ...args]) {
  const output = openSync(join(dir, "output.log"), "w");
  const startTime = performance.now();
  const { error } = spawnSync(program, args, {
    cwd: repo,
    env,
    stdio: ["ignore", output, output],
    timeout: TIMEOUT_MS,
  });
  const seconds = (performance.now() - startTime) / 1000;
  closeSync(output);
  if (error) throw error;
  return seconds;
}

/** Returns the gate's commands for the shell command `suite`, which may be unset. Each run is counted. */
const createSuiteCommands = (suite) => (suite ? [`echo run >>"$BENCH/${COUNTER_FILES.suiteRunCount}"; ${suite}`] : []);

export function setUpArc(scratch, config) {
  scratch.runArc(["init"]);
  writeFileSync(
    join(scratch.repo, ".radian/arc/config.toml"),
    stringify({ worker: { command: [AGENT_PATH] }, ...config }),
  );
}

/** `config` holds the settings that differ from the defaults. `planArgs` and `autoArgs` go to `add plan` and `auto`. */
export function prepareArc(scratch, { tasks, suite, setup = [], config = {}, planArgs = [], autoArgs = ["merge"] }) {
  const gate = { ...config.gate, profiles: { default: { commands: createSuiteCommands(suite) } } };
  setUpArc(scratch, { ...config, gate, checkouts: { setup } });
  scratch.runArc(["add", "plan", "--title", "bench", ...planArgs]);
  for (const { name, after } of tasks) {
    const afterArgs = after.flatMap((predecessor) => ["--after", predecessor.replace("job-", "tk")]);
    scratch.runArc(["add", "task", "--plan", "pl1", "--title", name, ...afterArgs]);
  }
  scratch.runArc(["confirm", "pl1"]);
  scratch.runArc(["auto", "pl1", ...autoArgs]);
  return { argv: [process.execPath, ARC_PATH, "serve", "--until-idle"], resultRepository: scratch.remote };
}

export function prepareSerialQueue(scratch, { tasks, suite, setup = [] }) {
  const input = {
    tasks: tasks.map(({ name, after }) => ({ name, after })),
    commands: createSuiteCommands(suite),
    setup,
    concurrency: DEFAULT_CONCURRENCY,
    agentPath: AGENT_PATH,
  };
  return { argv: [process.execPath, SERIAL_QUEUE_PATH, JSON.stringify(input)], resultRepository: scratch.remote };
}
