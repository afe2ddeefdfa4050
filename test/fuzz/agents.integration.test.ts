// Fuzzes the parsers for the output of workers, reviewers and agent CLIs.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { PassThrough, Readable } from "node:stream";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { createAcpAdapter } from "../../src/agents/acp/main.ts";
import { createClaudeDriver } from "../../src/agents/adapters/claude.ts";
import { createCodexDriver } from "../../src/agents/adapters/codex.ts";
import { createGeminiDriver } from "../../src/agents/adapters/gemini.ts";
import { createOpencodeDriver } from "../../src/agents/adapters/opencode.ts";
import { agentEventSchema } from "../../src/agents/events.ts";
import { forEachLine } from "../../src/agents/exec/json-lines.ts";
import { loadCostEstimator } from "../../src/agents/exec/pricing.ts";
import { Transcript } from "../../src/agents/exec/transcript.ts";
import { readLastResult } from "../../src/agents/last-result.ts";
import { parseLogEntries } from "../../src/agents/log-entries.ts";
import { parseProgramResult, serializeProgramResult } from "../../src/agents/result.ts";
import { parseReviewResponse } from "../../src/gate/stages/review/response.ts";
import { reviewFindingSchema } from "../../src/model/records.ts";
import { readLogWindow } from "../../src/queries/log-window.ts";
import { parseJson } from "../../src/system/files.ts";
import { LineReader } from "../../src/system/line-reader.ts";
import { getFixturePath } from "../support/repo.ts";
import { createTempDirectory } from "../support/scratch.ts";
import {
  assertProperty,
  CONTROL_CHARACTER_PATTERN,
  createMutatedJsonArbitrary,
  createMutatedTextArbitrary,
  defineFuzzTests,
  recreateFile,
} from "./support.ts";

const path = join(createTempDirectory(), "result.jsonl");
const writeOutputFile = (text) => recreateFile(path, text);
const toJson = (value) => JSON.stringify(value);

const RESULT = {
  ...{ type: "Result", outcome: "completed", text: "Done", retry_at: "2100-01-01T00:00:00Z" },
  ...{ cost: { micros: 5 }, tokens: { input: 1, output: 2 } },
};
const EVENTS = [RESULT, { type: "ToolCall", id: "1", name: "a", input: "b" }, { type: "Usage", cost: { micros: 5 } }];
const OUTPUT = `${EVENTS.map(toJson).join("\n")}\n`;

/** Usage amounts are summed and stored as JSON, so each must be non-negative and finite. */
const assertValidUsage = ({ micros, tokens }) =>
  expect([micros ?? 0, ...Object.values(tokens ?? {})].filter((amount) => !(amount >= 0 && amount < 1e20))).toEqual([]);

function assertResultRoundTrips(result) {
  if (!result) return;
  assertValidUsage(result.spend);
  expect(toJson(parseProgramResult(JSON.parse(serializeProgramResult(result))))).toBe(
    toJson({ ...result, text: result.text ?? "" }),
  );
}

defineFuzzTests("the last Result line", (text) => readLastResult(writeOutputFile(text)), {
  samples: [OUTPUT],
  grammarTokens: ['"Result"', '"Result"\n'],
  assertValid: assertResultRoundTrips,
});

const assertPrintable = (rows) => expect(rows.map(({ text }) => text).join("")).not.toMatch(CONTROL_CHARACTER_PATTERN);
defineFuzzTests("a log line", parseLogEntries, {
  samples: EVENTS.map(toJson),
  grammarTokens: ["\\u001b"],
  assertValid: assertPrintable,
});

test("an event or Result line with any field mutated is rendered without control characters", () =>
  assertProperty(
    fc.property(createMutatedJsonArbitrary(EVENTS), (value) => {
      assertPrintable(parseLogEntries(toJson(value)));
      assertResultRoundTrips(parseProgramResult(value));
    }),
    300,
  ));

defineFuzzTests("a log window", (text) => readLogWindow(writeOutputFile(text), null, 100), {
  samples: [OUTPUT],
  assertValid({ entries }) {
    assertPrintable(entries.flatMap(({ logEntries }) => logEntries));
    expect(readLogWindow(path, 0, 100).entries).toEqual(entries);
  },
});

test("line splitting does not depend on chunk boundaries", async () => {
  const assertInvariant = async (text, splitOffsets) => {
    const bytes = Buffer.from(text);
    const chunkEnds = [
      ...splitOffsets.map((offset) => offset % (bytes.length + 1)).sort((a, b) => a - b),
      bytes.length,
    ];
    const [reader, streamedLines] = [new LineReader(path), []];
    const tailedLines = chunkEnds.flatMap((end) => writeOutputFile(bytes.subarray(0, end)) && reader.readLines());
    const chunks = chunkEnds.map((end, index) => bytes.subarray(chunkEnds[index - 1], end));
    await forEachLine(Readable.from(chunks), (line) => streamedLines.push(line));
    const lines = bytes.length > 0 ? bytes.toString().replace(/\n$/, "").split("\n") : [];
    expect([[...tailedLines, ...reader.readLines(true)], streamedLines]).toEqual([lines, lines.filter(Boolean)]);
  };
  await assertProperty(
    fc.asyncProperty(
      createMutatedTextArbitrary(["a\n\né修\r\n😀\n"]),
      fc.array(fc.nat(), { maxLength: 3 }),
      assertInvariant,
    ),
    50,
  );
});

const REVIEW_RESPONSE = {
  summary: "s",
  blocking: [{ text: "t", level: "High", file: "a", line: 3 }],
  suggestions: ["x"],
};

function assertValidReview(review) {
  if (!review) return;
  for (const finding of [...review.blocking, ...review.suggestions])
    reviewFindingSchema.parse(parseJson(toJson(finding)));
  expect(parseReviewResponse(toJson(review))).toEqual(review);
}

