import { expect, test } from "vitest";
import { getAttemptSession } from "../../src/loop/effects/job-builder.ts";
import { appendPredecessorReports } from "../../src/model/brief.ts";
import { addOwnerMessage, answerQuestion } from "../../src/model/transitions/messages.ts";
import { createGateFailure, createRunningTasks, createUsdUsage, HEAD_SHA } from "./snapshot-builder.ts";

const sendMessage = (builder, id) => builder.updateItem(id, addOwnerMessage(builder.getTask(id), "Use tabs."));
const getSession = (builder, id) => getAttemptSession(builder.config, builder.getTask(id));

test("a question waits for `answer` with no retry counted, and the session continues until a rework", () => {
  const [builder, id] = createRunningTasks({ limits: { max_attempts: 1 } });
  for (const attempt of [1, 2]) {
    expect(builder.finishAttempt(id, "blocked", { question: "Which\ndatabase?" })).toEqual([
      `${id}-${attempt} blocked -> todo.needs_input: Which database?`,
    ]);
    expect(builder.getBlockReason(id)).toEqual({
      reason: "its worker asks: Which database?",
      command: `answer ${id} "your answer"`,
    });
    expect(builder.getTask(id)).toMatchObject({ counts: { retries: 0 }, attempt_failure: null, head_sha: null });
    builder.updateItem(id, answerQuestion(builder.getTask(id), "SQLite", "owner")).runPass();
    expect(getSession(builder, id)).toEqual({ id: `${id}-1`, resume: true });
  }
  builder.finishAttemptAndGate(id, { fault: createGateFailure("commands") });
  expect(getSession(builder, id)).toEqual({ id: `${id}-4`, resume: false });
});

test.each(["Progress so far.\n\nWhich database?", ""])(
  "an empty change with the message %j is not reworked",
  (question) => {
    const [builder, id] = createRunningTasks();
    builder.finishAttempt(id, "delivery", { question, reason: "empty" });
    expect(builder.getTask(id)).toMatchObject({
      attempt: 1,
      status: { name: "review.rework_pending", cause: "empty" },
    });
    expect(builder.getBlockReason(id)).toEqual({
      reason: question
        ? expect.stringMatching(/empty.*: … Which database\?; if no change is needed: radian arc cancel \S+$/)
        : `empty; if no change is needed: radian arc cancel ${id}`,
      command: `answer ${id} "your answer"`,
    });
  },
);

test.each([
  ["is stopped", (builder, id) => builder.finishAttempt(id, "failed")],
  ["delivers before it is stopped", (builder, id) => builder.finishAttempt(id)],
  ["asks a question before it is stopped", (builder, id) => builder.finishAttempt(id, "blocked", { question: "?" })],
  ["dies without a record", (builder, id) => builder.finishJob(id)],
])("an attempt that %s continues with the message, in its slot and at auto off", (_, finishAttempt) => {
  const [builder, id, , plan] = createRunningTasks(
    { limits: { max_attempts: 1, concurrency: 1 } },
    { slugs: ["a", "b"] },
  );
  sendMessage(builder, id).updateItem(plan, { auto: "off" }).runPass();
  expect(builder.listEffects("stop")).toHaveLength(1);
  expect(finishAttempt(builder, id)).toEqual([expect.stringContaining("with your message"), `attempt ${id}`]);
  expect(builder.getTask(id)).toMatchObject({ attempt: 2, counts: { retries: 0 }, attempt_failure: null });
  expect(getSession(builder, id)).toEqual({ id: `${id}-1`, resume: true });
  builder.runPass();
  expect(builder.listEffects("stop")).toEqual([]);
});

test.each([
  ["control_files", {}, "review.rework_pending"],
  ["unreachable", { head_sha: HEAD_SHA }, "todo.retry_wait"],
  ["failed", { spend: createUsdUsage(2) }, "todo.paused_budget"],
])("a message does not override the ending %s, and is kept for the next worker", (attemptEnding, fields, state) => {
  const [builder, id] = createRunningTasks({ limits: { max_cost_usd: 1 } });
  sendMessage(builder, id).finishAttempt(id, attemptEnding, fields);
  expect(builder.getTask(id)).toMatchObject({
    status: { name: state },
    unpushed_sha: null,
    messages: [{ attempt: 1 }],
  });
});

test("the reports of predecessors are bounded in number and length, and keep both ends", () => {
  const createReports = (count) =>
    Array.from({ length: count }, (_, index) => ({
      id: `T${index}`,
      title: "t",
      report: `start${"x".repeat(1e5)}end`,
    }));
  expect(appendPredecessorReports("brief", createReports(0).values())).toBe("brief");
  expect(appendPredecessorReports("brief", createReports(1).values()).length).toBeLessThan(4300);
  const brief = appendPredecessorReports("brief", createReports(100).values());
  expect(brief.length).toBeLessThan(17_000);
  expect(brief.match(/startx+\n…\nx+end/g)).toHaveLength(20);
});

test("the block reason of an empty change names what the sandbox denied", () => {
  const [builder, id] = createRunningTasks();
  builder.finishAttempt(id, "delivery", { question: "Done.", denials: [{ kind: "host", name: "a.invalid" }] });
  expect(builder.getBlockReason(id).reason).toMatch(/empty; .*allow_hosts = \["a.invalid"\].*its worker wrote: Done\./);
});
