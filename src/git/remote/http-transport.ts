import { once } from "node:events";
import { getErrorCode, getErrorMessage, isArcError } from "../../model/errors.ts";
import { isTransientRejection } from "../../model/remote-failures.ts";
import { startSuspendAwareTimeout } from "../../system/clock.ts";
import type { GitSettings } from "../config/settings.ts";
import { loadGitSettings } from "../config/settings-loader.ts";
import type { GitContext } from "../context.ts";
import { getGitEnvironment } from "../context.ts";
import { loadIsomorphicModule } from "../in-process.ts";
import type { CredentialHelper, HttpRemote } from "../isomorphic/http-remote.ts";
import { createGitAbortError, createRemoteError, GitTimeoutError, RemoteUnreachableError } from "../process/errors.ts";
import { runGit } from "../process/run-git.ts";
import { BRANCH_REF_PREFIX, getFetchedTipRef, isObjectId, parseBranchRef, toTrackingRef } from "../ref-names.ts";
import { listRefs, resolveRef, updateRefs } from "../refs/operations.ts";
import { assertIsomorphicCompatible } from "./http-compatibility.ts";
import type { BranchTips, PushResult, RefUpdate } from "./interface.ts";
import { CONCURRENT_REF_UPDATE_PATTERN } from "./push.ts";
import { type Transport, toBranchTips } from "./transport.ts";
import { listRemoteUrls, type TransferDirection } from "./urls.ts";

/** Settings and variables that change how a remote is reached. isomorphic-git ignores them. */
const TRANSPORT_SETTING_PATTERN = /^(http\.|url\.|remote\..*\.(proxy|vcs)$|push\.(pushoption|gpgsign)$)/;
const TRANSPORT_VARIABLE_PATTERN = /^((https?|all)_proxy|GIT_SSL_\w+)$/i;

/** Returns the transport that reaches a plain http(s) remote with isomorphic-git, and any other with `fallback`. */
export function createHttpTransport(context: GitContext, fallback: Transport): Transport {
  const runOperation = async <T>(
    command: "ls-remote" | "fetch" | "push",
    overHttp: (remote: HttpRemote) => Promise<T>,
    withFallback: () => Promise<T>,
  ): Promise<T> => {
    const settings = await loadGitSettings(context);
    assertIsomorphicCompatible(context.repository, settings);
    const url = findPlainHttpUrl(context, settings, command === "push" ? "push" : "fetch");
    return url ? withHttpRemote(context, { command, url }, overHttp) : withFallback();
  };
  return {
    getDefaultBranch: () => runOperation("ls-remote", getDefaultBranch, fallback.getDefaultBranch),
    listAllTips: () => runOperation("ls-remote", listAllTips, fallback.listAllTips),
    downloadCommits: (tips) =>
      runOperation(
        "fetch",
        (remote) => downloadCommits(context, remote, tips, fallback),
        () => fallback.downloadCommits(tips),
      ),
    pushRefUpdates: (updates, dryRun) =>
      runOperation(
        "push",
        (remote) => pushRefUpdates(context, remote, updates, dryRun),
        () => fallback.pushRefUpdates(updates, dryRun),
      ),
  };
}

/** Returns the remote's URL if it is a single http(s) URL that no transport setting or variable affects. */
function findPlainHttpUrl(context: GitContext, settings: GitSettings, direction: TransferDirection): string | null {
  const [url = "", ...otherUrls] = listRemoteUrls(context, settings, direction);
  const needsGit =
    settings.some(({ key }) => TRANSPORT_SETTING_PATTERN.test(key)) ||
    Object.keys(getGitEnvironment(context)).some((name) => TRANSPORT_VARIABLE_PATTERN.test(name));
  return /^https?:\/\//.test(url) && otherUrls.length === 0 && !needsGit ? url : null;
}

