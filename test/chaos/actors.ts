// Fault injectors that run concurrently with the loop until the last kill: process kills, reboots, a full disk,
// external pushes, outages and owner commands.
import { globSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pollUntil, sleep } from "../../src/system/clock.ts";
import { killTaggedProcesses, signalProcess } from "../../src/system/processes.ts";
import { createSeededRandom } from "../support/random.mjs";
import { runGitCommand } from "../support/repo.ts";
import { fillDisk } from "../support/small-disk.ts";
import { listGitLocks } from "./invariants.ts";
import { runOwnerCommand } from "./owner.ts";
import { listScenarioProcesses } from "./processes.ts";
import { spawnProcess } from "./scenario.ts";

const TICK_MS = 40;
/**
 * After this fraction of the kills the loop is no longer a target, so that one loop runs long enough to reveal a memory
 * leak.
 */
const LOOP_KILL_FRACTION = 0.5;
const TARGET_ROLES = ["loop", "wrapper", "wrapper", "gate", "gate", "worker", "worker", "git", "git", "git", "owner"];

/** Returns a separate generator for each `actor`, so that timing affects when a choice is made but not its value. */
const createActorRandom = (seed, actor) =>
  createSeededRandom([...actor].reduce((hash, character) => (hash * 31 + character.charCodeAt(0)) >>> 0, seed));

/**
 * Kills `scenario.kills` random processes, distributed over the plan. The kill rate rises when the kill count lags
 * behind `run.progress`.
 */
export async function killRandomProcesses(scenario, run) {
  const [targetRandom, timingRandom] = [
    createActorRandom(scenario.seed, "targets"),
    createActorRandom(scenario.seed, "timing"),
  ];
  const foreignPids = new Set();
  for (let killCount = 0, taskIndex = 0; !run.injectionStopSignal.aborted;) {
    const releaseLimit =
      killCount === scenario.kills
        ? scenario.tasks
        : (scenario.tasks * killCount) / scenario.kills + scenario.concurrency / 2;
    while (taskIndex < Math.min(releaseLimit, scenario.tasks - 1)) releaseTask(scenario, taskIndex++);
    if (killCount === scenario.kills) return;
    await sleep(TICK_MS);
    const lag = scenario.kills * run.progress + 2 * scenario.concurrency - killCount;
    if (timingRandom.next() > Math.max(lag, 1) / 20) continue;
    const role = targetRandom.pick(TARGET_ROLES);
    if (role === "loop" && killCount >= scenario.kills * LOOP_KILL_FRACTION) continue;
    // Most processes are short-lived, so finding one with `role` can take several polls.
    const findTarget = () =>
      timingRandom.pick(
        listScenarioProcesses(scenario, foreignPids).filter((processInfo) => processInfo.role === role),
      );
    const target = await pollUntil(findTarget, { timeoutMs: role === "owner" ? 0 : 100, maxIntervalMs: 30 });
    if (!target) continue;
    signalProcess(target, "SIGKILL");
    run.logEvent(`kill ${role}`, target.commandLine);
    killCount++;
  }
}

/** Pushes commits that pass the tests to main from another clone. A push that loses a race is not retried. */
export async function pushExternalCommits(scenario, run) {
  const random = createActorRandom(scenario.seed, "outsider");
  const clone = join(scenario.scratchDirectory, "external");
  runGitCommand(scenario.dir, "clone", "-q", scenario.remote, clone);
  const script = `git fetch -q origin main && git reset -q --hard FETCH_HEAD && echo "$0" >> external.txt &&
    git add -A && git commit -qm "External commit $0" && git push -q origin HEAD:main && git rev-parse HEAD`;
  for (let commitNumber = 1; await waitForProgress(run, random, 5 / scenario.tasks); commitNumber++) {
    const { code, stdout } = await spawnProcess("sh", ["-c", script, String(commitNumber)], clone).exited;
    if (code !== 0) continue;
    run.externalCommits.push(stdout.trim());
    run.logEvent("external push", stdout.trim());
  }
}

