import type { Repository } from "../git/index.ts";
import { createGitFromConfig } from "../git/index.ts";
import type { Config } from "../model/config.ts";
import type { Forge } from "./interface.ts";

/**
 * Returns a client for the repository of `repository.remote`. Keep it between polls, because it caches responses for
 * conditional requests. `signal` aborts its requests.
 */
export async function createForge(repository: Repository, config: Config, signal?: AbortSignal): Promise<Forge> {
  const remoteUrl = await createGitFromConfig(repository, config).remote.getUrl();
  const { connectToForge } = await import("./main.ts");
  return connectToForge(remoteUrl, config, signal);
}
