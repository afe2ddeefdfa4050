import { ArcError } from "../../model/errors.ts";
import { loadGitSettings } from "../config/settings-loader.ts";
import type { GitContext } from "../context.ts";
import { runGit } from "../process/run-git.ts";
import { runSimpleGit } from "../process/run-simple-git.ts";
import { getObjectFormat, toBranchRef } from "../ref-names.ts";
import { resolveRef } from "../refs/operations.ts";
import { createCommandTransport } from "./command-transport.ts";
import { createHttpTransport } from "./http-transport.ts";
import type { GitRemote } from "./interface.ts";
import { listAndCacheTips } from "./tip-cache.ts";
import { fetchBranches, pushBranches } from "./transfer.ts";
import { listRemoteUrls } from "./urls.ts";

export function createRemoteOperations(context: GitContext): GitRemote {
  const commandTransport = createCommandTransport(context);
  const transport =
    context.options.backend === "isomorphic" ? createHttpTransport(context, commandTransport) : commandTransport;
  return {
    listRemotes: async () => (await runSimpleGit(context, (client) => client.getRemotes())).map(({ name }) => name),
    getUrl: () => getUrl(context),
    addLocalRemote: (path, branch) => addLocalRemote(context, path, branch),
    removeRemote: () => removeRemote(context),
    getDefaultBranch: () => transport.getDefaultBranch(),
    listRemoteTips: (branches) => listAndCacheTips(context, transport, branches),
    fetchBranches: (branches, options) => fetchBranches(context, transport, branches, options?.listedAfter),
    pushBranches: (updates, options) => pushBranches(context, transport, updates, options?.dryRun ?? false),
  };
}

async function getUrl(context: GitContext): Promise<string> {
  const [url = ""] = listRemoteUrls(context, await loadGitSettings(context), "fetch");
  if (/^(https?|ssh):\/\/|^[^/:]*[.@][^/:]*:/.test(url)) return url;
  return (await runGit(context, ["remote", "get-url", "--", context.options.remote])).stdout.trim();
}

async function addLocalRemote(context: GitContext, path: string, branch: string): Promise<void> {
  const ref = toBranchRef(branch);
  const tip = await resolveRef(context, ref);
  if (!tip) throw new ArcError("refused", `the branch ${branch} has no commit`, "make a first commit, then try again");
  await runGit(context, ["init", "-q", "--bare", `--object-format=${getObjectFormat(tip)}`, "-b", branch, "--", path], {
    worktree: null,
    env: { GIT_DIR: path },
  });
  const pushFlags = [
    "-q",
    "--no-follow-tags",
    "--no-signed",
    "--receive-pack=git -c receive.shallowUpdate=true receive-pack",
  ];
  await runGit(context, ["push", ...pushFlags, "--", path, `${tip}:${ref}`]);
  await runGit(context, ["remote", "add", "--", context.options.remote, path]);
  context.cache.settings = undefined;
}

async function removeRemote(context: GitContext): Promise<void> {
  await runGit(context, ["remote", "remove", "--", context.options.remote]);
  context.cache.settings = undefined;
}
