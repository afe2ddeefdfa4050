import * as fc from "fast-check";
import { expect, test } from "vitest";
import { validateOutlineEntries } from "../../src/actions/plans/add-outline.ts";
import { formatDependencyGraph } from "../../src/model/dependency-graph-format.ts";
import { formatPlanMarkdown, parseOutline } from "../../src/plan-import/main.ts";
import { extractDocumentBody, formatDocument } from "../../src/store/documents.ts";

const TOKENS = [
  ...["\n", "\n", "\n\n", " ", "    ", "\t", "\u00a0", "# ", "## ", "### ", " #", "- ", "[ ] ", "[x] ", "[ ]* ", "> "],
  ...["```", "````", "~~~", "```arc-text\n", "`", "---", "===", "+++", "<!--", "-->", "<pre>", '"', "\\", "{", "1. "],
  ...["check: rm a", "flow: x", "model: y", "onto: z", "allow-test-changes: true", "id: TK0001-a", "after: 1"],
  ...["Depends on: 1", "Requires: Task 2", " (after: 1)", " (depends on 1)", "Task 1", "Summary", "✅", "é", "…", "a"],
];
const textArbitrary = fc.array(fc.constantFrom(...TOKENS), { maxLength: 10 }).map((parts) => parts.join(""));
const titleArbitrary = textArbitrary.map((text) => text.replaceAll("\n", "").trim() || "Title");
const bodyArbitrary = textArbitrary.map((text) => extractDocumentBody(formatDocument({}, text)));
const commonSettings = { title: titleArbitrary, allow_test_changes: fc.boolean(), max_cost_usd: fc.constant(2.5) };
const createRecordArbitrary = (fields) => fc.record(fields, { requiredKeys: ["title"], noNullPrototype: true });

const planArbitrary = fc.record({
  body: bodyArbitrary,
  settings: createRecordArbitrary({ ...commonSettings, onto: fc.constantFrom("next", "12", "true") }),
  tasks: fc.array(
    fc.record({
      body: bodyArbitrary,
      predecessorIndexes: fc.uniqueArray(fc.nat(4)),
      settings: createRecordArbitrary({
        ...commonSettings,
        checks: fc.array(
          textArbitrary.filter((text) => text.trim() !== ""),
          { minLength: 1, maxLength: 3 },
        ),
        flow: fc.constantFrom("fast", "no", "7"),
        model: fc.constantFrom("opus", "vendor/model-5.1"),
        allow_noop: fc.boolean(),
        max_attempts: fc.integer({ min: 1, max: 9 }),
      }),
    }),
    { maxLength: 5 },
  ),
});

test("an exported plan is imported with the same titles, briefs, settings and dependencies", async () => {
  const checkRoundTrip = (plan) => {
    const formatTaskId = (index) => `TK000${index + 1}-a`;
    const tasks = plan.tasks.map(({ body, settings, predecessorIndexes }, index) => {
      const dependencyIds = predecessorIndexes
        .filter((otherIndex) => otherIndex > index && otherIndex < plan.tasks.length)
        .map(formatTaskId);
      return { id: formatTaskId(index), body, settings: { ...settings, after: dependencyIds }, isCompleted: false };
    });
    const outline = parseOutline(formatPlanMarkdown({ ...plan, id: "PL0001-a" }, tasks));
    expect([outline.request, { ...outline.settings, title: outline.title }]).toEqual([plan.body, plan.settings]);
    const importedTasks = [...validateOutlineEntries(outline.entries, outline.isSequential)].map(
      ([{ id, title, body, settings, isCompleted }, dependencies]) => ({
        id,
        body,
        isCompleted,
        settings: { ...settings, title, after: dependencies.map((dependency) => dependency.id) },
      }),
    );
    expect(importedTasks).toEqual(tasks);
  };
  await fc.assert(fc.property(planArbitrary, checkRoundTrip), { seed: 7, numRuns: 1000 });
});

test("only a brief that would be parsed as structure is fenced", () => {
  const createTask = (id, body) => ({ id, body, settings: { title: "T", after: [] }, isCompleted: false });
  const tasks = [createTask("TK0001-a", "Text.\n\n### Detail"), createTask("TK0002-b", "check: a\n## B")];
  expect(formatPlanMarkdown({ id: "PL0001-a", settings: { title: "P" }, body: "" }, tasks)).toBe(
    "# P\n\nid: PL0001-a\n\n## T\n\nid: TK0001-a\n\nText.\n\n### Detail\n\n## T\n\nid: TK0002-b\n\n```arc-text\ncheck: a\n## B\n```\n",
  );
});

test("the dependency graph groups tasks by depth, and lists every predecessor", () => {
  const nodes = [
    { id: "TK0001-d", title: "D", after: ["TK0002-a", "TK0003-b", "TK0004-c"] },
    { id: "TK0002-a", title: "A", after: ["TK0009-external"] },
    { id: "TK0003-b", title: "B", after: ["TK0002-a"] },
    { id: "TK0004-c", title: "C", after: ["TK0002-a"] },
  ];
  expect(formatDependencyGraph(nodes)).toEqual([
    "1 ─ TK0002 A  (after TK0009)",
    "2 ┬ TK0003 B  (after TK0002)",
    "  └ TK0004 C  (after TK0002)",
    "3 ─ TK0001 D  (after TK0002, TK0003, TK0004)",
  ]);
});
