// Creates or revises a draft plan with the planner.

import { sumUsage } from "../../checkouts/read-only-agent.ts";
import { createGitFromConfig } from "../../git/index.ts";
import { getTargetBranch, listPlanTasks } from "../../model/backlog.ts";
import { type Budget, computeRemainingBudget, getPlanBudget } from "../../model/budget.ts";
import { ArcError, isArcError } from "../../model/errors.ts";
import { PLANNER_DIRECTORY } from "../../model/jobs.ts";
import type { Plan } from "../../model/plan.ts";
import { type Usage, ZERO_USAGE } from "../../model/records.ts";
import type { Task } from "../../model/task.ts";
import { getFirstLine } from "../../model/text.ts";
import { joinParagraphs, type PlanOutline } from "../../plan-import/outline.ts";
import { composeGoalSections, composeRevisionSections } from "../../planner/brief.ts";
import { restrictPlannerSettings } from "../../planner/response.ts";
import { InvalidPlanError, Planner, type PlannerOptions } from "../../planner/run.ts";
import { getHostPaths, type Project } from "../../store/project.ts";
import { getIsoTimestamp } from "../../system/clock.ts";
import { insertPlan, type NewPlanInput } from "./add.ts";
import { addPlanFromOutline, truncateTitle, validateOutlineEntries } from "./add-outline.ts";
import { exportPlanMarkdown, replacePlanFromMarkdown } from "./plan-markdown.ts";
import { readAcceptedBody } from "./revise.ts";

export type PlannerControl = Pick<PlannerOptions, "signal" | "onRunStart">;
export type GeneratedPlanSettings = Partial<Omit<NewPlanInput, "body">>;

export interface GeneratedPlan {
  plan: Plan;
  tasks: Task[];
  /** The tasks that a revision removed. */
  cancelledTasks: Task[];
  notes: string[];
  /** The usage of this command's planner runs. */
  usage: Usage;
}

/** Runs the planner on `goal`, and stores its plan as a draft with `settings`. */
export async function generatePlan(
  project: Project,
  goal: string,
  settings: GeneratedPlanSettings,
  plannerControl: PlannerControl,
): Promise<GeneratedPlan> {
  if (!goal.trim()) throw new ArcError("usage", "the goal is empty", 'radian arc plan "what to build", or --file SPEC');
  const input = { ...settings, title: settings.title ?? truncateTitle(getFirstLine(goal)), body: goal };
  // Rejects invalid `settings` before the planner costs anything.
  const draftPlan = project.store.simulateTransaction((transaction) => insertPlan(project, transaction, input));
  const planner = createPlanner(project, draftPlan, plannerControl);
  return planner.requestPlan(composeGoalSections(goal), async (markdown) => {
    const { plan, tasks, notes } = await addPlannerResponse(project, markdown, input, settings.title).catch(
      throwInvalidPlanError,
    );
    const { usage } = planner;
    return { plan: await addPlannerUsage(project, plan.id, usage), tasks, cancelledTasks: [], notes, usage };
  });
}

/** Runs the planner on the draft `reference` and `note`, and replaces the draft's tasks with its response. */
export async function reviseDraftPlan(
  project: Project,
  reference: string,
  note: string,
  plannerControl: PlannerControl,
): Promise<GeneratedPlan> {
  const { records } = project.store;
  const draftPlan = records.resolvePlan(reference);
  const { id } = draftPlan;
  if (!note.trim()) throw new ArcError("usage", "the note is empty", `radian arc plan --revise ${id} "what to change"`);
  const assertReplaceable = (): void => {
    const plan = records.readPlan(id);
    assertDraftStatus(plan);
    const tasks = listPlanTasks(project.store.readBacklog(), id);
    // `readAcceptedBody` throws for a document that was edited externally.
    for (const planOrTask of [plan, ...tasks]) readAcceptedBody(project, planOrTask);
  };
  assertReplaceable();
  const originalText = await exportPlanMarkdown(project, id);
  const draftOutline = await parsePlanMarkdown(originalText);
  const adjustOutline = (outline: PlanOutline): void => {
    restrictPlannerSettings(outline, draftOutline.entries);
    outline.request = appendPlannerText(joinParagraphs(draftOutline.request, `Revision: ${note.trim()}`), outline);
  };
  const planner = createPlanner(project, draftPlan, plannerControl);
  try {
    const result = await planner.requestPlan(composeRevisionSections(originalText, note), (markdown) =>
      replacePlanFromMarkdown(project, id, markdown, { originalText, adjustOutline, assertReplaceable }).catch(
        async (error: unknown) => {
          // The planner cannot correct a concurrent change by the owner.
          assertReplaceable();
          if ((await exportPlanMarkdown(project, id)) === originalText) return throwInvalidPlanError(error);
          throw new ArcError("refused", `${id} was modified while the planner ran`);
        },
      ),
    );
    return { ...result, usage: planner.usage };
  } finally {
    if (planner.usage !== ZERO_USAGE) await addPlannerUsage(project, id, planner.usage);
  }
}