defineFuzzTests("a review response", parseReviewResponse, {
  samples: [`So:\n\`\`\`json\n${toJson(REVIEW_RESPONSE)}\n\`\`\`\n`],
  assertValid: assertValidReview,
});

test("a review response with any field mutated parses as a valid response or null", () =>
  assertProperty(
    fc.property(createMutatedJsonArbitrary([REVIEW_RESPONSE]), (value) =>
      assertValidReview(parseReviewResponse(toJson(value))),
    ),
  ));

const estimateCost = await loadCostEstimator();

/** Creates a driver from `adapter`, with a transcript that validates every event and saved usage total. */
function createValidatingDriver(adapter) {
  const validateEvent = (event) => void agentEventSchema.parse(JSON.parse(toJson(event)));
  const transcript = new Transcript(null, validateEvent, ({ total }) => assertValidUsage(total), estimateCost);
  const turn = {
    prompt: "",
    cwd: "/",
    env: {},
    agentArgs: [],
    resumeSessionId: null,
    budgetUsd: null,
    writeTemporaryFile: () => "",
  };
  return { transcript, driver: adapter(turn, transcript) };
}

function assertValidTurnResult(transcript) {
  const { outcome, text } = transcript.turnResult ?? transcript.retryableError ?? { outcome: "error" };
  expect([typeof outcome, typeof (text ?? "")]).toEqual(["string", "string"]);
  assertValidUsage(transcript.usage);
}

test.each(
  Object.entries({
    claude: createClaudeDriver,
    codex: createCodexDriver,
    gemini: createGeminiDriver,
    opencode: createOpencodeDriver,
  }),
)("any stream of %s produces valid events and a valid turn result", async (name, adapter) => {
  const lines = ["completed", "rate_limited"].flatMap((outcome) =>
    readFileSync(getFixturePath(`streams/${name}-${outcome}.jsonl`), "utf8")
      .trim()
      .split("\n"),
  );
  const mutatedLine = createMutatedJsonArbitrary(lines.map(parseJson)).map(toJson);
  const line = fc.oneof(
    fc.constantFrom(...lines),
    mutatedLine,
    mutatedLine,
    mutatedLine,
    createMutatedTextArbitrary(lines),
  );
  const assertInvariant = async (stream, code) => {
    const { transcript, driver } = createValidatingDriver(adapter);
    await driver.exchangeMessages(new PassThrough(), Readable.from([Buffer.from(stream.join("\n"))]));
    driver.onExit?.(code);
    assertValidTurnResult(transcript);
  };
  await assertProperty(fc.asyncProperty(fc.array(line), fc.nat(255), assertInvariant), 40);
});

test("a tool's input may be nested to any depth", () => {
  const { transcript } = createValidatingDriver(createClaudeDriver);
  transcript.recordToolCall("1", "tool", JSON.parse("[".repeat(20_000) + "]".repeat(20_000)));
  expect(transcript.hasOpenCalls).toBe(true);
});

function handleStderrLine(line) {
  return [createGeminiDriver, createOpencodeDriver].map(createValidatingDriver).map(({ transcript, driver }) => {
    driver.onLogLine(line);
    return transcript;
  });
}

defineFuzzTests("an agent's stderr", handleStderrLine, {
  samples: ["Attempt 1 failed: quota. Retrying after 5ms", 'message="stream error" small=false error.error="429"'],
  grammarTokens: ['message="stream error" ', "small=false ", 'error.error="', " Retrying after "],
  assertValid: (transcripts) => transcripts.forEach(assertValidTurnResult),
  repetitiveInputs: [["", 'message="stream error" small=false ', ""]],
});

const createSessionUpdate = (fields) => ({ method: "session/update", params: { sessionId: "s", update: fields } });
const ACP_REPLIES = {
  initialize: [{ result: { protocolVersion: 1, agentCapabilities: {} } }],
  "session/new": [{ result: { sessionId: "s" } }],
  "session/prompt": [
    createSessionUpdate({ sessionUpdate: "agent_message_chunk", content: { type: "text", text: "a" } }),
    createSessionUpdate({
      sessionUpdate: "tool_call",
      toolCallId: "1",
      title: "t",
      kind: "read",
      status: "completed",
      content: [],
    }),
    createSessionUpdate({ sessionUpdate: "usage_update", used: 1, size: 2, cost: { amount: 1, currency: "USD" } }),
    { result: { stopReason: "end_turn" } },
  ],
};
const ACP_FAILURE = { initialize: [{ error: { code: 1, message: "m", data: { errorKind: "k", details: "d" } } }] };

test("mutated ACP responses produce valid events and a valid turn result", async () => {
  const assertInvariant = async (replies) => {
    const { transcript, driver } = createValidatingDriver(createAcpAdapter(["agent"]));
    const [stdin, stdout] = [new PassThrough(), new PassThrough()];
    stdin.on("data", (line) => {
      const { id, method } = JSON.parse(line);
      const responses = [replies?.[method]]
        .flat()
        .map((reply) => ({ jsonrpc: "2.0", ...(!reply?.method && { id }), ...reply }));
      if (stdout.writable) stdout.write(responses.map((reply) => `${toJson(reply)}\n`).join(""));
      if (!responses.some((reply) => reply.id === id && "result" in reply) || method === "session/prompt") stdout.end();
    });
    await driver.exchangeMessages(stdin, stdout);
    expect(transcript.turnResult).not.toBeNull();
    assertValidTurnResult(transcript);
  };
  await assertProperty(fc.asyncProperty(createMutatedJsonArbitrary([ACP_REPLIES, ACP_FAILURE]), assertInvariant), 30);
});
