import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { ignoreNotFound } from "../../system/files.ts";
import { isLinux } from "../../system/native.ts";

/** Returns the TCP ports on which a process in this network namespace listens. */
export function listListeningPorts(): number[] {
  if (isLinux) {
    const tables = ["tcp", "tcp6"].map((name) => ignoreNotFound(() => readFileSync(`/proc/net/${name}`, "utf8")));
    // A row has the local address, the remote address and the state, where 0A is LISTEN.
    const rows = tables.join("\n").matchAll(/:([\dA-F]{4}) 0+:0000 0A /g);
    return Array.from(rows, ([, port = ""]) => Number.parseInt(port, 16));
  }
  const table = execFileSync("/usr/sbin/netstat", ["-an", "-p", "tcp"], { encoding: "utf8", maxBuffer: 2 ** 26 });
  return Array.from(table.matchAll(/\.(\d+) +\*\.\* +LISTEN/g), ([, port]) => Number(port));
}
