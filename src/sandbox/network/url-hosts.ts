import { formatHostPattern, normalizeHostname, parseHostPattern } from "../../model/host-pattern.ts";

/** Returns the `allow_hosts` pattern of every HTTP URL in `text`. */
export function listUrlHosts(text: string): string[] {
  return (text.match(/https?:\/\/[^\s"'<>,|/\\]+/gi) ?? []).flatMap((origin) => {
    const url = URL.parse(origin);
    if (!url) return [];
    const port = Number(url.port) || (url.protocol === "https:" ? 443 : 80);
    const pattern = formatHostPattern({ hostname: normalizeHostname(url.hostname), port });
    return parseHostPattern(pattern) ? [pattern] : [];
  });
}
