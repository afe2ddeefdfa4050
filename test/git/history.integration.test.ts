import { spawnSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { beforeAll, describe, expect, test } from "vitest";
import { createTestRepo, runGitCommand } from "../support/repo.ts";
import { BACKENDS, commitFiles, generateHistory, openGitBackend, writeShellScript } from "./support.ts";

const SEED = Number(process.env.ARC_TEST_SEED ?? 1);
const CHANGE_KINDS = { A: "added", D: "deleted", M: "modified", T: "modified" };
const MISSING_ID = "1".repeat(40);

/** Returns the results of real git, with default settings, for the commits `leftCommit` and `rightCommit`. */
function queryRealGit(cwd, leftCommit, rightCommit) {
  const runGit = (...args) => spawnSync("git", args, { cwd, encoding: "utf8" });
  const base = runGit("merge-base", leftCommit, rightCommit).stdout.trim() || null;
  const mergeOutput = runGit(
    "merge-tree",
    "--write-tree",
    "--name-only",
    "--no-messages",
    "-z",
    leftCommit,
    rightCommit,
  );
  const [tree, ...conflicts] = mergeOutput.stdout.split("\0").filter(Boolean);
  const nameStatus = runGit("diff", "--no-renames", "--name-status", "-z", leftCommit, rightCommit).stdout;
  return {
    base,
    isAncestor: runGit("merge-base", "--is-ancestor", leftCommit, rightCommit).status === 0,
    log: runGit("log", "--date-order", "--format=%H %s", `${leftCommit}..${rightCommit}`)
      .stdout.split("\n")
      .filter(Boolean),
    changes: [...nameStatus.matchAll(/(.)\0([^\0]+)\0/g)].map(([, status, path]) => ({
      path,
      kind: CHANGE_KINDS[status],
    })),
    merge: base && (mergeOutput.status === 0 ? { clean: true, tree } : { clean: false, conflicts }),
  };
}

async function queryBackend(git, leftCommit, rightCommit) {
  const base = await git.history.findMergeBase(leftCommit, rightCommit);
  return {
    base,
    isAncestor: await git.history.isAncestor(leftCommit, rightCommit),
    log: (await git.history.listCommits(leftCommit, rightCommit)).map(({ sha, subject }) => `${sha} ${subject}`),
    changes: await git.history.listChangedPaths(leftCommit, rightCommit),
    merge: base && (await git.history.mergeTrees(leftCommit, rightCommit)),
  };
}

function setPreferences(root) {
  const settings = {
    "color.ui": "always",
    "diff.noprefix": "true",
    "diff.renames": "false",
    "diff.renameLimit": "1",
    "diff.context": "9",
    "diff.algorithm": "patience",
    "diff.external": writeShellScript(join(root, ".git", "external"), "echo external"),
    "diff.up.textconv": "tr a-z A-Z <",
    "merge.renames": "false",
    "merge.directoryRenames": "true",
    "merge.default": "union",
    "log.showSignature": "true",
    "format.pretty": "oneline",
    "i18n.logOutputEncoding": "UTF-16",
  };
  for (const [key, value] of Object.entries(settings)) runGitCommand(root, "config", key, value);
  writeFileSync(join(root, ".git", "info", "attributes"), "* diff=up\n");
}

describe.each([
  ["loose", SEED],
  ["packed", SEED + 1],
])("a generated history, %s", (storage, seed) => {
  const history = {};
  beforeAll(async () => {
    const { root, commits } = await generateHistory(seed, 40);
    if (storage === "packed") runGitCommand(root, "gc", "-q", "--aggressive");
    const offsets = await fc.sample(fc.noBias(fc.tuple(fc.nat(39), fc.integer({ min: -5, max: 5 }))), {
      seed,
      numRuns: 36,
    });
    const pairs = [...offsets.map(([index, distance]) => [index, (index + distance + 40) % 40]), [0, 38], [38, 39]];
    const cases = pairs.map(([leftIndex, rightIndex]) => [
      commits[leftIndex],
      commits[rightIndex],
      queryRealGit(root, commits[leftIndex], commits[rightIndex]),
    ]);
    const range = [commits[3], commits[30]];
    const patch = { range, text: `${runGitCommand(root, "-c", "core.quotePath=false", "diff", ...range)}\n` };
    patch.stat = runGitCommand(root, "-c", "core.quotePath=false", "diff", "--stat=80", ...range);
    setPreferences(root);
    runGitCommand(root, "replace", commits[20], commits[2]);
    Object.assign(history, { root, commits, cases, patch });
  });

  test.each(BACKENDS)("%s returns git's results regardless of the owner's settings", async (backend) => {
    const { root, commits, cases, patch } = history;
    const git = openGitBackend(root, backend);
    for (const [leftCommit, rightCommit, expected] of cases)
      expect(await queryBackend(git, leftCommit, rightCommit), `seed ${seed}: ${leftCommit} ${rightCommit}`).toEqual(
        expected,
      );
    expect(await git.history.getDiff(...patch.range)).toEqual({ text: patch.text, truncated: false });
    expect(await git.history.getDiffStat(...patch.range)).toBe(patch.stat);
    expect(await git.refs.listRefs("refs/heads/c/")).toEqual(
      new Map(commits.map((id, index) => [`refs/heads/c/${index}`, id])),
    );
    expect(await git.refs.resolveRef("refs/heads/c/7")).toBe(commits[7]);
    expect(await git.history.listCommits(commits[0], commits[38], 2)).toHaveLength(2);
  });
});

describe.each(BACKENDS)("%s", (backend) => {
  test("describes the repository, also from a linked worktree", async () => {
    const repo = createTestRepo();
    runGitCommand(repo.root, "worktree", "add", "-q", "-b", "side", join(repo.dir, "linked"));
    runGitCommand(repo.root, "config", "--add", "Some.Sub.Section.key", "1");
    runGitCommand(repo.root, "config", "--add", "Some.Sub.Section.key", "two\nlines");
    const env = { GIT_DIR: "/nowhere", GIT_INDEX_FILE: "/nowhere", GIT_OBJECT_DIRECTORY: "/nowhere" };
    const git = openGitBackend(join(repo.dir, "linked"), backend, { env });
    expect(await git.refs.getCurrentBranch()).toBe("main");
    expect(await git.remote.listRemotes()).toEqual(["origin"]);
    expect(runGitCommand(repo.root, "version")).toContain(await git.config.getVersion());
    expect(await git.config.getSetting("SOME.Sub.Section.Key")).toBe("two\nlines");
    expect(await git.config.getSetting("core.hooksPath")).toBeNull();
    expect(await git.history.getTreeId(repo.getRemoteTip())).toBe(runGitCommand(repo.root, "rev-parse", "HEAD^{tree}"));
    runGitCommand(repo.root, "checkout", "-q", "--detach");
    expect(await git.refs.getCurrentBranch()).toBeNull();
  });

  test("reports missing refs and commits", async () => {
    const repo = createTestRepo();
    const git = openGitBackend(repo.root, backend);
    expect(await git.refs.resolveRef("refs/heads/none")).toBeNull();
    expect(await git.refs.resolveRef("refs/heads/../../HEAD")).toBeNull();
    expect(await git.refs.listRefs("refs/none/")).toEqual(new Map());
    expect(await git.history.hasCommit(repo.getRemoteTip())).toBe(true);
    expect(await git.history.hasCommit(MISSING_ID)).toBe(false);
    expect(await git.history.hasCommit(await git.history.getTreeId(repo.getRemoteTip()))).toBe(false);
    expect(await git.history.isAncestor(MISSING_ID, repo.getRemoteTip())).toBe(false);
    await expect(git.history.isAncestor(repo.getRemoteTip(), MISSING_ID)).rejects.toMatchObject({ kind: "io" });
    await expect(git.history.listChangedPaths(repo.getRemoteTip(), MISSING_ID)).rejects.toMatchObject({ kind: "io" });
  });

  test("updates a ref only from its expected value, and removes a stale lock", async () => {
    const repo = createTestRepo();
    const git = openGitBackend(repo.root, backend);
    const [ref, firstSha, secondSha] = ["refs/arc/x", repo.getRemoteTip(), commitFiles(repo.root, { a: "a" })];
    await git.refs.updateRefs([{ ref, to: firstSha, expected: null }]);
    await expect(git.refs.updateRefs([{ ref, to: secondSha, expected: null }])).rejects.toThrow("already exists");
    await expect(git.refs.updateRefs([{ ref, to: null, expected: secondSha }])).rejects.toThrow("but expected");
    runGitCommand(repo.root, "pack-refs", "--all");
    writeFileSync(join(repo.commonDir, "packed-refs.lock"), "");
    spawnSync("touch", ["-t", "202001010000", join(repo.commonDir, "packed-refs.lock")]);
    await git.refs.updateRefs([{ ref, to: secondSha, expected: firstSha }]);
    expect(await git.refs.resolveRef(ref)).toBe(secondSha);
    await git.refs.updateRefs([{ ref, to: null }]);
    expect(await git.refs.resolveRef(ref)).toBeNull();
  });

  test("truncates a long diff at a character boundary", async () => {
    const repo = createTestRepo();
    const largeCommit = commitFiles(repo.root, { "large-file": "修复\n".repeat(200_000) });
    const { text, truncated } = await openGitBackend(repo.root, backend).history.getDiff(
      repo.getRemoteTip(),
      largeCommit,
      { maxBytes: 1001 },
    );
    expect(truncated).toBe(true);
    expect(runGitCommand(repo.root, "diff", repo.getRemoteTip(), largeCommit).startsWith(text)).toBe(true);
    expect(Buffer.byteLength(text)).toBeGreaterThan(997);
  });

  test("applies only the changes since the given base", async () => {
    const repo = createTestRepo();
    const base = commitFiles(repo.root, { skipped: "1" });
    const theirCommit = commitFiles(repo.root, { taken: "2" });
    const { tree } = await openGitBackend(repo.root, backend).history.mergeTrees(
      repo.getRemoteTip(),
      theirCommit,
      base,
    );
    expect(runGitCommand(repo.root, "diff", "--name-only", repo.getRemoteTip(), tree)).toBe("taken");
  });

  test("creates a commit as the owner, preserving the source author and the message", async () => {
    const repo = createTestRepo();
    runGitCommand(
      repo.root,
      "commit",
      "-qm",
      "x",
      "--allow-empty",
      "--author=Zoë <z@example.invalid>",
      "--date=@1700000000 +0530",
    );
    const [head, tree] = runGitCommand(repo.root, "rev-parse", "HEAD", "HEAD^{tree}").split("\n");
    const message = "-f $(x) 修复\n\n# kept";
    const commit = await openGitBackend(repo.root, backend).history.createCommit({
      tree,
      parents: [repo.getRemoteTip(), head],
      message,
      authorSourceCommit: head,
    });
    expect(runGitCommand(repo.root, "log", "-1", "--date=raw", "--format=%T|%P|%an %ad|%ce|%B", commit)).toBe(
      `${tree}|${repo.getRemoteTip()} ${head}|Zoë 1700000000 +0530|arc@example.invalid|${message}`,
    );
    expect(runGitCommand(repo.root, "fsck", "--strict", "--no-dangling")).toBe("");
  });

  test("signs a commit if commit.gpgSign is set, unless it is temporary", async () => {
    const repo = createTestRepo();
    const signature = "printf -- '-----BEGIN PGP SIGNATURE-----\\nx\\n-----END PGP SIGNATURE-----\\n'";
    const signer = writeShellScript(
      join(repo.dir, "signer"),
      `cat >/dev/null; printf '\\n[GNUPG:] SIG_CREATED \\n' >&2; ${signature}`,
    );
    runGitCommand(repo.root, "config", "gpg.program", signer);
    runGitCommand(repo.root, "config", "commit.gpgSign", "yes");
    const git = openGitBackend(repo.root, backend);
    const commitOptions = { tree: await git.history.getTreeId(repo.getRemoteTip()), parents: [], message: "m" };
    expect(runGitCommand(repo.root, "cat-file", "-p", await git.history.createCommit(commitOptions))).toContain(
      "gpgsig",
    );
    expect(
      runGitCommand(repo.root, "cat-file", "-p", await git.history.createCommit({ ...commitOptions, temporary: true })),
    ).not.toContain("gpgsig");
  });

  test("gives a hint for a missing identity and for a missing git executable", async () => {
    const repo = createTestRepo();
    runGitCommand(repo.root, "config", "user.useConfigOnly", "true");
    const git = openGitBackend(repo.root, backend, { env: { HOME: repo.dir } });
    const commitOptions = { tree: await git.history.getTreeId(repo.getRemoteTip()), parents: [], message: "m" };
    await expect(git.history.createCommit(commitOptions)).rejects.toMatchObject({
      hint: expect.stringContaining("user.email"),
    });
    const temporaryCommit = await git.history.createCommit({ ...commitOptions, temporary: true });
    expect(await git.history.hasCommit(temporaryCommit)).toBe(true);
    expect(await git.history.isTemporaryCommit(temporaryCommit)).toBe(true);
    expect(await git.history.isTemporaryCommit(repo.getRemoteTip())).toBe(false);
    await expect(git.withOptions({ env: { PATH: repo.dir } }).config.getVersion()).rejects.toMatchObject({
      hint: "install git 2.38 or newer",
    });
  });
});
