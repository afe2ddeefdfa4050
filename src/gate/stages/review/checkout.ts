// Runs the reviewer in a checkout whose agent configuration is main's, because an agent obeys that configuration.

import { withGateCheckout } from "../../../checkouts/index.ts";
import type { GuardedResult } from "../../../checkouts/lease.ts";
import type { VerifyJob } from "../../../model/jobs.ts";
import type { MergeCandidate } from "../../candidate.ts";
import type { GateContext } from "../../context.ts";
import type { ReviewResponse } from "./response.ts";
import { runReviewerWithRetry } from "./reviewer.ts";

/** Matches the paths from which an agent loads instructions, settings, hooks, skills or servers. */
const AGENT_CONFIG_PATTERN =
  /(^|\/)((AGENTS|CLAUDE|GEMINI|CONTEXT)(\.\w+)?\.md|\.mcp\.json|opencode\.jsonc?|\.(agents|claude|codex|gemini|opencode))(\/|$)/i;

/** Returns the result of `runReviewerWithRetry` as `value`. `tampering` is set if the reviewer changed a control file. */
export async function reviewCandidate(
  gate: GateContext<VerifyJob>,
  candidate: MergeCandidate,
  briefPath: string,
  logName?: string,
): Promise<GuardedResult<ReviewResponse | string>> {
  const commit = await restoreAgentConfig(gate, candidate);
  return withGateCheckout(gate.job, gate.git, gate.signal, async (checkout) => {
    await checkout.loadCommit(commit);
    return checkout.withControlFileGuard(
      () => runReviewerWithRetry(gate, checkout, briefPath, logName),
      "the reviewer",
    );
  });
}

async function restoreAgentConfig({ git }: GateContext, { commit, mainSha }: MergeCandidate): Promise<string> {
  const replacements = (await git.history.listChangedPaths(mainSha, commit))
    .filter(({ path }) => AGENT_CONFIG_PATTERN.test(path))
    .map(({ path }) => ({ path, sourceCommit: mainSha }));
  if (replacements.length === 0) return commit;
  const tree = await git.history.replaceFiles(commit, replacements);
  const message = "Restore the agent configuration of the target branch";
  return git.history.createCommit({ tree, parents: [commit], message, temporary: true });
}
