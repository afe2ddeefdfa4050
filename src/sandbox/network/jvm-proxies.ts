// Reads the owner's proxy from Maven's settings and Gradle's properties.
import { parseSettingLine } from "../config-redaction.ts";

export interface ConfiguredProxy {
  url: string;
  /** The hosts that bypass the proxy, in the syntax of `NO_PROXY`. */
  exclusions?: string[];
}

const MAVEN_PROXIES_PATTERN = /<proxies>[\s\S]*?(<\/proxies>|$)/g;
const XML_COMMENT_PATTERN = /<!--[\s\S]*?(-->|$)/g;
const XML_ENTITIES: Record<string, string> = { amp: "&", lt: "<", gt: ">", quot: '"', apos: "'" };

/** Returns `null` if `host` or `port` is invalid. */
function createProxy([host, port, user, password, nonProxyHosts = ""]: (string | undefined)[]): ConfiguredProxy | null {
  const url = host ? URL.parse(`http://${host}:${port || 80}`) : null;
  if (!url) return null;
  if (user)
    [url.username = "", url.password = ""] = [user, password ?? ""].map((text) =>
      encodeURIComponent(text.toWellFormed()),
    );
  return { url: url.href, exclusions: nonProxyHosts.split(/[|,\s]+/).filter(Boolean) };
}

/** Returns the first active proxy in the `settings.xml` in `text`. `env` provides the values of `${env.NAME}`. */
export function findMavenProxy(text: string, env: NodeJS.ProcessEnv): ConfiguredProxy | null {
  const [proxies = ""] = text.replace(XML_COMMENT_PATTERN, "").match(MAVEN_PROXIES_PATTERN) ?? [];
  for (const element of proxies.split("<proxy>").slice(1)) {
    const getValue = (name: string): string | undefined =>
      new RegExp(`<${name}>([^<]*)<`)
        .exec(element)?.[1]
        ?.trim()
        .replace(/&(amp|lt|gt|quot|apos);/g, (_, entity: string) => XML_ENTITIES[entity] ?? "")
        .replace(/\$\{env\.(\w+)\}/g, (_, variable: string) => env[variable] ?? "");
    if (getValue("active") === "false") continue;
    const [host, port = "8080", ...otherValues] = ["host", "port", "username", "password", "nonProxyHosts"].map(
      getValue,
    );
    return createProxy([host, port, ...otherValues]);
  }
  return null;
}

/** Returns the HTTPS proxy in the `gradle.properties` in `text`, or else the HTTP proxy. */
export function findGradleProxy(text: string): ConfiguredProxy | null {
  const properties = new Map(
    text
      .split("\n")
      .map(parseSettingLine)
      .map(({ key, value }) => [key, value]),
  );
  const scheme = properties.get("systemProp.https.proxyHost") ? "https" : "http";
  const names = ["Host", "Port", "User", "Password"].map((name) => `${scheme}.proxy${name}`);
  return createProxy([...names, "http.nonProxyHosts"].map((name) => properties.get(`systemProp.${name}`)));
}

/** Returns `text` without its proxies, which a sandbox cannot reach. `format` selects Maven's or Gradle's syntax. */
export const removeJvmProxies = (text: string, format: "maven" | "gradle"): string =>
  format === "maven"
    ? text.replace(XML_COMMENT_PATTERN, "").replace(MAVEN_PROXIES_PATTERN, "")
    : text.replace(/^[ \t]*systemProp\.https?\.(proxy|nonProxy).*$/gm, "");
