// Derives the forge and the repository from the remote's URL and `[forge]`.
import type { Config } from "../model/config.ts";
import { removeUrlCredentials } from "../model/credentials.ts";
import { ArcError } from "../model/errors.ts";
import { runProbeCommand } from "../system/probe-command.ts";

type ForgeKind = NonNullable<Config["forge"]["kind"]>;

export interface RepositoryLocation {
  kind: ForgeKind;
  /** The forge's web address, without a trailing slash. */
  webUrl: string;
  apiUrl: string;
  owner: string;
  name: string;
}

interface RemoteAddress {
  /** The scheme, host, port and path prefix of an HTTP remote. `null` for ssh. */
  webUrl: string | null;
  host: string;
  owner: string;
  name: string;
}

const CONFIG_HINT = 'set forge.kind ("github" or "gitea") and forge.url in config.toml';
const GITEA_HOSTS = ["codeberg.org", "gitea.com"];

/** Whether GitHub itself runs `host`. Any other GitHub host is an Enterprise Server. */
export const isGitHubCloudHost = (host: string): boolean => host === "github.com" || host.endsWith(".ghe.com");

/** Parses an HTTP, ssh or scp-style URL. Returns `null` for a local path, or if the path is not `OWNER/NAME`. */
export function parseRemoteUrl(remoteUrl: string): RemoteAddress | null {
  const url = URL.parse(remoteUrl.includes("://") ? remoteUrl : remoteUrl.replace(/^([^/:]+):\/?/, "ssh://$1/"));
  if (!url?.hostname || url.hostname.startsWith("-")) return null;
  const [, prefix, owner, name] = /^(.*)\/([\w.-]+)\/([\w.-]+?)(?:\.git)?\/?$/.exec(url.pathname) ?? [];
  if (!owner || !name) return null;
  return { webUrl: /^https?:$/.test(url.protocol) ? url.origin + prefix : null, host: url.hostname, owner, name };
}

export async function locateRepository(
  remoteUrl: string,
  settings: Config["forge"],
  timeoutMs: number,
): Promise<RepositoryLocation> {
  const address = parseRemoteUrl(remoteUrl);
  if (!address)
    throw new ArcError(
      "refused",
      `the remote ${removeUrlCredentials(remoteUrl)} is not a repository on a forge`,
      "set repository.remote to a remote on GitHub, Gitea or Forgejo",
    );
  const baseUrl = settings.url ?? address.webUrl ?? `https://${await resolveSshHost(address.host, timeoutMs)}`;
  const webUrl = baseUrl.replace(/\/+$/, "").replace(/^https?:\/\/(ssh\.|www\.)?github\.com$/i, "https://github.com");
  const { hostname } = new URL(webUrl);
  const kind = settings.kind ?? (await detectForgeKind(webUrl, timeoutMs));
  const gitHubApiUrl = isGitHubCloudHost(hostname) ? `https://api.${hostname}` : `${webUrl}/api/v3`;
  const apiUrl = kind === "github" ? gitHubApiUrl : `${webUrl}/api/v1`;
  return { kind, webUrl, apiUrl, owner: address.owner, name: address.name };
}

/** Returns the `HostName` that the ssh configuration gives `host`. `ssh -G` opens no connection. */
async function resolveSshHost(host: string, timeoutMs: number): Promise<string> {
  const { stdout } = await runProbeCommand(["ssh", "-G", host], { timeoutMs });
  return /^hostname ([\w.-]+)$/m.exec(stdout)?.[1] ?? host;
}

/** Identifies an unknown host by requests without a token, so that a token is never sent to the wrong kind of forge. */
async function detectForgeKind(webUrl: string, timeoutMs: number): Promise<ForgeKind> {
  const { hostname } = new URL(webUrl);
  if (isGitHubCloudHost(hostname)) return "github";
  if (GITEA_HOSTS.includes(hostname)) return "gitea";
  const sendProbe = async (path: string): Promise<{ headers: Headers; text: string }> => {
    const response = await fetch(webUrl + path, { signal: AbortSignal.timeout(timeoutMs) }).catch(() => null);
    if (!response || response.status >= 500)
      throw new ArcError("unreachable", `cannot reach ${webUrl}`, `if that is not the forge's address, ${CONFIG_HINT}`);
    return { headers: response.headers, text: await response.text().catch(() => "") };
  };
  // An instance that requires a login answers with an error that links to its API documentation.
  if (/^\{"version":|^\{.*\/api\/swagger"|^\{"message":"Only signed in/.test((await sendProbe("/api/v1/version")).text))
    return "gitea";
  if ((await sendProbe("/api/v3/meta")).headers.has("x-github-request-id")) return "github";
  throw new ArcError("refused", `${webUrl} does not answer as GitHub, Gitea or Forgejo`, CONFIG_HINT);
}
