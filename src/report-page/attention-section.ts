// What the owner must do or should check, and the problems that cost time.
import { INEFFECTIVE_CHECK_NOTE } from "../model/check-format.ts";
import { formatRemoval, REMOVAL_TITLE } from "../queries/removal-view.ts";
import {
  AGENT_OUTAGE_TITLE,
  formatConflict,
  formatFailureRate,
  formatOutage,
  formatOutagePeriods,
  formatUncheckedTests,
  formatWaitCause,
  groupWaitingTasks,
  OUTAGE_TITLE,
  START_LOOP_COMMAND,
  type WaitingTask,
} from "../queries/report/format.ts";
import type { PlanReport } from "../queries/report/types.ts";
import { listDenialRows } from "../queries/sandbox-denial-format.ts";
import { RESOLUTION_LABELS } from "../queries/test-changes.ts";
import { formatUnsavedPaths, UNSAVED_TITLE } from "../queries/unsaved-format.ts";
import {
  abbreviateId,
  type Child,
  createBadge,
  createCard,
  createCommand,
  createElement,
  createList,
  createNote,
  createTaskLink,
  formatDateTime,
} from "./elements.ts";
import type { PageModel } from "./page-model.ts";
import { renderFailureExcerpt, renderPullRequestLink } from "./task-details.ts";

const PAGE_SIZE = 6;
const MAX_LINKS = 8;

/** In order of display. */
const ACTION_LABELS = ["Question", "No change", "Test change", "Failed", "Approval", "Held"] as const;

function getActionLabel({ id, question, state }: WaitingTask, heldIds: Set<string>): (typeof ACTION_LABELS)[number] {
  if (question !== null) return state === "todo.needs_input" ? "Question" : "No change";
  if (heldIds.has(id)) return "Test change";
  if (state.startsWith("failed.")) return "Failed";
  return state === "review.awaiting_human" ? "Approval" : "Held";
}

const renderTaskLinks = (prefix: string, ids: string[]): Child =>
  ids.length > 0 &&
  createElement(
    "div.facts",
    prefix,
    ...ids.slice(0, MAX_LINKS).map((id) => createTaskLink(id, abbreviateId(id))),
    ids.length > MAX_LINKS && `and ${ids.length - MAX_LINKS} more`,
  );

/** Returns a card with one row for each of `rows`, or `false` if there is none. */
const renderRowCard = (title: string, rows: Child[][]): Child =>
  rows.length > 0 &&
  createCard(
    title,
    createList(rows, (row) => createElement("p", ...row), PAGE_SIZE),
  );

export function renderAttention({ report, tasks }: PageModel): Child[] {
  const { plans } = report;
  const waitingTasks = plans.flatMap(({ waiting }) => waiting);
  const blockedTasks = Map.groupBy(waitingTasks, ({ blocked_by }) => blocked_by);
  const testChanges = plans.flatMap(({ test_changes }) => test_changes);
  const heldChanges = Map.groupBy(
    testChanges.filter(({ resolution }) => resolution === "held"),
    ({ task }) => task,
  );
  const heldIds = new Set(heldChanges.keys());
  // A task that blocks others is listed even without a command, because its reason names what it waits for.
  const actions = groupWaitingTasks(waitingTasks.filter(({ id, next_command }) => next_command || blockedTasks.has(id)))
    .map((group) => ({ group, label: getActionLabel(group[0], heldIds) }))
    .sort((a, b) => ACTION_LABELS.indexOf(a.label) - ACTION_LABELS.indexOf(b.label));
  const renderAction = ({ group, label }: (typeof actions)[number]): HTMLElement => {
    const [waitingTask, ...otherTasks] = group;
    const { id, title, question, waiting_on, next_command, alternative_command, test_review } = waitingTask;
    const task = tasks.get(id);
    const changes = heldChanges.get(id);
    // Any other card has the alternative command in `waiting_on`.
    const alternative = (changes || question) && alternative_command;
    return createElement(
      "div.card.action",
      createElement(
        "div.facts",
        createBadge(label, label === "Failed" ? "failed" : "owner"),
        createElement("span.id", abbreviateId(id)),
        task && renderPullRequestLink(task),
      ),
      createElement("h3", createTaskLink(id, title)),
      changes
        ? createList(changes, ({ description }) => createElement("p", description), PAGE_SIZE)
        : question
          ? createElement("blockquote.prose", question)
          : createElement("p.prose", waiting_on),
      changes && test_review && createElement("blockquote.prose", test_review),
      renderFailureExcerpt(waitingTask),
      renderTaskLinks(
        "The same for",
        otherTasks.map((otherTask) => otherTask.id),
      ),
      renderTaskLinks(
        "Blocks",
        group.flatMap((member) => blockedTasks.get(member.id) ?? []).map((blockedTask) => blockedTask.id),
      ),
      task?.state === "review.awaiting_human" && createCommand(`radian arc diff ${id}`),
      next_command && createCommand(next_command),
      alternative && createNote(`Or, ${alternative.purpose}:`),
      alternative && createCommand(alternative.command),
    );
  };
  const actionList = createList(actions, renderAction, PAGE_SIZE);
  actionList.classList.add("columns", "actions");
  const labelCounts = Array.from(
    Map.groupBy(actions, ({ label }) => label),
    ([label, { length }]) => createElement("span", `${label}: ${length}`),
  );
  return [
    renderRowCard(
      OUTAGE_TITLE,
      report.loop_outages.map((outage) => [
        formatOutage(outage, formatDateTime),
        outage.error && ` (${outage.error})`,
        !outage.ended_at && createCommand(START_LOOP_COMMAND),
      ]),
    ),
    renderRowCard(
      AGENT_OUTAGE_TITLE,
      report.agent_outages.map((outage) => [
        `${formatWaitCause(outage)} ${formatOutagePeriods(outage, formatDateTime)}`,
      ]),
    ),
    actions.length > PAGE_SIZE && createElement("div.facts", ...labelCounts),
    actions.length > 0 ? actionList : createElement("div.card", "No task is waiting for you."),
    renderRowCard(
      "Merged, and failing",
      plans
        .flatMap((plan) => plan.tasks)
        .flatMap(({ id, pull_request: pullRequest }) =>
          pullRequest?.merge_test_failure ? [[createTaskLink(id), ` ${pullRequest.merge_test_failure}`]] : [],
        ),
    ),
    renderRowCard(
      REMOVAL_TITLE,
      plans
        .flatMap(({ landed }) => landed)
        .sort((a, b) => a.merged_at.localeCompare(b.merged_at))
        .flatMap(({ id, removal }) =>
          removal
            ? [
                [
                  createTaskLink(id),
                  ` ${formatRemoval(removal)}`,
                  removal.restore_command && createCommand(removal.restore_command),
                ],
              ]
            : [],
        ),
    ),
    renderRowCard(
      "Paused plans",
      plans.flatMap(({ id, paused_reason, next_command }) =>
        paused_reason ? [[`${id}: ${paused_reason}`, next_command && createCommand(next_command)]] : [],
      ),
    ),
    renderRowCard(
      "Pull requests of plans",
      plans.flatMap((plan) =>
        plan.pull_request
          ? [
              [
                renderPullRequestLink(plan, `#${plan.pull_request.number}`),
                ` ${plan.title} (${plan.pull_request.state})`,
              ],
            ]
          : [],
      ),
    ),
    renderRowCard(
      "Damaged records, left out",
      report.damaged.map(({ id, reason }) => [`${id}: ${reason}`]),
    ),
    renderRowCard("Test changes that were accepted", [
      ...testChanges
        .filter(({ task }) => !heldIds.has(task))
        .map(({ task, description, resolution }) => [
          createTaskLink(task),
          ` ${description} `,
          createElement("span.note", `(${RESOLUTION_LABELS[resolution]})`),
        ]),
      ...plans.flatMap(({ tests_unchecked: ids }) => (ids.length > 0 ? [[formatUncheckedTests(ids)]] : [])),
    ]),
  ];
}

