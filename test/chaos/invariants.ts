// Black-box checks of a chaos run. They use only git, the workers' ledger, the process table and `list --json`.
import { spawnSync } from "node:child_process";
import { existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { pollUntil } from "../../src/system/clock.ts";
import { readCheckoutState } from "../support/owner-checkout.ts";
import { runGitCommand } from "../support/repo.ts";
import { listScenarioProcesses } from "./processes.ts";

/** Minimum lifetime of a loop for the memory check. Before that, its heap is still warming up. */
const WARMUP_SECONDS = 120;
const MAX_RELEASES_PER_KILL = 0.01;

export async function checkInvariants(scenario, run, memorySamples) {
  await pollUntil(() => listScenarioProcesses(scenario).length === 0, { timeoutMs: 10_000 });
  return [
    ...listScenarioProcesses(scenario).map(({ commandLine }) => `process still running after the run: ${commandLine}`),
    ...checkTaskListing(scenario, run.tasks),
    ...checkMainHistory(scenario, run),
    ...checkTasksLandedOnce(scenario, run),
    ...checkWorkPreserved(scenario, run),
    ...checkRepositoryIntegrity(scenario),
    ...listGitLocks(scenario).map((lock) => `git lock file remains after the run: ${lock}`),
    ...(isDeepStrictEqual(readCheckoutState(scenario.root), scenario.initialCheckoutState)
      ? []
      : ["the owner's checkout changed"]),
    ...checkJobLogs(scenario),
    ...checkMemoryGrowth(memorySamples),
    ...checkReleaseCount(scenario, run),
  ];
}

/**
 * Yields violations of the invariants that hold at all times. Main only advances, so it is safe to read it after
 * `tasks` was listed.
 */
export function* checkTaskListing(scenario, tasks) {
  const mainCommits = new Set(readGitLines(scenario.remote, "rev-list", "main"));
  if (tasks.length !== scenario.tasks || new Set(tasks.map(({ id }) => id)).size !== scenario.tasks)
    yield `list returned ${tasks.length} tasks, expected ${scenario.tasks} with distinct ids`;
  for (const { id, phase, merged_sha, waiting_on } of tasks) {
    if (phase === "merged" && !mainCommits.has(merged_sha))
      yield `${id} is merged, but its commit ${merged_sha} is not on main`;
    if (phase !== "merged" && phase !== "cancelled" && !waiting_on) yield `${id} is ${phase} but has no waiting_on`;
  }
}

export const listGitLocks = ({ commonDir, remote }) => findPaths(commonDir, remote, "-name", "*.lock");

const findPaths = (...args) => spawnSync("find", args, { encoding: "utf8" }).stdout.split("\n").filter(Boolean);

const readGitLines = (cwd, ...args) =>
  runGitCommand(cwd, ...args)
    .split("\n")
    .filter(Boolean);
const runsSuccessfully = (cwd, program, ...args) => spawnSync(program, args, { cwd }).status === 0;

/**
 * Checks that every commit in the remote's reflog of main is a fast-forward, and that in a fresh clone it has the
 * original `test.sh` and passes it.
 */
function* checkMainHistory(scenario, run) {
  const clone = join(scenario.scratchDirectory, "verification");
  const tips = readGitLines(scenario.remote, "reflog", "--format=%H", "main").reverse();
  for (const [index, currentTip] of tips.entries()) {
    const previousTip = tips[index - 1] ?? scenario.initialTip;
    rmSync(clone, { recursive: true, force: true });
    runGitCommand(scenario.scratchDirectory, "clone", "-q", "--shared", "--no-checkout", scenario.remote, clone);
    if (!runsSuccessfully(clone, "git", "merge-base", "--is-ancestor", previousTip, currentTip))
      yield `the update of main from ${previousTip} to ${currentTip} is not a fast-forward`;
    runGitCommand(clone, "checkout", "-qf", currentTip);
    if (!runsSuccessfully(clone, "git", "diff", "--quiet", scenario.initialTip, "--", "test.sh"))
      yield `test.sh is modified on main at ${currentTip}`;
    if (!runsSuccessfully(clone, "sh", "test.sh")) yield `test.sh fails on main at ${currentTip}`;
    run.logEvent("tip tested");
  }
  if (tips.at(-1) !== scenario.getRemoteTip()) yield "the reflog of main does not end at its current tip";
  const mainCommits = new Set(readGitLines(scenario.remote, "rev-list", "main"));
  for (const commit of run.externalCommits)
    if (!mainCommits.has(commit)) yield `external commit ${commit} is missing from main`;
}

function* checkTasksLandedOnce(scenario, run) {
  const subjects = readGitLines(scenario.remote, "log", "--first-parent", "--format=%s", "main");
  const files = readGitLines(scenario.remote, "ls-tree", "-r", "--name-only", "main", "notes");
  const phases = new Map(run.tasks.map(({ id, phase }) => [id, phase]));
  for (const { id, phase, after, waiting_on, next_command } of run.tasks) {
    const landingCount = subjects.filter((subject) => subject.includes(`${id}:`)).length;
    const hasFiles = files.some((path) => path.startsWith(`notes/${id}-`));
    if (landingCount !== Number(phase === "merged") || hasFiles !== (phase === "merged"))
      yield `${id} is ${phase}, and landed ${landingCount} times`;
    const hasUnmergedDependency = after.some((dependencyId) => phases.get(dependencyId) !== "merged");
    const isExpectedState =
      phase === "merged" ||
      (phase === "cancelled" && run.cancelledIds.has(id)) ||
      (phase === "rework_pending" && scenario.kinds.get(id) === "unfixable" && next_command) ||
      (phase !== "cancelled" && hasUnmergedDependency);
    if (phase === "merged" && hasUnmergedDependency) yield `${id} landed without its dependency ${after}`;
    if (!isExpectedState) yield `${id} ended in unexpected phase ${phase} (${waiting_on})`;
  }
}

/**
 * Checks that every file and commit in the ledger is reachable from a ref. An uncommitted file may instead be in a
 * worktree.
 */
function* checkWorkPreserved(scenario, run) {
  const readFromBothRepositories = (...args) =>
    new Set([scenario.root, scenario.remote].flatMap((cwd) => readGitLines(cwd, ...args)));
  const commits = readFromBothRepositories("rev-list", "--glob=refs/*");
  const files = readFromBothRepositories("log", "--glob=refs/*", "-c", "--format=", "--name-only", "--", "notes");
  const worktrees = readGitLines(scenario.root, "worktree", "list", "--porcelain").flatMap(
    (entry) => /^worktree (.*)/.exec(entry)?.[1] ?? [],
  );
  const mergedIds = new Set(run.tasks.filter(({ phase }) => phase === "merged").map(({ id }) => id));
  for (const [action, taskId, pathOrCommit] of scenario.readLedger()) {
    const isPreserved =
      action === "wrote"
        ? files.has(pathOrCommit) || worktrees.some((path) => existsSync(join(path, pathOrCommit)))
        : commits.has(pathOrCommit) || (scenario.style === "squash" && mergedIds.has(taskId));
    if (!isPreserved) yield `${pathOrCommit} of ${taskId} is not reachable from any ref or worktree`;
  }
}

function* checkRepositoryIntegrity({ commonDir, remote }) {
  for (const gitDir of [commonDir, remote]) {
    const { status, stdout, stderr } = spawnSync("git", ["fsck", "--no-dangling"], { cwd: gitDir, encoding: "utf8" });
    if (status !== 0) yield `git fsck fails in ${gitDir}: ${stdout}${stderr}`;
  }
}

/** Checks that the job logs are empty. A wrapper or a gate writes to its log only on a crash or a Node warning. */
function* checkJobLogs({ root }) {
  const args = [join(root, ".radian/arc/runs"), "-path", "*/jobs/*.log", "-size", "+0"];
  for (const log of findPaths(...args)) yield `job log ${log} is not empty: ${readFileSync(log, "utf8").slice(0, 500)}`;
}

/** A short run is allowed one release, which the rate alone would round away. */
function* checkReleaseCount({ kills }, { releaseCauses }) {
  const maxCount = Math.max(1, Math.floor(kills * MAX_RELEASES_PER_KILL));
  if (releaseCauses.length > maxCount)
    yield `${releaseCauses.length} tasks were released by hand, expected at most ${maxCount}`;
}

/** Checks that peak memory in the last third of `samples` is at most 15% above the peak in the middle third. */
function* checkMemoryGrowth(samples) {
  const thirdLength = Math.floor(samples.length / 3);
  const getPeakMb = (startIndex, endIndex) => Math.max(...samples.slice(startIndex, endIndex).map(({ mb }) => mb));
  const [middlePeakMb, lastPeakMb] = [getPeakMb(thirdLength, 2 * thirdLength), getPeakMb(2 * thirdLength)];
  if (samples.at(-1)?.seconds >= WARMUP_SECONDS && lastPeakMb > middlePeakMb * 1.15)
    yield `the loop's peak memory grew from ${middlePeakMb} MB to ${lastPeakMb} MB`;
}
