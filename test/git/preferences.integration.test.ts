// The owner's git config and the state of the owner's checkout must not change the result of a call.
import { existsSync, readFileSync, renameSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { testWithNewGit } from "../support/prerequisites.ts";
import { createTestRepo, runGitCommand, writeFiles } from "../support/repo.ts";
import { commitFiles, createRepoWithWorktree, openGitBackend, writeShellScript } from "./support.ts";

const ALLOW_FILE_PROTOCOL_ENV = {
  GIT_CONFIG_COUNT: "1",
  GIT_CONFIG_KEY_0: "protocol.file.allow",
  GIT_CONFIG_VALUE_0: "always",
};

const addSettings = ({ root }, ...settings) => {
  for (const [key, value] of settings) runGitCommand(root, "config", "--add", key, value);
};

describe("a hook that is defined in the config", () => {
  const HOOK_EVENTS =
    `reference-transaction post-index-change post-checkout pre-merge-commit prepare-commit-msg commit-msg
    post-merge pre-push`.split(/\s+/);
  const defineHook = (repo) =>
    addSettings(
      repo,
      ["hook.x.command", `touch ${repo.dir}/ran; true`],
      ...HOOK_EVENTS.map((name) => ["hook.x.event", name]),
    );

  async function expectNoHook(repo, { git, main, worktree, path }) {
    repo.pushExternalCommit({ a: "1" });
    await git.worktrees.mergeCommit(worktree, (await git.remote.fetchBranches(["main"])).get("main"), "Merge");
    writeFiles(path, { b: "1" });
    await git.remote.pushBranches([
      { branch: "main", to: await git.worktrees.commitAllChanges(worktree, "Work"), expected: repo.getRemoteTip() },
    ]);
    await git.worktrees.checkoutCommit(worktree, main);
    expect(existsSync(join(repo.dir, "ran"))).toBe(false);
  }

  testWithNewGit("does not run", async () => {
    const repo = createTestRepo();
    defineHook(repo);
    await expectNoHook(repo, await createRepoWithWorktree("auto", repo));
  });

  testWithNewGit("does not run if it was defined after arc read the config", async () => {
    const fixture = await createRepoWithWorktree("auto");
    defineHook(fixture.repo);
    await expectNoHook(fixture.repo, fixture);
  });
});

describe("a merge without a checkout", () => {
  function createConflictingCommits(repo, files = {}) {
    const base = commitFiles(repo.root, { "lib/list": "1\n", ...files });
    const tips = ["2\n", "3\n"].map((text) => {
      runGitCommand(repo.root, "checkout", "-q", "--detach", base);
      return commitFiles(repo.root, { "lib/list": text });
    });
    runGitCommand(repo.root, "checkout", "-q", "origin/main");
    return tips;
  }

  test("ignores the owner's global attributes and those in the owner's checkout", async () => {
    const repo = createTestRepo();
    const tips = createConflictingCommits(repo);
    const attributes = "list merge=union -diff\n";
    writeFiles(repo.dir, { attributes });
    addSettings(repo, ["core.attributesFile", join(repo.dir, "attributes")]);
    const git = openGitBackend(repo.root, "auto");
    expect((await git.history.getDiff(...tips)).text).toContain("+3");
    writeFiles(repo.root, { ".gitattributes": attributes });
    expect(await git.history.mergeTrees(...tips)).toEqual({ clean: false, conflicts: ["lib/list"] });
  });

  test("applies the attributes of the commit, and runs its merge driver outside the owner's checkout", async () => {
    const repo = createTestRepo();
    const tips = createConflictingCommits(repo, { "lib/.gitattributes": "list merge=both\n" });
    addSettings(repo, ["merge.both.driver", "cat %B >> %A; touch driver-output"]);
    const { tree } = await openGitBackend(repo.root, "auto").history.mergeTrees(...tips);
    expect(runGitCommand(repo.root, "show", `${tree}:lib/list`)).toBe("2\n3");
    expect(runGitCommand(repo.root, "status", "--porcelain")).toBe("");
  });
});

test("a snapshot includes edits whose line endings core.safecrlf would reject", async () => {
  const { repo, git, worktree, path } = await createRepoWithWorktree("auto");
  addSettings(repo, ["core.autocrlf", "input"], ["core.safecrlf", "true"]);
  writeFiles(path, { a: "1\r\n2\r\n" });
  expect(runGitCommand(path, "show", `${await git.worktrees.createSnapshot(worktree, "Save")}:a`)).toBe("1\n2");
});

test("a fetch ignores a bundle list, which would write refs and the config", async () => {
  const repo = createTestRepo();
  const tip = repo.pushExternalCommit({ a: "1" });
  runGitCommand(repo.remote, "bundle", "create", "-q", join(repo.dir, "bundle"), "main");
  const entry = `[bundle "a"]\nuri = file://${repo.dir}/bundle\ncreationToken = 5\n`;
  writeFiles(repo.dir, { list: `[bundle]\nversion = 1\nmode = all\nheuristic = creationToken\n${entry}` });
  addSettings(repo, ["fetch.bundleURI", `file://${repo.dir}/list`]);
  const git = openGitBackend(repo.root, "auto");
  const snapshot = git.controlFiles.snapshotControlFiles(null);
  expect((await git.remote.fetchBranches(["main"])).get("main")).toBe(tip);
  expect(await git.controlFiles.listChangedControlFiles(snapshot, "work/")).toEqual([]);
  expect(runGitCommand(repo.root, "for-each-ref", "refs/bundles")).toBe("");
});

describe("a remote with several URLs", () => {
  function createMirroredRepo() {
    const repo = createTestRepo();
    const mirror = join(repo.dir, "mirror.git");
    runGitCommand(repo.dir, "clone", "-q", "--bare", repo.remote, mirror);
    return {
      repo,
      mirror,
      update: { branch: "main", to: commitFiles(repo.root, { a: "1" }), expected: repo.getRemoteTip() },
    };
  }

  test("fails a push that reached only the mirror", async () => {
    const { repo, mirror, update } = createMirroredRepo();
    addSettings(repo, ["remote.origin.pushurl", mirror], ["remote.origin.pushurl", `${repo.remote}.moved`]);
    await expect(openGitBackend(repo.root, "auto").remote.pushBranches([update])).rejects.toMatchObject({
      kind: "unreachable",
    });
  });

  test("accepts a push that only the mirror rejected or did not receive", async () => {
    const { repo, mirror, update } = createMirroredRepo();
    addSettings(repo, ["remote.origin.url", mirror]);
    writeShellScript(join(mirror, "hooks", "pre-receive"), "exit 1");
    const git = openGitBackend(repo.root, "auto");
    expect(await git.remote.pushBranches([update])).toEqual([{ status: "ok" }]);
    renameSync(mirror, `${mirror}.moved`);
    expect(await git.remote.pushBranches([{ ...update, branch: "work/a", expected: null }])).toEqual([
      { status: "ok" },
    ]);
  });

  testWithNewGit("ignores a URL that an empty value cleared", async () => {
    const [repo, otherRepo] = [createTestRepo(), createTestRepo("ledger")];
    addSettings(repo, ["remote.origin.url", ""], ["remote.origin.url", otherRepo.remote]);
    expect((await openGitBackend(repo.root, "auto").remote.listRemoteTips(["main"])).get("main")).toBe(
      otherRepo.getRemoteTip(),
    );
  });
});

describe("a submodule", () => {
  function createRepoWithSubmodule(...settings) {
    const [repo, library] = [createTestRepo(), createTestRepo("ledger")];
    addSettings(repo, ["core.repositoryFormatVersion", "1"], ...settings);
    runGitCommand(repo.root, "-c", "protocol.file.allow=always", "submodule", "-q", "add", library.remote, "vendor");
    commitFiles(repo.root, {});
    runGitCommand(repo.root, "push", "-q");
    return repo;
  }

  test("is skipped if its update mode is none, and is checked out in any other mode", async () => {
    const repo = createRepoWithSubmodule();
    addSettings(repo, ["submodule.vendor.update", `!touch ${repo.dir}/ran`]);
    const { git, worktree, path } = await createRepoWithWorktree("auto", repo, { env: ALLOW_FILE_PROTOCOL_ENV });
    expect([join(path, "vendor/README.md"), join(repo.dir, "ran")].map(existsSync)).toEqual([true, false]);

    runGitCommand(repo.root, "config", "--unset", "submodule.vendor.update");
    runGitCommand(repo.root, "config", "--file", ".gitmodules", "submodule.vendor.update", "none");
    await openGitBackend(repo.root, "auto", { env: ALLOW_FILE_PROTOCOL_ENV }).worktrees.checkoutCommit(
      worktree,
      commitFiles(repo.root, {}),
    );
    expect(existsSync(join(path, "vendor/README.md"))).toBe(false);
    expect((await git.worktrees.getStatus(worktree)).dirty).toEqual([]);
  });

  testWithNewGit("never uses the git directory that the config names for the owner's copy", async () => {
    const repo = createRepoWithSubmodule(["extensions.submodulePathConfig", "true"]);
    const ownerGitDir = join(repo.commonDir, "modules", "vendor");
    runGitCommand(repo.root, "config", "submodule.vendor.gitdir", ownerGitDir);
    const readOwnerFiles = () => ["config", "HEAD"].map((name) => readFileSync(join(ownerGitDir, name), "utf8"));
    const originalFiles = readOwnerFiles();
    const { path } = await createRepoWithWorktree("auto", repo, { env: ALLOW_FILE_PROTOCOL_ENV });
    expect(existsSync(join(path, "vendor/README.md"))).toBe(true);
    expect(readOwnerFiles()).toEqual(originalFiles);
  });
});
