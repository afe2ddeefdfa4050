// Writes the records, events and commits that an unattended night leaves, without running any job.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { getAttemptPath } from "../../src/jobs/job-directory.ts";
import { JOB_FILES } from "../../src/model/jobs.ts";
import { NEW_PULL_REQUEST_RECORD } from "../../src/model/pull-request.ts";
import { openProject } from "../../src/store/project.ts";
import { runGitCommand } from "../support/repo.ts";

export const PULL_REQUEST_URL = "https://forge.example/billing/pull/1";
const MINUTE_MS = 60_000;
const TASKS_PER_FEATURE = 15;
const WORKERS = [
  { program: "claude", model: "opus" },
  { program: "codex", model: "gpt-5" },
];

/** Each entry is `[title, indexes of its dependencies, scenario]`. */
const TASK_TEMPLATES = [
  ["Add the invoices table and its migration", []],
  ["Parse amounts and currencies", [], "retry"],
  ["Store invoices through the repository", [0]],
  ["Compute tax for each line item", [1], "rework"],
  ["Serve invoices from the REST API", [2, 3], "conflict"],
  ["Render an invoice as PDF", [3]],
  ["Email invoices to customers", [4, 5], "rework"],
  ["Retry failed card payments", [2], "question"],
  ["Send payment reminders", [7], "blocked"],
  ["Replace the legacy rounding helper", [1], "test_change"],
  ["Export invoices as CSV", [2], "conflict"],
  ["Upgrade the payment provider's SDK", [], "failed"],
  ["Document the billing API", [4]],
  ["Rate-limit the webhook endpoint", []],
  ["Show invoices on the account page", [6]],
];

/**
 * Fills the store of `fixture` with `taskCount` tasks. `decorateText` is applied to every text that an agent could have
 * written. Returns the task ids.
 */
export async function createNight(fixture, { taskCount = TASKS_PER_FEATURE, decorateText = (text) => text } = {}) {
  const project = openProject(fixture.root);
  const base_sha = fixture.getRemoteTip();
  fixture.pushExternalCommit({
    [`src/${decorateText("invoice").replaceAll("/", "")}.ts`]: `${decorateText("// Amounts are in cents.")}\nexport function computeTotal(lines: LineItem[]): number {\n  return lines.reduce((sum, line) => sum + line.amount + line.tax, 0);\n}\n`,
  });
  const head_sha = fixture.getRemoteTip();
  runGitCommand(fixture.root, "fetch", "--quiet", "origin");
  const slotCount = Math.ceil(taskCount / TASKS_PER_FEATURE) * 3;
  const night = { project, base_sha, head_sha, decorateText, events: [], endTimes: new Map() };
  const startMs = Date.now() - 14 * 60 * MINUTE_MS;
  const slotFreeTimes = Array.from({ length: Math.min(slotCount, 130) }, () => startMs);
  const ids = [];
  await project.store.runTransaction((transaction) => {
    const plan = transaction.addPlan(
      transaction.allocateId("plan", "billing"),
      { title: decorateText("Invoices and billing") },
      "",
    );
    const planner_usage = { micros: 620_000, tokens: null };
    transaction.putPlan({ ...plan, status: "confirmed", auto: "merge", planner_usage });
    for (let index = 0; index < taskCount; index++) {
      const [title, dependencyIndexes, scenario] = TASK_TEMPLATES[index % TASKS_PER_FEATURE];
      const after = dependencyIndexes.map((offset) => ids[index - (index % TASKS_PER_FEATURE) + offset]);
      const id = transaction.allocateId(
        "task",
        title
          .toLowerCase()
          .match(/[a-z]+/g)
          .slice(0, 3)
          .join("-"),
      );
      const task = transaction.addTask(id, plan.id, { title: decorateText(title), after }, "");
      ids.push(id);
      night.events.push({ at: new Date(startMs).toISOString(), task: id, to: "todo.ready", cause: "confirm" });
      slotFreeTimes.sort((a, b) => a - b);
      const claimMs = Math.max(slotFreeTimes[0], ...after.map((dependencyId) => night.endTimes.get(dependencyId)));
      transaction.putTask(
        scenario === "blocked"
          ? { ...task, status: { name: "todo.ready" } }
          : simulateTask(night, task, { index, scenario, claimMs }),
      );
      slotFreeTimes[0] = night.endTimes.get(id) ?? slotFreeTimes[0];
    }
  });
  writeFileSync(project.store.paths.eventLog, night.events.map((event) => `${JSON.stringify(event)}\n`).join(""));
  return ids;
}

