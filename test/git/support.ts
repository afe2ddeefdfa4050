import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import * as fc from "fast-check";
import { findRepository, openGit } from "../../src/git/index.ts";
import { findProgram } from "../../src/system/programs.ts";
import { createTestRepo, runGitCommand, writeFiles } from "../support/repo.ts";
import { createTempDirectory } from "../support/scratch.ts";

export const BACKENDS = ["shell", "isomorphic", "auto"];

export const openGitBackend = (root, backend, options = {}) =>
  openGit(findRepository(root), { backend, remote: "origin", remoteTimeoutSecs: 30, ...options });

export function writeShellScript(path, body) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, `#!/bin/sh\n${body}\n`, { mode: 0o755 });
  return path;
}

export function commitFiles(cwd, files, message = "Change files") {
  writeFiles(cwd, files);
  runGitCommand(cwd, "add", "-A");
  runGitCommand(cwd, "commit", "-qm", message);
  return runGitCommand(cwd, "rev-parse", "HEAD");
}

/** Adds a worktree on the branch `work/a` to `repo`. */
export async function createRepoWithWorktree(backend, repo = createTestRepo(), options = {}) {
  const git = openGitBackend(repo.root, backend, options);
  const mainTip = (await git.remote.fetchBranches(["main"])).get("main");
  const worktree = await git.worktrees.addWorktree(join(repo.dir, "check outs", "é 1"), mainTip);
  await git.worktrees.checkoutCommit(worktree, mainTip, { branch: "work/a" });
  return { repo, git, main: mainTip, worktree, path: worktree.path };
}

/** Returns an `env` whose PATH has a git wrapper that logs each subcommand, and `listCalls`, which reads that log. */
export function createGitSpy() {
  const binDirectory = createTempDirectory("bin");
  const logPath = join(binDirectory, "calls");
  writeFileSync(logPath, "");
  const shellFunction = `subcommand() { while [ "$1" = -c ]; do shift 2; done; echo "$1"; }`;
  writeShellScript(
    join(binDirectory, "git"),
    `${shellFunction}\nsubcommand "$@" >> ${logPath}\nexec ${findProgram("git")} "$@"`,
  );
  return {
    env: { PATH: `${binDirectory}:${process.env.PATH}` },
    listCalls: () => readFileSync(logPath, "utf8").split("\n").filter(Boolean),
  };
}

const DIRECTORIES = ["", "src/", "src/deep/", "src.d/", "docs é/", "lib/"];
const FILE_NAMES = ["a", "b.txt", "c d", "src", "修复", "-f", "e", "f", "g"];

/**
 * Generates `commitCount` commits from `seed`, with criss-cross merges, renames, mode changes, two roots and skewed
 * dates.
 */
export async function generateHistory(seed, commitCount, initFlags = []) {
  const root = createTempDirectory("history");
  runGitCommand(root, "init", "-q", ...initFlags);
  const randomNumbers = await fc.sample(fc.noBias(fc.nat()), { seed, numRuns: commitCount * 40 });
  const getRandomInteger = (limit) => randomNumbers.pop() % limit;
  const pickRandom = (list) => list[getRandomInteger(list.length)];
  const filesByCommit = [];
  let stream = "";
  for (let commitIndex = 0; commitIndex < commitCount; commitIndex++) {
    const pickRecentCommit = () => Math.max(0, commitIndex - 1 - getRandomInteger(5));
    const parents =
      commitIndex === 0 || commitIndex === commitCount - 1
        ? []
        : [...new Set([pickRecentCommit(), ...(getRandomInteger(3) ? [] : [pickRecentCommit()])])];
    const files = new Map(parents.length > 0 ? filesByCommit[parents[0]] : []);
    const setFile = (path, file) => {
      for (const otherPath of files.keys())
        if (otherPath.startsWith(`${path}/`) || path.startsWith(`${otherPath}/`)) files.delete(otherPath);
      files.set(path, file);
    };
    const addFile = (tag) => {
      const lines = Array.from({ length: 12 }, (_, line) => `line ${line} of ${commitIndex}.${tag}`);
      setFile(pickRandom(DIRECTORIES) + pickRandom(FILE_NAMES), { mode: "100644", lines });
    };
    const moveFile = (sourcePath, destinationPath) => {
      const file = files.get(sourcePath);
      files.delete(sourcePath);
      if (file) setFile(destinationPath, file);
    };
    while (files.size < 12) addFile(files.size);
    const path = pickRandom([...files.keys()]);
    const file = files.get(path);
    const [sourceDirectory, destinationDirectory] = [
      pickRandom(DIRECTORIES.slice(1)),
      pickRandom(DIRECTORIES.slice(1)),
    ];
    pickRandom([
      () => addFile("new"),
      () => files.delete(path),
      () => setFile(path, { ...file, lines: file.lines.with(getRandomInteger(12), `edit ${commitIndex}`) }),
      () => setFile(path, { ...file, lines: file.lines.with(0, `edit ${commitIndex}`) }),
      () => setFile(path, { ...file, mode: "100755" }),
      () => moveFile(path, pickRandom(DIRECTORIES) + pickRandom(FILE_NAMES)),
      () => {
        for (const oldPath of [...files.keys()])
          if (oldPath.startsWith(sourceDirectory))
            moveFile(oldPath, destinationDirectory + oldPath.slice(sourceDirectory.length));
      },
    ])();
    filesByCommit.push(files);
    const formatData = (text) => `data ${Buffer.byteLength(text)}\n${text}\n`;
    const timestamp = 1_700_000_000 + Math.floor(commitIndex / 2) * 10 - (getRandomInteger(8) ? 0 : 25);
    stream += `commit refs/heads/c/${commitIndex}\nmark :${commitIndex + 1}\ncommitter T <t@example.invalid> ${timestamp} +0000\n`;
    stream += formatData(`Step ${commitIndex} ò $(x)\nwrapped\n\nBody\n`);
    stream += parents.map((parent, index) => `${index ? "merge" : "from"} :${parent + 1}\n`).join("");
    stream += "deleteall\n";
    for (const [name, { mode, lines }] of files)
      stream += `M ${mode} inline ${name}\n${formatData(`${lines.join("\n")}\n`)}`;
  }
  execFileSync("git", ["-c", "fastimport.unpackLimit=100000", "fast-import", "--quiet"], { cwd: root, input: stream });
  const commits = runGitCommand(root, "rev-parse", ...filesByCommit.map((_, commitIndex) => `c/${commitIndex}`)).split(
    "\n",
  );
  return { root, commits };
}
