import { toBranchRef } from "../git/index.ts";
import { ArcError } from "../model/errors.ts";
import type { AttemptFinished } from "../model/records.ts";
import { AttemptError, type BranchContext } from "./context.ts";
import { hasIntermediateContent, resolveUnpushedRange, squashUnpushedCommits } from "./squash.ts";
import { mergeRemoteTip } from "./tips.ts";

const MAX_PUSH_ATTEMPTS = 3;
/** Matches the message of a remote that detected a secret, which may be in a commit message. */
const SECRET_REFUSAL_PATTERN = /secret|credential|leak/i;

/** The remote rejected the push with `message` while the branch was at `remoteSha`. */
interface PushRefusal {
  message: string;
  remoteSha: string | null;
}

export interface PushContext extends BranchContext {
  /** Updated before each push, so that it names the commit to push again if the remote is unreachable. */
  partialRecord: Pick<AttemptFinished, "base_sha" | "head_sha" | "replaces_sha" | "saved_ref">;
}

/**
 * Pushes `validatedSha` to the task's branch, merged with any commits that others pushed there. `lastRemoteSha` is
 * the branch's remote tip at the last fetch. On a fleet runner, only updates `partialRecord`: the relay pushes.
 */
export async function pushTaskBranch(
  context: PushContext,
  validatedSha: string,
  lastRemoteSha: string | null,
): Promise<void> {
  const refusal = await mergeAndPush(context, validatedSha, lastRemoteSha);
  const finalRefusal = refusal && (await pushRewrittenHistory(context, validatedSha, refusal));
  if (!finalRefusal) return;
  const { config, branch } = context.job;
  throw new AttemptError("branch", `${config.repository.remote} refused ${branch}: ${finalRefusal.message}`);
}

/**
 * After `refusal`, squashes the unpushed commits and pushes again, if that omits something which the remote may have
 * refused. Returns `null` if the push succeeds. Otherwise restores the branch to `headSha`, and returns the last refusal.
 */
async function pushRewrittenHistory(
  context: PushContext,
  headSha: string,
  refusal: PushRefusal,
): Promise<PushRefusal | null> {
  const { job, git, partialRecord } = context;
  const ref = toBranchRef(job.branch);
  const baseSha = partialRecord.base_sha;
  if (!baseSha || (await git.refs.resolveRef(ref)) !== headSha) return refusal;
  const range = await resolveUnpushedRange(git, { baseSha, headSha }, refusal.remoteSha);
  let lastRefusal = refusal;
  for (const keepsMessages of [true, false]) {
    const mayHelp = keepsMessages
      ? await hasIntermediateContent(git, range)
      : SECRET_REFUSAL_PATTERN.test(lastRefusal.message);
    if (!mayHelp) continue;
    const { squashedSha, savedRef } = await squashUnpushedCommits(context, range, keepsMessages);
    partialRecord.saved_ref = savedRef;
    const nextRefusal = await mergeAndPush(context, squashedSha, lastRefusal.remoteSha);
    if (!nextRefusal) return null;
    await git.refs.updateRefs([{ ref, to: headSha, expected: squashedSha }]);
    lastRefusal = nextRefusal;
  }
  return lastRefusal;
}

/** Returns `null` unless the remote refuses the push. */
async function mergeAndPush(
  context: PushContext,
  validatedSha: string,
  lastRemoteSha: string | null,
): Promise<PushRefusal | null> {
  const { job, git, partialRecord } = context;
  const { branch } = job;
  let expectedSha = lastRemoteSha;
  for (let pushCount = 0; pushCount < MAX_PUSH_ATTEMPTS; pushCount++) {
    const headSha = expectedSha ? await mergeRemoteTip(context, validatedSha, expectedSha) : validatedSha;
    if (!headSha)
      throw new AttemptError("delivery", `commits pushed to ${branch} meanwhile conflict with the worker's`);
    partialRecord.head_sha = headSha;
    if (job.runner) partialRecord.replaces_sha = expectedSha;
    if (job.runner || headSha === expectedSha) return null;
    const [result] = await git.remote.pushBranches([{ branch, to: headSha, expected: expectedSha }]);
    if (result?.status === "ok") return null;
    if (result?.status === "refused") return { message: result.message, remoteSha: expectedSha };
    expectedSha = (await git.remote.fetchBranches([branch])).get(branch) ?? null;
  }
  throw new ArcError("io", `cannot push ${branch}: its remote tip changed during each of ${MAX_PUSH_ATTEMPTS} pushes`);
}
