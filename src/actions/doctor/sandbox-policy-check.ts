// Checks that the configured sandbox policy works on this machine.
import { existsSync, mkdtempDisposableSync, realpathSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Config } from "../../model/config.ts";
import { toSingleLine } from "../../model/text.ts";
import { expandSettingPaths, wrapInSandbox } from "../../sandbox/index.ts";
import { type CheckFinding, createFailureFinding, createWarningFinding } from "./check.ts";

const PROBE_TIMEOUT_MS = 20_000;

/** Exits with 0 if the proxy in `HTTP_PROXY` denies a request. A denied name is never looked up. */
const PROXY_PROBE_SCRIPT = `require("node:http").get(process.env.HTTP_PROXY, { path: "http://doctor.invalid/", agent: false },
  ({ statusCode }) => process.exit(statusCode === 403 ? 0 : 1))`;

/** Returns the problems with `settings`. Runs git in the sandbox, and a request to its proxy if it has one. */
export async function checkSandboxPolicy(storeDirectory: string, settings: Config["sandbox"]): Promise<CheckFinding[]> {
  const findings = (["readable", "writable"] as const).flatMap((key) =>
    expandSettingPaths(storeDirectory, settings[key])
      .filter((path) => !existsSync(path))
      .map((path) =>
        createWarningFinding(
          `${path} in sandbox.${key} does not exist, so it is ignored`,
          "create it, or remove it from the list",
        ),
      ),
  );
  const isNetworkOpen = settings.network === "open";
  if (isNetworkOpen) {
    findings.push(
      createWarningFinding(
        "its network is open, so agents can reach every host and your local services",
        'replace sandbox.network = "open" with sandbox.allow_hosts',
      ),
    );
  }
  using directory = mkdtempDisposableSync(join(tmpdir(), "arc-doctor-"));
  const cwd = realpathSync(directory.path);
  const scope = {
    worktree: cwd,
    gitDir: cwd,
    commonDir: cwd,
    store: storeDirectory,
    settings: { ...settings, allow_hosts: [] },
  };
  const script = isNetworkOpen ? "git --version" : 'git --version && NODE_USE_ENV_PROXY= "$1" -e "$2"';
  const { runProbeCommand } = await import("../../system/probe-command.ts");
  const { argv, env, dispose } = await wrapInSandbox(
    ["sh", "-c", script, "sh", process.execPath, PROXY_PROBE_SCRIPT],
    process.env,
    scope,
  );
  const { status, stderr, errorMessage } = await runProbeCommand(argv, {
    cwd,
    env,
    timeoutMs: PROBE_TIMEOUT_MS,
  }).finally(dispose);
  if (status === "succeeded") return findings;
  return [
    ...findings,
    createFailureFinding(
      `git, node or the proxy does not work in it: ${toSingleLine(stderr || errorMessage, 300)}`,
      "add the missing path to sandbox.readable, or remove it from sandbox.deny_read",
    ),
  ];
}
