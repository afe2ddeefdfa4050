import { truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { readLastResult } from "../../src/agents/last-result.ts";
import { MAX_BYTES } from "../../src/model/limits.ts";
import { createTempDirectory } from "../support/scratch.ts";

const path = join(createTempDirectory(), "result.jsonl");
const formatResultLine = (fields) => JSON.stringify({ type: "Result", outcome: "completed", ...fields });

function parseLastResult(content) {
  writeFileSync(path, content);
  return readLastResult(path);
}

test("the last Result line is returned regardless of the surrounding lines", async () => {
  const lengthArbitrary = fc.oneof(fc.nat(50), fc.integer({ min: 65_480, max: 65_540 }), fc.nat(140_000));
  const linesArbitrary = fc.array(fc.tuple(fc.constantFrom("Result", "Text", "noise"), lengthArbitrary), {
    maxLength: 6,
  });
  await fc.assert(
    fc.property(
      linesArbitrary,
      fc.constantFrom("\n", "\r\n", "\n\n"),
      fc.boolean(),
      (lineSpecs, newline, hasFinalNewline) => {
        const texts = lineSpecs.map(([, length], index) => `${index}é${"x".repeat(length)}`);
        const serializedLines = lineSpecs.map(([type], index) =>
          type === "noise"
            ? `"Result" ${texts[index]}`
            : formatResultLine({ type, text: texts[index], about: "Result" }),
        );
        const result = parseLastResult(serializedLines.join(newline) + (hasFinalNewline ? newline : ""));
        return result?.text === texts[lineSpecs.findLastIndex(([type]) => type === "Result")];
      },
    ),
    { seed: 4, numRuns: 200 },
  );
});

test.each([
  [{}, null],
  [{ cost: null }, 0],
  [{ cost: { incomplete: true } }, 0],
  [{ cost: { micros: 1500 } }, 1500],
  [{ cost: { micros: -5 } }, null],
  [{ cost: "cheap" }, null],
])("%j costs %s", (fields, costMicros) => {
  expect(parseLastResult(formatResultLine(fields)).spend.micros).toBe(costMicros);
});

test("a Result line with a BOM and invalid fields is still parsed", () => {
  const result = parseLastResult(`\uFEFF${formatResultLine({ text: 5, retry_at: "soon" })}`);
  expect(result).toMatchObject({ outcome: "completed", text: null, retryAt: null });
});

test("retry_at is parsed with its UTC offset", () => {
  expect(parseLastResult(formatResultLine({ retry_at: "2030-01-01T02:00:00+02:00" })).retryAt).toBe(
    "2030-01-01T00:00:00.000Z",
  );
});

test("an oversized Result line is an error, with no fallback to an earlier Result line", () => {
  const result = parseLastResult(
    `${formatResultLine({})}\n${formatResultLine({ text: "x".repeat(MAX_BYTES.resultLine) })}\n`,
  );
  expect(result).toMatchObject({ outcome: "error", text: "the Result line is larger than 8 MiB" });
});

test("a 100 MB line is skipped without being buffered", () => {
  writeFileSync(path, `${formatResultLine({ text: "before" })}\n`);
  truncateSync(path, 100e6);
  const initialBufferBytes = process.memoryUsage().arrayBuffers;
  expect(readLastResult(path).text).toBe("before");
  expect(process.memoryUsage().arrayBuffers - initialBufferBytes).toBeLessThan(1e6);
});
