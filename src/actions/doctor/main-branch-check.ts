// Runs the setup and the gate's commands on the remote's main branch, in a checkout of the gate's pool.

import { existsSync, rmSync } from "node:fs";
import { isAbsolute, join, normalize, relative } from "node:path";
import type { CheckoutClient } from "../../checkouts/client.ts";
import { type Checkout, type ShellCommandResult, withGateCheckout } from "../../checkouts/index.ts";
import { formatCommandExit } from "../../gate/failures.ts";
import { createGitFromConfig } from "../../git/index.ts";
import type { Config } from "../../model/config.ts";
import { ArcError } from "../../model/errors.ts";
import { isJobSandboxed, listFlowNames, listProfileCommands, resolveFlow } from "../../model/flow.ts";
import { isStorePath, JOB_FILES } from "../../model/jobs.ts";
import {
  appendOutputSummary,
  listOutputLines,
  OUTPUT_SUMMARY_BYTES,
  summarizeOutput,
} from "../../model/output-summary.ts";
import { abbreviateSha } from "../../model/text.ts";
import { getHostPaths } from "../../store/project.ts";
import { readTail } from "../../system/files.ts";
import { generateToken } from "../../system/hash.ts";
import { tagChildProcesses } from "../../system/processes.ts";
import {
  type CheckFinding,
  createFailureFinding,
  createOkFinding,
  createWarningFinding,
  type DoctorCheck,
} from "./check.ts";

const MAX_OUTPUT_LINES = 20;
const MAX_LISTED_PATHS = 5;
const COMMAND_NOT_FOUND_PATTERN = /^(?:\S*sh): (?:(?:line )?\d+: )?([\w.-]+): (?:command )?not found$/m;

export const mainBranchCheck: DoctorCheck = {
  name: "main",
  dependsOn: ["remote", "sandbox", "disk"],
  async run({ project, config, testSignal: signal }) {
    if (!signal) return [];
    const token = generateToken();
    tagChildProcesses(token);
    const git = createGitFromConfig(project.repository, config, { signal });
    const { remote, main_branch: mainBranch } = config.repository;
    const mainSha = (await git.remote.fetchBranches([mainBranch])).get(mainBranch);
    if (!mainSha) throw new ArcError("io", `${remote} has no branch ${mainBranch}`);
    const dir = project.store.paths.getRunDirectory("doctor");
    rmSync(dir, { recursive: true, force: true });
    const findings: CheckFinding[] = [];
    for (const [index, { flow, commands }] of listSuites(config).entries()) {
      const client = { token, dir, host_paths: getHostPaths(project, config), config, flow };
      const location = `${mainBranch} (${abbreviateSha(mainSha)}), ${isJobSandboxed(client) ? "in" : "without"} the sandbox`;
      const suiteFindings = await withGateCheckout(client, git, signal, async (checkout) => {
        await checkout.loadCommit(mainSha);
        const logPrefix = join(dir, JOB_FILES.logs, `suite-${index + 1}`);
        const { value, tampering } = await checkout.withControlFileGuard(() =>
          runSuite(client, checkout, commands, logPrefix),
        );
        if (tampering) return [...value, createFailureFinding(tampering.reason, "remove that change from the command")];
        return [...value, ...checkLeftoverFiles((await git.worktrees.getStatus(checkout.worktree)).dirty)];
      });
      findings.push(
        createOkFinding(`checked out ${location}${flow === null ? "" : `, for the flow ${flow}`}`),
        ...suiteFindings,
      );
    }
    return findings;
  },
};

/** Returns the gate commands of each flow, without the flows that run the same commands under the same policy. */
function listSuites(config: Config): { flow: string | null; commands: string[] }[] {
  const suites = new Map<string, { flow: string | null; commands: string[] }>();
  for (const flowName of listFlowNames(config)) {
    const { profile } = resolveFlow(config, flowName);
    const commands = listProfileCommands(profile);
    suites.getOrInsert(JSON.stringify([commands, isJobSandboxed({ config, flow: flowName })]), {
      flow: flowName,
      commands,
    });
  }
  return [...suites.values()];
}

