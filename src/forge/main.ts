// The entry point of the lazy bundle that contains Octokit.
import { setGlobalProxyFromEnv } from "node:http";
import type { Config } from "../model/config.ts";
import { ApiClient } from "./api-client.ts";
import { GiteaForge } from "./gitea.ts";
import { GitHubForge } from "./github.ts";
import type { Forge } from "./interface.ts";
import { locateRepository } from "./location.ts";
import { readToken } from "./token.ts";

/** Applies to each request, also if `limits.git_remote_timeout_secs` is 0. */
const MAX_TIMEOUT_SECS = 60;

export async function connectToForge(remoteUrl: string, config: Config, signal?: AbortSignal): Promise<Forge> {
  // Unlike git and gh, `fetch` ignores the proxy variables by default.
  if (process.env.https_proxy || process.env.HTTPS_PROXY) setGlobalProxyFromEnv();
  const timeoutMs = Math.ceil(
    Math.min(config.limits.git_remote_timeout_secs || MAX_TIMEOUT_SECS, MAX_TIMEOUT_SECS) * 1000,
  );
  const location = await locateRepository(remoteUrl, config.forge, timeoutMs);
  const client = new ApiClient({ location, readToken: () => readToken(location, config.forge), timeoutMs, signal });
  return location.kind === "github" ? new GitHubForge(client) : new GiteaForge(client);
}
