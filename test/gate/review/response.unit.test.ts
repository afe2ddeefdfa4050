import * as fc from "fast-check";
import { expect, test } from "vitest";
import { parseReviewResponse } from "../../../src/gate/stages/review/response.ts";

const PASSING_RESPONSE = { summary: "ok", blocking: [], suggestions: [] };
const json = JSON.stringify(PASSING_RESPONSE);

test("finds the response after any text, with or without a code fence, for any string content", async () => {
  const delimiterString = fc.string({ unit: fc.constantFrom(...'{}[]"\\`a \n') });
  const codeFences = fc.constantFrom(["", ""], ["```json\n", "\n```\n"], ["~~~\r\n", "\r\n~~~\r\n\r\n"], ["`", "`"]);
  const property = fc.property(
    delimiterString,
    delimiterString,
    codeFences,
    fc.constantFrom(0, 2),
    (prose, text, [openingDelimiter, closingDelimiter], indent) => {
      const response = { ...PASSING_RESPONSE, blocking: [{ text: `x${text}x\\`, line: 3 }] };
      expect(
        parseReviewResponse(`${prose}${openingDelimiter}${JSON.stringify(response, null, indent)}${closingDelimiter}`),
      ).toEqual(response);
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 1000 });
});

test.each([
  ["empty text", ""],
  ["prose", "Looks good to me."],
  ["a response followed by text", `${json}\nOn second thoughts, no.`],
  ["a truncated response", json.slice(0, -1)],
  ["no blocking list", '{"summary":"ok"}'],
  ["a blocking item without text", '{"summary":"ok","blocking":[{"file":"a"}]}'],
  ["a million braces", "}".repeat(1e6)],
])("%s is unusable", (_, text) => {
  expect(parseReviewResponse(text)).toBeNull();
});

test("parses the last JSON object", () => {
  expect(parseReviewResponse(`${json} no: {"summary":"bad","blocking":["x"]}`).blocking).toEqual([{ text: "x" }]);
});

test("normalizes null fields, letter case and a line number given as a string", () => {
  const blockingFindings = [
    { text: "a", level: null, file: null, line: null },
    { text: " b ", level: "CRITICAL", file: "f", line: "12" },
  ];
  expect(parseReviewResponse(JSON.stringify({ summary: "s", blocking: blockingFindings })).blocking).toStrictEqual([
    { text: "a" },
    { text: "b", level: "critical", file: "f", line: 12 },
  ]);
});
