import { validateActiveFlows, validateFlow } from "../../loop/flow-validation.ts";
import { getTargetBranch } from "../../model/backlog.ts";
import { ArcError, isArcError } from "../../model/errors.ts";
import { getKeyCommands, resolveFlow } from "../../model/flow.ts";
import type { Plan } from "../../model/plan.ts";
import type { Task } from "../../model/task.ts";
import { getFirstLine } from "../../model/text.ts";
import { markTaskReady } from "../../model/transitions/task.ts";
import type { Project } from "../../store/project.ts";
import { createGitWithShortTimeout, findUnpushedCommitsWarning, formatGitCommand } from "../owner-checkout.ts";
import { allocateItemId, insertPlan, insertTask } from "./add.ts";

const MAX_DERIVED_TITLE_LENGTH = 72;

export interface SingleTaskPlanOptions {
  merge?: boolean;
  onto?: string;
  flow?: string;
  model?: string;
  checks?: string[];
  maxCostUsd?: number;
  allowTestChanges?: boolean;
}

export interface SingleTaskPlan {
  plan: Plan;
  task: Task;
  /** The branch that the task lands on. */
  targetBranch: string;
  warnings: string[];
}

/**
 * Creates a confirmed plan with one ready task. Validates the flow and the remote first, and writes nothing if that
 * fails.
 */
export async function createSingleTaskPlan(
  project: Project,
  text: string,
  options: SingleTaskPlanOptions,
): Promise<SingleTaskPlan> {
  const { merge, onto, flow, checks, maxCostUsd } = options;
  const title = deriveTaskTitle(text);
  if (!title) throw new ArcError("usage", "the task's text is empty", 'radian arc do "Say what to change"');
  const backlog = project.store.readBacklog();
  const { config } = backlog;
  await validateFlow(project.repository, config, flow ?? null);
  await validateActiveFlows(project.repository, backlog);
  const hasNoTestCommands = !checks?.length && getKeyCommands(resolveFlow(config, flow ?? null).profile).length === 0;
  const warnings = [
    ...(await checkMainBranch(project)),
    ...(hasNoTestCommands ? ["config.toml lists no test commands, so nothing will test this change"] : []),
  ];
  return project.store.runTransaction((transaction) => {
    const draftPlan = insertPlan(project, transaction, { title, onto, body: "" });
    const input = {
      title,
      flow,
      model: options.model,
      checks,
      max_cost_usd: maxCostUsd,
      allow_test_changes: options.allowTestChanges,
      body: text,
    };
    const proposedTask = insertTask(project, transaction, draftPlan, allocateItemId(transaction, "task", input), input);
    const plan: Plan = { ...draftPlan, status: "confirmed", auto: merge ? "merge" : "run" };
    const task = markTaskReady(proposedTask);
    transaction.putPlan(plan);
    transaction.putTask(task, "do");
    return { plan, task, targetBranch: getTargetBranch(config, plan), warnings };
  });
}

/**
 * Returns the first line of `text`. If it exceeds `MAX_DERIVED_TITLE_LENGTH`, returns its first sentence or truncates
 * it at a word boundary.
 */
export function deriveTaskTitle(text: string): string {
  const firstLine = getFirstLine(text)
    .slice(0, 1000)
    .replace(/^#+\s+/, "");
  const line = firstLine.replace(/[\s\p{Cc}]+/gu, " ").trim();
  const characters = [...line];
  if (characters.length <= MAX_DERIVED_TITLE_LENGTH) return line;
  const prefix = characters.slice(0, MAX_DERIVED_TITLE_LENGTH - 1).join("");
  return /^(.{15,}?)[.!?] \p{Lu}/u.exec(prefix)?.[1] ?? `${prefix.replace(/(?<=.{15}) \S*$/, "")}…`;
}

/**
 * Returns warnings about the main branch, and throws if the remote lacks it. An unreachable remote is only a warning,
 * because the loop retries.
 */
async function checkMainBranch({ repository, store }: Project): Promise<string[]> {
  const { config } = store.readConfig();
  const { remote, main_branch: mainBranch } = config.repository;
  const git = createGitWithShortTimeout(repository, config);
  await git.config.getIdentity();
  try {
    const remoteTip = (await git.remote.listRemoteTips([mainBranch])).get(mainBranch);
    if (!remoteTip)
      throw new ArcError(
        "refused",
        `${remote} has no branch ${mainBranch}`,
        formatGitCommand("push -u", remote, mainBranch),
      );
    const unpushedWarning = await findUnpushedCommitsWarning(git, config, remoteTip);
    return unpushedWarning ? [`${unpushedWarning.message}; to share your work: ${unpushedWarning.command}`] : [];
  } catch (error) {
    if (isArcError(error, "unreachable")) return [error.message];
    throw error;
  }
}
