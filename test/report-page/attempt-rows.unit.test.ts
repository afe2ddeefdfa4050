import { expect, test } from "vitest";
import { createTestChange, formatTestChange } from "../../src/model/test-changes.ts";
import { listAgentOutages } from "../../src/queries/report/agent-outages.ts";
import { formatAttemptHistory } from "../../src/queries/report/attempt-history.ts";
import { listReportAttempts } from "../../src/queries/report/attempts.ts";
import { sumCostsByWorker } from "../../src/queries/report/costs.ts";
import { formatOutagePeriods, formatWaitCause } from "../../src/queries/report/format.ts";

const ATTEMPT = { program: "claude", model: null, outcome: "completed", is_wait: false, finished_at: "", cost_usd: 1 };

test("the history names the stage that an attempt failed", () => {
  expect(formatAttemptHistory([{ ...ATTEMPT, failed_stage: "acceptance" }, ATTEMPT])).toBe(
    "claude completed but failed the acceptance stage, then claude completed",
  );
});

test("the history gives the reason of a failed delivery, once for consecutive attempts", () => {
  const reason = "the worktree has uncommitted or untracked files: a";
  const failedResult = { ending: "delivery", reason };
  const records = [failedResult, failedResult, { ending: "delivered", reason: null }].map((result, index) => ({
    attemptNumber: index + 1,
    execution: { program: "claude" },
    finishedRecord: { outcome: "completed", spend: {}, ...result },
    verdicts: [],
  }));
  expect(formatAttemptHistory(listReportAttempts({ id: "TK0001-a" }, records))).toBe(
    `claude completed but failed to deliver (${reason}) 2 times, then claude completed`,
  );
});

const toTimestamp = (seconds) => new Date(seconds * 1000).toISOString();
const createAttempt = (task, seconds, outcome, fields) => ({
  ...ATTEMPT,
  task,
  outcome,
  flow: null,
  is_wait: outcome !== "completed",
  started_at: toTimestamp(seconds),
  finished_at: toTimestamp(seconds),
  ...fields,
});
const CODEX = { program: "codex", flow: "backup" };

test("the history groups waits by agent and cause, whether or not the model was reported", () => {
  const attempts = [
    createAttempt("a", 1, "rate_limited", { model: "opus" }),
    createAttempt("a", 2, "no_price", CODEX),
    createAttempt("a", 3, "rate_limited"),
    createAttempt("a", 4, "completed"),
  ];
  expect(formatAttemptHistory(attempts)).toBe(
    "claude completed; waited 2 times because claude was rate limited, and once because codex (flow backup) had no price for its model",
  );
});

test("an agent's outage lasts until its cooldown ends or an attempt runs, and a missing price until it is set", () => {
  const attempts = [
    createAttempt("a", 10, "rate_limited", { cooldown_until: toTimestamp(20) }),
    createAttempt("a", 11, "no_price", CODEX),
    createAttempt("b", 20, "rate_limited", { cooldown_until: toTimestamp(40) }),
    createAttempt("a", 50, "completed"),
    createAttempt("c", 60, "rate_limited", { cooldown_until: toTimestamp(900) }),
    createAttempt("c", 65, "completed"),
    createAttempt("d", 70, "unavailable", { cooldown_until: toTimestamp(900) }),
  ];
  const formatTimestamp = (timestamp) => String(Date.parse(timestamp) / 1000);
  const formatOutages = (sinceMs, unpricedFlows) =>
    listAgentOutages(attempts, { sinceMs, now: 100_000, unpricedFlows: new Set(unpricedFlows) }).map(
      (outage) => `${formatWaitCause(outage)} ${formatOutagePeriods(outage, formatTimestamp)}`,
    );
  expect(formatOutages(null, ["backup"])).toEqual([
    "claude was rate limited for 30s from 10, and for 5s from 60; it stopped the attempts of 3 tasks",
    "codex (flow backup) had no price for its model since 11; it stopped the attempts of 1 task",
    "claude had a provider outage since 70; it stopped the attempts of 1 task",
  ]);
  expect(formatOutages(66_000, [])).toEqual([expect.stringContaining("provider outage")]);
});

test("a worker that only waited has a cost row only if the wait had a cost", () => {
  const createWait = (program, cost_usd) => ({ ...ATTEMPT, program, cost_usd, is_wait: true });
  const rows = sumCostsByWorker([ATTEMPT, createWait("codex", 0), createWait("gemini", 0.5)]);
  expect(rows.map(({ program }) => program)).toEqual(["claude", "gemini"]);
});

test.each(['"', "'", "`"])("a skipped test's name in %s quotes is printed once", (quote) => {
  const change = createTestChange("test_skipped", "a.js", { subject: "a.b", after: `it.skip(${quote}a.b${quote})` });
  expect(formatTestChange(change)).toBe('a.js: test "a.b" is skipped by "it.skip(…)"');
});
