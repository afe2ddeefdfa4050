import { toArcError } from "../../model/errors.ts";
import { assertStoreInitialized } from "../../store/initialization.ts";
import type { Project } from "../../store/project.ts";
import { createGitWithShortTimeout } from "../owner-checkout.ts";
import {
  type CheckContext,
  type CheckFinding,
  createFailureFinding,
  createOkFinding,
  type DoctorCheck,
} from "./check.ts";
import { fleetCheck } from "./fleet-checks.ts";
import { forgeCheck } from "./forge-check.ts";
import { mainBranchCheck } from "./main-branch-check.ts";
import {
  branchPrefixCheck,
  copiedPathsCheck,
  diskSpaceCheck,
  gitIdentityCheck,
  gitVersionCheck,
  pushPermissionCheck,
  remoteCheck,
} from "./repository-checks.ts";
import { loopProcessCheck, recordsCheck, testCommandsCheck } from "./store-checks.ts";
import { agentCheck, loginCheck, priceCheck, sandboxCheck } from "./worker-checks.ts";

export type DoctorCheckResult = CheckFinding & { check: string };

const configFileCheck: DoctorCheck<Pick<CheckContext, "project">> = {
  name: "config",
  run({ project: { store } }) {
    assertStoreInitialized(store.paths);
    store.readConfig();
    return [createOkFinding(store.paths.config)];
  },
};

const PREREQUISITE_CHECKS: DoctorCheck<Pick<CheckContext, "project" | "git">>[] = [
  gitVersionCheck,
  gitIdentityCheck,
  configFileCheck,
];

/** Checks that run only if the config is valid and `init` has accepted it in this clone. */
const CONFIG_DEPENDENT_CHECKS: DoctorCheck[] = [
  remoteCheck,
  pushPermissionCheck,
  branchPrefixCheck,
  forgeCheck,
  agentCheck,
  sandboxCheck,
  loginCheck,
  priceCheck,
  testCommandsCheck,
  copiedPathsCheck,
  diskSpaceCheck,
  recordsCheck,
  loopProcessCheck,
  fleetCheck,
  mainBranchCheck,
];

/**
 * Runs the checks in order and yields their results. If `live` is true, the login check calls the model. If
 * `testSignal` is set, the gate's commands run on main.
 */
export async function* runDoctorChecks(
  project: Project,
  { live = false, testSignal }: { live?: boolean; testSignal?: AbortSignal } = {},
): AsyncGenerator<DoctorCheckResult> {
  const failedCheckNames = new Set<string>();
  const defaultGit = createGitWithShortTimeout(project.repository);
  for (const check of PREREQUISITE_CHECKS) yield* await runCheck(check, { project, git: defaultGit }, failedCheckNames);
  if (failedCheckNames.has(configFileCheck.name)) return;
  const { config } = project.store.readConfig();
  const git = createGitWithShortTimeout(project.repository, config);
  for (const check of CONFIG_DEPENDENT_CHECKS)
    yield* await runCheck(check, { project, config, git, allowModelCalls: live, testSignal }, failedCheckNames);
}

async function runCheck<Context>(
  check: DoctorCheck<Context>,
  context: Context,
  failedCheckNames: Set<string>,
): Promise<DoctorCheckResult[]> {
  if (check.dependsOn?.some((name) => failedCheckNames.has(name))) {
    failedCheckNames.add(check.name);
    return [];
  }
  let findings: CheckFinding[];
  try {
    findings = await check.run(context);
  } catch (error) {
    const { message, hint } = toArcError(error);
    findings = [createFailureFinding(message, hint ?? "fix the error, then run radian arc doctor again")];
  }
  if (findings.some(({ status }) => status === "fail")) failedCheckNames.add(check.name);
  return findings.map((finding) => ({ check: check.name, ...finding }));
}
