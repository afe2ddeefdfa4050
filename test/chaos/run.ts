import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { sleep } from "../../src/system/clock.ts";
import { killTaggedProcesses } from "../../src/system/processes.ts";
import {
  cancelRandomTasks,
  injectFullDisks,
  injectOutages,
  injectReboots,
  killRandomProcesses,
  pushExternalCommits,
  releaseFinalTask,
  runGarbageCollection,
} from "./actors.ts";
import { measureCoverage } from "./coverage.ts";
import { checkInvariants, checkTaskListing } from "./invariants.ts";
import { respondToBlockedTasks } from "./owner.ts";
import { readResidentMb } from "./processes.ts";
import { createScenario } from "./scenario.ts";

/** The run is stalled if no task changes for this long. Must exceed the maximum retry backoff. */
const STALL_TIMEOUT_MS = 360_000;

/**
 * Runs one chaos test in `directory`. Returns the invariant violations, the event counts, the cause of each release
 * by hand, the feature counts, the tasks, and the memory samples of the longest-lived loop.
 */
export async function runChaos(
  directory,
  options,
  { signal = new AbortController().signal, onProgress = () => {} } = {},
) {
  const scenario = await createScenario(directory, options);
  const [injectionController, runController] = [new AbortController(), new AbortController()];
  const run = {
    injectionStopSignal: AbortSignal.any([injectionController.signal, runController.signal, signal]),
    stopSignal: AbortSignal.any([runController.signal, signal]),
    progress: 0,
    tasks: [],
    violations: [],
    externalCommits: [],
    cancelledIds: new Set(),
    pendingResponses: new Map(),
    answeredHolds: new Set(),
    releaseCauses: [],
    machineReady: Promise.resolve(),
    loops: [],
    eventCounts: {},
    logEvent(event, detail = "") {
      run.eventCounts[event] = (run.eventCounts[event] ?? 0) + 1;
      appendFileSync(join(directory, "chaos.log"), `${new Date().toISOString()} ${event} ${detail.trim()}\n`);
    },
  };
  const startTime = Date.now();
  const injectFaults = async () => {
    const injectors = [
      pushExternalCommits,
      injectOutages,
      injectReboots,
      injectFullDisks,
      cancelRandomTasks,
      runGarbageCollection,
    ].map((actor) => actor(scenario, run));
    await killRandomProcesses(scenario, run);
    while (run.progress < 0.5 && !run.injectionStopSignal.aborted) await sleep(100);
    injectionController.abort();
    await Promise.all(injectors);
    await releaseFinalTask(scenario);
  };
  try {
    const monitorPromise = monitorRun(scenario, run, onProgress).finally(() => runController.abort());
    await Promise.race([Promise.all([injectFaults(), superviseLoop(scenario, run)]), monitorPromise]);
    const seconds = Math.round((Date.now() - startTime) / 1000);
    runController.abort();
    await monitorPromise;
    run.tasks = await scenario.listTasks();
    const memorySamples = run.loops
      .map(({ samples }) => samples)
      .reduce((longestSamples, loopSamples) =>
        loopSamples.length > longestSamples.length ? loopSamples : longestSamples,
      );
    const violations = [...new Set([...run.violations, ...(await checkInvariants(scenario, run, memorySamples))])];
    const { eventCounts, releaseCauses, tasks } = run;
    return {
      violations,
      eventCounts,
      releaseCauses,
      coverage: measureCoverage(scenario),
      tasks,
      memorySamples,
      seconds,
    };
  } finally {
    runController.abort();
    await killTaggedProcesses(scenario.processTag);
  }
}

/**
 * Restarts the loop whenever it exits, until fault injection has stopped and a loop exits with no task that needs the
 * owner.
 */
async function superviseLoop(scenario, run) {
  while (!run.stopSignal.aborted) {
    await run.machineReady;
    const { pid, exited } = scenario.spawnArc("serve", "--until-idle", "--interval", "1");
    run.loops.push({ pid, startTime: Date.now(), samples: [] });
    const { code, stdout, stderr } = await exited;
    // A loop cannot start on a full disk.
    if (code === 1 && /^hint: free some disk space/m.test(stderr) && !stdout) continue;
    if (/^(?!radian arc: )./m.test(stderr))
      run.violations.push(`the loop crashed, or Node printed a warning: ${stderr}`);
    if (code === "SIGKILL") continue;
    if (code !== 0) run.violations.push(`the loop exited with ${code}: ${stderr}`);
    const hadPendingResponse = run.pendingResponses.size > 0;
    run.tasks = await scenario.listTasks();
    if (
      (await Promise.all(respondToBlockedTasks(scenario, run))).length === 0 &&
      !hadPendingResponse &&
      run.injectionStopSignal.aborted
    )
      return;
  }
}

/**
 * Polls `list` until the run ends: checks the listing, updates `run.progress`, samples the loop's memory and detects a
 * stall.
 */
async function monitorRun(scenario, run, onProgress) {
  let lastChange = { fingerprint: "", time: Date.now() };
  while (!run.stopSignal.aborted) {
    run.tasks = await scenario.listTasks();
    run.violations.push(...checkTaskListing(scenario, run.tasks));
    const startedCount = run.tasks.filter(({ attempt }) => attempt > 0).length;
    const finishedTasks = run.tasks.filter(
      ({ state, phase }) => /done|failed/.test(state) || phase === "rework_pending",
    );
    run.progress = Math.max(run.progress, (startedCount + finishedTasks.length) / (2 * scenario.tasks));
    respondToBlockedTasks(scenario, run);
    const loop = run.loops.at(-1);
    const residentMb = readResidentMb(loop.pid);
    if (residentMb > 0)
      loop.samples.push({ seconds: Math.round((Date.now() - loop.startTime) / 1000), mb: Math.round(residentMb) });
    onProgress(run, residentMb);
    const fingerprint = run.tasks.map(({ updated_at }) => updated_at).join();
    if (fingerprint !== lastChange.fingerprint) lastChange = { fingerprint, time: Date.now() };
    if (Date.now() - lastChange.time > STALL_TIMEOUT_MS)
      return void run.violations.push(`no task changed for ${STALL_TIMEOUT_MS / 1000} s`);
    await sleep(500 + 6 * scenario.tasks, run.stopSignal);
  }
}
