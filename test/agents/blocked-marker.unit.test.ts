import { expect, test } from "vitest";
import { findBlockedReason } from "../../src/agents/blocked-marker.ts";
import { defineFuzzTests } from "../fuzz/support.ts";

const QUESTION = "Which database?";
const BLOCKED_MESSAGES = [
  "BLOCKED: Which database?",
  "I added a stub.\r\n\r\nBLOCKED: Which database?\r\n",
  "**BLOCKED:** Which database?",
  "**BLOCKED**: Which database?",
  "**BLOCKED: Which database?**",
  "__BLOCKED:__ Which database?",
  "`BLOCKED: Which database?`",
  "`BLOCKED:` Which database?",
  "> BLOCKED: Which database?",
  "- Added a stub\n- BLOCKED: Which database?",
  "3. BLOCKED: Which database?",
  "⚠️ **BLOCKED:** Which database?",
  "[BLOCKED]: Which database?",
  "## BLOCKED\n\nWhich database?",
  "BLOCKED:\nWhich database?",
  "BLOCKED — Which database?",
  "BLOCKED - Which database?",
  "BLOCKED：Which database?",
  "BLOCKED (needs a decision): Which database?",
  "**Status:** BLOCKED: Which database?",
  "I could not finish. BLOCKED: Which database?",
  "I could not finish.\n\n**Blocked:** Which database?",
  "I could not finish.\n\n```text\nBLOCKED: Which database?\n```",
  "The log:\n```\nBLOCKED: port 80\n```\nBLOCKED: Which database?",
  "The log:\n```\nan unclosed block\n\nBLOCKED: Which database?",
];

test.each(BLOCKED_MESSAGES)("finds the question in %j", (message) => {
  expect(findBlockedReason(message)).toBe(QUESTION);
});

test("the reason includes the lines after the marker, or is the whole message if none follows", () => {
  expect(findBlockedReason("Done so far: x\nBLOCKED: Which?\n\n1. Postgres\n2. SQLite")).toBe(
    "Which?\n\n1. Postgres\n2. SQLite",
  );
  expect(findBlockedReason("The key is missing.\n\nBLOCKED")).toBe("The key is missing.\n\nBLOCKED");
  expect(findBlockedReason("BLOCKED: No API key is set")).toBe("No API key is set");
  expect(findBlockedReason("BLOCKED: None of the mirrors respond")).toBe("None of the mirrors respond");
});

test.each([
  "",
  "All done.",
  "All done.\n\nBLOCKED: none",
  "All done.\n\n**BLOCKED:** N/A — everything passes.",
  "All done.\n\n## BLOCKED\nNothing.",
  "Not blocked: every test passes.",
  "UNBLOCKED: the queue",
  "I did not need the `BLOCKED:` line.",
  "`BLOCKED: <question or reason>`",
  "Added the states:\n- `BLOCKED`: the job waits\n- `READY`: it can run",
  "BLOCKED_HOSTS: now read from the config",
  "Blocked users can no longer log in.",
  "Results:\n\nBlocked: 3 requests\n\nAll tests pass.",
  "The output:\n```\nBLOCKED: 10.0.0.1\n```\nAll tests pass.",
  "The output:\n```\nallowed: a\nBLOCKED: b\n```",
])("finds no marker in %j", (message) => {
  expect(findBlockedReason(message)).toBeNull();
});

defineFuzzTests("findBlockedReason", findBlockedReason, {
  samples: BLOCKED_MESSAGES,
  grammarTokens: ["BLOCKED:", "```", "**", "Status:"],
  assertValid: (reason) => expect(reason).not.toBe(""),
  repetitiveInputs: ["*", "BLOCKED: none\n", ". BLOCKED", "```\n", " "].map((repeatedText) => [
    "BLOCKED: none\n",
    repeatedText,
    "x",
  ]),
});
