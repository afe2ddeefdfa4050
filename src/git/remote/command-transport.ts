import { loadGitSettings } from "../config/settings-loader.ts";
import type { GitContext } from "../context.ts";
import { createRemoteError } from "../process/errors.ts";
import { runGit } from "../process/run-git.ts";
import { parseBranchRef } from "../ref-names.ts";
import { parseRefList } from "../refs/operations.ts";
import type { BranchTips } from "./interface.ts";
import { pushRefUpdates } from "./push.ts";
import { type Transport, toBranchTips } from "./transport.ts";
import { listRemoteUrls } from "./urls.ts";

/** With these flags and object ids as refspecs, a fetch writes no ref and so takes no lock. */
const FETCH_FLAGS = ["-q", "--refmap=", "--no-write-fetch-head", "--no-tags", "--no-prune", "--no-recurse-submodules"];

/** Returns the transport that runs `git ls-remote`, `git fetch` and `git push`. */
export function createCommandTransport(context: GitContext): Transport {
  // The remote sends all its branches in any case: git applies the patterns of `ls-remote` locally.
  const listAllTips = async (): Promise<BranchTips> =>
    toBranchTips(parseRefList(await runRemoteCommand(context, ["ls-remote", "--heads"], [])));
  return {
    listAllTips,
    getDefaultBranch: async () => {
      const output = await runRemoteCommand(context, ["ls-remote", "--symref"], ["HEAD"]);
      return parseBranchRef(/^ref: (\S+)\tHEAD$/m.exec(output)?.[1]);
    },
    downloadCommits: async (tips) => {
      await runRemoteCommand(context, ["fetch", ...FETCH_FLAGS], [...new Set(tips.values())]);
    },
    pushRefUpdates: (updates, dryRun) => pushRefUpdates(context, updates, { dryRun, listAllTips }),
  };
}

async function runRemoteCommand(context: GitContext, command: [string, ...string[]], refs: string[]): Promise<string> {
  // Throws if the remote is not configured, in which case git would take its name for a path.
  listRemoteUrls(context, await loadGitSettings(context), "fetch");
  const args = [...command, "--", context.options.remote, ...refs];
  const result = await runGit(context, args, { isRemote: true, acceptedExitCodes: "any" });
  if (result.code !== 0) throw createRemoteError(command[0], context.options, result);
  return result.stdout;
}
