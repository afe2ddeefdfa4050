import { createForge } from "../../forge/index.ts";
import type { PullRequest } from "../../forge/interface.ts";
import { escapeReferences, formatTitle, MAX_BODY_BYTES, replaceMarkedSection } from "../../forge/text.ts";
import { createGitFromConfig } from "../../git/index.ts";
import { ArcError } from "../../model/errors.ts";
import { buildReport } from "../../queries/report/build.ts";
import { MARKDOWN_FORMATTER, renderReport } from "../../queries/report/render.ts";
import type { ProjectReport } from "../../queries/report/types.ts";
import type { Project } from "../../store/project.ts";
import { getIsoTimestamp } from "../../system/clock.ts";

/** Creates a pull request from the plan's `onto` branch to the main branch, or updates arc's section of the open one. */
export async function createOrUpdatePullRequest(
  project: Project,
  reference: string,
  { draft = false } = {},
): Promise<{ url: string; opened: boolean }> {
  const { store } = project;
  const { id, settings } = store.records.resolvePlan(reference);
  const { config } = store.readConfig();
  const [head, base] = [settings.onto, config.repository.main_branch];
  if (!head || head === base) {
    throw new ArcError(
      "refused",
      `${id} lands on ${base} itself, so it has no branch for a pull request`,
      `radian arc edit ${id} --onto arc/${id}`,
    );
  }
  const git = createGitFromConfig(project.repository, config);
  const tips = await git.remote.fetchBranches([head, base]);
  const [headTip, baseTip] = [tips.get(head), tips.get(base)];
  if (!headTip)
    throw new ArcError(
      "refused",
      `the remote has no branch ${head}, which is created when the plan's first task lands`,
      `radian arc report ${id}`,
    );
  if (baseTip && (await git.history.isAncestor(headTip, baseTip)))
    throw new ArcError("refused", `${base} already contains every commit of ${head}`, `radian arc report ${id}`);

  const forge = await createForge(project.repository, config);
  const report = await buildReport(project, { plan: id });
  const openPullRequest = (await forge.findPullRequests(head, getIsoTimestamp())).find(
    ({ state, baseBranch }) => state === "open" && baseBranch === base,
  );
  const body = formatPullRequestBody(report, openPullRequest?.body);
  const pullRequest = openPullRequest
    ? await forge.updatePullRequest(openPullRequest.number, { body })
    : await forge.createPullRequest({ head, base, title: formatTitle(settings.title), body, isDraft: draft });
  if (!pullRequest)
    throw new ArcError(
      "refused",
      `the forge refused the new body of ${openPullRequest?.url}`,
      "shorten its description",
    );
  await recordPullRequest(project, id, pullRequest);
  return { url: pullRequest.url, opened: !openPullRequest };
}

/** The loop follows the recorded pull request. */
function recordPullRequest({ store }: Project, planId: string, { number, url }: PullRequest): Promise<void> {
  return store.runTransaction((transaction) => {
    const plan = store.records.readPlan(planId);
    const history = { handled_keys: [], answered_task_ids: [], ...plan.pull_request };
    transaction.putPlan({ ...plan, pull_request: { ...history, number, url, state: "open" } });
  });
}

/**
 * Returns `currentBody` with `report` as arc's section. Halves the row limit until the body fits in `MAX_BODY_BYTES`.
 * Omits the link to the pull request itself, and what may be private: damaged records, outages, ignored files, the
 * reasons of failed deliveries and the output of commands.
 */
export function formatPullRequestBody(report: ProjectReport, currentBody = ""): string {
  const plans = report.plans.map((plan) => ({
    ...plan,
    pull_request: null,
    tasks: plan.tasks.map((task) => ({ ...task, unsaved_paths: [] })),
    waiting: plan.waiting.map((task) => ({ ...task, failure_excerpt: null })),
    attempts: plan.attempts.map((attempt) => ({
      ...attempt,
      delivery_failure: attempt.delivery_failure && "reason omitted",
    })),
    flaky: plan.flaky.map((pass) => ({ ...pass, failure_excerpt: null })),
  }));
  for (let maxRows = 1024; ; maxRows >>= 1) {
    // A squash merge may copy the body into a commit message, in which a code span does not disarm a closing keyword.
    const body = replaceMarkedSection(
      currentBody,
      escapeReferences(
        renderReport(
          { ...report, plans, damaged: [], loop_outages: [], agent_outages: [] },
          MARKDOWN_FORMATTER,
          maxRows,
        ),
      ),
    );
    if (Buffer.byteLength(body) <= MAX_BODY_BYTES || maxRows === 0) return body;
  }
}
