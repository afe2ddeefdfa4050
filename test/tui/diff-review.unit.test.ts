import * as fc from "fast-check";
import { expect, test } from "vitest";
import { listFileArguments } from "../../src/actions/tasks/open-in-editor.ts";
import { filterDiffByPaths, parsePatch } from "../../src/queries/patch.ts";
import { applyEditingKey, insertText } from "../../src/tui/keys/prompt-editing.ts";
import { moveCursor, renderVisibleLines, START_POSITION } from "../../src/tui/text/document.ts";
import { createPatchDocument } from "../../src/tui/text/patch-document.ts";

const diff = `diff --git a/a.txt b/a.txt
@@ -1,2 +1,4 @@
+same
 middle
-old
+text\rdiff --git a/x b/x
+same
diff --git a/old.test.js b/new.js
rename from old.test.js
rename to new.js
`;

test("a comment follows its line, and is under a file heading once that line is gone", () => {
  const comments = [
    { path: "a.txt", line_number: 9, diff_line: "+same", text: "moved" },
    { path: "a.txt", line_number: 2, diff_line: "-old", text: "removed" },
    { path: "a.txt", line_number: 3, diff_line: "+gone", text: "outdated" },
    { path: "deleted.txt", line_number: 0, diff_line: "", text: "no file" },
  ];
  const document = createPatchDocument(parsePatch({ diff }), comments, [{ path: "old.test.js", text: "note" }], 60);
  const rows = renderVisibleLines(document, START_POSITION, 99).map((line) => line.map(({ text }) => text).join(""));
  expect(rows.join("\n")).toMatch(
    /^a\.txt.*\n +┃ a\.txt:3: outdated\n +┃ deleted\.txt: no file\n(.*\n)+ +2 - old\n +┃ removed\n.*\n +4 \+ same\n +┃ moved\n\nnew\.js.*\n +! note$/,
  );
  expect(document.getCursor(6)).toEqual({
    location: { path: "a.txt", line_number: 4, diff_line: "+same" },
    comment: comments[0],
  });
  expect(document.getCursor(1).location).toEqual({ path: "a.txt", line_number: 0, diff_line: "" });
});

test("filterDiffByPaths matches both paths of a rename, and does not split at a carriage return", () => {
  const listPaths = (...paths) => parsePatch(filterDiffByPaths({ diff }, paths)).files.map(({ path }) => path);
  expect([listPaths("old.test.js"), listPaths("new.js"), listPaths("x")]).toEqual([["new.js"], ["new.js"], []]);
});

test("the cursor moves by exactly delta lines, and is always visible", async () => {
  const assertProperty = (itemHeights, height, deltas) => {
    const renderItem = (index) => Array.from({ length: itemHeights[index] }, (_, offset) => `${index}.${offset}`);
    const document = { length: itemHeights.length, renderItem };
    const rows = itemHeights.flatMap((_, index) => renderItem(index));
    let [view, rowIndex] = [{ cursor: START_POSITION, top: START_POSITION }, 0];
    for (const delta of deltas) {
      view = moveCursor(document, view, delta, height);
      rowIndex = Math.max(0, Math.min(rows.length - 1, rowIndex + delta));
      expect(`${view.cursor.index}.${view.cursor.lineOffset}`).toBe(rows[rowIndex]);
      expect(renderVisibleLines(document, view.top, height)).toContain(rows[rowIndex]);
    }
  };
  const sizeArbitrary = fc.integer({ min: 1, max: 9 });
  const deltaArbitrary = fc.constantFrom(1, -1, 5, -5, Number.POSITIVE_INFINITY, Number.NEGATIVE_INFINITY);
  await fc.assert(
    fc.property(fc.array(sizeArbitrary, { minLength: 1 }), sizeArbitrary, fc.array(deltaArbitrary), assertProperty),
    { seed: 1, numRuns: 200 },
  );
});

test.each([
  ["up", "on|e\ntwo words\nx", "|one\ntwo words\nx"],
  ["up", "one\ntwo wo|rds", "one|\ntwo words"],
  ["up", "\nt|wo", "|\ntwo"],
  ["down", "o|ne\ntwo", "one\nt|wo"],
  ["down", "one\nt|wo", "one\ntwo|"],
  ["ctrl-a", "one\ntw|o", "one\n|two"],
  ["ctrl-e", "o|ne\ntwo", "one|\ntwo"],
  ["ctrl-u", "one\ntw|o", "one\n|o"],
  ["ctrl-w", "a b\ntwo|", "a b\n|"],
  ["ctrl-j", "a|b", "a\n|b"],
])("%s turns the prompt %j into %j", (key, before, expected) => {
  const input = { value: [...before.replace("|", "")], cursor: before.indexOf("|") };
  expect(insertText(applyEditingKey(input, key), "|").value.join("")).toBe(expected);
});

test.each([
  ["/usr/bin/nvim -u NONE", ["+7", "./+q.txt"]],
  ["code --wait", [".", "--goto", "./+q.txt:7"]],
  ["my-editor", ["./+q.txt"]],
])("the editor %s gets the arguments %j", (editorCommand, expected) => {
  expect(listFileArguments(editorCommand, { path: "+q.txt", line_number: 7 })).toEqual(expected);
});
