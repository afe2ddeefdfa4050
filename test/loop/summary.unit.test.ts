import { expect, test } from "vitest";
import { createRunningTasks, SnapshotBuilder } from "./snapshot-builder.ts";

test("the summary lists each open task's block reason, and does not depend on the clock", () => {
  const [builder, taskA, , , , plan] = createRunningTasks(
    { limits: { concurrency: 1 } },
    { auto: "run", slugs: ["a", "b", "c", "d"] },
  );
  builder.finishAttemptAndGate(taskA);
  builder.updateItem("TK0004-d", { status: { name: "done.merged" } });
  const draftPlan = builder.addPlan("off", { status: "draft" });
  builder.updateItem(builder.addTask(draftPlan, "e"), { status: { name: "todo.proposed" } });
  const lines = [
    "summary",
    `${plan} (auto run)`,
    "  TK0001-a review.awaiting_human: verified, and waiting for your approval; run: radian arc merge TK0001-a",
    "  TK0002-b doing.running: running its attempt",
    "  TK0003-c todo.ready: waiting for a free concurrency slot",
    `${draftPlan} (auto off, draft)`,
    `  TK0005-e todo.proposed: waiting to be confirmed; run: radian arc confirm ${draftPlan}`,
  ];
  expect([builder.formatSummary(), builder.advanceClock(60).formatSummary()]).toEqual([lines, lines]);
});

test("a long plan is truncated, but an externally edited task is always listed", () => {
  const builder = new SnapshotBuilder();
  const plan = builder.addPlan("off");
  const ids = Array.from({ length: 60 }, () => builder.addTask(plan, "t"));
  builder.externallyEditedIds.add(ids[59]);
  expect(builder.formatSummary().slice(-2)).toEqual([
    expect.stringContaining(`tasks/${ids[59]}.md changed outside arc`),
    "  and 9 more that have not started",
  ]);
});

test("a worker's failure reason is escaped and truncated to one line", () => {
  const [builder, taskA] = createRunningTasks({ limits: { max_attempts: 1 } });
  const lines = [
    ...builder.finishAttempt(taskA, "failed", { reason: `one\n\x1b[2J${"x".repeat(9000)}` }),
    ...builder.formatSummary(),
  ];
  expect(lines.join("")).not.toMatch(/\p{Cc}/u);
  expect(Math.max(...lines.map((line) => line.length))).toBeLessThanOrEqual(2000);
});
