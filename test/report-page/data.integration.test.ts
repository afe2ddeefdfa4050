import { appendFileSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { addTaskUsage } from "../../src/model/budget.ts";
import { buildReport } from "../../src/queries/report/build.ts";
import { readLandedDiffs } from "../../src/queries/report/landed-diffs.ts";
import { PLAIN_FORMATTER, renderReport } from "../../src/queries/report/render.ts";
import { openProject } from "../../src/store/project.ts";
import { createTestProject } from "../support/project.ts";
import { createNight } from "./night.ts";

test("costs add up by purpose and by worker, and damaged lines of the event log are skipped", async () => {
  const fixture = createTestProject();
  const ids = await createNight(fixture);
  const project = openProject(fixture.root);
  const report = await buildReport(project);
  expect(report.cost_by_purpose).toMatchObject({ planning: 0.62, review: 2.88 });
  expect(Object.values(report.cost_by_purpose).reduce((sum, cost) => sum + cost)).toBeCloseTo(report.cost_usd, 6);
  expect(report.cost_by_worker.map(({ program, attempts }) => [program, attempts])).toEqual([
    ["claude", 15],
    ["codex", 6],
  ]);
  const listPurposes = (id) => report.plans[0].attempts.filter(({ task }) => task === id).map(({ purpose }) => purpose);
  expect([ids[1], ids[3]].map(listPurposes)).toEqual([
    ["initial", "retry"],
    ["initial", "rework"],
  ]);

  const entry = { at: report.generated_at, task: ids[0], to: "doing.running", cause: "update" };
  const invalidEntries = [null, { ...entry, at: "x" }, { ...entry, to: "constructor" }];
  appendFileSync(
    project.store.paths.eventLog,
    `${invalidEntries.map((value) => JSON.stringify(value)).join("\n")}\n\0\0\n{"at":`,
  );
  expect((await buildReport(project)).time).toEqual(report.time);
});

test("the cost of reviews is marked as estimated only if a reviewer's was", async () => {
  const fixture = createTestProject();
  const [id] = await createNight(fixture, { taskCount: 1 });
  const project = openProject(fixture.root);
  const { store } = project;
  const addEstimatedUsage = async (micros) => {
    await store.runTransaction((transaction) =>
      transaction.putTask(addTaskUsage(store.records.readTask(id), { micros, tokens: null, estimated: true })),
    );
    return renderReport(await buildReport(project), PLAIN_FORMATTER);
  };
  const recordPath = join(fixture.getAttemptDirectory(id), "attempt_finished.json");
  const record = JSON.parse(readFileSync(recordPath, "utf8"));
  writeFileSync(recordPath, JSON.stringify({ ...record, spend: { ...record.spend, estimated: true } }));
  await store.runTransaction((transaction) => {
    const task = store.records.readTask(id);
    transaction.putTask({ ...task, cost: { ...task.cost, total: task.cost.total - record.spend.micros } });
  });
  expect(await addEstimatedUsage(record.spend.micros)).toMatch(
    /~\$0.99 first attempts, \$0.18 reviews, \$0.62 planning\n.*reviewers and planners: \$0.80/s,
  );
  expect(await addEstimatedUsage(20_000)).toContain("~$0.20 reviews, $0.62 planning");
});

test("a landed diff is bounded, and comes from the task's own landed commit if its head was pruned", async () => {
  const fixture = createTestProject();
  const missingSha = "1".repeat(40);
  const merged_sha = fixture.pushExternalCommit({ "TK0001-a": "line\n".repeat(50_000) });
  await createNight(fixture, { taskCount: 0 });
  const landed = [
    { id: "TK0001-a", base_sha: missingSha, head_sha: missingSha, merged_sha },
    { id: "TK0002-empty", base_sha: missingSha, head_sha: missingSha, merged_sha },
    { id: "TK0003-missing", base_sha: null, head_sha: null, merged_sha: missingSha },
  ];
  const diffs = await readLandedDiffs(openProject(fixture.root), { plans: [{ landed }] });
  expect(Object.entries(diffs).map(([id, { text, truncated }]) => [id, text.length, truncated])).toEqual([
    ["TK0001-a", 128 * 1024, true],
  ]);
});
