import { appendFileSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { readLogWindow } from "../../src/queries/log-window.ts";
import { createTempDirectory } from "../support/scratch.ts";

const listTextPrefixes = ({ entries }) => entries.map(({ logEntries }) => logEntries[0].text.slice(0, 5));

test("readLogWindow truncates an oversized line and skips heartbeat lines in both directions", () => {
  const path = join(createTempDirectory(), "result.jsonl");
  expect(readLogWindow(path, null, 2)).toEqual({ entries: [], fileSize: 0, isAtEnd: true });
  writeFileSync(path, ["one", "two", "x".repeat(3_000_000), '{"type":"Progress"}', "", "three", "four"].join("\n"));

  const endWindow = readLogWindow(path, null, 3);
  expect([listTextPrefixes(endWindow), endWindow.isAtEnd]).toEqual([["xxxxx", "three", "four"], true]);
  expect(endWindow.entries[0].logEntries[0].text.length).toBeLessThan(20_000);
  const middleWindow = readLogWindow(path, endWindow.entries[0].offset, 2);
  expect([listTextPrefixes(middleWindow), middleWindow.isAtEnd]).toEqual([["one", "two", "xxxxx", "three"], false]);
  expect(listTextPrefixes(readLogWindow(path, 9_000_000, 1))).toEqual(["four"]);
});

test("readLogWindow reads a 100 MB line without loading it into memory", () => {
  const path = join(createTempDirectory(), "result.jsonl");
  writeFileSync(path, "one\nstart");
  truncateSync(path, 100 * 2 ** 20);
  appendFileSync(path, "\nlast\n");
  const initialMaxRss = process.resourceUsage().maxRSS;
  for (const anchorOffset of [null, 0])
    expect(listTextPrefixes(readLogWindow(path, anchorOffset, 3))).toEqual(["one", "start", "last"]);
  expect(process.resourceUsage().maxRSS - initialMaxRss).toBeLessThan(40 * 1024);
});
