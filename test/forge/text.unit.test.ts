import * as fc from "fast-check";
import markdownIt from "markdown-it";
import { expect, test } from "vitest";
import { GiteaForge } from "../../src/forge/gitea.ts";
import { parseRemoteUrl } from "../../src/forge/location.ts";
import {
  escapeReferences,
  formatLiteralBlock,
  formatLiteralText,
  formatTitle,
  replaceMarkedSection,
} from "../../src/forge/text.ts";

const FUZZ_OPTIONS = { seed: 19, numRuns: 300 };
const createTextArbitrary = (fragments) =>
  fc.array(fc.constantFrom(...fragments), { maxLength: 12 }).map((parts) => parts.join(""));

test("literal text renders with no mention, reference, link or HTML", async () => {
  const fragments = [
    "@",
    "a",
    "#",
    "1",
    "!",
    "GH-",
    "&#64;",
    "fixes ",
    "https://h/o/r/issues/1",
    "<",
    "b>",
    "[",
    "](u)",
    "`",
    "\\",
    "*",
    "\n",
  ];
  const property = fc.property(createTextArbitrary(fragments), (text) => {
    expect(markdownIt({ html: true }).render(formatLiteralText(text))).not.toMatch(
      /@\w|[#!]\d|\bGH-\d|\bfixes https|<(a|b|img)\b/,
    );
    expect(escapeReferences(escapeReferences(text))).toBe(escapeReferences(text));
    expect(escapeReferences(text).replaceAll("\u2060", "")).toBe(text);
  });
  await fc.assert(property, FUZZ_OPTIONS);
});

test("a literal block is one code block with inert references, whatever its text", async () => {
  const textArbitrary = createTextArbitrary(["```", "`", "~~~", "\n", "\r", " ", "<b>", "@a", "#1", "x".repeat(50)]);
  const property = fc.property(textArbitrary, (text) => {
    const tokens = markdownIt({ html: true }).parse(`${formatLiteralBlock(text)}\n\nend`, {});
    expect(tokens.map(({ type }) => type)).toEqual(["fence", "paragraph_open", "inline", "paragraph_close"]);
    expect(tokens[0].content).not.toMatch(/@a|#1/);
  });
  await fc.assert(property, FUZZ_OPTIONS);
});

test("a literal block keeps markup and indentation, and wraps long lines", () => {
  const word = "w".repeat(40);
  expect(formatLiteralBlock(`## Done\n  - **a_b**\n\n${word} ${word} ${word}`)).toBe(
    `\`\`\`\n## Done\n  - **a_b**\n\n${word} ${word}\n${word}\n\`\`\``,
  );
});

test("a title is one inert line that is not a draft", () => {
  expect(formatTitle("WIP: closes #1\nfor @team").replaceAll("\u2060", "|")).toBe("W|IP: closes #|1 for @|team");
  expect(formatTitle("x".repeat(1000))).toHaveLength(255);
});

test("replacing the marked section keeps the owner's text, whichever markers it contains", async () => {
  const textArbitrary = createTextArbitrary(["<!-- arc:begin -->", "<!-- arc:end -->", "text", "\r\n", "$&"]);
  const property = fc.property(textArbitrary, textArbitrary, (before, content) => {
    const createBody = (section) => `${before}${replaceMarkedSection("", section)} after`;
    expect(replaceMarkedSection(createBody(content), "new")).toBe(createBody("new"));
  });
  await fc.assert(property, FUZZ_OPTIONS);
  expect(replaceMarkedSection("mine", "new")).toBe("mine\n\n<!-- arc:begin -->\nnew\n<!-- arc:end -->");
});

test.for([
  ["git@github.com:o/r.git", { webUrl: null, host: "github.com", owner: "o", name: "r" }],
  ["ssh://git@host:2222/o/r.js/", { webUrl: null, host: "host", owner: "o", name: "r.js" }],
  ["alias:1/r", { webUrl: null, host: "alias", owner: "1", name: "r" }],
  ["https://u:p@host:3000/git/o/r.git", { webUrl: "https://host:3000/git", host: "host", owner: "o", name: "r" }],
  ...["/srv/o/r.git", "../o/r", "file:///srv/o/r", "https://host/r", "ssh://-x/o/r"].map((url) => [url, null]),
])("parses the remote %s", ([url, expected]) => expect(parseRemoteUrl(url)).toEqual(expected));

test("parsing a remote's URL never throws", async () => {
  const urlArbitrary = createTextArbitrary(["https://", "ssh://", "@", ":", "/", "a", ".git", "[", "%", " ", "\0"]);
  await fc.assert(
    fc.property(urlArbitrary, (url) => void parseRemoteUrl(url)),
    FUZZ_OPTIONS,
  );
});

test("Gitea's required checks are patterns in which * matches a slash", () => {
  const { matchesRequiredCheck } = GiteaForge.prototype;
  const patterns = ["*", "CI / *", "CI / {test,lint} (*)", "CI / test (push)", "CI", "other*"];
  expect(patterns.map((pattern) => matchesRequiredCheck(pattern, "CI / test (push)"))).toEqual([
    true,
    true,
    true,
    true,
    false,
    false,
  ]);
});
