import { withCommandRunner } from "../command-runner.ts";
import { createBrokenMainFailure, createCommandFailure } from "../failures.ts";
import type { StageDefinition } from "./definition.ts";

/** Runs the profile's `commands` on the candidate. After a failure, runs them on main to determine `red_main`. */
export const commandsStage: StageDefinition<"commands"> = {
  async findCachedResult({ job, git, passCache }, candidate) {
    const isCached = !job.rerun && passCache.hasPass(await git.history.getTreeId(candidate.commit));
    return isCached ? { commands: [], reused: true, red_main: false } : null;
  },

  evaluateCandidate(gate, { commit, mainSha }, saveVerdict) {
    return withCommandRunner(gate, async (runSuite) => {
      const { runs, createFailure } = await runSuite(commit, "commands", { isRerun: gate.job.rerun });
      const failure = createFailure?.(mainSha);
      if (failure?.cause === "control_files") return { verdict: null, failure };
      const mainResult = failure && (await runSuite(mainSha, "main"));
      const mainFailure = mainResult?.createFailure?.(mainSha);
      if (mainFailure?.cause === "control_files") return { verdict: null, failure: mainFailure };
      const main_run = mainResult?.runs.find(({ passed }) => !passed);
      return saveVerdict({ commands: runs, reused: runs.length === 0, red_main: mainFailure !== undefined, main_run });
    });
  },

  findFailure(job, { commands, red_main, main_run }, mainSha) {
    const failedRun = commands.find(({ passed }) => !passed);
    if (!failedRun) return null;
    const failure = createCommandFailure(job.dir, main_run ?? failedRun, mainSha);
    return red_main ? createBrokenMainFailure(failure) : failure;
  },
};
