import { expect, test } from "vitest";
import { parsePatch } from "../../src/queries/patch.ts";

const diff = `diff --git a/a b/c.txt b/a b/c.txt
index 1..2 100644
--- a/a b/c.txt
+++ b/a b/c.txt
@@ -7,2 +9,2 @@ heading
 same
--- a removed comment
+++ an added one
\\ No newline at end of file
diff --git a/old b/a longer name
similarity index 100%
rename from old
rename to a longer name
diff --git a/logo.png b/logo.png
new file mode 100644
Binary files /dev/null and b/logo.png differ
`;

test("parsePatch splits a diff into files with line numbers, and does not parse hunk lines as headers", () => {
  const { files, text, lineNumbers } = parsePatch({ diff });
  expect(files).toEqual([
    { path: "a b/c.txt", changeDescription: "", addedLineCount: 1, removedLineCount: 1, headingLineIndex: 0 },
    {
      path: "a longer name",
      previousPath: "old",
      changeDescription: "from old",
      addedLineCount: 0,
      removedLineCount: 0,
      headingLineIndex: 6,
    },
    { path: "logo.png", changeDescription: "new, binary", addedLineCount: 0, removedLineCount: 0, headingLineIndex: 7 },
  ]);
  expect(text.split("\n").slice(2, 5)).toEqual([" same", "--- a removed comment", "+++ an added one"]);
  expect([...lineNumbers.slice(2, 5)]).toEqual([9, 8, 10]);
});