export function renderProblems(plans: PlanReport[]): Child[] {
  const collectRows = (listRows: (plan: PlanReport) => Child[][]): Child[][] =>
    plans.flatMap((plan) =>
      listRows(plan).map((row) => [
        ...row,
        plans.length > 1 && createElement("span.note", ` (${abbreviateId(plan.id)})`),
      ]),
    );
  const cards = [
    renderRowCard(
      "Flaky commands",
      collectRows(({ flaky_commands, flaky }) => [
        ...flaky_commands.map((flakyCommand) => [
          createElement("code", flakyCommand.command),
          ` ${formatFailureRate(flakyCommand)}`,
        ]),
        ...new Set(flaky.flatMap(({ failure_excerpt }) => failure_excerpt ?? []))
          .values()
          .map((excerpt) => ["A failed run printed: ", createElement("code", excerpt)]),
      ]),
    ),
    renderRowCard(
      "Waits for an agent",
      collectRows(({ attempts }) =>
        Array.from(
          Map.groupBy(
            attempts.filter(({ is_wait, program }) => is_wait && program),
            (attempt) => `${attempt.program} ${attempt.outcome}`,
          ),
          ([label, waits]) => [`${label}: `, renderTaskLinks("", [...new Set(waits.map(({ task }) => task))])],
        ),
      ),
    ),
    renderRowCard(
      "Conflicting paths",
      collectRows(({ conflicts }) =>
        conflicts.map((conflict) => [createElement("code", conflict.path), ` ${formatConflict(conflict)}`]),
      ),
    ),
    renderRowCard(
      "Denied by the sandbox",
      collectRows(({ sandbox_denials }) =>
        listDenialRows(sandbox_denials).map(({ task, text }) => [createTaskLink(task), ` ${text}`]),
      ),
    ),
    renderRowCard(
      UNSAVED_TITLE,
      collectRows(({ tasks }) =>
        tasks.flatMap(({ id, unsaved_paths: paths }) =>
          paths.length > 0 ? [[createTaskLink(id), ` ${formatUnsavedPaths(paths)}`]] : [],
        ),
      ),
    ),
    renderRowCard(
      "Checks that prove nothing",
      collectRows(({ ineffective_checks }) =>
        ineffective_checks.map(({ task, command }) => [
          createTaskLink(task),
          " ",
          createElement("code", command),
          ` ${INEFFECTIVE_CHECK_NOTE}`,
        ]),
      ),
    ),
  ].filter(Boolean);
  return [
    cards.length > 0
      ? createElement("div.columns", ...cards)
      : createNote("No flaky commands, conflicts or sandbox denials."),
  ];
}
