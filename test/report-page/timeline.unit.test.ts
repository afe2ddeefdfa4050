import * as fc from "fast-check";
import { expect, test } from "vitest";
import { buildIntervals, summarizeTime } from "../../src/queries/report/timeline.ts";
import { assertProperty } from "../fuzz/support.ts";

const toTimestamp = (seconds) => new Date(seconds * 1000).toISOString();

/** `log` maps seconds to states. By default the task's record agrees with the last of them. */
function createIntervals(log, { task = {}, attempts = [], dependenciesMergedMs = 0, gateLogs } = {}) {
  const transitions = (Array.isArray(log) ? log : Object.entries(log)).map(([seconds, to]) => ({
    at: toTimestamp(seconds),
    to,
    cause: "update",
  }));
  const record = { status: { name: transitions.at(-1)?.to }, gate: null, ...task };
  return buildIntervals({ task: record, transitions, attempts, dependenciesMergedMs, gateLogs, now: 100_000 });
}

/** `states` maps seconds to the state of one gate, or to a state and its stage. */
const createGateLog = (states) =>
  Object.entries(states).map(([seconds, text]) => {
    const [state, stage] = text.split(" ");
    return { at: toTimestamp(seconds), state, stage };
  });

const formatIntervals = (intervals) =>
  intervals
    .map(
      ({ phase, started_at, ended_at }) => `${phase} ${Date.parse(started_at) / 1000}-${Date.parse(ended_at) / 1000}`,
    )
    .join(", ");

test.each([
  [
    "states of one phase are joined, and the wait for a dependency is separate",
    {
      1: "todo.proposed",
      2: "todo.ready",
      10: "doing.starting",
      11: "doing.running",
      20: "review.verifying",
      25: "todo.ready",
      30: "doing.running",
      40: "review.integrating",
      45: "done.merged",
    },
    { dependenciesMergedMs: 7000 },
    "dependency 2-7, waiting 7-10, working 10-20, testing 20-25, waiting 25-30, working 30-40, landing 40-45",
  ],
  [
    "a stacked task starts before its dependency lands",
    { 2: "todo.ready", 10: "doing.running", 20: "todo.needs_input" },
    { dependenciesMergedMs: Number.POSITIVE_INFINITY },
    "dependency 2-10, working 10-20, owner 20-100",
  ],
  [
    "the record ends a task whose last event was lost",
    { 10: "review.integrating" },
    { task: { status: { name: "done.merged", at: toTimestamp(12) } } },
    "landing 10-12",
  ],
  [
    "a task without events has the times of its attempts",
    {},
    {
      task: { status: { name: "done.merged", at: toTimestamp(50) } },
      attempts: [{ started_at: toTimestamp(5), finished_at: toTimestamp(9) }],
    },
    "working 5-9",
  ],
  [
    "the queues for a gate slot and for a batch are waits",
    { 10: "review.verifying", 80: "done.merged" },
    {
      gateLogs: [
        createGateLog({ 60: "running", 79.5: "finished" }),
        createGateLog({ 10: "running", 11: "queued commands", 20: "running commands", 25: "finished" }),
      ],
    },
    "testing 10-11, waiting 11-20, testing 20-25, waiting 25-60, testing 60-80",
  ],
  [
    "a gate with a queued stage waits only while no other stage runs",
    { 10: "review.verifying" },
    {
      gateLogs: [
        createGateLog({
          10: "running",
          11: "running review",
          12: "queued commands",
          30: "finished review",
          50: "running commands",
        }),
      ],
    },
    "testing 10-30, waiting 30-50, testing 50-100",
  ],
  [
    "a killed gate runs until the next one starts, and a state without a gate log has no wait",
    { 5: "review.verifying", 10: "review.integrating" },
    { gateLogs: [createGateLog({ 20: "running" }), createGateLog({ 30: "running", 40: "queued commands" })] },
    "testing 5-10, waiting 10-20, landing 20-40, waiting 40-100",
  ],
  [
    "the wait for a pull request is part of landing",
    { 10: "review.integrating" },
    { task: { pull_request: {} }, gateLogs: [createGateLog({ 90: "running" })] },
    "landing 10-100",
  ],
  [
    "a held gate waits for the owner",
    { 10: "review.integrating" },
    { task: { gate: { hold: { at: toTimestamp(15) } } } },
    "landing 10-15, owner 15-100",
  ],
])("%s", (_, log, options, expectedText) => {
  expect(formatIntervals(createIntervals(log, options))).toBe(expectedText);
});

test("intervals never overlap or extend into the future, whatever the clock did", async () => {
  const entryArbitrary = fc.tuple(
    fc.nat(120),
    fc.constantFrom("todo.ready", "doing.running", "review.verifying", "done.merged"),
  );
  await assertProperty(
    fc.property(fc.array(entryArbitrary, { minLength: 1 }), fc.nat(120_000), (log, dependenciesMergedMs) => {
      const timestamps = createIntervals(log, { dependenciesMergedMs }).flatMap(({ started_at, ended_at }) => [
        started_at,
        ended_at,
      ]);
      timestamps.push(toTimestamp(100));
      expect(timestamps).toEqual(timestamps.toSorted());
    }),
  );
});

test("the critical path follows the dependency that finished last, and its phases add up to the elapsed time", () => {
  const createTimeline = (id, after, startSecs, endSecs) => ({
    id,
    after,
    intervals: createIntervals({ 1: "todo.ready", [startSecs]: "doing.running", [endSecs]: "done.merged" }),
  });
  const timelines = [
    createTimeline("short", [], 2, 10),
    createTimeline("long", [], 2, 30),
    createTimeline("independent", [], 10, 40),
    createTimeline("last", ["short", "long"], 35, 50),
  ];
  expect(summarizeTime(timelines, null)).toMatchObject({
    elapsed_secs: 48,
    phase_secs: { working: 81 },
    critical_path: { tasks: ["long", "last"], phase_secs: { working: 43, waiting: 5 } },
  });
  expect(summarizeTime(timelines, 45_000)).toMatchObject({ elapsed_secs: 5, critical_path: { tasks: ["last"] } });
  expect(summarizeTime(timelines, 60_000)).toBeNull();
});

test.each([
  [[5, 60], "dependency 10-60, testing 60-70, owner 70-100"],
  [[5], "dependency 10-70, owner 70-100"],
])(
  "a stacked task is not testing before its changed predecessor is verified at %j s",
  (verifiedTimesSecs, expected) => {
    const intervals = buildIntervals({
      task: { status: { name: "review.awaiting_human" }, gate: null },
      transitions: [
        { at: toTimestamp(10), to: "review.verifying", cause: "predecessor_changed" },
        { at: toTimestamp(70), to: "review.awaiting_human", cause: "verified" },
      ],
      attempts: [],
      dependenciesMergedMs: Number.POSITIVE_INFINITY,
      dependencyVerifiedTimesMs: verifiedTimesSecs.map((seconds) => seconds * 1000),
      now: 100_000,
    });
    expect(formatIntervals(intervals)).toBe(expected);
  },
);
