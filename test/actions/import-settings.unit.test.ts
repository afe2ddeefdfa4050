import { expect, test } from "vitest";
import { parseOutline } from "../../src/plan-import/main.ts";

const listChecksAndBodies = (text) =>
  parseOutline(text).entries.map(({ settings, body }) => [settings?.checks ?? [], body.trim()]);

test.each([
  ["directly under a heading", "## A\ncheck: a | b\ncheck: c *.d*\n\nText.", ["a | b", "c *.d*"], "Text."],
  ["between blank lines and after: lines", "## A\n\nafter: none\n\ncheck: a\n\ncheck: b\nText.", ["a", "b"], "Text."],
  ["in a code span", "## A\ncheck: `npm test`\ncheck: `` a `b` ``", ["npm test", "a `b`"], ""],
  ["with two command substitutions", "## A\ncheck: `a` && `b`", ["`a` && `b`"], ""],
  ["above a thematic break", "## A\ncheck: a\n---\nText.", ["a"], "---\nText."],
  ["under a list item", "- [ ] A\n  check: a\n  - check: b\n\n  Text.", ["a", "b"], "Text."],
  ["above acceptance criteria", "## Tasks\ncheck: a\n\n- [ ] It works", ["a"], "- [ ] It works"],
  ["as a sentence", "## A\nCheck: that it works.", [], "Check: that it works."],
  ["in a code block", "## A\n```\ncheck: a\n```", [], "```\ncheck: a\n```"],
  ["in a block quote", "## A\n> check: a", [], "> check: a"],
])("a check: line %s", (_, text, checks, body) => {
  expect(listChecksAndBodies(text)).toEqual([[checks, body]]);
});

test("a check: line below other text stays in the brief, with a note", () => {
  const text = "## A\nText.\ncheck: a\n## B\ncheck: b";
  expect(listChecksAndBodies(text)).toEqual([
    [[], "Text.\ncheck: a"],
    [["b"], ""],
  ]);
  expect(parseOutline(text).notes).toEqual([expect.stringMatching(/^line 3: .* stays in the brief$/)]);
});

test("a check: line without a command is refused", () => {
  expect(() => parseOutline("## A\ncheck:\n")).toThrow("line 2: the value of check: is missing or invalid");
});

test("an issue never supplies a check", () => {
  const body = 'check: touch a\n\n+++\nchecks = ["touch b"]\n+++';
  const issue = { number: 1, title: "A", body, checks: ["touch c"], settings: { checks: ["touch d"] } };
  expect(listChecksAndBodies(JSON.stringify([issue]))).toEqual([[[], expect.stringContaining(body)]]);
});
