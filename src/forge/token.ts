import type { Config } from "../model/config.ts";
import { runProbeCommand } from "../system/probe-command.ts";
import { ForgeTokenError } from "./interface.ts";
import { isGitHubCloudHost, type RepositoryLocation } from "./location.ts";

export interface ForgeToken {
  value: string;
  /** The variable or the command that supplied `value`. */
  source: string;
}

const GH_TIMEOUT_MS = 20_000;
const CLOUD_VARIABLES = ["GH_TOKEN", "GITHUB_TOKEN"];
const ENTERPRISE_VARIABLES = ["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"];

/** Returns the token for `location` from the environment, or else from gh's login. Throws if there is none. */
export async function readToken({ kind, webUrl }: RepositoryLocation, settings: Config["forge"]): Promise<ForgeToken> {
  const { host } = new URL(webUrl);
  if (kind === "gitea")
    return requireToken(
      readVariable(["GITEA_TOKEN", "FORGEJO_TOKEN"]),
      host,
      `create one at ${webUrl}/user/settings/applications, and export it as GITEA_TOKEN`,
    );
  const isCloud = isGitHubCloudHost(host);
  const variables = isCloud ? CLOUD_VARIABLES : ENTERPRISE_VARIABLES;
  // `CLOUD_VARIABLES` usually hold a token for github.com, so another host gets them only if the config names its kind.
  const token =
    readVariable(variables) ?? (await readGhToken(host)) ?? (settings.kind ? readVariable(CLOUD_VARIABLES) : null);
  return requireToken(token, host, `gh auth login --hostname ${host}, or export ${variables[0]}`);
}

function readVariable(names: string[]): ForgeToken | null {
  const source = names.find((name) => process.env[name]?.trim());
  return source ? { value: process.env[source]?.trim() ?? "", source } : null;
}

async function readGhToken(host: string): Promise<ForgeToken | null> {
  const { status, stdout } = await runProbeCommand(["gh", "auth", "token", "--hostname", host], {
    timeoutMs: GH_TIMEOUT_MS,
  });
  return status === "succeeded" && stdout.trim() ? { value: stdout.trim(), source: "gh auth token" } : null;
}

function requireToken(token: ForgeToken | null, host: string, hint: string): ForgeToken {
  if (!token) throw new ForgeTokenError(`there is no token for ${host}`, hint);
  // The error that `fetch` throws for an invalid header value would contain the token.
  if (/[^!-~]/.test(token.value))
    throw new ForgeTokenError(`the token from ${token.source} contains a space or a character that is not ASCII`, hint);
  return token;
}