/** Runs every one of `commands`, also after one has failed, unless the setup fails. */
async function runSuite(
  client: CheckoutClient,
  checkout: Checkout,
  commands: string[],
  logPrefix: string,
): Promise<CheckFinding[]> {
  const { checkouts, gate } = client.config;
  const setupLogPath = `${logPrefix}-setup.log`;
  const failedSetup = await checkout.runSetup(setupLogPath);
  if (failedSetup) return [explainFailure(client, checkout, failedSetup, setupLogPath)];
  const findings = checkouts.setup.length > 0 ? [createOkFinding("the setup passed")] : [];
  for (const [index, command] of commands.entries()) {
    const logPath = `${logPrefix}-${index + 1}.log`;
    const run = await checkout.runShellCommand(command, { logPath, timeoutSecs: gate.command_timeout_secs });
    findings.push(
      run.passed
        ? createOkFinding(`\`${command}\` passed in ${run.seconds.toFixed(1)} s`)
        : explainFailure(client, checkout, run, logPath),
    );
  }
  return findings;
}

function explainFailure(
  client: CheckoutClient,
  checkout: Checkout,
  run: ShellCommandResult,
  logPath: string,
): CheckFinding {
  const output = readTail(logPath, OUTPUT_SUMMARY_BYTES);
  const subject = client.config.checkouts.setup.includes(run.line) ? "the setup command " : "";
  const missingPaths = listOwnerOnlyPaths(output, client.host_paths.root, checkout.worktree.path);
  const missingProgram = COMMAND_NOT_FOUND_PATTERN.exec(output)?.[1];
  const fixes = [
    missingPaths.length > 0 &&
      `only your checkout has ${missingPaths.join(", ")}: commit and push it, create it in checkouts.setup, or add copy = ${JSON.stringify(missingPaths)} under [checkouts]`,
    missingProgram && `install ${missingProgram}, or add its installation to checkouts.setup`,
    run.hasDenials && "if the command needs what the sandbox denied, add the line above to config.toml",
  ];
  const fix = fixes.find(Boolean) || "correct the config, or push a fix to the main branch";
  return {
    ...createFailureFinding(
      appendOutputSummary(`${subject}${formatCommandExit(run)}`, summarizeOutput(output)),
      `${fix}; the full output is in ${logPath}`,
    ),
    output: listOutputLines(output).slice(-MAX_OUTPUT_LINES),
  };
}

/** Returns the relative paths in `output` that exist in `ownerRoot` and not in `checkoutPath`. */
function listOwnerOnlyPaths(output: string, ownerRoot: string, checkoutPath: string): string[] {
  const paths = (output.match(/[\w./@+-]*[\w@+-]/g) ?? [])
    .filter((word) => /[./]/.test(word) && word.length < 256)
    .map((word) => (isAbsolute(word) ? relative(checkoutPath, word) : normalize(word)));
  return [...new Set(paths)]
    .filter((path) => !/^(\.\.|\.git)(\/|$)/.test(path) && !isStorePath(path))
    .filter((path) => existsSync(join(ownerRoot, path)) && !existsSync(join(checkoutPath, path)))
    .slice(0, MAX_LISTED_PATHS);
}

/** A worker that runs the same commands would have to delete or commit `dirtyPaths` before it can deliver. */
function checkLeftoverFiles(dirtyPaths: string[]): CheckFinding[] {
  if (dirtyPaths.length === 0) return [];
  const detail = `the commands leave changes that git does not ignore: ${dirtyPaths.slice(0, MAX_LISTED_PATHS).join(", ")}`;
  return [createWarningFinding(detail, "list generated files in .gitignore or in checkouts.keep")];
}
