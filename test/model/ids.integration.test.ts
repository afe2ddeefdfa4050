import * as fc from "fast-check";
import { expect, test } from "vitest";
import {
  compareIdsByNumber,
  createSlug,
  formatId,
  getItemKind,
  ID_PATTERN,
  isValidRefName,
  parseIdReference,
  SLUG_PATTERN,
} from "../../src/model/ids.ts";
import { formatCodeBlock, toSingleLine } from "../../src/model/text.ts";
import { runGitCommand } from "../support/repo.ts";

const assertProperty = (property, numRuns = 300) => fc.assert(property, { seed: 7, numRuns });
const kindArbitrary = fc.constantFrom("plan", "task");
const numberArbitrary = fc.integer({ min: 1, max: 9_999_999 });
const textArbitrary = fc.oneof(
  fc.string({ unit: "binary" }),
  fc.string({ size: "medium" }),
  fc.lorem({ maxCount: 20 }),
);

test.each([
  ["Café: the menu, v2!", "cafe-the-menu-v2"],
  ["修复登录", "task"],
  ["a..b", "a-b"],
  ["$(x)", "x"],
  ["x".repeat(60), "x".repeat(48)],
  [`${"x".repeat(45)} whole words`, "x".repeat(45)],
])("the title %s gives the slug %s", (title, slug) => expect(createSlug(title, "task")).toBe(slug));

test("createSlug is idempotent, and returns a valid slug and branch name for any title", () =>
  assertProperty(
    fc.property(textArbitrary, kindArbitrary, (title, kind) => {
      const slug = createSlug(title, kind);
      expect([
        SLUG_PATTERN.test(slug),
        createSlug(slug, kind),
        isValidRefName(`work/${formatId(kind, 1, slug)}`),
      ]).toEqual([true, slug, true]);
    }),
  ));

test("a full or abbreviated id parses in any letter case, and sorts by its number", () =>
  assertProperty(
    fc.property(kindArbitrary, numberArbitrary, numberArbitrary, textArbitrary, (kind, number, otherNumber, title) => {
      const slug = createSlug(title, kind);
      const id = formatId(kind, number, slug);
      expect([ID_PATTERN.test(id), getItemKind(id)]).toEqual([true, kind]);
      expect(parseIdReference(` ${id.toUpperCase()}\r\n`)).toEqual({ kind, number, slug });
      expect(parseIdReference(`${id.slice(0, 2).toLowerCase()}${number}`)).toEqual({ kind, number, slug: null });
      expect(compareIdsByNumber(id, formatId(kind, otherNumber, "a"))).toBe(number - otherNumber);
    }),
  ));

test.each(["", "tk", "1", "tk1/../x", "tk-1", "TK0001-a.md"])("%j is not an id", (text) =>
  expect(parseIdReference(text)).toBeNull(),
);

test("git accepts every name that isValidRefName accepts", async () => {
  const fragmentArbitrary = fc.constantFrom(
    "a",
    "b",
    "é",
    "/",
    "/",
    ".",
    ".lock",
    "-",
    "@",
    "{",
    " ",
    "~",
    "\\",
    "\x7f",
  );
  const nameArbitrary = fc.string({ unit: fragmentArbitrary, maxLength: 6 }).filter(isValidRefName);
  await assertProperty(
    fc.property(
      nameArbitrary,
      (name) => runGitCommand("/", "check-ref-format", "--normalize", `refs/heads/${name}`) === `refs/heads/${name}`,
    ),
    100,
  );
});

test("toSingleLine bounds and escapes any text, and formatCodeBlock uses a fence that is not in the text", () =>
  assertProperty(
    fc.property(
      fc.string({ unit: fc.constantFrom("`", "\n", "\r", "\x1b", "\x9b", "\u202e", "a", "😀", " ") }),
      (text) => {
        expect(toSingleLine(text, 5)).toMatch(/^[^\p{Cc}\p{Cs}\u202e]{0,5}$/u);
        expect(text).not.toContain(formatCodeBlock(text).split("\n")[0]);
      },
    ),
  ));