/** Runs `operation` under the remote timeout and the abort signal, either of which closes its connections. */
async function withHttpRemote<T>(
  context: GitContext,
  { command, url }: { command: string; url: string },
  operation: (remote: HttpRemote) => Promise<T>,
): Promise<T> {
  const { options, repository } = context;
  const { HttpRemote } = await (await loadIsomorphicModule()).loadHttpRemote();
  if (options.signal?.aborted) throw createGitAbortError(command);
  const controller = new AbortController();
  const { signal } = controller;
  const onAbort = (): void => controller.abort(createGitAbortError(command));
  const cancelTimeout = startSuspendAwareTimeout(options.remoteTimeoutSecs, () =>
    controller.abort(new GitTimeoutError(command, options)),
  );
  options.signal?.addEventListener("abort", onAbort);
  const credentialHelper = createCredentialHelper({ ...context, options: { ...options, signal } }, url);
  const abortRejection = once(signal, "abort").then(() => Promise.reject(signal.reason));
  try {
    return await Promise.race([
      operation(new HttpRemote(repository.commonDir, url, credentialHelper, signal)),
      abortRejection,
    ]);
  } catch (error) {
    if (signal.aborted) throw signal.reason;
    if (isArcError(error)) throw error;
    throw createRemoteError(command, options, { code: 1, stdout: "", stderr: getErrorMessage(error) });
  } finally {
    cancelTimeout();
    options.signal?.removeEventListener("abort", onAbort);
  }
}

/** Returns a function that runs the owner's credential helpers for `url`. */
function createCredentialHelper(context: GitContext, url: string): CredentialHelper {
  return async (action, { username, password }) => {
    const fields = Object.entries({ url, username, password }).filter(([, value]) => value);
    const input = fields.map(([name, value]) => `${name}=${value}\n`).join("");
    const { code, stdout } = await runGit(context, ["credential", action], {
      input,
      isRemote: true,
      acceptedExitCodes: "any",
    });
    const findField = (name: string): string | undefined => new RegExp(`^${name}=(.*)$`, "m").exec(stdout)?.[1];
    return code === 0 ? { username: findField("username"), password: findField("password") } : null;
  };
}

async function getDefaultBranch(remote: HttpRemote): Promise<string | null> {
  return parseBranchRef((await remote.listRefs("HEAD")).find(({ oid }) => isObjectId(oid))?.target);
}

async function listAllTips(remote: HttpRemote): Promise<BranchTips> {
  const remoteRefs = await remote.listRefs(BRANCH_REF_PREFIX);
  return toBranchTips(remoteRefs.map(({ ref, oid }) => [ref, oid]));
}

async function downloadCommits(
  context: GitContext,
  remote: HttpRemote,
  tips: BranchTips,
  fallback: Transport,
): Promise<void> {
  const remoteName = context.options.remote;
  const trackingRefs = await listRefs(context, toTrackingRef(remoteName, ""));
  const [anyTrackedCommit] = trackingRefs.values();
  for (const [branch, tip] of tips) {
    const fetchedTip = await resolveRef(context, getFetchedTipRef(remoteName, branch));
    const commonCommit =
      fetchedTip ?? trackingRefs.get(toTrackingRef(remoteName, branch)) ?? anyTrackedCommit ?? "HEAD";
    await remote.downloadCommit(tip, commonCommit).catch((error: unknown) => {
      // isomorphic-git cannot fetch from a remote whose HEAD is unborn.
      if (getErrorCode(error) !== "NotFoundError") throw error;
      return fallback.downloadCommits(new Map([[branch, tip]]));
    });
  }
}

async function pushRefUpdates(
  context: GitContext,
  remote: HttpRemote,
  updates: RefUpdate[],
  dryRun: boolean,
): Promise<PushResult[]> {
  const results: PushResult[] = [];
  for (const update of updates) {
    const result = await remote.pushRefUpdate(update, dryRun);
    if (result.status === "refused" && isTransientRejection(result.message))
      throw new RemoteUnreachableError(context.options, result.message);
    const isStale = result.status === "refused" && CONCURRENT_REF_UPDATE_PATTERN.test(result.message);
    results.push(isStale ? { status: "stale" } : result);
    if (result.status !== "ok" || dryRun || update.to === null) continue;
    // This push updates no tracking ref, so the fetched-tip ref keeps the next fetch from downloading the commit.
    await updateRefs(context, [{ ref: getFetchedTipRef(context.options.remote, update.branch), to: update.to }]);
  }
  return results;
}
