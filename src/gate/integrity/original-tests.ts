// Runs main's version of edited tests on a tree that holds the change of one task or of several.

import { withGateCheckout } from "../../checkouts/index.ts";
import type { FileReplacement, Git } from "../../git/index.ts";
import { withStageSlot } from "../../jobs/stage-queue.ts";
import { ArcError } from "../../model/errors.ts";
import { getGateCommands } from "../../model/flow.ts";
import type { GateFailure } from "../../model/records.ts";
import { createTestChange, type TestChange } from "../../model/test-changes.ts";
import { abbreviateSha } from "../../model/text.ts";
import type { GateContext } from "../context.ts";
import { createCommandFailure, createControlFilesFailure } from "../failures.ts";
import { runSuiteWithRetries } from "../suite-run.ts";
import type { OriginalFile } from "./classifier.ts";

/** A larger file is restored truncated, so the run fails and the change is not accepted. */
const MAX_SOURCE_BYTES = 16 * 2 ** 20;

/** `duplicateCount` is the number of tests that the file has in both main's version and the task's. */
type OriginalVersion = FileReplacement & { duplicateCount?: number };

export interface OriginalTestRun {
  mainSha: string;
  commit: string;
  /** The `originalFiles` of each task in `commit`. */
  files: OriginalFile[];
}

export interface OriginalTestFailure {
  /** The command that failed with main's version of the tests. */
  command?: string;
  failure?: GateFailure;
  /** Set if the commands passed, but ran more tests than with the edited version. */
  testCounts?: { original: number; edited: number };
}

/**
 * Runs the job's commands, and the acceptance checks that name one of `files`, once on `commit` with `files` restored
 * from `mainSha`. Returns `null` if they pass, and no fewer tests passed on `commit` itself. Acquires a
 * slot of the `commands` stage, so the caller must not hold one.
 */
export async function runOriginalTests(gate: GateContext, run: OriginalTestRun): Promise<OriginalTestFailure | null> {
  const { job, git, signal } = gate;
  const { checks = [], rerun = false } = job.kind === "verify" ? job : {};
  const affectedChecks = checks.filter((checkCommand) => run.files.some(({ path }) => checkCommand.includes(path)));
  if (run.files.length === 0 || getGateCommands(job).length + affectedChecks.length === 0) return null;
  const replacements: OriginalVersion[] = [];
  for (const file of new Map(run.files.map((entry) => [entry.path, entry])).values())
    replacements.push(await getOriginalVersion(git, run, file));
  const tree = await git.history.replaceFiles(run.commit, replacements);
  const duplicateCount = replacements.reduce((sum, { duplicateCount = 0 }) => sum + duplicateCount, 0);
  const gateCommands = !rerun && gate.passCache.hasPass(tree) ? [] : getGateCommands(job);
  const commands = [...gateCommands, ...affectedChecks];
  if (commands.length === 0) return compareTestCounts(gate, tree, run.commit, duplicateCount);
  const message = "Restore the tests of the target branch";
  const commit = await git.history.createCommit({ tree, parents: [run.commit], message, temporary: true });
  const { failedRun, tampering } = await withStageSlot(job, "commands", signal, () =>
    withGateCheckout(job, git, signal, async (checkout) => {
      const options = { commit, commands, logPrefix: `original-tests-${abbreviateSha(run.commit)}` };
      const { runs, tampering } = await runSuiteWithRetries(gate, checkout, options);
      const failedRun = runs.find(({ passed }) => !passed);
      const gateRuns = runs.filter((commandRun) => !commandRun.is_setup).slice(0, gateCommands.length);
      if (!tampering && (failedRun || gateRuns.length > 0))
        gate.passCache.recordResult(tree, !failedRun, gateRuns, checkout.worktree.path);
      return { failedRun, tampering };
    }),
  );
  // Running git is unsafe after a failed restore, so a train must stop instead of retrying with fewer members.
  if (tampering?.restored === false && job.kind === "train") throw new ArcError("io", tampering.reason);
  if (tampering) return { failure: createControlFilesFailure(tampering, run.mainSha) };
  if (!failedRun) return compareTestCounts(gate, tree, run.commit, duplicateCount);
  return { command: failedRun.line, failure: createCommandFailure(job.dir, failedRun, run.mainSha) };
}

/** An edit to a test's support code can keep tests from running in more ways than its text reveals. */
async function compareTestCounts(
  { git, passCache }: GateContext,
  originalTree: string,
  commit: string,
  duplicateCount: number,
): Promise<OriginalTestFailure | null> {
  const restored = passCache.getTestCount(originalTree);
  const original = restored === null ? null : restored - duplicateCount;
  const edited = passCache.getTestCount(await git.history.getTreeId(commit));
  return original !== null && edited !== null && edited < original ? { testCounts: { original, edited } } : null;
}

async function getOriginalVersion(
  { history }: Git,
  { mainSha, commit }: OriginalTestRun,
  { path, isPartial }: OriginalFile,
): Promise<OriginalVersion> {
  if (!isPartial) return { path, sourceCommit: mainSha };
  const { countDuplicatedDoctests, restoreTestParts } = await import("./classifier.ts");
  const [originalContent, currentContent] = await Promise.all([
    history.readFile(mainSha, path, MAX_SOURCE_BYTES),
    history.readFile(commit, path, MAX_SOURCE_BYTES),
  ]);
  if (!currentContent) return { path, sourceCommit: commit };
  const sources = [originalContent?.text ?? "", currentContent.text] as const;
  return { path, text: restoreTestParts(path, ...sources), duplicateCount: countDuplicatedDoctests(path, ...sources) };
}

/** Returns `changes` with the result of `runOriginalTests` applied to each edited test. */
export const applyOriginalTestResult = (changes: TestChange[], result: OriginalTestFailure | null): TestChange[] =>
  changes.map((change) => {
    if (change.kind !== "test_edited") return change;
    if (!result) return { ...change, accepted: true };
    const { command, testCounts } = result;
    const { path, subject } = change;
    return testCounts
      ? createTestChange("tests_dropped", path, {
          subject,
          before: `${testCounts.original}`,
          after: `${testCounts.edited}`,
        })
      : createTestChange("original_test_failed", path, { subject, before: command });
  });
