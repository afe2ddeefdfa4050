import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { validateOutlineEntries } from "../../src/actions/plans/add-outline.ts";
import { isArcError } from "../../src/model/errors.ts";
import { parseOutline } from "../../src/plan-import/main.ts";

/** Parses `text`. Each element of `tasks` has the form `title <- dependency <- dependency`. */
function parsePlan(text, marker?) {
  const outline = parseOutline(text, marker);
  const graph = [...validateOutlineEntries(outline.entries, outline.isSequential)];
  const tasks = graph.map(([entry, predecessors]) =>
    [entry.title, ...predecessors.map(({ title }) => title)].join(" <- "),
  );
  return { ...outline, tasks, bodies: graph.map(([{ body }]) => body.trim()) };
}
const parseJsonPlan = (value) => parsePlan(JSON.stringify(value, null, 2));

const PLAN = "# Shop\n\nSell things.\n\n## Schema\n\nMake tables.\n\n## Cart\n\nafter: Schema\n\nHold items.\n";

describe("Markdown", () => {
  test("sections become tasks, and the rest is the request", () => {
    const { title, request, tasks, bodies } = parsePlan(PLAN);
    expect([title, request.trim()]).toEqual(["Shop", "Sell things."]);
    expect(tasks).toEqual(["Schema", "Cart <- Schema"]);
    expect(bodies).toEqual(["Make tables.", "Hold items."]);
  });

  test.each(
    Object.entries({
      crlf: [PLAN.replaceAll("\n", "\r\n")],
      cr: [PLAN.replaceAll("\n", "\r")],
      bom: [`\ufeff\n\n${PLAN}`],
      nbsp: [PLAN.replaceAll("# ", "#\u00a0")],
      unspaced: [PLAN.replace("## Cart", "##Cart")],
      tight: [PLAN.replaceAll("\n\n", "\n")],
      setext: [PLAN.replace("# Shop", "Shop\n===").replace(/## (.*)/g, "$1\n---")],
      yaml: [PLAN.replace("# Shop", '---\ntitle: "Shop"\ntags: [a]\n---')],
      toml: [PLAN.replace("# Shop", '+++\ntitle = "Shop"\n+++')],
      deeper: [PLAN.replaceAll("## ", "### ")],
      ...Object.fromEntries(
        [
          "After: SCHEMA",
          "**After:** `schema`",
          "- after: 1",
          "after\uff1aSchema",
          "Depends on: #1.",
          "after:\n- Schema",
          'after: ["Schema"]',
        ].map((line) => [line, [PLAN.replace("after: Schema", line)]]),
      ),
    }),
  )("the %s variant parses identically", (_, [text]) => {
    const { title, tasks, bodies } = parsePlan(text);
    expect({ title, tasks, bodies }).toEqual({
      title: "Shop",
      tasks: parsePlan(PLAN).tasks,
      bodies: parsePlan(PLAN).bodies,
    });
  });

  test("a dependency list may be followed by more of the title", () => {
    expect(parsePlan("## A\n\ncheck: true\n\n## B (after: A) again").tasks).toEqual(["A", "B again <- A"]);
    expect(parsePlan("- [ ] A\n- [ ] B (after: A).").tasks).toEqual(["A", "B. <- A"]);
  });

  test("code fences, block quotes, comments and indented code contain no tasks or dependencies", () => {
    const body = "````md\n## no\n```\nafter: no\n````\n\n> ## no\n> after: no\n\n<!--\n## no\n-->\n\n    ## no";
    expect(parsePlan(`## A\n\n${body}\n\n## B`)).toMatchObject({ tasks: ["A", "B"], bodies: [body, ""] });
  });

  test.each(["-", "*", "+", "1.", "1)"])(
    "a %s checklist skips checked items, and keeps steps in the brief",
    (listMarker) => {
      const text = `${listMarker} [X] Old\n${listMarker} [ ] B\n    after: old, 3\n    - [ ] step\n    - [x] did\n${listMarker} [ ] C\n${listMarker} [ ] D (after: b and c)`;
      expect(parsePlan(text)).toMatchObject({
        tasks: ["B <- C", "C", "D <- B <- C"],
        bodies: ["- [ ] step\n- [x] did", "", ""],
      });
    },
  );

  test("an unchecked item under a checked or plain item is a task", () => {
    expect(parsePlan("- [x] A\n  - [x] B\n  - [ ] C\n- Group\n  - [ ] D\n- loose").tasks).toEqual(["C", "D"]);
    expect(parsePlan("- [ ] A\n- loose").notes).toEqual([
      expect.stringMatching(/1 list item with no checkbox.*line 2/),
    ]);
    expect(parsePlan("1. A\n   - detail\n2. B\n   after: 1").tasks).toEqual(["A", "B <- A"]);
  });

  test("with both headings and checkboxes, a note reports the detected marker, and the marker can be overridden", () => {
    const criteria = "## A\nDo it.\n- [ ] works\n## B\nToo.";
    expect(parsePlan(criteria)).toMatchObject({ tasks: ["A", "B"], notes: [expect.stringContaining("--tasks list")] });
    expect(parsePlan(criteria, "list")).toMatchObject({ tasks: ["works"], notes: [] });
    const groupedPlan = parsePlan("# P\n## Overview\nWhy.\n## Tasks\n- [ ] A\n- [ ] B");
    expect(groupedPlan).toMatchObject({ tasks: ["A", "B"], request: expect.stringContaining("Why.") });
  });

  test("after accepts a title with a comma, a slug, an explicit number and non-Latin text", () => {
    const text =
      "## Read, then write\n## 7. Café menu\n## 修复登录\n## D\nafter: Read, then write\nafter: cafe-menu; 修复登录\n## E\nafter: 7\n---";
    expect(parsePlan(text).tasks.slice(3)).toEqual([
      "D <- Read, then write <- 7. Café menu <- 修复登录",
      "E <- 7. Café menu",
    ]);
  });

  test.each([
    ["## A\n\nafter: Schma\n## Schema", 'line 3: after names "Schma", and there is no such task'],
    ["## A\n## a\n## B\nafter: A", 'line 4: after names "A", which matches more than one task (line 1, line 2)'],
    [
      "## X\nafter: A\n## A\nafter: B\n## B\nafter: A",
      'line 3: after makes a cycle: "A" (line 3) -> "B" (line 5) -> "A"',
    ],
    ["## A\nafter: A", "line 1: after makes a cycle"],
    ["## 1. A\n## 3. B\n## 4. C\nafter: 2", 'line 4: after names "2"'],
    ["## A\n```\n## B", "line 2: this code fence is never closed"],
    ["## A\n<!-- x\n## B", "line 2: this comment is never closed"],
    ["- [ ] A\n- [ ]", "line 2: this task has no title"],
    [`- [ ] A\n${"- ".repeat(30)}x\n- [ ] B`, "line 2: lists are nested more than 20 deep"],
    ["Only words.", "it has no task"],
    ['{\n"userStories": [\n{"title": "A"},\n]\n}', "line 4: it is not valid JSON"],
    ['{\n"a": 1,\n// why\n}', "line 3: it is not valid JSON"],
    [
      '{"userStories": [{"title": "A"}, {"title": "B", "passes": "yes"}]}',
      "userStories[1].passes must be true or false",
    ],
    ['{"userStories": [{"id": "US-1", "title": "A", "dependsOn": ["US-9"]}]}', 'userStories[0]: after names "US-9"'],
    ['[{"number": 1}]', "issues[0].title is missing"],
    ['// why\n{"userStories": []}', "line 1: it is not valid JSON"],
    ['```json\n[{"title": "A"},\n]\n```\n', "line 3: it is not valid JSON"],
    ["## A\nb\0", "line 2: it contains a NUL"],
    ['{"tasks": []}', "has no userStories"],
  ])("%j is refused with its location", (text, message) => {
    expect(() => parsePlan(text)).toThrow(message);
  });
});

describe("JSON", () => {
  const createStory = (id, fields) => ({ id: `US-00${id}`, title: `S${id}`, passes: false, ...fields });

  test("stories are sorted by priority, with their dependencies and criteria; a passed story is not a dependency", () => {
    const userStories = [
      createStory(1, { passes: true }),
      createStory(2, {
        priority: 2,
        dependsOn: ["US-001", "us-003"],
        description: "Why.",
        acceptanceCriteria: ["a", "b"],
      }),
      createStory(3, { priority: 1, notes: null }),
    ];
    expect(parseJsonPlan({ name: "Shop", userStories })).toMatchObject({
      title: "Shop",
      tasks: ["S3", "S2 <- S3"],
      bodies: ["", "Why.\n\n## Acceptance criteria\n\n- a\n- b"],
    });
  });

  test("stories without declared dependencies are sequential", () => {
    expect(
      parseJsonPlan({ project: "P", userStories: [createStory(1), createStory(2), createStory(3)] }).tasks,
    ).toEqual(["S1", "S2 <- S1", "S3 <- S2"]);
  });

  test("open issues become tasks, oldest first", () => {
    const { tasks, bodies, notes } = parseJsonPlan([
      { number: 9, title: "C", body: "Blocked by #4, #2 and #1", state: "OPEN" },
      { number: 4, title: "B", body: "Text", state: "OPEN", url: "https://forge.invalid/4" },
      { number: 2, title: "A", body: "", state: "CLOSED" },
    ]);
    expect(tasks).toEqual(["B", "C <- B"]);
    expect(bodies[0]).toBe("Text\n\nFrom issue #4: https://forge.invalid/4");
    expect(notes).toEqual(["issues[0] (#9) does not wait for #1, which the file does not contain"]);
  });
});

describe("any input", () => {
  const markdownTokens = [
    "# ",
    "## ",
    "- ",
    "1. ",
    "[ ] ",
    "[x] ",
    "  ",
    "\t",
    "\n",
    "\n",
    "\n",
    "\r\n",
    "```",
    "---",
    "===",
    "> ",
  ];
  const textTokens = [
    "after: ",
    "(after: 1)",
    "a",
    "b",
    "2",
    ", ",
    " and ",
    "<!--",
    "-->",
    "{",
    "[",
    "]",
    '"',
    "\ud83d",
  ];

  test("produces titled tasks or a refusal error, never another exception", async () => {
    const text = fc
      .array(fc.constantFrom(...markdownTokens, ...textTokens), { maxLength: 60, size: "max" })
      .map((parts) => parts.join(""));
    const value = fc.jsonValue().chain((part) => fc.constantFrom([{ title: part }], { userStories: [part] }, part));
    const checkProperty = (input) => {
      try {
        return parsePlan(input).tasks.every((task) => task.trim() !== "");
      } catch (error) {
        return isArcError(error, "refused");
      }
    };
    const input = fc.oneof(
      text,
      text,
      value.map((jsonValue) => JSON.stringify(jsonValue)),
    );
    await fc.assert(fc.property(input, checkProperty), { seed: 7, numRuns: 1500 });
  });

  test.each([
    ["deeply nested quotes", "> ```\nb\n".repeat(20_000), "it has no task"],
    [
      "deeply nested JSON arrays",
      `[{"title":${"[".repeat(50_000)}${"]".repeat(50_000)}}]`,
      "title must be text in quotes, not [[[",
    ],
    ["an oversized dependency name", `## A\nafter: ${"x".repeat(600_000)}`, "line 2: after is longer than"],
    ["too many issues", JSON.stringify(Array(100_001).fill({})), "more than 100000 tasks"],
  ])("%s is refused", (_, text, message) => {
    expect(() => parsePlan(text)).toThrow(message);
  });

  test("a dependency graph round-trips through Markdown", async () => {
    const graphs = fc.array(fc.uniqueArray(fc.nat(11), { maxLength: 3 }), { minLength: 1, maxLength: 12 });
    const nameFormatters = fc.constantFrom(
      (index) => `Job no ${index}`,
      (index) => `job-no-${index}`,
      (index) => `${index + 1}`,
    );
    const checkProperty = (edges, formatName, [titlePrefix, indent]) => {
      const predecessorLists = edges.map((list, index) =>
        list.filter((otherIndex) => otherIndex > index && otherIndex < edges.length),
      );
      const text = predecessorLists
        .map((list, index) => `${titlePrefix}Job no ${index}\n${indent}after: ${list.map(formatName).join(", ")}`)
        .join("\n");
      expect(parsePlan(text).tasks).toEqual(
        predecessorLists.map((list, index) => [index, ...list].map((jobIndex) => `Job no ${jobIndex}`).join(" <- ")),
      );
    };
    await fc.assert(
      fc.property(graphs, nameFormatters, fc.constantFrom(["## ", ""], ["* [ ] ", "  "]), checkProperty),
      {
        seed: 7,
        numRuns: 200,
      },
    );
  });
});
