// Fuzzes git's output, and the repository files that arc reads in process.
import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { findReworkDiff } from "../../src/gate/stages/review/rework.ts";
import { parseSetting } from "../../src/git/config/settings.ts";
import { FALL_BACK_TO_GIT } from "../../src/git/in-process.ts";
import { findRepository } from "../../src/git/index.ts";
import { parseCommit, parseTree } from "../../src/git/objects/formats.ts";
import { getObjectReader } from "../../src/git/objects/reader.ts";
import { TreeWalker } from "../../src/git/objects/trees.ts";
import { extractGitErrorMessage } from "../../src/git/process/errors.ts";
import { readHead, readRef } from "../../src/git/refs/files.ts";
import { isArcError } from "../../src/model/errors.ts";
import { commitFiles, openGitBackend, writeShellScript } from "../git/support.ts";
import { runGitCommand, writeFiles } from "../support/repo.ts";
import { createTempDirectory } from "../support/scratch.ts";
import {
  assertProperty,
  createMutatedBytesArbitrary,
  createMutatedTextArbitrary,
  defineFuzzTests,
  recreateFile,
} from "./support.ts";

const root = createTempDirectory();
const gitDir = join(root, ".git");
runGitCommand(root, "init", "-q", "-b", "main");
const files = Object.fromEntries(Array.from({ length: 8 }, (_, index) => [`file-${index}`, `${index}`]));
const packedCommits = [files, { "file-1": "new", "src/a": "a" }].map((changes) => commitFiles(root, changes));
const tree = runGitCommand(root, "rev-parse", "HEAD^{tree}");
runGitCommand(root, "update-index", "--skip-worktree", "file-2");
runGitCommand(root, "gc", "-q");
const looseCommit = commitFiles(root, { "file-3": "new" });

const createContext = (commonDir) => ({ repository: { root, commonDir }, options: { backend: "auto" }, cache: {} });

/** Returns the result of `promise`, or `null` if it rejects with `FALL_BACK_TO_GIT`. */
const catchFallback = (promise) =>
  promise.catch((error) => (error === FALL_BACK_TO_GIT ? null : Promise.reject(error)));

/** Fails the test unless `error` is an `ArcError`. */
const expectArcError = (error) => expect(isArcError(error), error.stack).toBe(true);

/** Runs `checkResult` for each of `runCount` corruptions of the file at `path`, then restores the file. */
async function forEachCorruption(path, runCount, checkResult) {
  const originalBytes = readFileSync(path);
  const property = fc.asyncProperty(createMutatedBytesArbitrary(originalBytes), async (bytes) => {
    recreateFile(path, bytes);
    await checkResult();
  });
  try {
    await assertProperty(property, runCount);
  } finally {
    recreateFile(path, originalBytes);
  }
}

const findPackFile = (extension) =>
  `pack/${readdirSync(join(gitDir, "objects/pack")).find((name) => name.endsWith(extension))}`;

async function readHistoryInProcess() {
  const context = createContext(gitDir);
  const reader = getObjectReader(context);
  try {
    const [firstCommit, ...laterCommits] = await Promise.all(
      [...packedCommits, looseCommit].map((id) => reader.readCommit(id)),
    );
    const history = [];
    for (const commit of laterCommits)
      history.push([commit, await new TreeWalker(context).listChanges(firstCommit.tree, commit.tree)]);
    return history;
  } finally {
    reader.close();
  }
}

test.each([
  ["pack", findPackFile(".pack")],
  ["pack index", findPackFile(".idx")],
  ["loose object", `${looseCommit.slice(0, 2)}/${looseCommit.slice(2)}`],
])("a corrupt %s gives the correct history, or falls back to git", async (_, name) => {
  const expectedHistory = await readHistoryInProcess();
  await forEachCorruption(join(gitDir, "objects", name), 50, async () => {
    expect((await catchFallback(readHistoryInProcess())) ?? expectedHistory).toEqual(expectedHistory);
  });
});

test("a pack index that claims billions of objects falls back to git", async () => {
  const header = readFileSync(join(gitDir, "objects", findPackFile(".idx"))).subarray(0, 8);
  const fanoutTable = Buffer.concat([Buffer.alloc(4), Buffer.alloc(1020, 0xff)]);
  const commonDir = createTempDirectory();
  writeFiles(commonDir, { "objects/pack/a.idx": Buffer.concat([header, fanoutTable]), "objects/pack/a.pack": "" });
  expect(await catchFallback(getObjectReader(createContext(commonDir)).readCommit("01".repeat(20)))).toBeNull();
});

test("a corrupt index gives at most its own entries, or an ArcError", async () => {
  const getStatus = () => openGitBackend(root, "auto").worktrees.getStatus({ path: root, gitDir });
  expect((await getStatus()).hiddenPaths).toEqual(["file-2"]);
  await forEachCorruption(join(gitDir, "index"), 15, () =>
    getStatus().then(({ hiddenPaths }) => expect(hiddenPaths.length).toBeLessThan(10), expectArcError),
  );
});

test("any packed-refs or HEAD file gives an object id, or falls back to git", async () => {
  const commonDir = createTempDirectory();
  const context = createContext(commonDir);
  const readIds = async (text) => {
    for (const name of ["packed-refs", "HEAD"]) recreateFile(join(commonDir, name), text);
    const head = await catchFallback(readHead(context, commonDir));
    return [await catchFallback(readRef(context, "refs/heads/main")), head?.id ?? null].filter((id) => id !== null);
  };
  const samples = [
    `# pack-refs with: peeled\n${looseCommit} refs/heads/main\n${looseCommit} refs/tags/a\n^${tree}\n`,
    `${looseCommit}\n`,
  ];
  for (const sample of samples) expect(await readIds(sample)).toEqual([looseCommit]);
  await assertProperty(
    fc.asyncProperty(createMutatedTextArbitrary(samples), async (text) => {
      for (const id of await readIds(text)) expect(id).toMatch(/^[0-9a-f]{40}$/);
    }),
  );
});

