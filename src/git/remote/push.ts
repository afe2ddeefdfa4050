import { isTransientRejection } from "../../model/remote-failures.ts";
import { type GitSettings, listSettingValues } from "../config/settings.ts";
import { loadGitSettings } from "../config/settings-loader.ts";
import type { GitContext } from "../context.ts";
import { createRemoteError, extractGitErrorMessage, RemoteUnreachableError } from "../process/errors.ts";
import type { GitResult } from "../process/run-git.ts";
import { runGitWithLockRetry } from "../process/stale-locks.ts";
import { toBranchRef } from "../ref-names.ts";
import type { PushResult, RefUpdate } from "./interface.ts";
import type { Transport } from "./transport.ts";
import { findLocalRemoteGitDir, listRemoteUrls } from "./urls.ts";

/** The remote authenticated the user and denied the push. */
const FORBIDDEN_PATTERN =
  /error: 403|HTTP 403|Authorization error|Permission to .* denied|not allowed to push|read.only|access denied|not enabled/i;
/** An LFS upload failed for a reason that a retry cannot fix. */
const LFS_REFUSAL_PATTERN = /missing or corrupt local objects|Unable to find source|quota|exceeded its LFS budget/i;
/** One side of the transfer was killed. Git reports that as a rejection, although the remote refused nothing. */
const INTERRUPTED_TRANSFER_PATTERN = /died of signal (9|15)\b|early EOF|eof before pack header/;
/** The branch moved between the remote's ref advertisement and its update. */
export const CONCURRENT_REF_UPDATE_PATTERN =
  /but expected|reference already exists|incorrect old value|unable to resolve reference/;

const TEMPORARY_REMOTE_NAME = "arc-push";
const PUSH_FLAGS = ["--porcelain", "--no-verify", "--no-follow-tags", "--recurse-submodules=no"];

export async function pushRefUpdates(
  context: GitContext,
  updates: RefUpdate[],
  { dryRun, listAllTips }: { dryRun: boolean; listAllTips: Transport["listAllTips"] },
): Promise<PushResult[]> {
  const settings = await loadGitSettings(context);
  const localGitDir = findLocalRemoteGitDir(context, settings);
  const target = selectPushTarget(context, settings);
  const args = [
    "push",
    ...PUSH_FLAGS,
    ...(dryRun ? ["--dry-run"] : []),
    // The receiving side would start maintenance that outlives the push.
    ...(localGitDir ? ["--receive-pack=git -c receive.autogc=false receive-pack"] : []),
    ...updates.map(({ branch, expected }) => `--force-with-lease=${toBranchRef(branch)}:${expected ?? ""}`),
    "--",
    target.name,
    ...updates.map(({ branch, to }) => `${to ?? ""}:${toBranchRef(branch)}`),
  ];
  const result = await runGitWithLockRetry(
    context,
    args,
    { isRemote: true, acceptedExitCodes: "any", settings: target.settings },
    localGitDir,
  );
  if (result.code === 0 || dryRun || listRemoteUrls(context, settings, "push").length === 1) {
    return updates.map(({ branch }) => parsePushResult(context, branch, result));
  }
  // The push failed for at least one of several URLs, so the state of the fetch URL decides.
  const tips = await listAllTips();
  return updates.map(({ branch, to }) => {
    if ((tips.get(branch) ?? null) === to) return { status: "ok" };
    const pushResult = parsePushResult(context, branch, result);
    return pushResult.status === "ok" ? classifyPushFailure(context, "push", result) : pushResult;
  });
}

/**
 * Returns the remote name and the settings for a push. A push updates the local refs that the remote's refspecs map
 * to. In a mirror those are the owner's branches, so the target is then a copy of the remote without refspecs.
 */
function selectPushTarget(
  { options: { remote } }: GitContext,
  settings: GitSettings,
): { name: string; settings: string[] } {
  const keyPrefix = `remote.${remote}.`;
  const mapsToBranches = listSettingValues(settings, `${keyPrefix}fetch`).some((refspec) =>
    /:(?!refs\/remotes\/)/.test(refspec),
  );
  if (!mapsToBranches) return { name: remote, settings: [`${keyPrefix}mirror=false`] };
  const copiedSettings = ["url", "pushurl", "receivepack", "proxy", "vcs"].flatMap((key) =>
    listSettingValues(settings, keyPrefix + key).map((value) => `remote.${TEMPORARY_REMOTE_NAME}.${key}=${value}`),
  );
  return { name: TEMPORARY_REMOTE_NAME, settings: copiedSettings };
}

/** Handles a failure that names no branch: returns `refused` if it is permanent, and throws otherwise. */
export function classifyPushFailure({ options }: GitContext, command: string, result: GitResult): PushResult {
  const isPermanent = FORBIDDEN_PATTERN.test(result.stderr) || LFS_REFUSAL_PATTERN.test(result.stdout + result.stderr);
  if (!isPermanent) throw createRemoteError(command, options, result);
  return { status: "refused", message: extractGitErrorMessage(result) };
}

function parsePushResult(context: GitContext, branch: string, result: GitResult): PushResult {
  const ref = toBranchRef(branch);
  const rows = result.stdout
    .split("\n")
    .map((line) => line.split("\t"))
    .filter(([, refspec]) => refspec?.endsWith(`:${ref}`));
  const [flag, , summary = ""] = rows.find(([rowFlag]) => rowFlag === "!") ?? rows[0] ?? [];
  if (flag === undefined || summary.startsWith("[remote failure]")) return classifyPushFailure(context, "push", result);
  if (flag !== "!") return { status: "ok" };
  const refErrorLines = result.stderr.split("\n").filter((line) => line.includes(`'${ref}'`));
  if (summary.includes("(stale info)") || CONCURRENT_REF_UPDATE_PATTERN.test([summary, ...refErrorLines].join())) {
    return { status: "stale" };
  }
  if (INTERRUPTED_TRANSFER_PATTERN.test(result.stderr)) throw createRemoteError("push", context.options, result);
  const message = extractGitErrorMessage({ ...result, stderr: `${result.stderr}\n${summary}` });
  if (isTransientRejection(message)) throw new RemoteUnreachableError(context.options, message);
  return { status: "refused", message };
}
