// Fuzz tests for the functions that prepare untrusted text for a terminal.
import stringWidth from "string-width";
import { expect } from "vitest";
import { isTestFile } from "../../src/gate/integrity/tests/languages.ts";
import { escapeControlCharacters, formatCodeBlock, toSingleLine } from "../../src/model/text.ts";
import { parsePatch } from "../../src/queries/patch.ts";
import { padOrTruncate } from "../../src/tui/text/line.ts";
import { renderLoopLogLine } from "../../src/tui/text/log-format.ts";
import { renderMarkdown } from "../../src/tui/text/markdown.ts";
import { CONTROL_CHARACTER_PATTERN, defineFuzzTests } from "./support.ts";

const ESCAPE_SEQUENCES = ["\x1b[2J", "\x1b]0;", "\x9b", "\u202e"];
const toPlainText = (line) => line.map(({ text }) => text).join("");

defineFuzzTests(
  "escape masking",
  (text) => [escapeControlCharacters(text), toSingleLine(text), formatCodeBlock(text)],
  {
    samples: ["a \x1b[31mred\x1b[0m\r\n```\n"],
    grammarTokens: ESCAPE_SEQUENCES,
    assertValid([escapedText, line]) {
      expect(escapedText + line).not.toMatch(CONTROL_CHARACTER_PATTERN);
      expect(escapeControlCharacters(escapedText)).toBe(escapedText);
    },
  },
);

function assertFitsTerminal(lines) {
  for (const line of lines.map(toPlainText)) {
    expect(line).not.toMatch(CONTROL_CHARACTER_PATTERN);
    expect(stringWidth(line)).toBeLessThanOrEqual(80);
  }
}

defineFuzzTests("the TUI's Markdown", (text) => renderMarkdown(text, 80), {
  samples: ["# Title\n\n- a `b` **c**\n12. d\n```sh\ncode\n```\n"],
  grammarTokens: ["```", "**", "`a`", "**a**", "\uff9e".repeat(90), "\u1100".repeat(50), ...ESCAPE_SEQUENCES],
  // Exceeds `MAX_PARAGRAPH_LENGTH` in markdown.ts.
  runLength: 17_000,
  assertValid: assertFitsTerminal,
  repetitiveInputs: [
    ["", "`", "a`"],
    ["", "`a` ", ""],
    ["a", "\uff9e", ""],
  ],
});

defineFuzzTests(
  "a line of the loop's log",
  (text) => [padOrTruncate(Object.values(renderLoopLogLine(text)).flat(), 80)],
  {
    samples: ["2027-01-01T10:00:00.000Z TK0001-a done.merged (abc)"],
    grammarTokens: ["Z ", ...ESCAPE_SEQUENCES],
    assertValid: assertFitsTerminal,
    repetitiveInputs: [["2027-", "Z", ""]],
  },
);

defineFuzzTests("a patch", (diff) => parsePatch({ diff }), {
  samples: [
    "diff --git a/a b/b\nrename from a\nrename to b\n--- a/a\n+++ b/b\n@@ -1,2 +1,2 @@ f\n x\n-y\n+z\n\\ No newline\n",
  ],
  grammarTokens: ["\ndiff --git ", "\n@@", "-1", "\nnew mode 1", ...ESCAPE_SEQUENCES],
  assertValid({ text, files }) {
    expect(text + files.map(({ path, changeDescription }) => path + changeDescription)).not.toMatch(
      CONTROL_CHARACTER_PATTERN,
    );
    expect(files.map(({ headingLineIndex }) => text.split("\n")[headingLineIndex])).toEqual(files.map(() => ""));
  },
  repetitiveInputs: [
    ["diff --git a/a b/a\n@@ ", "-1", ""],
    ["diff --git a/a b/a\n@@ -", "1", ""],
  ],
});

defineFuzzTests("the name of a test file", (path) => [isTestFile(path), isTestFile(`tests/${path}`)], {
  samples: ["src/a.test.ts", "src/FooTest.java"],
  grammarTokens: ["aTest.", "test"],
  assertValid: ([, isInTestDirectory]) => expect(isInTestDirectory).toBe(true),
});
