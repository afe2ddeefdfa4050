import { expect, test } from "vitest";
import { composeSquashMessage, parseCommitMessage } from "../../src/model/commit-message.ts";
import { defineFuzzTests } from "../fuzz/support.ts";

const squashMessages = (...messages) =>
  composeSquashMessage("TK1: Title", messages.map(parseCommitMessage), ["Arc-Task: TK1"]);

test("a squash keeps each body, and moves the distinct footers to the end", () => {
  expect(
    squashMessages(
      "feat!: one\n\nWhy.\n\nBREAKING CHANGE: x is\nremoved\nSigned-off-by: A <a@x>\n",
      "two\r\n\r\nFixes #1\r\nSigned-off-by: A <a@x>\r\nCo-authored-by: B <b@x>\r\n",
      "three",
    ),
  ).toBe(
    "TK1: Title\n\n* feat!: one\n\nWhy.\n\n* two\n\nFixes #1\n\n* three\n\nBREAKING CHANGE: x is\nremoved\n\n" +
      "Signed-off-by: A <a@x>\nCo-authored-by: B <b@x>\nArc-Task: TK1",
  );
});

test("a squash keeps a folded trailer, and omits the Arc-Task trailer of a worker", () => {
  expect(squashMessages("one\n\nRefs: a,\n  b\narc-task: TK9")).toBe(
    "TK1: Title\n\n* one\n\nRefs: a,\n  b\nArc-Task: TK1",
  );
});

test("a subject or a sentence with a colon is not a trailer", () => {
  expect(squashMessages("fix: one", "two\n\nNote: this is\nprose.")).toBe(
    "TK1: Title\n\n* fix: one\n* two\n\nNote: this is\nprose.\n\nArc-Task: TK1",
  );
});

defineFuzzTests("commit messages", squashMessages, {
  samples: ["one\n\nWhy.\n\nBREAKING CHANGE: x\nSigned-off-by: A <a@x>\n"],
  grammarTokens: ["\n\n", "\n ", "Key: ", "BREAKING CHANGE: ", "Arc-Task: "],
  assertValid: (message) => expect(message).toMatch(/^TK1: Title\n\n.*\nArc-Task: TK1$/s),
});
