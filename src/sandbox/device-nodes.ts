// Protects the host's device nodes from a sandbox that runs as root. bwrap bind-mounts them, and their owner needs no
// capability to change their mode. A read-only mount refuses that change and still allows I/O, but bwrap's own read-only
// mounts disable devices, so the flag is set in a mount namespace that bwrap inherits.
import { readFileSync } from "node:fs";
import { findProgram } from "../system/programs.ts";

const SYSTEM_PATH = "/usr/bin:/bin:/run/current-system/sw/bin";

/** Matches, in `mountinfo`, each mount point that provides a node of bwrap's `/dev`. */
const DEVICE_MOUNT_PATTERN = /(?<=^(?:\S+ ){4})\/dev(?:\/(?:null|zero|full|u?random|tty))?(?= )/gm;

/** An inherited descriptor refers to the writable mount, and is reachable through `/proc/self/fd`. */
const REOPEN_SCRIPT = [0, 1, 2].map((fd) => `[ /proc/self/fd/${fd} -ef /dev/null ] && exec ${fd}<>/dev/null`);

/** Returns the command prefix that makes the device nodes read-only. It is empty unless this process runs as root. */
export function buildDeviceProtectionPrefix(): string[] {
  if (process.getuid?.() !== 0) return [];
  const [unsharePath, mountPath] = ["unshare", "mount"].map((name) => findProgram(name, SYSTEM_PATH) ?? name);
  const mountPoints = new Set(readFileSync("/proc/self/mountinfo", "utf8").match(DEVICE_MOUNT_PATTERN));
  const script = [
    ...Array.from(mountPoints, (path) => `"$0" -n -o remount,bind,ro ${path} || exit 125`),
    ...REOPEN_SCRIPT,
    'exec "$@"',
  ];
  return [`${unsharePath}`, "--mount", "--propagation", "slave", "/bin/sh", "-c", script.join("\n"), `${mountPath}`];
}
