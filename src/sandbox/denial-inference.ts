// Infers denials from the error messages in a program's output, because the kernel reports nothing about a hidden
// file, a removed variable or a connection that bypasses the proxy.
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join, normalize } from "node:path";
import { formatHostPattern, LOOPBACK_HOSTNAME } from "../model/host-pattern.ts";
import type { SandboxDenial } from "../model/sandbox-denial.ts";
import { isWithinDirectory } from "../system/paths.ts";
import { listListeningPorts } from "./network/listening-ports.ts";

const MAX_LINE_LENGTH = 2000;

const MISSING_FILE_PATTERN = /ENOENT|no such file|not found|not exist|cannot (find|open)|can't open|not permitted/i;
const FAILED_WRITE_PATTERN = /cannot (create|touch)|Directory nonexistent|Read-only file system|EROFS/i;
const MISSING_VARIABLE_PATTERN = /not (set|defined|found)|unset|undefined|unbound|missing|required|must be|KeyError/i;
const REFUSED_CONNECTION_PATTERN = /ECONNREFUSED|connection refused|(failed to|could not|couldn't) connect/i;
const FAILED_LOOKUP_PATTERN =
  /(?:getaddrinfo E[A-Z_]+|resolve host(?:name)?:?|UnknownHostException:) ([\w-]+\.[\w.-]+)/;

/** The access restrictions that a sandbox applies to its programs. */
export interface SandboxRestrictions {
  /** Returns true if `path` is absent from the sandbox, and `sandbox.readable` would expose it. */
  isPathHidden(path: string): boolean;
  removedVariables: Set<string>;
  /** The allowed ports of the host's loopback, or `null` if the network is open. */
  hostPorts: number[] | null;
}

/** Returns the denials that explain the error messages in `output`, which may be JSON-escaped. */
export function inferDenials(output: string, restrictions: SandboxRestrictions): SandboxDenial[] {
  const { isPathHidden, removedVariables, hostPorts } = restrictions;
  const denials: SandboxDenial[] = [];
  let listeningPorts: number[] | undefined;
  for (const fullLine of output.split(/\n|\\n/)) {
    const line = fullLine.slice(0, MAX_LINE_LENGTH);
    const addHiddenPaths = (kind: "path" | "write", paths: string[]): void => {
      for (const path of paths)
        if (existsSync(path) && isPathHidden(path)) denials.push({ kind, name: abbreviateHome(path) });
    };
    if (FAILED_WRITE_PATTERN.test(line))
      addHiddenPaths(
        "write",
        listAbsolutePaths(line).map((path) => dirname(path)),
      );
    else if (MISSING_FILE_PATTERN.test(line)) addHiddenPaths("path", listAbsolutePaths(line));
    if (MISSING_VARIABLE_PATTERN.test(line)) {
      for (const name of line.match(/\b[A-Z][A-Z\d_]{2,}\b/g) ?? [])
        if (removedVariables.has(name)) denials.push({ kind: "variable", name });
    }
    if (hostPorts === null) continue;
    const hostname = FAILED_LOOKUP_PATTERN.exec(line)?.[1];
    if (hostname) denials.push({ kind: "direct_host", name: hostname });
    if (!REFUSED_CONNECTION_PATTERN.test(line) || !/localhost|127\.0\.0\.1|::1/.test(line)) continue;
    listeningPorts ??= listListeningPorts();
    for (const [, digits] of line.matchAll(/(?:[:/]|port[ =])(\d{2,5})(?![\d.]\d)/g)) {
      const port = Number(digits);
      if (listeningPorts.includes(port) && !hostPorts.includes(port))
        denials.push({ kind: "host", name: formatHostPattern({ hostname: LOOPBACK_HOSTNAME, port }) });
    }
  }
  return denials;
}

const listAbsolutePaths = (line: string): string[] =>
  (line.match(/(?<![\w./])\/[^\s"'`:,;()\\\p{C}]+/gu) ?? []).map((path) => normalize(path));

const abbreviateHome = (path: string): string =>
  isWithinDirectory(path, homedir()) ? join("~", path.slice(homedir().length)) : path;
