import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { validateOutlineEntries } from "../../src/actions/plans/add-outline.ts";
import { isArcError } from "../../src/model/errors.ts";
import { decodePlanText, parseOutline } from "../../src/plan-import/main.ts";

/** Parses `text`. `order` has one element for each task: the last word of its title, then those of its predecessors. */
function parsePlan(text, marker?, tag?) {
  const outline = parseOutline(typeof text === "string" ? text : JSON.stringify(text), marker, tag);
  const graph = [...validateOutlineEntries(outline.entries, outline.isSequential, outline.notes)];
  const order = graph.map(([entry, predecessors]) =>
    [entry, ...predecessors].map(({ title }) => title.split(" ").at(-1)).join(""),
  );
  return {
    ...outline,
    order: order.join(" "),
    bodies: graph.map(([{ body }]) => body),
    notes: outline.notes.join("\n"),
  };
}

describe("Markdown from other tools", () => {
  test.each([
    [
      "steps under a section",
      "## Context\nWhy.\n## Implementation Steps\n### Step 1: A\n### Step 2: B\n## Verification\n1. Run",
      "A BA",
    ],
    ["a numbered list under a section", "## Context\nWhy.\n## Steps\n1. A\n2. B\n## Risks\n- None", "A BA"],
    [
      "tasks under phases",
      "## Layout\n## Phase 1\n### Task 1: A\n- [ ] Step 1: x\n## Phase 2\n### Task 2: B\n## Success criteria",
      "A BA",
    ],
    ["steps that are details of their sections", "## A\n### Step 1: x\n### Step 2: y\n## B", "A B"],
    ["sections that are not work", "## Overview\nWhy.\n## A\nx\n## B\ny\n## Summary\nz", "A B"],
    ["an explicit plan", "## Summary\n## Task 2: B\n## Task 3: C\nafter: 1", "Summary B CSummary"],
    [
      "parallel markers",
      "## Phase 1\n- [ ] T001 A\n## Phase 2\n- [ ] T002 [P] B\n- [ ] T003 [P] C\n- [ ] T004 D (depends on T002)\n## Phase 3\n- [ ] T005 [P] E\n## Notes\n- [ ] x",
      "A BA CA DBC ED",
    ],
    ["unnumbered items in phases", "## Phase 1\n- [ ] A\n- [ ] B\n## Phase 2\n- [ ] C\n- [ ] D", "A B CAB DAB"],
    ["optional and started items", "- [x] 1. A\n  - [ ]* 1.1 X\n- [-] 2. B\n- [ ] 3. C", "B CB"],
    [
      "pasted text",
      "## Task 1: A\n\x1b[1m## Task 2: B\x1b[0m\n## Task 3: C\nDepends\u00a0on\u00a0Task\u00a01",
      "A BA CA",
    ],
    ["group items", "- [ ] 1. X\n- [ ] 1.1 A\n- [ ] 1.2 B", "A BA"],
    ["finished sections", "## Task 1: A ✅\n## Task 2: B\n- [x] x\n## Task 3: C\n**Status:** Done\n## Task 4: D", "D"],
    ["a quoted document", "### Task 1: A\n```markdown\n```sh\nx\n```\n### Usage\n```\n```\n### Task 2: B", "A BA"],
    ["a forward reference", "## Task 1: A\nDepends on: Task 3\n## Task 2: B\n## Task 3: C", "AC BA C"],
  ])("%s", (_, text, order) => {
    expect(parsePlan(text).order).toBe(order);
  });

  test.each([
    "**Dependencies:** Task 1, Task 2",
    "Depends on Tasks 1 and 2.",
    "**Size:** small | **Depends on**: Task 1 (tables, indexes), Task 2",
    "Requires: Tasks 1-2",
    "**Prerequisites:**\n\n- Task 1 must be merged\n- Task 2",
  ])("%j names two dependencies", (line) => {
    expect(parsePlan(`## Task 1: A\n## Task 2: B\nDependencies: none\n## Task 3: C\n${line}`).order).toBe("A B CAB");
  });

  test.each(["Before: 9\nAfter: 2", "Requires: Node 26", "Start this after Task 2 lands."])(
    "%j stays in the brief, with a note",
    (body) => {
      expect(parsePlan(`## A\n\n${body}\n## B`)).toMatchObject({
        order: "A B",
        bodies: [body, ""],
        notes: expect.stringContaining("not a dependency"),
      });
    },
  );

  test("an ambiguous file is refused with the flag that decides it", () => {
    const text = "## Context\n## Changes\n### A\n### B\n## Rollout";
    expect(() => parsePlan(text)).toThrow(expect.objectContaining({ hint: expect.stringContaining("--tasks h3") }));
    expect(parsePlan(text, "h3").order).toBe("A B");
  });
});