export async function injectOutages(scenario, run) {
  const random = createActorRandom(scenario.seed, "outages");
  while (await waitForProgress(run, random, 25 / scenario.tasks)) {
    rmSync(scenario.remoteSymlink);
    run.logEvent("outage");
    await sleep(200 + random.nextInt(1500));
    symlinkSync(scenario.remote, scenario.remoteSymlink);
  }
}

export async function cancelRandomTasks(scenario, run) {
  const random = createActorRandom(scenario.seed, "cancels");
  while (await waitForProgress(run, random, 15 / scenario.tasks)) {
    const task = random.pick(run.tasks.filter(({ state, title }) => /doing|review/.test(state) && title !== "last"));
    if (!task) continue;
    run.cancelledIds.add(task.id);
    run.logEvent("cancel", task.id);
    await runOwnerCommand(scenario, run, "cancel", task.id);
  }
}

/**
 * Runs `git gc` and then `arc gc` at random intervals. `git gc` may fail on a held lock, so its exit code is only
 * logged.
 */
export async function runGarbageCollection(scenario, run) {
  const random = createActorRandom(scenario.seed, "collections");
  while (await waitForProgress(run, random, 40 / scenario.tasks)) {
    await run.machineReady;
    const { code, stderr } = await spawnProcess("git", ["gc", "--quiet"], scenario.root).exited;
    run.logEvent("git gc", `${code} ${stderr}`);
    await runOwnerCommand(scenario, run, "gc");
  }
}

/** Kills every process at once, and gives the launch records of the jobs the boot id of an earlier boot. */
export async function injectReboots(scenario, run) {
  const random = createActorRandom(scenario.seed, "reboots");
  const reboot = async () => {
    for (const processInfo of listScenarioProcesses(scenario)) signalProcess(processInfo, "SIGSTOP");
    await killTaggedProcesses(scenario.processTag);
    for (const path of globSync(join(scenario.root, ".radian/arc/runs/{*/attempts,trains}/*/jobs/*.pid")))
      writeFileSync(path, JSON.stringify({ boot_id: "earlier" }));
  };
  while ((await waitForProgress(run, random, 50 / scenario.tasks)) && run.progress < LOOP_KILL_FRACTION)
    await runMachineFault(run, "reboot", reboot);
}

/** Keeps the tmpfs of the repository, its remote and the checkouts full for a few seconds at a time. */
export async function injectFullDisks(scenario, run) {
  const random = createActorRandom(scenario.seed, "disk");
  const fillerPath = join(scenario.dir, "filler");
  const keepDiskFull = async () => {
    for (let tickCount = 10 + random.nextInt(30); tickCount > 0; tickCount--) {
      fillDisk(fillerPath);
      await sleep(100);
    }
    rmSync(fillerPath);
  };
  while (scenario.isDiskSmall && (await waitForProgress(run, random, 50 / scenario.tasks)))
    await runMachineFault(run, "full disk", keepDiskFull);
}

/** Runs `injectFault` after any earlier machine fault. The test starts no loop and no command until it has ended. */
function runMachineFault(run, event, injectFault) {
  run.machineReady = run.machineReady.then(() => {
    run.logEvent(event);
    return injectFault();
  });
  return run.machineReady;
}

/**
 * Unblocks the final task. Its cleanup is arc's last, and removes only git locks that are at least 5 s old, so this
 * first waits for existing locks to reach that age.
 */
export async function releaseFinalTask(scenario) {
  if (listGitLocks(scenario).length > 0) await sleep(5500);
  releaseTask(scenario, scenario.tasks - 1);
}

const releaseTask = ({ controlDirectory }, taskIndex) =>
  writeFileSync(join(controlDirectory, "released", String(taskIndex)), "");

/** Waits until `run.progress` has advanced by about `fraction`. Returns `false` if fault injection has stopped. */
async function waitForProgress(run, random, fraction) {
  const targetProgress = run.progress + 2 * Math.min(fraction, 0.2) * random.next();
  while (run.progress <= targetProgress && !run.injectionStopSignal.aborted) await sleep(100, run.injectionStopSignal);
  return !run.injectionStopSignal.aborted;
}
