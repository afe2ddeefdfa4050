import { join } from "node:path";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { createCodexUsagePoller } from "../../src/agents/adapters/codex-usage.ts";
import { createGeminiUsagePoller, geminiTotalsSchema } from "../../src/agents/adapters/gemini-usage.ts";
import { loadCostEstimator, ZERO_TOKENS } from "../../src/agents/exec/pricing.ts";
import { Transcript } from "../../src/agents/exec/transcript.ts";
import { readLastUsage } from "../../src/agents/last-result.ts";
import { createMutatedJsonArbitrary } from "../fuzz/support.ts";
import { writeFiles } from "../support/repo.ts";
import { createTempDirectory } from "../support/scratch.ts";

const estimateCost = await loadCostEstimator({
  custom: { input_usd_per_mtok: 2, cached_input_usd_per_mtok: 1, output_usd_per_mtok: 10 },
});
const SESSION_ID = "12345678-abcd";
const [PAST, FUTURE] = ["2020-01-01T00:00:00Z", "2999-01-01T00:00:00Z"];
const toJsonLines = (records) => records.map((record) => `${JSON.stringify(record)}\n`).join("");

const createCodexRecord = (timestamp, session_id = SESSION_ID) => ({
  ...{ type: "token_usage_record", timestamp },
  payload: { session_id, model: "custom", usage: { input_tokens: 100, cached_input_tokens: 40, output_tokens: 5 } },
});
const createGeminiRecord = (timestamp, id) => ({
  ...{ type: "gemini", id, timestamp, model: "custom" },
  tokens: { input: 100, cached: 40, output: 2, thoughts: 3 },
});
const CODEX_PATH = `.codex/sessions/2020/01/01/rollout-${SESSION_ID}.jsonl`;
const GEMINI_PATH = ".gemini/tmp/project/chats/session-2020-12345678.jsonl";

/** Returns a transcript whose session file `path` contains `records`, and the poller from `createPoller`. */
function createSession(createPoller, path, records) {
  const home = createTempDirectory("home");
  const transcript = new Transcript(
    null,
    () => {},
    () => {},
    estimateCost,
  );
  const pollUsage = createPoller({ env: { HOME: home } }, transcript);
  transcript.startSession(SESSION_ID);
  writeFiles(home, { [path]: toJsonLines(records) });
  return { transcript, pollUsage };
}

test("a configured price takes precedence, and a model with no price has no cost", () => {
  const tokens = { ...ZERO_TOKENS, input: 1000, cachedInput: 400, output: 50 };
  expect(estimateCost("custom", tokens)).toEqual({
    micros: 2100,
    tokens: { input: 1000, output: 50 },
    estimated: true,
  });
  for (const model of ["gpt-5", "openai/gpt-5", "gemini-2.5-pro"])
    expect(estimateCost(model, tokens).micros).toBeGreaterThan(0);
  for (const model of ["absent", "constructor", "absent/gpt-5", undefined])
    expect(estimateCost(model, tokens).micros).toBeNull();
});

test("a total of many requests is not charged the long-context rate", () => {
  const getMicros = (input, isTotal) => estimateCost("gemini-2.5-pro", { ...ZERO_TOKENS, input }, isTotal).micros;
  expect(getMicros(1e6, true)).toBe(10 * getMicros(1e5, false));
});

test("Codex's requests count only for the current turn and session", () => {
  const records = [createCodexRecord(PAST), createCodexRecord(FUTURE), createCodexRecord(FUTURE, "other")];
  const { transcript, pollUsage } = createSession(createCodexUsagePoller, CODEX_PATH, records);
  pollUsage();
  pollUsage();
  expect(transcript.usage).toEqual({ micros: 210, tokens: { input: 100, output: 5 }, estimated: true });
});

test("Gemini's thinking tokens count, and its totals add only the unrecorded requests", () => {
  const records = [createGeminiRecord(PAST, "a"), createGeminiRecord(FUTURE, "b"), createGeminiRecord(FUTURE, "b")];
  const { transcript, pollUsage } = createSession(createGeminiUsagePoller, GEMINI_PATH, records);
  pollUsage();
  expect(transcript.usage.micros).toBe(210);
  const totals = geminiTotalsSchema.parse({ input_tokens: 200, cached: 80, output_tokens: 4, total_tokens: 210 });
  transcript.meter.recordTurnTokens([["custom", totals]]);
  expect(transcript.usage).toEqual({ micros: 420, tokens: { input: 200, output: 10 }, estimated: true });
});

test.each([
  [CODEX_PATH, createCodexUsagePoller, createCodexRecord(FUTURE)],
  [GEMINI_PATH, createGeminiUsagePoller, createGeminiRecord(FUTURE, "a")],
])("any content of %s gives a valid cost", (path, createPoller, record) => {
  const records = Array.from(fc.sample(createMutatedJsonArbitrary([record]), { seed: 1, numRuns: 300 }));
  const { transcript, pollUsage } = createSession(createPoller, path, records);
  pollUsage();
  expect(transcript.usage.micros ?? 0).toBeGreaterThanOrEqual(0);
});

test("a killed run's cost is that of its last complete Usage event", () => {
  const directory = createTempDirectory();
  const events = [1, 2].map((costMicros) => ({ type: "Usage", cost: { micros: costMicros } }));
  writeFiles(directory, { output: `${toJsonLines(events)}{"type":"Usage","cost":{"mic` });
  expect(readLastUsage(join(directory, "output"))).toEqual({ micros: 2, tokens: null, estimated: true });
  expect(readLastUsage(join(directory, "missing")).micros).toBeNull();
});
