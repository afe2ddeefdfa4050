import * as fc from "fast-check";
import { expect, test } from "vitest";
import { parseOutline } from "../../src/plan-import/main.ts";
import { extractPlanMarkdown, restrictPlannerSettings } from "../../src/planner/response.ts";

const PLAN = "# Plan\n\n## First\ncheck: true\n\n```sh\n# a comment\nmake\n```\n\nThe end.\n";

test.each([
  ["no other text", PLAN],
  ["an introduction", `Here is the plan.\n\n${PLAN}`],
  ["an introduction that ends with a code block", `I read:\n\`\`\`\nsrc\n\`\`\`\n${PLAN}`],
  ["a fence as long as the nested one", `Here it is:\n\n\`\`\`markdown\n${PLAN}\`\`\`\n\nShall I start?`],
  ["a longer fence", `\`\`\`\`\n${PLAN}\`\`\`\``],
  ["an unclosed fence", `\`\`\`md\n${PLAN}`],
  ["CRLF line endings", PLAN.replaceAll("\n", "\r\n")],
])("extracts the plan from a message with %s", (_, message) => {
  expect(extractPlanMarkdown(message)).toBe(PLAN);
});

test("extraction returns a part of the message, and is idempotent", async () => {
  const line = fc.constantFrom("```", "```md", "````", "~~~", "# a", "## b", "", "text");
  await fc.assert(
    fc.property(fc.array(line), (lines) => {
      const markdown = extractPlanMarkdown(lines.join("\n"));
      expect(lines.join("\n")).toContain(markdown.trimEnd());
      expect(extractPlanMarkdown(markdown)).toBe(markdown);
    }),
    { seed: 1, numRuns: 500 },
  );
});

test("a planner cannot add, change or remove a setting of the owner", () => {
  const draftOutline = parseOutline(
    "# P\n\n## A\nid: TK0001-a\nflow: slow\ncheck: old\n\n## B\nid: TK0002-b\nmodel: large\n",
    "h2",
  );
  const outline = parseOutline(
    "# P\n\n## Renamed\nid: TK0001-a\nflow: fast\ncheck: new\n\n## B\ncheck: b\n\n## C\nmax-cost-usd: 9\nallow-test-changes: true\n",
    "h2",
  );
  restrictPlannerSettings(outline, draftOutline.entries);
  expect(outline.entries.map(({ settings }) => settings)).toEqual([
    { flow: "slow", checks: ["new"] },
    { model: "large", checks: ["b"] },
    { allow_test_changes: true },
  ]);
  expect(outline.notes).toEqual([
    'ignored the flow of "Renamed", because a planner cannot set it',
    'ignored the max_cost_usd of "C", because a planner cannot set it',
    '"C" has no check',
  ]);
});
