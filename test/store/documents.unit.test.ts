import * as fc from "fast-check";
import { expect, test } from "vitest";
import { titleSchema } from "../../src/model/plan.ts";
import { taskSettingsSchema } from "../../src/model/task-settings.ts";
import { formatDocument, hashDocument, parseDocument } from "../../src/store/documents.ts";
import { decodeText } from "../../src/system/files.ts";

const assertProperty = (property) => fc.assert(property, { seed: 3, numRuns: 300 });
const parseTaskDocument = (text) => parseDocument(decodeText(Buffer.from(text)), taskSettingsSchema, "task.md");

const specialTokenArbitrary = fc.constantFrom(
  "+++",
  '"',
  "'''",
  "\\",
  "#",
  "\x1b",
  "\x7f",
  " ",
  "\t",
  "é",
  "修",
  "😀",
  "a",
);
const titleArbitrary = fc
  .string({ unit: specialTokenArbitrary })
  .map((text) => titleSchema.safeParse(text).data)
  .filter(Boolean);
const settingsArbitrary = fc.record(
  {
    title: titleArbitrary,
    after: fc.array(fc.constant("TK0001-a")),
    allow_noop: fc.boolean(),
    max_cost_usd: fc.nat().map((cents) => cents / 100),
  },
  { requiredKeys: ["title", "after"] },
);
const bodyArbitrary = fc
  .string({ unit: fc.oneof(specialTokenArbitrary, fc.constantFrom("\n", "\n+++\n")) })
  .map((text) => `  a${text}z`);

test("any settings and body round-trip through formatDocument and parseDocument", () =>
  assertProperty(
    fc.property(
      settingsArbitrary,
      bodyArbitrary,
      (settings, body) => void expect(parseTaskDocument(formatDocument(settings, body))).toEqual({ settings, body }),
    ),
  ));

test("the hash ignores a BOM, CRLF and surrounding blank lines, and changes with any other edit", () =>
  assertProperty(
    fc.property(settingsArbitrary, bodyArbitrary, (settings, body) => {
      const text = formatDocument(settings, body);
      const resavedText = `\ufeff\n${text}\n\n`.replaceAll("\n", "\r\n");
      expect([parseTaskDocument(resavedText), hashDocument(resavedText)]).toEqual([
        parseTaskDocument(text),
        hashDocument(text),
      ]);
      expect(hashDocument(`${text}.`)).not.toBe(hashDocument(text));
    }),
  ));

test.each([
  ["just a brief", "does not start with front matter"],
  ['+++\ntitle = "a"\nno closing line', "does not start with front matter"],
  ["+++\n+++\n", "title is missing"],
  ['\n+++\ntitle = "a"\nafter = [\n+++\n', "is not valid TOML"],
  ["\n+++\n\ntitle = a\n+++\n", "line 4 is not valid TOML"],
  ['+++\ntitle = "a"\nafter = "tk1"\n+++\n', "after must be a list"],
])("%j is refused: %s", (text, message) => expect(() => parseTaskDocument(text)).toThrow(message));
