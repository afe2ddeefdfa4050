// Runs the commands of a setup, and records what they read and wrote.
import { createRegistryCredentialGrant, type SandboxGrant } from "../../sandbox/index.ts";
import { isWithinDirectory } from "../../system/paths.ts";
import { hasBuildOutput } from "../build-directories.ts";
import { CheckoutCache } from "../caches/checkout-cache.ts";
import { createManifest } from "../file-tree.ts";
import type { ShellCommandResult } from "../shell-command.ts";
import { startAccessTrace } from "./access-trace.ts";
import type { SetupContext } from "./context.ts";
import { collectInputs, mergeInputs } from "./inputs.ts";
import { backUpOutputs } from "./output-backup.ts";
import { type SetupSnapshot, writeSetupSnapshot } from "./snapshot.ts";
import { findUntrustedChange, isIndependentOf, writeMainTrace } from "./trust.ts";
import { listCopiedSources, readSetupScripts, readsFilesThroughGit } from "./untraced-reads.ts";

interface TracedRun {
  failedRun: ShellCommandResult | null;
  /** Covers the earlier commands too. */
  snapshot: SetupSnapshot;
}

/**
 * Runs the setup, or only its last command if the checkout is in the state of `reusedPrefix`. Returns the command that
 * failed, or `null`.
 */
export async function runAndTraceSetup(
  context: SetupContext,
  key: string,
  reusedPrefix: SetupSnapshot | null,
): Promise<ShellCommandResult | null> {
  const { client, worktree, isPristine } = context;
  const { setup, keep } = client.config.checkouts;
  const cache = context.isSandboxed ? new CheckoutCache(client.host_paths, worktree.path) : null;
  if (isPristine && !reusedPrefix) cache?.restore(new Map());
  const comparison = cache && (await compareWithMain(context, key));
  using credentialGrant = comparison?.isTrusted ? createRegistryCredentialGrant(worktree.path) : null;
  const grants = credentialGrant ? [credentialGrant] : [];
  const addCacheFiles = (snapshot: SetupSnapshot): SetupSnapshot =>
    snapshot.key && cache ? { ...snapshot, cache_files: [...cache.listChangedFiles()] } : snapshot;

  const prefixRun =
    !reusedPrefix && setup.length > 1 ? await traceCommands(context, key, setup.slice(0, -1), grants, null) : null;
  const prefix = prefixRun ? addCacheFiles(prefixRun.snapshot) : reusedPrefix;
  const { failedRun, snapshot } = prefixRun?.failedRun
    ? prefixRun
    : await traceCommands(context, key, setup.slice(-1), grants, prefix);

  if (failedRun && comparison?.warning) context.writeLogLine(comparison.warning);
  if (!failedRun && comparison && isPristine && isIndependentOf(comparison.changedPaths, snapshot.inputs)) {
    cache?.publishChanges();
    writeMainTrace(client.host_paths, key, comparison.mainSha, snapshot.inputs);
  }
  const isShareable = snapshot.key !== null && isPristine;
  if (isShareable && prefix) writeSetupSnapshot(worktree.path, prefix, "setup-prefix");
  writeSetupSnapshot(worktree.path, {
    ...addCacheFiles(snapshot),
    backup_files: isShareable ? [...backUpOutputs(worktree.path, snapshot.output_paths, keep)] : [],
  });
  return failedRun;
}

/** Runs `commands` until one fails. `prefix` is the result of the commands that precede them in the setup. */
async function traceCommands(
  context: SetupContext,
  key: string,
  commands: string[],
  grants: SandboxGrant[],
  prefix: SetupSnapshot | null,
): Promise<TracedRun> {
  const { client, worktree } = context;
  const finishTrace = startAccessTrace(worktree.path, prefix?.output_paths ?? []);
  let failedRun: ShellCommandResult | null = null;
  for (const command of commands) {
    const run = await context.runCommand(command, grants);
    if (run.passed) continue;
    failedRun = run;
    break;
  }
  const trace = finishTrace();
  const scripts = readSetupScripts(worktree.path, commands, trace);
  const accessedFiles = trace.accessedFiles.concat(listCopiedSources(scripts, trace.sourcePaths));
  const inputs = await collectInputs(worktree.path, client.config.checkouts, { ...trace, accessedFiles });
  const isReusable =
    !failedRun && prefix?.key !== null && !readsFilesThroughGit(scripts) && canReuseSetup(context, trace.outputPaths);
  return {
    failedRun,
    snapshot: {
      key: isReusable ? key : null,
      is_pristine: context.isPristine,
      inputs: prefix ? mergeInputs(prefix.inputs, inputs) : inputs,
      output_paths: trace.outputPaths,
      outputs: isReusable ? [...createManifest(worktree.path, trace.outputPaths)] : [],
      cache_files: [],
    },
  };
}

/**
 * Without `keep`, a setup is reused only if it has `setup_inputs` and creates nothing. Copied paths and redirected build
 * directories are replaced for each use, with anything that the setup wrote there.
 */
function canReuseSetup({ client, worktree, copiedPaths }: SetupContext, outputPaths: string[]): boolean {
  const { keep, setup_inputs } = client.config.checkouts;
  const writesIntoCopy = outputPaths.some((path) => copiedPaths.some((copyPath) => isWithinDirectory(path, copyPath)));
  if (writesIntoCopy || hasBuildOutput(worktree.path)) return false;
  return keep.length > 0 || (setup_inputs.length > 0 && outputPaths.length === 0);
}

interface MainComparison {
  mainSha: string;
  /** The paths in which the files of the checkout differ from `mainSha`. */
  changedPaths: string[];
  /** True if the setup may have the registry credentials. */
  isTrusted: boolean;
  /** The log line that gives the reason why `isTrusted` is false, or `null`. */
  warning: string | null;
}

async function compareWithMain(
  { client, git, worktree, getMainSha }: SetupContext,
  key: string,
): Promise<MainComparison> {
  const mainSha = await getMainSha();
  const commit =
    (await git.worktrees.createSnapshot(worktree, "The files before the setup")) ??
    (await git.worktrees.getStatus(worktree)).head ??
    mainSha;
  const changedPaths = (await git.history.listChangedPaths(mainSha, commit)).map(({ path }) => path);
  const untrustedPath = await findUntrustedChange(git, client.host_paths, { key, mainSha, commit });
  const warning =
    untrustedPath &&
    `[arc: the setup ran without registry credentials, because ${JSON.stringify(untrustedPath)} differs from main. If it needs them, commit that change to main yourself]`;
  return { mainSha, changedPaths, isTrusted: untrustedPath === null, warning };
}
