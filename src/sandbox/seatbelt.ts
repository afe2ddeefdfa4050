// The macOS sandbox back end, which translates the access rules to a `sandbox-exec` profile. The last matching rule
// applies.
import { mkdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { listListeningPorts } from "./network/listening-ports.ts";
import type { SandboxProxy } from "./network/proxy.ts";
import { type AccessMode, type AccessRule, createRules, type SandboxBackend, sortAccessRules } from "./policy.ts";

const BASE_PROFILE = [
  "(version 1)",
  "(allow default)",
  "(deny file-write*)",
  '(allow file-write* (subpath "/dev"))',
  // Deny the operations that delegate work to a process outside the sandbox.
  "(deny appleevent-send lsopen job-creation)",
  '(deny network-outbound (remote unix-socket (path-regex #"^/private/tmp/(com\\.apple\\.launchd\\.|tmux-)")))',
  '(deny process-exec (regex #"/git-credential-[^/]+$"))',
];

export const seatbeltBackend: SandboxBackend = {
  probeCommand: ["sandbox-exec", "-p", BASE_PROFILE.join("\n"), "/bin/sh", "-c", ":"],

  getSetupHint: (isMissing) =>
    isMissing ? "put /usr/bin on PATH" : "start arc from outside any other sandbox, since macOS cannot nest them",

  wrapCommand(argv, { rules, env, proxy, runDirectory }) {
    const temporaryDirectory = join(runDirectory, "tmp");
    mkdirSync(temporaryDirectory);
    // Seatbelt has no mounts, so a rule with a `source` applies to that path.
    const allRules = sortAccessRules([
      ...rules.flatMap((rule) => (rule.source ? createRules(rule.access, [rule.source]) : rule)),
      ...createRules("write", ["/dev", temporaryDirectory]),
    ]);
    const profile = [
      ...BASE_PROFILE,
      ...(proxy ? formatNetworkRules(proxy) : []),
      ...allRules.flatMap(formatProfileRules),
      // Resolving a path reads the metadata of its ancestors, and the dynamic loader reads the root directory.
      "(allow file-read-metadata)",
      '(allow file-read-data (literal "/"))',
    ];
    return {
      argv: ["sandbox-exec", "-p", profile.join("\n"), ...argv],
      env: { ...env, TMPDIR: temporaryDirectory, CLAUDE_CODE_TMPDIR: temporaryDirectory },
    };
  },
};

/** macOS has no private loopback, so the profile denies each port that has a listener when the sandbox starts. */
function formatNetworkRules({ port, hostPorts }: SandboxProxy): string[] {
  const deniedPorts = new Set(listListeningPorts()).difference(new Set([port, ...hostPorts]));
  return [
    "(deny network-outbound)",
    '(allow network-outbound (remote ip "localhost:*"))',
    ...Array.from(deniedPorts, (deniedPort) => `(deny network-outbound (remote ip "localhost:${deniedPort}"))`),
  ];
}

const READ_ONLY_OPERATIONS = ["allow file-read*", "deny file-write*"];
const WRITABLE_OPERATIONS = ["allow file-read* file-write*"];
const HIDDEN_OPERATIONS = ["deny file-read* file-write*"];

/** Seatbelt has no mounts, so a `private` directory is hidden, and writes to a `temporary` entry persist. */
const OPERATIONS_BY_ACCESS: Record<AccessMode, string[]> = {
  read: READ_ONLY_OPERATIONS,
  private: HIDDEN_OPERATIONS,
  write: WRITABLE_OPERATIONS,
  temporary: WRITABLE_OPERATIONS,
  hidden: HIDDEN_OPERATIONS,
};

const quotePath = (path: string): string => `"${path.replace(/["\\]/g, "\\$&")}"`;

/** Git writes each object to a temporary file, which it links to its final name and removes. */
const formatAppendOnlyRules = (path: string): string[] => [
  `(deny file-write-unlink file-write-data (require-all (subpath ${quotePath(path)}) (require-not (regex #"/tmp_[^/]+$"))))`,
  `(deny file-write-unlink (literal ${quotePath(dirname(path))}))`,
];

function formatProfileRules({ path, access, isAppendOnly }: AccessRule): string[] {
  const filter = `(subpath ${quotePath(path)})`;
  const formatSocketRule = (action: string): string => `(${action} network-outbound (remote unix-socket ${filter}))`;
  // The rule for `/` has no socket rule, because name resolution in an open network uses a system socket.
  const isSocketDenied = OPERATIONS_BY_ACCESS[access] === HIDDEN_OPERATIONS && path !== "/";
  return [
    ...OPERATIONS_BY_ACCESS[access].map((operation) => `(${operation} ${filter})`),
    ...(isAppendOnly ? formatAppendOnlyRules(path) : []),
    ...(isSocketDenied ? [formatSocketRule("deny")] : access === "write" ? [formatSocketRule("allow")] : []),
  ];
}
