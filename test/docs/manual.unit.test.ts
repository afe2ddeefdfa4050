import { existsSync, globSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import MarkdownIt from "markdown-it";
import { expect, test } from "vitest";
import { GENERATED_PAGES, regeneratePage } from "../../scripts/generate-docs.mjs";

const ROOT = join(import.meta.dirname, "../..");
const PAGE_PATHS = globSync(["*.md", "docs/**/*.md"], { cwd: ROOT });

const readPage = (path) => readFileSync(join(ROOT, path), "utf8");
const parsePage = (path) => new MarkdownIt().parse(readPage(path), {});

/** Returns the anchor that GitHub generates for each heading of the page `path`. */
const listAnchors = (path) =>
  parsePage(path)
    .filter((_, index, tokens) => tokens[index - 1]?.type === "heading_open")
    .map(({ content }) =>
      content
        .toLowerCase()
        .replace(/[^\w -]/g, "")
        .replaceAll(" ", "-"),
    );

const listRelativeLinks = (path) =>
  parsePage(path)
    .flatMap((token) => token.children ?? [])
    .flatMap((token) => token.attrGet("href") ?? token.attrGet("src") ?? [])
    .filter((link) => !URL.canParse(link));

/** Returns the repository-relative path and the anchor that `link` on the page `sourcePath` refers to. */
function resolveLink(sourcePath, link) {
  const [relativePath, anchor] = link.split("#");
  return { path: relativePath ? join(dirname(sourcePath), relativePath) : sourcePath, anchor };
}

test.each(Object.keys(GENERATED_PAGES))("%s matches the code", (path) => {
  const text = readPage(path);
  expect(text, "run `npm run docs`").toBe(regeneratePage(path, text));
});

test.each(PAGE_PATHS)("every relative link and anchor in %s resolves", (sourcePath) => {
  const brokenLinks = listRelativeLinks(sourcePath).filter((link) => {
    const { path, anchor } = resolveLink(sourcePath, link);
    return !existsSync(join(ROOT, path)) || (anchor !== undefined && !listAnchors(path).includes(anchor));
  });
  expect(brokenLinks).toEqual([]);
});

test("README.md or CONTRIBUTING.md links to every page in docs/", () => {
  const linkedPaths = ["README.md", "CONTRIBUTING.md"].flatMap((sourcePath) =>
    listRelativeLinks(sourcePath).map((link) => resolveLink(sourcePath, link).path),
  );
  expect(PAGE_PATHS.filter((path) => path.startsWith("docs/") && !linkedPaths.includes(path))).toEqual([]);
});