const linkedWorktree = createTempDirectory();
writeFiles(linkedWorktree, {
  ".git": "gitdir: linked",
  "linked/HEAD": "",
  "linked/commondir": "../bare",
  "bare/config": "",
});

defineFuzzTests(
  "the config that names a submodule's checkout",
  (text) => recreateFile(join(linkedWorktree, "bare/config"), text) && findRepository(linkedWorktree),
  {
    samples: ["[core]\n\tworktree = ../sub\n"],
    assertValid: ({ commonDir }) => expect(commonDir).toBe(join(linkedWorktree, "bare")),
    repetitiveInputs: [["", "\n", "a"]],
  },
);

const commitText = `${runGitCommand(root, "cat-file", "commit", looseCommit)}\n`;
const COMMIT_TOKENS = [" <", "> ", "> 1", "\nparent 1", "\ncommitter ", "\nauthor "];

defineFuzzTests(
  "a commit or a tree",
  (text) => [parseCommit, parseTree].map((parseObject) => parseObject(looseCommit, Buffer.from(text, "latin1"))),
  {
    samples: [commitText, `100644 a\0${"x".repeat(20)}120000 b\0${"y".repeat(20)}`],
    grammarTokens: COMMIT_TOKENS,
    assertValid([commit, entries]) {
      expect((commit?.parents ?? []).join()).not.toContain("\n");
      for (const { id } of entries ?? []) expect(id).toMatch(/^[0-9a-f]{40}$/);
    },
    repetitiveInputs: [[`tree ${tree}\nauthor a`, " <", "\n\nSubject\n"]],
  },
);

test("copying the author of any commit gives a commit with the given tree, or an ArcError", () => {
  const { history } = openGitBackend(root, "auto");
  const property = fc.asyncProperty(createMutatedTextArbitrary([commitText], COMMIT_TOKENS), async (input) => {
    const args = ["hash-object", "-w", "--literally", "-t", "commit", "--stdin"];
    const authorSourceCommit = execFileSync("git", args, { cwd: root, input, encoding: "utf8" }).trim();
    await history
      .createCommit({ tree, parents: [], message: "Copy", authorSourceCommit, temporary: true })
      .then(async (commit) => expect(await history.getTreeId(commit)).toBe(tree), expectArcError);
  });
  return assertProperty(property, 30);
});

defineFuzzTests(
  "git's messages and settings",
  (text) => [extractGitErrorMessage({ code: 1, stdout: "", stderr: text }), parseSetting(text), text],
  {
    samples: ["remote: no\r\nhint: try\nerror: failed to push some refs\n", "user.name\nA\nB"],
    assertValid([message, { key, value }, text]) {
      expect(message).not.toMatch(/^$|(^|\n)hint:/);
      expect(text.includes("\n") ? `${key}\n${value}` : key).toBe(text);
    },
  },
);

test("any output of git gives a result or an ArcError", async () => {
  const worktree = { path: root, gitDir };
  const cases = [
    [(git) => git.history.listCommits(packedCommits[0], looseCommit), `${looseCommit} Subject\n`],
    [(git) => git.history.listChangedPaths(packedCommits[0], looseCommit), "M\0a b\0A\0c\0"],
    [(git) => git.history.mergeTrees(packedCommits[0], looseCommit), `${tree}\0a\0`],
    [(git) => git.config.getSetting("a.b"), "file:.git/config\0a.b\nc\0"],
    [(git) => git.remote.listRemoteTips(["main"]), `${looseCommit}\trefs/heads/main\n`],
    [
      (git) => git.worktrees.getStatus(worktree),
      `# branch.oid ${looseCommit}\0# branch.head main\0? a b\0S 100644 ${tree} 0\ta\0`,
    ],
  ];
  const checkCall = async ([callGit, output]) => {
    // A new PATH and a rewritten index invalidate the cached settings and index summary.
    const binDirectory = createTempDirectory("bin");
    writeShellScript(join(binDirectory, "git"), `exec cat ${recreateFile(join(binDirectory, "output"), output)}`);
    recreateFile(join(gitDir, "index"), readFileSync(join(gitDir, "index")));
    await callGit(openGitBackend(root, "shell", { env: { PATH: `${binDirectory}:${process.env.PATH}` } })).catch(
      expectArcError,
    );
  };
  const mutatedCases = fc.oneof(
    ...cases.map(([callGit, sample]) => createMutatedTextArbitrary([sample]).map((output) => [callGit, output])),
  );
  await assertProperty(fc.asyncProperty(mutatedCases, checkCall), 18);
});

test("any diff gives hunks with non-negative numbers, or counts the whole file as changed", () => {
  const checkHunks = async (text) => {
    const history = {
      hasCommit: async () => true,
      findMergeBase: async () => looseCommit,
      mergeTrees: async () => ({ clean: false }),
      listChangedPaths: async () => [{ path: "a", kind: "modified" }],
      getDiff: async () => ({ text, truncated: false }),
    };
    const { files } = await findReworkDiff(
      { job: { earlier_review: { head_sha: looseCommit } }, git: { history } },
      {},
    );
    expect((files.get("a") ?? []).flatMap(Object.values).filter((number) => !(number >= 0))).toEqual([]);
  };
  const diffs = createMutatedTextArbitrary(["diff --git a/a b/a\n+++ b/a\n@@ -1,2 +3 @@\n+a\n@@ -9 +9,0 @@\n"]);
  return assertProperty(fc.asyncProperty(diffs, checkHunks));
});
