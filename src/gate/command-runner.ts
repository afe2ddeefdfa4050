import { withGateCheckout } from "../checkouts/index.ts";
import type { CommandRun } from "../model/command-run.ts";
import { ArcError } from "../model/errors.ts";
import { getGateCommands } from "../model/flow.ts";
import type { GateJob } from "../model/jobs.ts";
import type { GateFailure } from "../model/records.ts";
import type { GateContext } from "./context.ts";
import { createCommandFailure, createControlFilesFailure } from "./failures.ts";
import { runSuiteWithRetries, type SuiteRun } from "./suite-run.ts";

/** The result of running the job's commands on one tree. */
export interface CommandSuiteResult {
  /** Empty if the tree was in the pass cache. */
  runs: CommandRun[];
  /** `null` if the commands passed. `mainSha` is the commit that the task's change was merged into. */
  createFailure: ((mainSha: string) => GateFailure) | null;
  /** True if the failure is not final, because `defersRetries` postponed its retries. */
  hasDeferredRetries?: boolean;
}

export interface CommandSuiteOptions {
  /** If true, the pass cache is not read. */
  isRerun?: boolean;
  /** If true, a failure is not retried until a later call for the same tree omits this option. */
  defersRetries?: boolean;
}

/** Runs the commands on `commit`, with `logPrefix` in the log file names. */
export type CommandSuiteRunner = (
  commit: string,
  logPrefix: string,
  options?: CommandSuiteOptions,
) => Promise<CommandSuiteResult>;

const CACHED_PASS: SuiteRun = { runs: [], tampering: null };

/**
 * Leases one checkout for the duration of `callback`. The runner that `callback` receives memoizes its result for each
 * tree.
 */
export function withCommandRunner<T>(
  gate: GateContext,
  callback: (runSuite: CommandSuiteRunner) => Promise<T>,
): Promise<T> {
  const { job, git, signal, passCache } = gate;
  const commands = getGateCommands(job);
  const suiteRunsByTree = new Map<string, SuiteRun>();
  return withGateCheckout(job, git, signal, (checkout) =>
    callback(async (commit, logPrefix, { isRerun = false, defersRetries = false } = {}) => {
      const tree = await git.history.getTreeId(commit);
      if (!suiteRunsByTree.has(tree) && !isRerun && passCache.hasPass(tree)) suiteRunsByTree.set(tree, CACHED_PASS);
      const earlierRun = suiteRunsByTree.get(tree);
      if (earlierRun && (defersRetries || !earlierRun.runRetries)) return toCommandSuiteResult(job, earlierRun);
      const suiteRun = await (earlierRun?.runRetries?.() ??
        runSuiteWithRetries(gate, checkout, { commit, commands, logPrefix, defersRetries }));
      suiteRunsByTree.set(tree, suiteRun);
      const result = toCommandSuiteResult(job, suiteRun);
      passCache.recordResult(tree, result.createFailure === null, result.runs, checkout.worktree.path);
      return result;
    }),
  );
}

function toCommandSuiteResult(job: GateJob, { runs, tampering, runRetries }: SuiteRun): CommandSuiteResult {
  // Running git is unsafe after a failed restore, so a train must stop instead of bisecting.
  if (tampering?.restored === false && job.kind === "train") throw new ArcError("io", tampering.reason);
  if (tampering) return { runs, createFailure: (mainSha) => createControlFilesFailure(tampering, mainSha) };
  const failedRun = runs.find(({ passed }) => !passed);
  return {
    runs,
    createFailure: failedRun ? (mainSha) => createCommandFailure(job.dir, failedRun, mainSha) : null,
    hasDeferredRetries: runRetries !== undefined,
  };
}
