import { existsSync, readFileSync, renameSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { describeWithPrograms, testWithNewGit } from "../support/prerequisites.ts";
import { createTestRepo, runGitCommand, writeFiles } from "../support/repo.ts";
import { createTempDirectory } from "../support/scratch.ts";
import { BACKENDS, commitFiles, createRepoWithWorktree, openGitBackend, writeShellScript } from "./support.ts";

/**
 * The flags for the remote's `git init` and the owner's `git clone`, and the reason for which `isomorphic` refuses the
 * clone.
 */
const REPOSITORY_LAYOUTS = {
  shallow: { clone: ["--depth=1"] },
  blobless: { clone: ["--filter=blob:none"], refusal: "it is a partial clone" },
  treeless: { clone: ["--filter=tree:0"], refusal: "it is a partial clone" },
  sparse: { clone: ["--sparse"] },
  "version 4 index": { clone: ["-c", "index.version=4", "-c", "core.splitIndex=true"] },
  "SHA-256": { init: ["--object-format=sha256"], refusal: "SHA-256" },
  alternates: { clone: ["--reference", "remote.git"], refusal: "alternates" },
  reftable: { clone: ["--ref-format=reftable"], refusal: "reftable", it: testWithNewGit },
};

/** Creates a clone whose remote is named `upstream`, then advances the remote's `master` by one commit. */
function createClone({ init = [], clone = [] }) {
  const dir = createTempDirectory("shape");
  const [source, remote, root] = ["source", "remote.git", "repo"].map((name) => join(dir, name));
  runGitCommand(dir, "init", "-q", "-b", "master", ...init, source);
  commitFiles(source, { "lib/a": "1\n2\n3\n4\n5\n" });
  commitFiles(source, { b: "1" });
  runGitCommand(dir, "clone", "-q", "--bare", "-c", "uploadpack.allowFilter=true", source, remote);
  runGitCommand(dir, "clone", "-q", "-o", "upstream", ...clone, `file://${remote}`, root);
  const advanceRemote = (files) => {
    commitFiles(source, files);
    runGitCommand(source, "push", "-q", remote, "master");
  };
  advanceRemote({ c: "1" });
  return { dir, remote, root, advanceRemote };
}

describe.each(BACKENDS)("%s", (backend) => {
  for (const [name, { it = test, ...layout }] of Object.entries(REPOSITORY_LAYOUTS)) {
    if (backend === "isomorphic" && layout.refusal) {
      it(`refuses a ${name} clone, with the reason`, async () => {
        await expect(
          openGitBackend(createClone(layout).root, backend, { remote: "upstream" }).remote.fetchBranches(["master"]),
        ).rejects.toMatchObject({
          kind: "refused",
          message: expect.stringContaining(layout.refusal),
        });
      });
      continue;
    }
    it(`lands a change from a ${name} clone`, async () => {
      const { dir, remote, root, advanceRemote } = createClone(layout);
      const git = openGitBackend(root, backend, { remote: "upstream" });
      const snapshot = git.controlFiles.snapshotControlFiles(null);
      const base = (await git.remote.fetchBranches([await git.remote.getDefaultBranch()])).get("master");
      const worktree = await git.worktrees.addWorktree(join(dir, "worktree"), base);
      await git.worktrees.checkoutCommit(worktree, base, { branch: "work/a" });
      writeFiles(worktree.path, { "lib/a": "one\n2\n3\n4\n5\n" });
      const head = await git.worktrees.commitAllChanges(worktree, "Work");
      expect(await git.worktrees.getStatus(worktree)).toMatchObject({
        branch: "refs/heads/work/a",
        head,
        dirty: [],
        hiddenPaths: [],
      });
      await git.worktrees.setHead(worktree, null);
      advanceRemote({ "lib/a": "1\n2\n3\n4\nfive\n" });
      const mainTip = (await git.remote.fetchBranches(["master"])).get("master");
      expect([await git.history.findMergeBase(mainTip, head), await git.history.isAncestor(mainTip, head)]).toEqual([
        base,
        false,
      ]);
      expect(await git.history.listChangedPaths(base, head)).toEqual([{ path: "lib/a", kind: "modified" }]);
      const { tree } = await git.history.mergeTrees(mainTip, head);
      const mergeCommit = await git.history.createCommit({ tree, parents: [mainTip, head], message: "Merge" });
      expect(await git.remote.pushBranches([{ branch: "master", to: mergeCommit, expected: mainTip }])).toEqual([
        { status: "ok" },
      ]);
      expect(runGitCommand(remote, "show", "master:lib/a")).toBe("one\n2\n3\n4\nfive");
      expect(await git.controlFiles.listChangedControlFiles(snapshot, "work/")).toEqual([]);
    });
  }

  test("checks out submodules, detects their edits, and runs no program that a worker configured in them", async () => {
    const [repo, library] = [createTestRepo(), createTestRepo("ledger")];
    const allowFileProtocol = "protocol.file.allow=always";
    const clone = createTempDirectory("external-clone");
    runGitCommand(clone, "clone", "-q", repo.remote, ".");
    runGitCommand(
      clone,
      "-c",
      allowFileProtocol,
      "submodule",
      "-q",
      "add",
      join("..", "..", library.dir.split("/").pop(), "remote.git"),
      "vendor/lib",
    );
    commitFiles(clone, {});
    runGitCommand(clone, "push", "-q");
    const env = { GIT_CONFIG_COUNT: "1", GIT_CONFIG_KEY_0: "protocol.file.allow", GIT_CONFIG_VALUE_0: "always" };
    const snapshot = openGitBackend(repo.root, backend).controlFiles.snapshotControlFiles(null);
    const { git, main, worktree, path } = await createRepoWithWorktree(backend, repo, { env });
    const submodulePath = join(path, "vendor/lib");
    const originalContent = readFileSync(join(submodulePath, "README.md"), "utf8");
    expect((await git.worktrees.getStatus(worktree)).dirty).toEqual([]);
    expect(await git.controlFiles.listChangedControlFiles(snapshot, "work/")).toEqual([]);

    const worktreeSnapshot = git.controlFiles.snapshotControlFiles(worktree);
    runGitCommand(path, "init", "-q", "nested");
    for (const directory of [submodulePath, join(path, "nested")]) {
      for (const key of ["filter.x.clean", "filter.x.smudge", "core.fsmonitor"]) {
        runGitCommand(directory, "config", key, `touch ${repo.dir}/ran; cat`);
      }
      writeFiles(directory, { ".gitattributes": "* filter=x\n" });
    }
    writeFiles(worktree.gitDir, { "modules/vendor/lib/info/attributes": "* filter=x\n" });
    utimesSync(join(submodulePath, "README.md"), 1, 1);
    expect(await git.controlFiles.listChangedControlFiles(worktreeSnapshot, "work/")).toEqual([
      join(worktree.gitDir, "modules/vendor/lib/config"),
    ]);
    expect((await git.worktrees.getStatus(worktree)).dirty).toEqual(["nested/", "vendor/lib"]);
    expect(
      runGitCommand(
        path,
        "show",
        `${await git.worktrees.createSnapshot(worktree, "Save")}^2:vendor/lib/.gitattributes`,
      ),
    ).toBe("* filter=x");
    await git.worktrees.commitAllChanges(worktree, "Commit");
    writeFiles(submodulePath, { "README.md": "edited" });
    await git.worktrees.checkoutCommit(worktree, main);
    expect(readFileSync(join(submodulePath, "README.md"), "utf8")).toBe(originalContent);
    expect((await git.worktrees.getStatus(worktree)).dirty).toEqual([]);
    expect(existsSync(join(repo.dir, "ran"))).toBe(false);
  });
});

test("a partial clone reports a missing or unresponsive remote as unreachable", async () => {
  const { dir, remote, root } = createClone(REPOSITORY_LAYOUTS.treeless);
  const [head, parent] = runGitCommand(root, "rev-parse", "HEAD", "HEAD^").split("\n");
  renameSync(remote, `${remote}.moved`);
  await expect(openGitBackend(root, "auto").history.listChangedPaths(parent, head)).rejects.toMatchObject({
    kind: "unreachable",
  });
  runGitCommand(root, "config", "remote.upstream.uploadpack", writeShellScript(join(dir, "hang"), "sleep 60"));
  await expect(
    openGitBackend(root, "auto", { remoteTimeoutSecs: 0.5 }).history.listChangedPaths(parent, head),
  ).rejects.toThrow("timed out");
});

describeWithPrograms(["git-lfs"], "LFS", () => {
  test.each(BACKENDS)("%s uploads and downloads objects, and lets git-lfs change no control file", async (backend) => {
    const repo = createTestRepo();
    const otherRepo = { dir: createTempDirectory("other"), root: createTempDirectory("clone") };
    runGitCommand(otherRepo.root, "clone", "-q", `file://${repo.remote}`, ".");
    const filter = '[filter "lfs"]\nprocess = git-lfs filter-process\nrequired = true\n';
    writeFiles(repo.dir, { ".gitconfig": `[include]\npath = ${process.env.HOME}/.gitconfig\n${filter}` });
    const options = { env: { HOME: repo.dir } };
    const snapshots = [repo, otherRepo].map(({ root }) =>
      openGitBackend(root, backend).controlFiles.snapshotControlFiles(null),
    );

    const { git, main, worktree, path } = await createRepoWithWorktree(backend, repo, options);
    writeFiles(path, { ".gitattributes": "*.bin filter=lfs -text\n", "a.bin": "large content" });
    const head = await git.worktrees.commitAllChanges(worktree, "Add a large file");
    expect(await git.remote.pushBranches([{ branch: "main", to: head, expected: main }])).toEqual([{ status: "ok" }]);
    expect(runGitCommand(repo.remote, "show", "main:a.bin")).toContain("oid sha256:");

    writeFiles(path, { "b.bin": `version https://git-lfs.github.com/spec/v1\noid sha256:${"1".repeat(64)}\nsize 9\n` });
    const danglingUpdate = {
      branch: "main",
      to: await git.worktrees.commitAllChanges(worktree, "Point at nothing"),
      expected: head,
    };
    expect(await git.remote.pushBranches([danglingUpdate])).toMatchObject([{ status: "refused" }]);

    const secondFixture = await createRepoWithWorktree(backend, otherRepo, options);
    expect(readFileSync(join(secondFixture.path, "a.bin"), "utf8")).toBe("large content");
    expect((await secondFixture.git.worktrees.getStatus(secondFixture.worktree)).dirty).toEqual([]);
    expect(await git.controlFiles.listChangedControlFiles(snapshots[0], "work/")).toEqual([]);
    expect(await secondFixture.git.controlFiles.listChangedControlFiles(snapshots[1], "work/")).toEqual([]);
  });
});
