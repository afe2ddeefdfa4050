// A resource that the sandbox denied to a program, and the setting that allows it.

import * as z from "zod/mini";
import { formatTruncatedList } from "./text.ts";

/** `direct_host`: the program bypassed the proxy, so `allow_hosts` cannot allow the connection. */
export const sandboxDenialSchema = z.object({
  kind: z.enum(["host", "direct_host", "path", "write", "variable"]),
  name: z.string(),
});
export type SandboxDenial = z.output<typeof sandboxDenialSchema>;

const MAX_LISTED_NAMES = 5;

const DENIAL_FORMATS: Record<SandboxDenial["kind"], { action: string; formatSetting(list: string): string }> = {
  host: { action: "denied a connection to", formatSetting: (list) => `allow_hosts = [${list}]` },
  direct_host: { action: "denied a connection without its proxy to", formatSetting: () => 'network = "open"' },
  path: { action: "hid", formatSetting: (list) => `readable = [${list}]` },
  write: { action: "denied a write to", formatSetting: (list) => `writable = [${list}]` },
  variable: { action: "removed the variable", formatSetting: (list) => `env = [${list}]` },
};

/** Returns one line for each kind in `denials`, with the config line that allows its first `MAX_LISTED_NAMES` names. */
export function formatSandboxDenials(denials: SandboxDenial[]): string[] {
  return [...Map.groupBy(denials, ({ kind }) => kind)].map(([kind, group]) => {
    const { action, formatSetting } = DENIAL_FORMATS[kind];
    const allNames = [...new Set(group.map(({ name }) => name))];
    const names = allNames.slice(0, MAX_LISTED_NAMES);
    const setting = formatSetting(names.map((name) => JSON.stringify(name)).join(", "));
    return `the sandbox ${action} ${formatTruncatedList(allNames, MAX_LISTED_NAMES)} (to allow: ${setting} under [sandbox])`;
  });
}

export const isSameDenial = (a: SandboxDenial, b: SandboxDenial): boolean => a.kind === b.kind && a.name === b.name;

/** Keeps the first of the `denials` that have the same kind and name. */
export const deduplicateDenials = <T extends SandboxDenial>(denials: T[]): T[] =>
  Array.from(Map.groupBy(denials, ({ kind, name }) => `${kind} ${name}`).values(), ([first]) => first as T);

/** Appends the `denials` whose config line `reason` does not contain yet. */
export function appendSandboxDenials(reason: string, denials: SandboxDenial[]): string {
  const newDenials = denials.filter(
    ({ kind, name }) => !reason.includes(DENIAL_FORMATS[kind].action) || !reason.includes(name),
  );
  return [reason, ...formatSandboxDenials(newDenials)].join("; ");
}
