import { existsSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { getMirrorPaths, getPrivateGitPaths } from "../../src/git/index.ts";
import { sandboxSettingsSchema } from "../../src/model/config.ts";
import { findProgram } from "../../src/system/programs.ts";
import { setEnv } from "../agents/support.ts";
import { commitFiles, openGitBackend, writeShellScript } from "../git/support.ts";
import { describeWithPrograms, testWithNewGit } from "../support/prerequisites.ts";
import { createTestRepo, runGitCommand, writeFiles } from "../support/repo.ts";
import { createTempDirectory } from "../support/scratch.ts";
import { importSandboxWork } from "./git-support.ts";
import { runGateCommand } from "./support.ts";

const buildCommitScript = (name) => `echo ${name} > ${name}; git add -A; git commit -qm ${name}`;

/** Adds a worktree on `work/a` to the repository at `root`. `runScript` runs a script in its sandbox, and expects success. */
async function createFixture(root = createTestRepo().root) {
  const git = openGitBackend(root, "auto");
  const { commonDir } = git.repository;
  const baseCommit = runGitCommand(root, "rev-parse", "origin/main");
  const worktree = await git.worktrees.addWorktree(join(createTempDirectory("checkouts"), "é 1"), baseCommit);
  await git.worktrees.checkoutCommit(worktree, baseCommit, { branch: "work/a" });
  await git.controlFiles.pinControlFiles(worktree, git.controlFiles.snapshotControlFiles(null), {
    disableSigning: true,
  });
  const scope = {
    ...{ worktree: worktree.path, gitDir: worktree.gitDir, commonDir, taskId: "TK0001" },
    ...{ store: join(root, ".radian/arc"), settings: sandboxSettingsSchema.parse({ network: "open" }) },
  };
  const runScript = async (script) => {
    const { passed, output } = await runGateCommand(scope, `set -e; ${script}`);
    expect(passed, output).toBe(true);
    return output;
  };
  const getStatus = () => git.worktrees.getStatus(worktree);
  return { root, commonDir, git, worktree, scope, baseCommit, runScript, getStatus };
}

/** Returns the path of a clone with two commits, created with the given flags of `git init` and `git clone`. */
function createClone({ init = [], clone = [] }) {
  const directory = createTempDirectory("shape");
  const source = join(directory, "source");
  runGitCommand(directory, "init", "-q", "-b", "main", ...init, source);
  runGitCommand(source, "config", "uploadpack.allowFilter", "true");
  commitFiles(source, { "lib/a": "1" });
  commitFiles(source, { "lib/a": "2" });
  runGitCommand(directory, "clone", "-q", ...clone, `file://${source}`, "repo");
  return join(directory, "repo");
}

describeWithPrograms(["bwrap"], "a private git directory", () => {
  test("deleting objects/* leaves the owner's repository intact, and the worktree's files in place", async () => {
    const { root, commonDir, scope, baseCommit, runScript, getStatus } = await createFixture();
    const unpushedCommit = commitFiles(root, { unpushed: "mine" });
    await runScript(`${buildCommitScript("a")}
      rm -rf "$(git rev-parse --git-common-dir)"/objects/* ${commonDir}/objects/* ${commonDir}/refs || true`);
    const { rejection, recoveryPath } = await importSandboxWork(scope);

    expect(runGitCommand(root, "fsck", "--no-dangling")).toBe("");
    expect(runGitCommand(root, "show", `${unpushedCommit}:unpushed`)).toBe("mine");
    expect([rejection, existsSync(recoveryPath)]).toEqual([expect.stringContaining("bad object"), true]);
    expect(await getStatus()).toMatchObject({ head: baseCommit, dirty: ["a"] });
  });

  test("offers no credential, unpushed branch, stash or saved work of another task", async () => {
    const { root, commonDir, scope, baseCommit, runScript } = await createFixture();
    const settings = {
      "remote.origin.url": "https://owner:scratch-secret@example.invalid/a.git",
      "remote.mirror.url": "https://example.invalid/a.git?private_token=scratch-secret",
      "http.https://example.invalid/.extraHeader": "Authorization: scratch-secret",
      "url.https://scratch-secret@example.invalid/.insteadOf": "x:",
      "lfs.url": "https://scratch-secret@example.invalid/lfs",
      "sendemail.smtpPass": "scratch-secret",
      "user.name": "Local Name",
    };
    for (const setting of Object.entries(settings)) runGitCommand(root, "config", ...setting);
    runGitCommand(root, "tag", "-am", "v1", "v1");
    commitFiles(root, { unpushed: "mine" });
    runGitCommand(root, "branch", "experiment");
    for (const attempt of ["TK0001-1", "TK0002-1"])
      runGitCommand(root, "update-ref", `refs/arc/saved/${attempt}`, baseCommit);
    writeFiles(root, { unpushed: "stashed" });
    runGitCommand(root, "stash");

    const output = await runScript(
      `git config --list; git describe; grep -rs scratch-secret ${commonDir} .git || true`,
    );
    expect(output).not.toContain("scratch-secret");
    expect(output).toMatch(
      /user.name=Local Name.*remote.origin.url=https:..example.invalid|remote.origin.url=https:..example.invalid.*user.name=Local Name/s,
    );
    const refs = await runScript("git for-each-ref --format='%(refname)' | grep -v /HEAD; git rev-parse main");
    expect(refs.trim().split("\n")).toEqual([
      ...[
        "refs/arc/saved/TK0001-1",
        "refs/heads/main",
        "refs/heads/work/a",
        "refs/remotes/origin/main",
        "refs/tags/v1",
      ],
      baseCommit,
    ]);
    const standaloneScope = { ...scope, worktree: root, gitDir: commonDir };
    const standaloneRun = await runGateCommand(standaloneScope, "git remote get-url origin");
    expect(standaloneRun.output).toBe("https://example.invalid/a.git\n");
  });

  test("has no object of the owner's unpushed commits, stashes or staged files", async () => {
    const { root, commonDir, scope, runScript } = await createFixture();
    commitFiles(root, { unpushed: "scratch-secret 1" });
    writeFiles(root, { ".env": "scratch-secret 2" });
    runGitCommand(root, "stash", "--include-untracked");
    writeFiles(root, { staged: "scratch-secret 3" });
    runGitCommand(root, "add", "staged");
    runGitCommand(root, "gc", "-q");
    const script = `git fsck; git cat-file --batch-all-objects --batch | tr -d '\\0'; ! ls ${commonDir}/objects`;

    const output = await runScript(script);
    expect(output).toContain(readFileSync(join(root, "README.md"), "utf8"));
    expect(output).not.toContain("scratch-secret");
    await importSandboxWork(scope);
    runGitCommand(root, "push", "-q", "origin", "main");
    expect((await runScript(script)).match(/scratch-secret \d/g)).toEqual(["scratch-secret 1"]);
  });

  test("has the objects of an unfinished merge, and of a history that was deepened", async () => {
    const { root, scope, worktree, git, runScript } = await createFixture(createClone({ clone: ["--depth=1"] }));
    expect(await runScript("git rev-list --count origin/main")).toBe("1\n");
    await importSandboxWork(scope);
    runGitCommand(root, "fetch", "-q", "--unshallow");
    const otherCommit = commitFiles(root, { "lib/a": "other", added: "merged" });
    commitFiles(worktree.path, { "lib/a": "task" });
    expect(await git.worktrees.mergeCommit(worktree, otherCommit, "merge")).toEqual(["lib/a"]);

    expect(await runScript("git fsck --no-dangling; git rev-list --count origin/main; git show MERGE_HEAD:added")).toBe(
      "2\nmerged",
    );
  });

  test("the mirror's packs are merged, and survive the pruning of a commit that it was given", async () => {
    const { root, commonDir, git, worktree, baseCommit, runScript } = await createFixture(createClone({}));
    for (let index = 0; index < 42; index++) {
      commitFiles(worktree.path, { counter: `${index}` });
      await git.privateDirs.createPrivateGitDir(worktree, { extraRefPrefixes: [], relinkWorktree: false });
      git.privateDirs.discardPrivateGitDir(worktree);
    }
    runGitCommand(worktree.path, "reset", "-q", "--hard", baseCommit);
    runGitCommand(root, "reflog", "expire", "--expire=now", "--all");
    runGitCommand(root, "gc", "-q", "--prune=now");

    expect(await runScript("git fsck --no-dangling; git show HEAD:lib/a")).toBe("2");
    expect(readdirSync(getMirrorPaths(commonDir).packs).filter((name) => name.endsWith(".pack")).length).toBeLessThan(
      9,
    );
  });

  test("offers a tag only after its commit is pushed", async () => {
    const { root, scope, runScript } = await createFixture();
    runGitCommand(root, "tag", "v1");
    commitFiles(root, { unpushed: "mine" });
    runGitCommand(root, "tag", "-am", "v2", "v2");
    runGitCommand(root, "tag", "blob", "HEAD:unpushed");
    expect(await runScript("git tag")).toBe("v1\n");
    await importSandboxWork(scope);
    runGitCommand(root, "push", "-q", "origin", "main");
    expect(await runScript("git tag")).toBe("v1\nv2\n");
  });

  const REPOSITORY_LAYOUTS = {
    shallow: { clone: ["--depth=1"] },
    blobless: { clone: ["--filter=blob:none"] },
    treeless: { clone: ["--filter=tree:0"] },
    "SHA-256": { init: ["--object-format=sha256"] },
    alternates: { clone: ["--reference", "source"] },
    reftable: { clone: ["--ref-format=reftable"], defineTest: testWithNewGit },
  };
  for (const [name, { defineTest = test, ...layout }] of Object.entries(REPOSITORY_LAYOUTS)) {
    defineTest(`imports commits, the index, the stash and an unfinished cherry-pick in a ${name} clone`, async () => {
      const { root, scope, runScript, getStatus } = await createFixture(createClone(layout));
      const output = await runScript(`${buildCommitScript("b")}; git log --oneline > /dev/null
        echo stashed > b; git stash -q; git cherry-pick HEAD > /dev/null 2>&1 || true; echo staged > c; git add c`);
      const { rejection, savedCommits } = await importSandboxWork(scope);

      expect([output, rejection]).toEqual(["", null]);
      expect(runGitCommand(root, "show", "work/a:b", `${savedCommits[0].commit}:b`)).toBe("b\nstashed");
      expect(runGitCommand(scope.worktree, "show", ":c")).toBe("staged");
      expect(await getStatus()).toMatchObject({ branch: "refs/heads/work/a", dirty: ["c"], operation: "cherry-pick" });
      runGitCommand(root, "fsck");
    });
  }

  test("git deletes refs and runs gc without errors, and a large commit and a side branch are imported", async () => {
    const { root, scope, runScript, getStatus } = await createFixture();
    const output = await runScript(`git switch -qc side; ${buildCommitScript("side")}; git switch -q work/a
      git branch unused; git branch -qd unused; head -c 2000000 /dev/urandom > large; ${buildCommitScript("a")}
      git gc -q; git repack -qad`);
    const { savedCommits } = await importSandboxWork(scope);

    expect([output, savedCommits.map(({ kind }) => kind)]).toEqual(["", ["branch"]]);
    expect(runGitCommand(root, "show", "work/a:a", `${savedCommits[0].commit}:side`)).toBe("a\nside");
    expect([runGitCommand(root, "branch", "--list", "side"), (await getStatus()).dirty]).toEqual(["", []]);
    runGitCommand(root, "fsck");
  });

  test("the import runs no configured program, and tolerates special files and a corrupt index", async () => {
    const { root, scope, runScript, getStatus } = await createFixture();
    const markerPath = join(createTempDirectory(), "executed");
    await runScript(`${buildCommitScript("a")}; git config core.fsmonitor "touch ${markerPath}"; cd "$ARC_GIT_DIR"
      printf '#!/bin/sh\\ntouch ${markerPath}\\n' > hooks/reference-transaction; chmod +x hooks/*
      mkfifo MERGE_HEAD; ln -s ${root}/README.md MERGE_MSG; echo corrupt > index; chmod 0 objects refs`);

    expect((await importSandboxWork(scope)).rejection).toBe(null);
    expect(await getStatus()).toMatchObject({ branch: "refs/heads/work/a", dirty: [], operation: null });
    expect(runGitCommand(root, "show", "work/a:a")).toBe("a");
    expect([markerPath, join(scope.gitDir, "MERGE_MSG")].filter((path) => existsSync(path))).toEqual([]);
  });

  test.each([
    [
      "whose content does not match its id",
      () => `${buildCommitScript("a")}; getPath() { git rev-parse --git-path objects/$(sed 's,..,&/,'); }
        cp -f "$(echo other | git hash-object -w --stdin | getPath)" "$(git rev-parse HEAD:a | getPath)"`,
    ],
    [
      "that only an added alternate has",
      ({ commonDir, root }) => `echo ${commonDir}/objects >> "$ARC_GIT_DIR/objects/info/alternates"
        mkdir -p "$ARC_GIT_DIR/refs/heads/work"; echo ${commitFiles(root, { other: "x" })} > "$ARC_GIT_DIR/refs/heads/work/a"`,
    ],
  ])("an object %s does not move the branch", async (_, buildScript) => {
    const { root, scope, baseCommit, runScript } = await createFixture();
    await runScript(buildScript(createTestRepo()));
    expect((await importSandboxWork(scope)).rejection).not.toBe(null);
    expect(runGitCommand(root, "rev-parse", "work/a")).toBe(baseCommit);
    runGitCommand(root, "fsck");
  });

  test("a branch that the owner also moved keeps the owner's commit, and HEAD has the sandbox's", async () => {
    const { root, scope, runScript, getStatus } = await createFixture();
    const head = (await runScript(`${buildCommitScript("a")}; git rev-parse HEAD`)).trim();
    const ownerCommit = commitFiles(root, { b: "" });
    runGitCommand(root, "update-ref", "refs/heads/work/a", ownerCommit);
    await importSandboxWork(scope);
    expect(runGitCommand(root, "rev-parse", "work/a")).toBe(ownerCommit);
    expect(await getStatus()).toMatchObject({ branch: null, head, dirty: [] });
  });

  test("a symlinked hook runs the worktree's script, and git-crypt's key is available", async () => {
    const repo = createTestRepo();
    writeShellScript(join(repo.root, "scripts/hook"), 'cat "$(git rev-parse --git-dir)/git-crypt/keys/default"');
    commitFiles(repo.root, {});
    runGitCommand(repo.root, "push", "-q");
    writeFiles(repo.commonDir, { "git-crypt/keys/default": "scratch key", "hooks/README": "" });
    symlinkSync("../../scripts/hook", join(repo.commonDir, "hooks/pre-commit"));
    const { runScript } = await createFixture(repo.root);
    expect(await runScript(buildCommitScript("a"))).toBe("scratch key");
  });

  test.each(["relative", "absolute"])("a commit succeeds with husky 8 in a %s core.hooksPath", async (pathKind) => {
    const { root } = createTestRepo();
    writeShellScript(join(root, ".husky/pre-commit"), '. "$(dirname -- "$0")/_/husky.sh"');
    writeFiles(root, { ".husky/_/husky.sh": "", ".husky/_/.gitignore": "*" });
    commitFiles(root, {});
    runGitCommand(root, "push", "-q");
    runGitCommand(root, "config", "core.hooksPath", pathKind === "relative" ? ".husky" : join(root, ".husky"));
    expect(await (await createFixture(root)).runScript(`${buildCommitScript("a")} && echo done`)).toBe("done\n");
  });

  test.each([
    ["outside the repository", () => createTempDirectory("hooks")],
    ["in the owner's checkout", (root) => join(root, "hooks")],
  ])("the hooks in an absolute core.hooksPath %s run", async (_, getHooksPath) => {
    const { root } = createTestRepo();
    const hooksPath = getHooksPath(root);
    writeShellScript(join(hooksPath, "pre-commit"), "echo checked");
    commitFiles(root, { tracked: "" });
    runGitCommand(root, "push", "-q");
    runGitCommand(root, "config", "core.hooksPath", hooksPath);
    expect(await (await createFixture(root)).runScript(buildCommitScript("a"))).toBe("checked\n");
  });

  test("submodules work, without the credentials in their URLs", async () => {
    const [repo, library] = [createTestRepo(), createTestRepo("ledger")];
    const url = "https://scratch-secret@example.invalid/library";
    setEnv({
      ...{ GIT_CONFIG_COUNT: "2", GIT_CONFIG_KEY_0: "protocol.file.allow", GIT_CONFIG_VALUE_0: "always" },
      ...{ GIT_CONFIG_KEY_1: `url.${library.remote}.insteadOf`, GIT_CONFIG_VALUE_1: url },
    });
    runGitCommand(repo.root, "submodule", "-q", "add", library.remote, "vendor");
    commitFiles(repo.root, {});
    runGitCommand(repo.root, "push", "-q");
    runGitCommand(repo.root, "config", "submodule.vendor.url", url);
    const { commonDir, scope, runScript, getStatus } = await createFixture(repo.root);
    const output = await runScript(`git submodule status; git submodule -q update; git -C vendor remote get-url origin
      grep -rs scratch-secret ${commonDir} || true; ${buildCommitScript("a")}`);
    await importSandboxWork(scope);

    expect(output).toMatch(/^ \w+ vendor .*\nhttps:\/\/example.invalid\/library\n$/);
    expect((await getStatus()).dirty).toEqual([]);
    expect(readFileSync(join(scope.gitDir, "submodule-credentials.config"), "utf8")).toContain(url);
  });
});

describeWithPrograms(["bwrap", "git-lfs"], "LFS in a private git directory", () => {
  test("only pushed objects are readable, and only new objects that match their id are imported", async () => {
    const { root, commonDir } = createTestRepo();
    runGitCommand(root, "lfs", "install", "--local", "--skip-repo");
    commitFiles(root, { ".gitattributes": "*.bin filter=lfs -text\n", "old.bin": "old content" });
    runGitCommand(root, "push", "-q", "--no-verify");
    commitFiles(root, { "unpushed.bin": "scratch-secret" });
    const { scope, runScript } = await createFixture(root);
    const output =
      await runScript(`! grep -rs scratch-secret ${commonDir}; rm old.bin; git checkout -q old.bin; cat old.bin; ${buildCommitScript("new.bin")}
      echo forged > "$ARC_GIT_DIR/lfs/objects/${"1".repeat(64)}"`);
    await importSandboxWork(scope);

    expect(output).toBe("old content");
    const entries = readdirSync(join(commonDir, "lfs/objects"), { recursive: true, withFileTypes: true });
    const contents = entries
      .filter((entry) => entry.isFile())
      .map(({ parentPath, name }) => readFileSync(join(parentPath, name), "utf8"));
    expect(contents.sort()).toEqual(["new.bin\n", "old content", "scratch-secret"]);
  });
});

test("without mounts, as on macOS, the worktree is linked to the private directory and back", async () => {
  const { root, commonDir, git, worktree, scope } = await createFixture();
  await git.privateDirs.createPrivateGitDir(worktree, { extraRefPrefixes: [], relinkWorktree: true });
  const getGitDir = () => runGitCommand(worktree.path, "rev-parse", "--absolute-git-dir");
  expect(getGitDir()).toBe(getPrivateGitPaths(commonDir, worktree.gitDir).gitDir);
  const head = commitFiles(worktree.path, { a: "" });
  await importSandboxWork(scope);
  expect([getGitDir(), runGitCommand(root, "rev-parse", "work/a")]).toEqual([worktree.gitDir, head]);
});

test("an import that fails on a full disk keeps the commits and the stash for the next import", async () => {
  const { root, git, worktree, scope } = await createFixture();
  await git.privateDirs.createPrivateGitDir(worktree, { extraRefPrefixes: [], relinkWorktree: true });
  const head = commitFiles(worktree.path, { a: "committed" });
  writeFiles(worktree.path, { a: "stashed" });
  runGitCommand(worktree.path, "stash");
  const binDirectory = createTempDirectory("bin");
  writeShellScript(
    join(binDirectory, "git"),
    `case "$*" in *unpack-objects*) echo "fatal: unable to write loose object file: No space left on device" >&2; exit 128; esac
    exec ${findProgram("git")} "$@"`,
  );
  onTestFinished(() => void vi.unstubAllEnvs());
  vi.stubEnv("PATH", `${binDirectory}:${process.env.PATH}`);
  await expect(importSandboxWork(scope)).rejects.toThrow("No space left");

  vi.unstubAllEnvs();
  const { rejection, savedCommits } = await importSandboxWork(scope);
  expect([rejection, runGitCommand(root, "rev-parse", "work/a")]).toEqual([null, head]);
  expect(runGitCommand(root, "show", `${savedCommits[0].commit}:a`)).toBe("stashed");
});

test("the mirror is usable after a power failure emptied its HEAD", async () => {
  const { commonDir, git, worktree } = await createFixture();
  const options = { extraRefPrefixes: [], relinkWorktree: false };
  await git.privateDirs.createPrivateGitDir(worktree, options);
  git.privateDirs.discardPrivateGitDir(worktree);
  writeFiles(getMirrorPaths(commonDir).gitDir, { HEAD: "" });
  await expect(git.privateDirs.createPrivateGitDir(worktree, options)).resolves.toBeUndefined();
});

test("a standalone directory does not replace a merge that the owner started after it was opened", async () => {
  const { root, commonDir } = createTestRepo();
  runGitCommand(root, "switch", "-qc", "other");
  commitFiles(root, { other: "" });
  runGitCommand(root, "switch", "-q", "main");
  const notices = [];
  const privateDir = await openGitBackend(root, "auto").privateDirs.openStandaloneGitDir(
    { path: root, gitDir: commonDir },
    { objectDirectories: [join(commonDir, "objects")], writeNotice: (text) => notices.push(text) },
  );
  writeFiles(root, { agent: "" });
  runGitCommand(root, `--git-dir=${privateDir.path}`, "add", "agent");
  runGitCommand(root, `--git-dir=${privateDir.path}`, "commit", "-qm", "agent");
  runGitCommand(root, "merge", "-q", "--no-ff", "--no-commit", "other");
  await privateDir[Symbol.asyncDispose]();

  expect(runGitCommand(root, "status", "--porcelain")).toBe("A  other\n?? agent");
  expect(runGitCommand(root, "rev-parse", "MERGE_HEAD")).toBe(runGitCommand(root, "rev-parse", "other"));
  expect(runGitCommand(root, "log", "-1", "--format=%s", notices[0].match(/refs\S+/)[0])).toBe("agent");
});