/** The planner's budget is the smaller of its configured limit and the remaining budget of `plan`. */
function createPlanner(project: Project, plan: Plan, plannerControl: PlannerControl): Planner {
  const { config } = project.store.readConfig();
  const plannerBudget: Budget = { max: config.planner.max_cost_usd ?? config.limits.max_cost_usd ?? null, spent: 0 };
  const runName = `${getIsoTimestamp().replace(/[:.]/g, "-")}-${process.pid}`;
  return new Planner({
    ...plannerControl,
    config,
    hostPaths: getHostPaths(project, config),
    git: createGitFromConfig(project.repository, config),
    directory: project.store.paths.getRunDirectory(`${PLANNER_DIRECTORY}/${runName}`),
    target: getTargetBranch(config, plan),
    budgetUsd: computeRemainingBudget(plannerBudget, getPlanBudget(plan)),
  });
}

/** The title is `explicitTitle`, or else the one in `markdown`, or else `input.title`. */
async function addPlannerResponse(
  project: Project,
  markdown: string,
  input: NewPlanInput,
  explicitTitle: string | undefined,
): Promise<Pick<GeneratedPlan, "plan" | "tasks" | "notes">> {
  const outline = await parsePlanMarkdown(markdown);
  restrictPlannerSettings(outline);
  const graph = validateOutlineEntries(outline.entries, false, outline.notes);
  const title = explicitTitle ?? (truncateTitle(outline.title ?? "") || input.title);
  const body = appendPlannerText(input.body, outline);
  return { ...(await addPlanFromOutline(project, { ...input, title, body }, graph)), notes: outline.notes };
}

const parsePlanMarkdown = async (markdown: string): Promise<PlanOutline> =>
  (await import("../../plan-import/main.ts")).parseOutline(markdown, "h2");

/** Appends the planner's text outside any task to `request`, unless it only repeats a part of `request`. */
const appendPlannerText = (request: string, outline: PlanOutline): string =>
  joinParagraphs(request.trim(), !request.includes(outline.request.trim()) && outline.request.trim());

/** Rethrows `error`, as an `InvalidPlanError` if it is a validation error. */
function throwInvalidPlanError(error: unknown): never {
  if (!isArcError(error, "refused") && !isArcError(error, "usage")) throw error;
  throw new InvalidPlanError(error.hint ? `${error.message} (${error.hint})` : error.message);
}

function assertDraftStatus({ id, status }: Plan): void {
  if (status === "draft") return;
  const hint = status === "confirmed" ? `radian arc edit ${id} --all` : 'radian arc plan "what to build"';
  throw new ArcError("refused", `${id} is ${status}, and the planner revises only a draft`, hint);
}

function addPlannerUsage({ store }: Project, id: string, usage: Usage): Promise<Plan> {
  return store.runTransaction((transaction) => {
    const plan = store.records.readPlan(id);
    const updatedPlan = { ...plan, planner_usage: sumUsage(plan.planner_usage ?? ZERO_USAGE, usage) };
    transaction.putPlan(updatedPlan);
    return updatedPlan;
  });
}
