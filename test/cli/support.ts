import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { runGitCommand } from "../support/repo.ts";

export const BREAK_TESTS_SCRIPT = "echo false > uses/broken.sh";
export const COMMIT_SCRIPT = "git add -A; git commit -qm work";

/** Returns a shell script that prints a `Result` event with `fields` and exits. */
export const buildResultScript = (fields) =>
  `echo '${JSON.stringify({ type: "Result", outcome: "completed", ...fields })}'; exit`;

/** Splits `text` into lines, replacing pids and abbreviated commit ids with placeholders. */
export const normalizeOutputLines = (text) =>
  text
    .trimEnd()
    .replace(/\(pid \d+\)/g, "(pid N)")
    .replace(/\([0-9a-f]{7}\)/g, "(SHA)")
    .split("\n");

export const listFilesOnBranch = (project, branch = "main") =>
  runGitCommand(project.remote, "ls-tree", "-r", "--name-only", branch).split("\n");

export const createGateConfig = (...commands) => ({ gate: { profiles: { default: { commands } } } });

/**
 * Asserts that `args` exits with `code`, prints one error line matching `message` and one hint matching `hint`, and
 * leaves the store unchanged.
 */
export function expectRefusal(project, args, code, message, hint, options) {
  const filesBefore = project.readStoreFiles();
  const { stderr, ...otherFields } = project.runArc(args, options);
  expect({ ...otherFields, stderr: stderr.trimEnd().split("\n") }, args.join(" ")).toEqual({
    code,
    stdout: "",
    stderr: [expect.stringMatching(/^radian arc: \S/), expect.stringMatching(/^hint: \S/)],
  });
  expect(stderr.split("\n")[0]).toMatch(message);
  if (hint) expect(stderr.split("\n")[1]).toMatch(hint);
  expect(project.readStoreFiles()).toEqual(filesBefore);
}

/** Replaces the contents of `file`, relative to the store, with the result of `transformContent`. */
export function rewriteStoreFile(project, file, transformContent) {
  const path = join(project.store, file);
  writeFileSync(path, transformContent(readFileSync(path, "utf8")));
}
