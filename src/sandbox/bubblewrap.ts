// The Linux sandbox back end, which translates each access rule to a bubblewrap mount.

import { readlinkSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { resolvePackagePath } from "../installation.ts";
import { splitWords } from "../model/text.ts";
import { tryLstat } from "../system/directories.ts";
import { listDirectory } from "../system/files.ts";
import { listProcessTree, sendSignal } from "../system/processes.ts";
import { buildDeviceProtectionPrefix } from "./device-nodes.ts";
import type { SandboxProxy } from "./network/proxy.ts";
import {
  type AccessRule,
  createRules,
  getAccessMode,
  resolveRealPath,
  type SandboxBackend,
  sortAccessRules,
} from "./policy.ts";

/** `--cap-drop` prevents a root user from removing the mounts. */
const BASE_ARGS = splitWords("--dev /dev --proc /proc --unshare-pid --unshare-ipc --die-with-parent --cap-drop ALL");

const FORWARDER_PATH = "/tmp/.arc-network/forwarder.cjs";
const PROXY_SOCKET_PATH = "/tmp/.arc-network/proxy.sock";

/** Starts the forwarder with the first four arguments, waits until it listens, and executes the other arguments. */
const LAUNCHER_SCRIPT = `[ "$(NODE_OPTIONS= NODE_EXTRA_CA_CERTS= NODE_USE_ENV_PROXY= "$1" "$2" "$3" "$4" &)" = ready ] ||
{ echo "arc: the sandbox's network forwarder did not start" >&2; exit 125; }
shift 4; exec "$@"`;

/** A subdirectory, because HOME may be under /tmp and Codex rejects a home directory inside TMPDIR. */
const SANDBOX_TMPDIR = "/tmp/arc-sandbox";

/** Each entry of a rebuilt directory uses three of the 9,000 arguments that bwrap accepts. */
const MAX_REBUILT_ENTRIES = 500;

export const bubblewrapBackend: SandboxBackend = {
  probeCommand: ["bwrap", "--ro-bind", "/", "/", ...BASE_ARGS, "--unshare-net", "--", "/bin/sh", "-c", ":"],

  getSetupHint: (isMissing) =>
    isMissing
      ? "install bubblewrap (apt install bubblewrap, or dnf install bubblewrap)"
      : "allow bwrap to make user namespaces: on Ubuntu 24.04 and later, put " +
        "`abi <abi/4.0>, profile bwrap /usr/bin/bwrap flags=(unconfined) { userns, }` in /etc/apparmor.d/bwrap " +
        "and run sudo apparmor_parser -r /etc/apparmor.d/bwrap",

  wrapCommand(argv, { rules: baseRules, env, proxy }) {
    const rebuiltDirectories = listHiddenFileParents(baseRules);
    const entries = rebuiltDirectories.flatMap((directory) =>
      listDirectory(directory).map((name) => join(directory, name)),
    );
    const allRules = sortAccessRules([
      ...[...entries, ...listAliasSymlinks(baseRules)].map(createReadRule),
      ...baseRules,
      ...createRules("private", rebuiltDirectories),
    ]);
    const [rootRule, ...mountRules] = removeRedundantRules(allRules);
    const hiddenDirectories = [rootRule, ...mountRules].flatMap((rule) =>
      rule?.access === "hidden" && tryLstat(rule.path)?.isDirectory() ? [rule.path] : [],
    );
    const mountArgs = [
      // bwrap's root is an empty directory unless a rule mounts the host's.
      ...(rootRule && rootRule.access !== "hidden" ? buildMountArgs(rootRule) : []),
      ...BASE_ARGS,
      ...mountRules.flatMap(buildMountArgs),
      ...["--tmpfs", SANDBOX_TMPDIR],
    ];
    const remountArgs = [...rebuiltDirectories, ...hiddenDirectories].flatMap((path) => ["--remount-ro", path]);
    const { networkArgs, launcher } = buildNetworkArgs(proxy);
    return {
      argv: [
        ...buildDeviceProtectionPrefix(),
        "bwrap",
        ...mountArgs,
        ...networkArgs,
        ...remountArgs,
        "--",
        ...launcher,
        ...argv,
      ],
      env: { ...env, TMPDIR: SANDBOX_TMPDIR },
      terminate: terminateSandboxedProcesses,
    };
  },
};

/** Returns the bwrap arguments for a private network, and the command prefix that connects it to `proxy`. */
function buildNetworkArgs(proxy: SandboxProxy | null): { networkArgs: string[]; launcher: string[] } {
  if (!proxy?.socketPath) return { networkArgs: [], launcher: [] };
  const portList = [proxy.port, ...proxy.hostPorts].join(",");
  return {
    networkArgs: [
      "--unshare-net",
      ...["--ro-bind", resolvePackagePath("dist/forwarder.cjs"), FORWARDER_PATH],
      ...["--ro-bind", proxy.socketPath, PROXY_SOCKET_PATH],
    ],
    launcher: ["/bin/sh", "-c", LAUNCHER_SCRIPT, "sh", process.execPath, FORWARDER_PATH, PROXY_SOCKET_PATH, portList],
  };
}

/** Returns the symlinks through which the aliases of the visible `rules` resolve. */
function listAliasSymlinks(rules: AccessRule[]): string[] {
  const symlinks = new Set<string>();
  const visitedPaths = new Set(["/"]);
  const visitPath = (path: string): void => {
    if (visitedPaths.has(path)) return;
    visitedPaths.add(path);
    visitPath(dirname(path));
    if (!tryLstat(path)?.isSymbolicLink()) return;
    const parent = resolveRealPath(dirname(path));
    symlinks.add(join(parent, basename(path)));
    visitPath(resolve(parent, readlinkSync(path)));
  };
  for (const { access, aliases = [] } of rules) if (access !== "hidden") aliases.forEach(visitPath);
  return [...symlinks];
}

/** Removes the rules whose effect an enclosing rule already has, because each mount adds to the startup time. */
function removeRedundantRules(sortedRules: AccessRule[]): AccessRule[] {
  const rulesByPath = new Map(sortedRules.map((rule) => [rule.path, rule]));
  const findEnclosingRule = (path: string): AccessRule | undefined =>
    path === "/" ? undefined : (rulesByPath.get(dirname(path)) ?? findEnclosingRule(dirname(path)));
  return sortedRules.filter(({ path, access, source }) => {
    const parent = findEnclosingRule(path);
    if (!parent || parent.source || source) return true;
    const isParentVisible = parent.access === "read" || parent.access === "write";
    // An empty mount is kept around visible paths, so that a write beside them fails.
    if (access === "hidden")
      return (
        isParentVisible || sortedRules.some((rule) => rule.path.startsWith(`${path}/`) && rule.access !== "hidden")
      );
    if (!isParentVisible || access !== "read") return true;
    return parent.access === "write" && !tryLstat(path)?.isSymbolicLink();
  });
}

function buildMountArgs({ path, access, source = path, linkTarget }: AccessRule): string[] {
  if (linkTarget) return ["--symlink", linkTarget, path];
  const stat = tryLstat(source);
  if (!stat || access === "temporary") return [];
  // Rule paths are already resolved, so a symlink here is an entry of a private directory.
  if (stat.isSymbolicLink()) return ["--symlink", readlinkSync(path), path];
  if (access === "read") return ["--ro-bind-try", source, path];
  if (access === "write") return ["--bind-try", source, path];
  return stat.isDirectory() ? ["--tmpfs", path] : ["--ro-bind", "/dev/null", path];
}

/**
 * Returns the parent directories of hidden files, to be rebuilt with one mount per entry. A mount over a single file is
 * lost when the file is replaced outside the sandbox, as git replaces its credential store on each push. Writable
 * directories, `/etc` and those with more than `MAX_REBUILT_ENTRIES` entries are excluded.
 */
function listHiddenFileParents(baseRules: AccessRule[]): string[] {
  const hiddenFileRules = baseRules.filter(({ path, access }) => access === "hidden" && tryLstat(path)?.isFile());
  return [...new Set(hiddenFileRules.map(({ path }) => dirname(path)))].filter(
    (directory) =>
      !["/", "/etc"].includes(directory) &&
      getAccessMode(baseRules, directory) === "read" &&
      listDirectory(directory).length <= MAX_REBUILT_ENTRIES,
  );
}

const createReadRule = (path: string): AccessRule => ({ path, access: "read" });

/**
 * Sends `signal` to the process group of `leaderPid`, except bwrap and its init process. Signalling either of those
 * would kill the whole sandbox with no grace period.
 */
function terminateSandboxedProcesses(leaderPid: number, signal: NodeJS.Signals): void {
  const sandboxedProcesses = listProcessTree(({ pid }) => pid === leaderPid).filter(
    ({ pid, parentPid, groupId }) => groupId === leaderPid && pid !== leaderPid && parentPid !== leaderPid,
  );
  for (const pid of sandboxedProcesses.length > 0
    ? sandboxedProcesses.map((processInfo) => processInfo.pid)
    : [-leaderPid])
    sendSignal(pid, signal);
}
