import { randomUUID } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { runGitCommand } from "../support/repo.ts";
import { waitUntil } from "../support/scratch.ts";
import {
  countLandingCommits,
  createPlanInProcess,
  createPreloadEnvironment,
  listFilesOnMain,
  listProjectProcesses,
  readNonEmptyLines,
  SERVE_UNTIL_IDLE_ARGS,
} from "./support.ts";

export const LONG_TIMEOUT_OPTIONS = { timeout: 400_000 };

/**
 * Returns the `env` that makes the arc subcommand `targetCommand` crash at step number `step`, counted from the step
 * described by `anchor`. `readCrashLocation` returns the description of that step, or `null` if the command had fewer steps.
 */
export function createCrashPoint(project, targetCommand, step, anchor = "") {
  const crashFile = join(project.dir, `crash-${randomUUID()}`);
  const env = {
    ...createPreloadEnvironment("crash-at-step.cjs"),
    ARC_TEST_CRASH_COMMAND: targetCommand,
    ARC_TEST_CRASH_STEP: step,
    ARC_TEST_CRASH_ANCHOR: anchor,
    ARC_TEST_CRASH_FILE: crashFile,
  };
  return { env, readCrashLocation: () => (existsSync(crashFile) ? readFileSync(crashFile, "utf8") : null) };
}

/** Returns `killAtEachStep` options that verify the task with `start`, and then land it with `merge`. */
export const createManualMergeOptions = (project) => ({
  auto: "off",
  prepareTask: (id) => project.runArcExpectingSuccess(["start", id]),
  getArgs: (id) => ["merge", id],
});

/**
 * Creates a task, kills `targetCommand` at step number `step` (see `createCrashPoint`), and asserts that the task lands
 * exactly once. Returns the description of the step, or `null` if the command had fewer steps.
 */
export async function killAtStep(
  project,
  targetCommand,
  { step = 1, anchor, auto = "merge", prepareTask = () => {}, getArgs = () => SERVE_UNTIL_IDLE_ARGS },
) {
  const runLogPath = join(project.dir, `runs-${randomUUID()}`);
  const [id] = await createPlanInProcess(
    project,
    { a: `echo $ARC_ATTEMPT > $ARC_ATTEMPT; echo $ARC_ATTEMPT >> ${runLogPath}` },
    auto,
  );
  prepareTask(id);
  const { env, readCrashLocation } = createCrashPoint(project, targetCommand, step, anchor);
  if ((await project.spawn(getArgs(id), { env }).exited) !== 0) project.runArcExpectingSuccess(getArgs(id));
  const location = readCrashLocation();
  if (!location) return null;

  const context = `${targetCommand} killed ${location} (step ${step})`;
  if (project.getTaskState(id) !== "done.merged" || project.readTaskRecord(id).cleanup_pending) project.runUntilIdle();
  expect([project.getTaskState(id), countLandingCommits(project, id)], context).toEqual(["done.merged", 1]);
  expect(listFilesOnMain(project), context).toEqual(expect.arrayContaining(readNonEmptyLines(runLogPath)));
  if (targetCommand !== "work") expect(readNonEmptyLines(runLogPath), context).toHaveLength(1);
  for (const repo of [project.root, project.remote])
    expect(runGitCommand(repo, "branch", "-l", "work/*"), context).toBe("");
  await waitUntil(() => listProjectProcesses(project).length === 0);
  return location;
}

/** Calls `killAtStep` for each description in `requiredSteps`, and under `npm run test:long` then for every step. */
export async function killAtEachStep(project, targetCommand, requiredSteps, options = {}) {
  for (const anchor of requiredSteps)
    expect(await killAtStep(project, targetCommand, { ...options, anchor })).toBe(anchor);
  if (!process.env.ARC_TEST_LONG) return;
  for (let step = 1; await killAtStep(project, targetCommand, { ...options, step }); step++);
}
