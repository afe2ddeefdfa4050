import * as fc from "fast-check";
import stringWidth from "string-width";
import { expect, test } from "vitest";
import {
  computeScrollPosition,
  getEndPosition,
  renderVisibleLines,
  START_POSITION,
} from "../../src/tui/text/document.ts";
import { createSpan, padOrTruncate, truncateStart, wrapLine } from "../../src/tui/text/line.ts";
import { renderMarkdown } from "../../src/tui/text/markdown.ts";

const toPlainText = (line) => line.map(({ text }) => text).join("");
const fragmentArbitrary = fc.constantFrom(
  "a",
  "word",
  " ",
  "宽",
  "é",
  "e\u0301",
  "👍",
  "\x1b[1m",
  "\t",
  "\r",
  "\u202e",
  "\u200b",
  "│",
);
const textArbitrary = fc.array(fragmentArbitrary, { maxLength: 60 }).map((fragments) => fragments.join(""));
const PROPERTY_OPTIONS = { seed: 1, numRuns: 200 };

test("padOrTruncate returns exactly width columns and no control character", async () => {
  const assertProperty = (parts, width) => {
    const line = toPlainText(
      padOrTruncate(
        parts.map((text) => createSpan(text)),
        width,
      ),
    );
    expect([stringWidth(line), /[\p{Cc}\u202e]/u.test(line)]).toEqual([width, false]);
  };
  await fc.assert(fc.property(fc.array(textArbitrary, { maxLength: 3 }), fc.nat(50), assertProperty), PROPERTY_OPTIONS);
});

test("wrapLine preserves the text and never exceeds width", async () => {
  const assertProperty = (text, width) => {
    const lines = wrapLine([createSpan(text)], width).map(toPlainText);
    expect(Math.max(...lines.map((line) => stringWidth(line)))).toBeLessThanOrEqual(width);
    expect(lines.join("").trimEnd()).toBe(toPlainText(padOrTruncate([createSpan(text)], 500)).trimEnd());
  };
  await fc.assert(fc.property(textArbitrary, fc.integer({ min: 2, max: 50 }), assertProperty), PROPERTY_OPTIONS);
});

test("scrolling a document shows the same lines as scrolling its flattened lines", async () => {
  const assertProperty = (sizes, height, moves) => {
    const items = sizes.map((size, itemIndex) =>
      Array.from({ length: size }, (_, line) => [createSpan(`${itemIndex}.${line}`)]),
    );
    const [document, flatLines] = [{ length: items.length, renderItem: (index) => items[index] }, items.flat()];
    let [position, firstIndex] = [START_POSITION, 0];
    for (const delta of moves) {
      position = computeScrollPosition(document, position, delta, height);
      firstIndex = Math.max(0, Math.min(firstIndex + delta, flatLines.length - height));
      expect(renderVisibleLines(document, position, height)).toEqual(flatLines.slice(firstIndex, firstIndex + height));
    }
    expect(renderVisibleLines(document, getEndPosition(document, height), height)).toEqual(flatLines.slice(-height));
  };
  const sizeArbitrary = fc.integer({ min: 1, max: 6 });
  const moves = fc.array(fc.oneof(fc.integer({ min: -9, max: 9 }), fc.constantFrom(Infinity, -Infinity)));
  await fc.assert(fc.property(fc.array(sizeArbitrary), sizeArbitrary, moves, assertProperty), PROPERTY_OPTIONS);
});

test("renderMarkdown leaves the contents of a code block unchanged", () => {
  const lines = renderMarkdown("# Title\n- use `x`\n````\n# tests 3\n```\n````\nafter", 40).map(toPlainText);
  expect(lines).toEqual(["Title", "• use x", "│ # tests 3", "│ ```", "after"]);
});

test.each([
  ["src/a.ts:12", "src/a.ts:12"],
  ["docs/formats/statement.md:12", "…ment.md:12"],
  ["docs/明細書の書式.md", "…の書式.md"],
])("truncateStart keeps the end of %s within 11 columns", (text, expectedText) => {
  expect(truncateStart(text, 11)).toBe(expectedText);
});