describe("JSON from other tools", () => {
  test.each([
    { body: "Blocked by:\r\n- #1\r\n- [ ] #2" },
    { body: "### Depends on\n\n- #1\n- #2\n\nSee #9." },
    { body: "**Depends on:** #1 (tables), #2 (routes)" },
    { body: "Depends on https://forge.invalid/o/r/issues/1 and o/r#2" },
    { body: "", blockedBy: { nodes: [{ number: 1 }, { number: 2 }], totalCount: 2 } },
  ])("an issue with %j has two dependencies", (fields) => {
    const issues = [
      { number: 3, title: "C", ...fields },
      { number: 2, title: "B", body: "" },
      { number: 1, title: "A", body: "" },
    ];
    expect(parsePlan(issues)).toMatchObject({ order: "A B CAB", notes: "" });
  });

  test("an issue of another repository is not a dependency", () => {
    const issues = [
      { number: 1, title: "A", body: "" },
      { number: 2, title: "B", body: "Blocked by x/y#1", url: "https://forge.invalid/o/r/issues/2" },
    ];
    expect(parsePlan(issues)).toMatchObject({ order: "A B", notes: expect.stringContaining("x/y#1") });
  });

  test("exactly 30 issues get a note about gh's limit", () => {
    const createIssues = (length) =>
      Array.from({ length }, (_, index) => ({ number: index + 1, title: "A", body: "" }));
    expect(parsePlan(createIssues(30)).notes).toContain("--limit");
    expect(parsePlan(createIssues(45))).toMatchObject({ notes: "", entries: { length: 45 } });
  });

  const tasks = [
    { id: 1, title: "A", status: "done" },
    {
      id: 2,
      title: "B",
      description: "Why.",
      details: "How.",
      testStrategy: "Test.",
      dependencies: [1],
      subtasks: [{ id: 1, title: "S" }],
    },
    { id: 3, title: "C", dependencies: ["2.1"] },
    { id: 4, title: "D", status: "cancelled" },
  ];
  test.each([[{ master: { tasks } }], [{ tasks }], [tasks]])("Task Master layout %#", (value) => {
    expect(parsePlan(value)).toMatchObject({
      order: "B CB",
      bodies: ["Why.\n\n## Details\n\nHow.\n\n## Test strategy\n\nTest.\n\n## Subtask 1: S", ""],
      notes: expect.stringContaining("cancelled or deferred"),
    });
  });

  test("several open Task Master tags need --tag", () => {
    const value = { master: { tasks }, next: { tasks: [{ id: 1, title: "N" }] } };
    expect(() => parsePlan(value)).toThrow("several tags");
    expect(parsePlan(value, undefined, "next").order).toBe("N");
  });

  test("beads keeps blocking links, and an epic stands for its children", () => {
    const createBead = (title, links = {}, fields = {}) => {
      const dependencies = Object.entries(links).map(([id, type]) => ({ depends_on_id: `x-${id}`, type }));
      return JSON.stringify({ id: `x-${title}`, title, status: "open", dependencies, ...fields });
    };
    const lines = [
      createBead("Z", {}, { status: "closed" }),
      createBead("A", { Z: "blocks", C: "related" }, { acceptance_criteria: "Works." }),
      createBead("E", { A: "blocks" }, { issue_type: "epic", description: "Goal." }),
      createBead("B", { E: "parent-child" }),
      createBead("C", { E: "blocks" }),
    ];
    const { order, bodies, request } = parsePlan(lines.join("\n"));
    expect([order, request]).toEqual(["A BA CB", "## x-E: E\n\nGoal."]);
    expect(bodies[0]).toContain("## Acceptance criteria\n\nWorks.");
    expect(() => parsePlan(`${lines.join("\n")}\n{`)).toThrow("line 6: it is not valid JSON");
  });

  test("a 60 MB array of empty objects is refused before it is parsed", () => {
    expect(() => parseOutline(`[${"{},".repeat(20_000_000)}{}]`)).toThrow("JSON values");
  });

  test("arbitrary fields produce tasks or a refusal error, never another exception", async () => {
    const fieldNames = [
      "id",
      "number",
      "body",
      "status",
      "issue_type",
      "dependencies",
      "subtasks",
      "blockedBy",
      "passes",
    ];
    const value = fc.oneof(
      fc.constantFrom("x-1", "epic", 1, ["x-1"], [{ id: "x-1", title: "S" }]),
      fc.jsonValue({ maxDepth: 2 }),
    );
    const record = fc
      .dictionary(fc.constantFrom(...fieldNames), value, { maxKeys: 3 })
      .map((fields) => ({ title: "A", ...fields }));
    const checkProperty = (list) => {
      try {
        return Boolean(parsePlan(list));
      } catch (error) {
        return isArcError(error, "refused");
      }
    };
    await fc.assert(fc.property(fc.array(record, { maxLength: 3 }), checkProperty), { seed: 7, numRuns: 1000 });
  });
});

test("UTF-16 with a BOM is decoded in either byte order", () => {
  const bytes = Buffer.from("\ufeff## Café", "utf16le");
  expect([decodePlanText(bytes), decodePlanText(Buffer.from(bytes).swap16())]).toEqual(["## Café", "## Café"]);
});
