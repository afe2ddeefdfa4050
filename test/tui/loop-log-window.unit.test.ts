import { join } from "node:path";
import { expect, test } from "vitest";
import { createLoopLogWriter } from "../../src/store/loop-log.ts";
import { readLoopLogWindow } from "../../src/tui/backend/loop-log-window.ts";
import { createTempDirectory } from "../support/scratch.ts";

const listMessages = ({ entries }) => entries.map(({ logEntries }) => logEntries[0].text.replace(/^\S+ /, ""));

test("omitted summaries do not count towards the size of a window", () => {
  const path = join(createTempDirectory("log"), "loop.log");
  const readWindow = (centerOffset, includesSummaries) =>
    readLoopLogWindow(path, { centerOffset, lineCount: 2, includesSummaries });
  expect(readWindow(null, false)).toEqual({ entries: [], fileSize: 0, isAtEnd: true });
  const writeLines = createLoopLogWriter(path, expect.unreachable);
  for (const index of [1, 2, 3, 4, 5]) {
    writeLines([`event ${index}`], "info");
    writeLines(["summary", "宽 first task", "second task"], "summary");
  }
  const lastWindow = readWindow(null, false);
  expect([listMessages(lastWindow), lastWindow.isAtEnd]).toEqual([["event 4", "event 5"], true]);
  expect(listMessages(readWindow(lastWindow.entries[0].offset, false))).toEqual(
    [2, 3, 4, 5].map((index) => `event ${index}`),
  );
  expect([listMessages(readWindow(0, false)), readWindow(0, false).isAtEnd]).toEqual([["event 1", "event 2"], false]);
  expect(listMessages(readWindow(null, true))).toEqual(["宽 first task", "second task"]);
});
