import { existsSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { createTestProject } from "../support/project.ts";
import { runGitCommand } from "../support/repo.ts";
import { waitUntil } from "../support/scratch.ts";
import { buildResultScript, COMMIT_SCRIPT, expectRefusal, normalizeOutputLines } from "./support.ts";

const buildCostlyFailureScript = (costMicros) =>
  buildResultScript({ outcome: "error", cost: { micros: costMicros, incomplete: false, estimated: false } });
const formatCostWarning = (id) => `${id}: worker.command reports no cost; the cost limit does not apply`;

test("a cost is known, zero, or permanently unknown", () => {
  const project = createTestProject({ limits: { max_attempts: 2 } });
  const [, knownCostTask, zeroCostTask, unknownCostTask] = project.createConfirmedPlan(
    {
      known: buildCostlyFailureScript(250_000),
      zero: `echo > a.txt; ${COMMIT_SCRIPT}; ${buildResultScript({ cost: null })}`,
      unknown: `case $ARC_ATTEMPT in *-1) exit;; esac; ${buildCostlyFailureScript(100_000)}`,
    },
    "run",
  );
  expect(project.runUntilIdle()).not.toContain("cost limit");
  const [{ tasks }] = JSON.parse(project.runArcExpectingSuccess(["list", "--json"]));
  expect(tasks.map((task) => [task.cost_usd, task.cost_unknown])).toEqual([
    [0.5, false],
    [0, false],
    [0.1, true],
  ]);
  expect(project.runArcExpectingSuccess(["list"])).toMatch(
    new RegExp(`${knownCostTask} .* \\$0\\.50 .*\n.*${zeroCostTask} .* \\$0\\.00 .*\n.*${unknownCostTask} .* unknown `),
  );
  expect(project.runArcExpectingSuccess(["show", unknownCostTask])).toMatch(/^cost_usd: +unknown$/m);
});

test("a task's budget warns for each attempt, blocks the task when spent, and resets without changing the total", () => {
  const project = createTestProject({ limits: { max_attempts: 9 } });
  const [, taskA] = project.createConfirmedPlan({ a: [buildCostlyFailureScript(600_000), "--max-cost-usd", "1"] });
  expect(
    normalizeOutputLines(project.runUntilIdle()).filter((buildCommand) => buildCommand === formatCostWarning(taskA)),
  ).toHaveLength(2);
  expectRefusal(project, ["start", taskA], 3, "it cost $1.20 and max_cost_usd is 1", `reset-budget ${taskA}`);
  expect(project.runArcExpectingSuccess(["reset-budget", taskA])).toBe(`${taskA} budget reset -> todo.ready`);
  expect(project.runArc(["start", taskA]).stdout).toContain(formatCostWarning(taskA));
  expect(project.showItem(taskA)).toMatchObject({ cost_usd: 0.6, total_cost_usd: 1.8 });
});

test("a plan's budget pauses it, and a reset resumes it unless the owner paused it too", () => {
  const project = createTestProject();
  const [planId] = project.createConfirmedPlan(
    { a: buildCostlyFailureScript(1_000_000) },
    "merge",
    "--max-cost-usd",
    "1",
  );
  expect(project.runUntilIdle()).toContain(`${planId} (auto off): paused, its budget is spent`);
  expectRefusal(project, ["auto", planId, "run"], 3, "its budget is spent", `reset-budget ${planId}`);
  expect(project.runArcExpectingSuccess(["reset-budget", planId])).toBe(`${planId} budget reset -> auto merge`);
  project.runUntilIdle();
  project.runArcExpectingSuccess(["pause", planId]);
  expect(project.runArcExpectingSuccess(["reset-budget", planId])).toBe(`${planId} budget reset -> auto off`);
});

describe("a review", () => {
  const reviewJson = JSON.stringify({ summary: "Fine.", blocking: [], suggestions: [] });
  const REVIEW_SCRIPT = buildResultScript({ outcome: "completed", text: reviewJson, cost: { micros: 300_000 } });

  /**
   * Creates a project with one zero-cost task, and returns `[project, taskId]`. `buildReviewScript` and each of
   * `commandBuilders` receive the project and return a shell command.
   */
  function createReviewedTask(buildReviewScript, commandBuilders = []) {
    const project = createTestProject();
    const profile = {
      stages: ["commands", "review", "human"],
      commands: commandBuilders.map((buildCommand) => buildCommand(project)),
    };
    project.configure({
      gate: { profiles: { default: profile }, review: { command: ["sh", "-c", buildReviewScript(project)] } },
    });
    const [, id] = project.createConfirmedPlan(
      { a: `echo > a.txt; ${COMMIT_SCRIPT}; ${buildResultScript({ cost: null })}` },
      "run",
    );
    return [project, id];
  }

  test("is charged once, even if its verdict is reused", () => {
    const [project, id] = createReviewedTask(() => REVIEW_SCRIPT);
    project.runUntilIdle();
    const head = runGitCommand(project.remote, "rev-parse", `work/${id}`);
    runGitCommand(project.remote, "update-ref", `refs/heads/work/${id}`, "main");
    project.runArc(["merge", id]);
    expect(project.getTaskState(id)).toBe("review.verifying");
    runGitCommand(project.remote, "update-ref", `refs/heads/work/${id}`, head);
    project.runUntilIdle();
    expect(project.showItem(id)).toMatchObject({ phase: "awaiting_human", cost_usd: 0.3, cost_unknown: false });
  });

  test("is charged if its task is cancelled before the gate finishes", async () => {
    const [project, id] = createReviewedTask(
      () => REVIEW_SCRIPT,
      [(project) => project.createSignalFile("never").waitCommand],
    );
    project.spawn(["serve"]);
    await waitUntil(() => existsSync(join(project.getAttemptDirectory(id), "verdicts/review.json")));
    project.runArcExpectingSuccess(["cancel", id]);
    expect(project.showItem(id)).toMatchObject({ phase: "cancelled", cost_usd: 0.3, cost_unknown: false });
  });

  test("that was interrupted makes the cost unknown", async () => {
    const [project, id] = createReviewedTask(
      ({ createSignalFile }) =>
        `[ -e ${createSignalFile("review-started").path} ] || { ${createSignalFile("review-started").touchCommand}; sleep 600; }; ${REVIEW_SCRIPT}`,
    );
    const loop = project.spawn(["serve"]);
    await waitUntil(project.createSignalFile("review-started").exists);
    loop.child.kill();
    await loop.exited;
    project.runUntilIdle();
    expect(project.showItem(id)).toMatchObject({ phase: "awaiting_human", cost_usd: 0.3, cost_unknown: true });
  });
});
