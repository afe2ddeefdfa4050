import { expect, test } from "vitest";
import { parseLogEntries } from "../../src/agents/log-entries.ts";

const tokens = { input: 10, output: 2 };

test.each([
  [
    { type: "Text", text: "one\ntwo" },
    { kind: "text", text: "one\ntwo" },
  ],
  [
    { type: "ToolCall", id: "1", name: "Bash", input: "ls\npwd" },
    { kind: "tool_call", text: "Bash ls pwd" },
  ],
  [
    { type: "ToolResult", id: "1", output: "no\n", failed: true },
    { kind: "tool_result", text: "no", failed: true },
  ],
  [
    { type: "Usage", tokens },
    { kind: "usage", text: "cost unknown, 10 tokens in, 2 out" },
  ],
  [
    { type: "Usage", cost: { micros: 3750 } },
    { kind: "usage", text: "$0.0037" },
  ],
  [
    { type: "Result", outcome: "error", text: "why", cost: null },
    { kind: "result", text: "error ($0.00): why", failed: true },
  ],
  [
    { type: "Text", text: 5 },
    { kind: "raw", text: '{"type":"Text","text":5}' },
  ],
])("%j parses as a log entry", (event, expectedEntry) => {
  expect(parseLogEntries(JSON.stringify(event))).toEqual([expectedEntry]);
});

test("blank lines and Progress events produce no entry", () => {
  expect(["", " \r", '{"type":"Progress"}'].flatMap(parseLogEntries)).toEqual([]);
});

test("color sequences are removed from a tool's output", () => {
  const event = { type: "ToolResult", id: "1", output: "\x1b[1m\x1b[38;5;2m3 passed\x1b[m", failed: false };
  expect(parseLogEntries(JSON.stringify(event))).toEqual([{ kind: "tool_result", text: "3 passed", failed: false }]);
});

test("control characters are escaped, and a long line is truncated", () => {
  expect(parseLogEntries("\x1b[2Jgone")).toEqual([{ kind: "raw", text: "␛[2Jgone" }]);
  expect(parseLogEntries(JSON.stringify({ type: "Text", text: "\x1b]0;x\x07" }))[0].text).toBe("␛]0;x␇");
  expect(parseLogEntries("x".repeat(1e6))[0].text).toHaveLength(2001);
});
