// Checks the forge's token and permissions, and compares the main branch's rules with `[integration]`.
import { createForge } from "../../forge/index.ts";
import type { Forge } from "../../forge/interface.ts";
import type { Config } from "../../model/config.ts";
import { FORGE_TOKEN_VARIABLES } from "../../model/credentials.ts";
import { isArcError } from "../../model/errors.ts";
import { usesPullRequests } from "../../model/pull-request-rules.ts";
import { PULL_REQUEST_METHOD_HINT } from "../../model/remote-failures.ts";
import { formatCount } from "../../model/text.ts";
import { findProgram } from "../../system/programs.ts";
import {
  type CheckFinding,
  createFailureFinding,
  createOkFinding,
  createWarningFinding,
  type DoctorCheck,
} from "./check.ts";

/** The time limit for a forge that the config does not use. */
const OPTIONAL_CHECK_TIMEOUT_MS = 10_000;

export const forgeCheck: DoctorCheck = {
  name: "forge",
  dependsOn: ["remote"],
  async run({ project: { repository }, config }) {
    if (usesPullRequests(config) || config.forge.issue_label !== undefined)
      return checkAccess(await createForge(repository, config), config);
    if (!findProgram("gh") && !FORGE_TOKEN_VARIABLES.some((name) => process.env[name])) return [];
    try {
      return await checkPushMethod(
        await createForge(repository, config, AbortSignal.timeout(OPTIONAL_CHECK_TIMEOUT_MS)),
        config,
      );
    } catch (error) {
      if (isArcError(error)) return [];
      throw error;
    }
  },
};

async function checkAccess(forge: Forge, config: Config): Promise<CheckFinding[]> {
  const user = await forge.getCurrentUser();
  const { isWritable, allowsStyle } = await forge.getRepositorySettings();
  if (!isWritable)
    return [createFailureFinding(`${user} cannot write to ${forge.url}`, "use the token of a user with write access")];
  // Feedback and answers need this permission. It is tried on the repository's owner, because Gitea always allows it
  // for the token's user.
  await forge.hasWriteAccess(forge.url.split("/").at(-2) ?? user);
  const { issue_label: label } = config.forge;
  const issueNote =
    label === undefined
      ? ""
      : `, which has ${formatCount((await forge.listOpenIssues(label)).length, "open issue")} labelled ${label}`;
  const findings = [createOkFinding(`${user} can write to ${forge.url}${issueNote}`)];
  if (!usesPullRequests(config)) return [...findings, ...(await checkPushMethod(forge, config))];
  const { style } = config.integration;
  if (!allowsStyle[style])
    findings.push(
      createFailureFinding(
        `the repository does not allow the ${style} style`,
        "allow it in the repository's settings, or change integration.style",
      ),
    );
  return [...findings, await checkUpToDateRule(forge, config.repository.main_branch)];
}

async function checkPushMethod(forge: Forge, { repository }: Config): Promise<CheckFinding[]> {
  if (repository.onto || !(await forge.getBranchProtection(repository.main_branch)).requiresPullRequest) return [];
  return [
    createWarningFinding(
      `${repository.main_branch} is protected, so the forge may refuse arc's pushes`,
      PULL_REQUEST_METHOD_HINT,
    ),
  ];
}

/** Without this rule, the forge merges a head even if the branch moved after arc tested the two together. */
async function checkUpToDateRule(forge: Forge, branch: string): Promise<CheckFinding> {
  const { isProtected, requiresUpToDate } = await forge.getBranchProtection(branch);
  const fix = `in the protection of ${branch}, require that a pull request is up to date before it is merged`;
  if (!isProtected)
    return createWarningFinding(
      `${branch} is not protected, so arc merges without waiting for checks or approvals`,
      `protect ${branch}, and ${fix}`,
    );
  if (requiresUpToDate === null)
    return createWarningFinding(
      `the token may not read whether ${branch} requires an up-to-date pull request`,
      `${fix}; only an administrator's token can confirm that, so this warning stays`,
    );
  if (!requiresUpToDate)
    return createWarningFinding(`a push to ${branch} just before a merge can produce an untested tree`, fix);
  const { requiredChecks, requiredApprovalCount } = await forge.getBranchRules(branch);
  return createOkFinding(
    `${branch} requires ${formatCount(requiredChecks.length, "check")}, ${formatCount(requiredApprovalCount, "approval")} and an up-to-date pull request`,
  );
}
