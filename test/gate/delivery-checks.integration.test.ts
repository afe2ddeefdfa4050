import { describe, expect, test } from "vitest";
import { runGitCommand } from "../support/repo.ts";
import { createGateProject } from "./support.ts";

const CONFLICT_TEXT = "<<<<<<< HEAD\nours\n=======\ntheirs\n>>>>>>> main\n";
const createProject = (config = {}) => createGateProject({ profile: { commands: [] }, ...config });
const listFindingPaths = ({ fault }) => fault?.findings.map(({ path }) => path) ?? [];
const formatLines = (edits = {}) => Array.from({ length: 20 }, (_, index) => `${edits[index] ?? index}\n`).join("");

describe("conflict markers", () => {
  test("are refused in any text file, until the owner overrides each path", async () => {
    const project = createProject();
    const submission = project.createSubmission({
      ".gitattributes": "crlf.lock -diff\n",
      "NOTES é.md": CONFLICT_TEXT,
      "crlf.lock": CONFLICT_TEXT.replaceAll("\n", "\r\n"),
      "long.txt": `${"<".repeat(12)} HEAD\na\n${"=".repeat(12)}\nb\n${">".repeat(12)} main\n`,
      "partial.txt": "theirs\n>>>>>>> main\n",
    });
    const result = await project.runVerification(submission);
    expect(result.fault).toMatchObject({ cause: "delivery", reason: expect.stringContaining("adds conflict markers") });
    expect(listFindingPaths(result)).toEqual(["NOTES é.md", "crlf.lock", "long.txt", "partial.txt"]);
    const delivery_overrides = result.fault.findings.slice(1);
    expect(listFindingPaths(await project.runVerification(submission, { delivery_overrides }))).toEqual(["NOTES é.md"]);
  });

  test("do not include an underline, a banner, a binary file, or a fixture that is edited or moved", async () => {
    const project = createProject();
    project.commit({ "edited.txt": CONFLICT_TEXT, "old.txt": formatLines() + CONFLICT_TEXT });
    const submission = project.createSubmission({
      "title.md": "Heading\n=======\n\n    <<<<<<< HEAD\n",
      "banner.txt": "<<<<<<<<<< Section >>>>>>>>>>\n>>>>>>>\n",
      "binary.bin": `\0\n${CONFLICT_TEXT}`,
      "edited.txt": CONFLICT_TEXT.replace("HEAD", "ours"),
      "old.txt": null,
      "new.txt": formatLines() + CONFLICT_TEXT,
    });
    expect((await project.runVerification(submission)).fault).toBeNull();
  });
});

describe("a commit that main gained after the task began", () => {
  test("may not be undone by deleting, restoring or partly restoring a file", async () => {
    const project = createProject();
    const initial_base_sha = project.commit({ deleted: "old\n", modified: "0\n", shared: formatLines() });
    const undoneSha = project.commit({ added: "a\n", deleted: null, modified: "1\n", shared: formatLines({ 1: "a" }) });
    project.commit({ modified: "2\n" });
    const files = { added: null, deleted: "old\n", modified: "1\n", shared: formatLines({ 18: "b" }), own: "b\n" };
    const submission = project.createSubmission(files, { initial_base_sha });
    const result = await project.runVerification(submission);
    expect(listFindingPaths(result)).toEqual(["added", "deleted", "modified", "shared"]);
    expect(result.fault.reason).toContain(`undoes ${undoneSha.slice(0, 7)}`);
    expect((await project.runVerification(submission, { delivery_overrides: result.fault.findings })).fault).toBeNull();
    // A task that began after those commits removes their changes intentionally.
    expect((await project.runVerification(submission, { initial_base_sha: submission.base_sha })).fault).toBeNull();
  });

  test("may be edited, moved, or dropped in a path that conflicted", async () => {
    const project = createProject();
    const initial_base_sha = project.commit({ edited: formatLines(), conflicted: "0\n" });
    const submission = project.createSubmission({ conflicted: "task\n" }, { initial_base_sha });
    const base_sha = project.commit({ edited: formatLines({ 1: "a" }), conflicted: "main\n", "old/moved": "m\n" });
    const files = { edited: formatLines({ 1: "b" }), conflicted: "0\n", "new/moved": "m\n" };
    const head_sha = project.commit(files, submission.branch, submission.head_sha, base_sha);
    expect((await project.runVerification({ ...submission, base_sha, head_sha })).fault).toBeNull();
  });

  test.each([
    ["keeps the task's whole file", { 1: "task" }, ["shared"]],
    ["rewrites the conflicting line and drops main's other hunk", { 1: "both" }, ["shared"]],
    ["keeps the task's line and main's other hunk", { 1: "task", 18: "main" }, []],
    ["keeps main's line and edits its other hunk", { 1: "main", 18: "edited" }, []],
  ])("is checked outside the conflicting lines if the resolution %s", async (_, resolvedLines, expectedPaths) => {
    const project = createProject();
    const initial_base_sha = project.commit({ shared: formatLines() });
    const submission = project.createSubmission({ shared: formatLines({ 1: "task" }) }, { initial_base_sha });
    const base_sha = project.commit({ shared: formatLines({ 1: "main", 18: "main" }) });
    const files = { shared: formatLines(resolvedLines) };
    const head_sha = project.commit(files, submission.branch, submission.head_sha, base_sha);
    const result = await project.runVerification({ ...submission, base_sha, head_sha });
    expect(listFindingPaths(result)).toEqual(expectedPaths);
  });

  test("may not be undone by a merge that keeps only the task's side", async () => {
    const project = createProject();
    const submission = project.createSubmission({ own: "b\n" }, { initial_base_sha: project.getRemoteTip() });
    const base_sha = project.commit({ added: "a\n" });
    const head_sha = project.commit({}, submission.branch, submission.head_sha, base_sha);
    expect(listFindingPaths(await project.runVerification({ ...submission, base_sha, head_sha }))).toEqual(["added"]);
  });
});

test.each(["merge", "squash"])("a %s landing commit has an Arc-Task trailer", async (style) => {
  const project = createProject({ integration: { style } });
  const submission = project.createSubmission({ a: "a\n" });
  const { top_sha } = await project.runTrain([submission]);
  const format = "--format=%(trailers:key=Arc-Task,valueonly)";
  expect(runGitCommand(project.root, "log", "-1", format, top_sha)).toBe(submission.task);
});
