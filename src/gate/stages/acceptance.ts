import { withGateCheckout } from "../../checkouts/index.ts";
import type { CommandRun } from "../../model/command-run.ts";
import type { VerifyJob } from "../../model/jobs.ts";
import {
  createBrokenMainFailure,
  createCheckFailure,
  createCommandFailure,
  createControlFilesFailure,
} from "../failures.ts";
import { runSuiteWithRetries, type SuiteOptions, type SuiteRun } from "../suite-run.ts";
import type { StageDefinition } from "./definition.ts";

/**
 * Runs the task's checks on the candidate, and then on main to find those that prove nothing. A check is expected to
 * fail on main, so only a failure of `checkouts.setup` can be `red_main`.
 */
export const acceptanceStage: StageDefinition<"acceptance"> = {
  evaluateCandidate(gate, { commit, mainSha }, saveVerdict) {
    const { job, git, signal } = gate;
    const checks = job.checks ?? [];
    return withGateCheckout(job, git, signal, async (checkout) => {
      const runOnMain = (options: Pick<SuiteOptions, "commands" | "isFailureExpected">): Promise<SuiteRun> =>
        runSuiteWithRetries(gate, checkout, { commit: mainSha, logPrefix: "acceptance-main", ...options });
      const { runs, tampering } = await runSuiteWithRetries(gate, checkout, {
        commit,
        commands: checks,
        logPrefix: "acceptance",
      });
      if (tampering) return { verdict: null, failure: createControlFilesFailure(tampering, mainSha) };
      const failedRun = findFailedRun(runs);
      const details = { commands: runs, red_main: false, passing_on_main: [] };
      if (failedRun && isCheckRun(job, failedRun)) return saveVerdict(details);

      const mainRun = await runOnMain(failedRun ? { commands: [] } : { commands: checks, isFailureExpected: true });
      if (mainRun.tampering) return { verdict: null, failure: createControlFilesFailure(mainRun.tampering, mainSha) };
      if (failedRun) return saveVerdict({ ...details, red_main: findFailedRun(mainRun.runs) !== undefined });
      const passesOnMain = (checkCommand: string): boolean =>
        mainRun.runs.some(({ line, passed }) => passed && line === checkCommand);
      return saveVerdict({ ...details, passing_on_main: checks.filter(passesOnMain) });
    });
  },

  findFailure(job, { commands, red_main }, mainSha) {
    const failedRun = findFailedRun(commands);
    if (!failedRun) return null;
    if (isCheckRun(job, failedRun)) return createCheckFailure(job.dir, failedRun, mainSha);
    const setupFailure = createCommandFailure(job.dir, failedRun, mainSha);
    return red_main ? createBrokenMainFailure(setupFailure) : setupFailure;
  },
};

const findFailedRun = (runs: CommandRun[]): CommandRun | undefined => runs.find(({ passed }) => !passed);

const isCheckRun = ({ checks = [] }: VerifyJob, { line }: CommandRun): boolean => checks.includes(line);