function simulateTask(night, task, { index, scenario, claimMs }) {
  const { project, base_sha, head_sha, decorateText } = night;
  let timeMs = claimMs;
  const getTimestamp = () => new Date(timeMs).toISOString();
  const enterState = (to, minutes = 0) => {
    night.events.push({ at: getTimestamp(), task: task.id, to, cause: "update" });
    timeMs += minutes * MINUTE_MS;
  };
  const endings = {
    retry: ["failed", "delivered"],
    rework: ["delivered", "delivered"],
    conflict: ["delivered", "delivered"],
    question: ["blocked"],
    failed: ["failed", "failed", "failed"],
  }[scenario] ?? ["delivered"];
  let total = 0;
  for (const [attemptIndex, ending] of endings.entries()) {
    const minutes = (14 + ((index * 7) % 23)) / (attemptIndex + 1);
    const header = { schema_version: 1, token: "token" };
    const directory = getAttemptPath(project, task, attemptIndex + 1);
    const execution = {
      ...header,
      ...WORKERS[Number(index % 3 === 2)],
      session_id: "session",
      started_at: getTimestamp(),
      worktree: "",
      git_dir: "",
      base_sha,
      start_sha: base_sha,
    };
    enterState("doing.running", minutes);
    const micros = Math.round(minutes * 71_000);
    const finished = {
      ...{
        ...header,
        type: "AttemptFinished",
        attempt_id: "",
        finished_at: getTimestamp(),
        ending,
        base_sha,
        head_sha,
      },
      ...{
        reason: null,
        retry_at: null,
        worktree: null,
        saved_ref: null,
        displaced: null,
        spend: { micros, tokens: null },
      },
      outcome: { delivered: "completed", blocked: "blocked", failed: "stall" }[ending],
      report: decorateText("Implemented the change and added tests for empty and negative amounts."),
    };
    mkdirSync(directory, { recursive: true });
    writeFileSync(join(directory, JOB_FILES.execution), JSON.stringify(execution));
    writeFileSync(join(directory, JOB_FILES.finished), JSON.stringify(finished));
    total += micros + (ending === "delivered" ? 180_000 : 0);
    if (ending === "delivered") enterState("review.verifying", 6);
    else if (attemptIndex < endings.length - 1) enterState("todo.retry_wait", 3);
  }
  const verified = { digest: "", main_sha: base_sha, candidate_sha: head_sha, protected_paths: [] };
  let status = {
    question: {
      name: "todo.needs_input",
      question: decorateText(
        "Should a declined card be retried three times over a week, or only once? The brief and docs/billing.md disagree.",
      ),
    },
    test_change: { name: "review.awaiting_human", verified },
    failed: { name: "failed.exhausted", reason: decorateText("the worker wrote no output for 600 s") },
  }[scenario];
  if (!status) enterState("review.integrating", 4);
  status ??= { name: "done.merged", merged_sha: head_sha, at: getTimestamp() };
  enterState(status.name);
  night.endTimes.set(task.id, timeMs);
  const deletedTest = {
    kind: "test_deleted",
    path: "test/rounding.test.ts",
    subject: decorateText("rounds half to even"),
    before: null,
    after: null,
    accepted: false,
  };
  return {
    ...{ ...task, status, base_sha, head_sha, attempt: endings.length, cost: { ...task.cost, total } },
    test_integrity: { changes: scenario === "test_change" ? [deletedTest] : [], review_note: null },
    ...(scenario === "conflict" && { conflicts: [[decorateText("src/routes.ts")]] }),
    ...(scenario === "rework" && { stacked_on: [{ task: task.settings.after[0], head_sha }] }),
    ...(index === 0 && {
      pull_request: { ...NEW_PULL_REQUEST_RECORD, state: "merged", number: 1, url: PULL_REQUEST_URL },
    }),
    train_runs: [{ line: decorateText("npm test"), passed: true, flaky: index % 7 === 3 }],
  };
}
