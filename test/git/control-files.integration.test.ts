import { execFileSync } from "node:child_process";
import * as fs from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { createTestRepo, runGitCommand, writeFiles } from "../support/repo.ts";
import { BACKENDS, createGitSpy, createRepoWithWorktree, openGitBackend, writeShellScript } from "./support.ts";

const replacePath = (path, createPath) => {
  fs.rmSync(path, { recursive: true, force: true });
  createPath(path);
};
const growTo3GiB = (path) => {
  fs.appendFileSync(path, "");
  fs.truncateSync(path, 3 * 2 ** 30);
};

/** Each case is a description, a path in the common directory, and the function that modifies that path. */
const MODIFICATIONS = [
  ["a new hook", "hooks/post-commit", (path) => writeShellScript(path, "")],
  ["a removed hook", "hooks/pre-commit", fs.rmSync],
  ["an edited hook", "hooks/pre-commit", (path) => writeShellScript(path, "exit 1")],
  ["a changed mode", "hooks/pre-commit", (path) => fs.chmodSync(path, 0o644)],
  ["an unreadable file", "info/exclude", (path) => fs.chmodSync(path, 0)],
  ["a new setting", "config", (path) => fs.appendFileSync(path, "[core]\n\tfsmonitor = x\n")],
  ["a broken config", "config", (path) => fs.appendFileSync(path, "[[[")],
  ["a symlink in place of a file", "config", (path) => replacePath(path, () => fs.symlinkSync("/dev/zero", path))],
  ["a FIFO in place of a file", "config", (path) => replacePath(path, () => execFileSync("mkfifo", [path]))],
  ["a directory in place of a file", "config", (path) => replacePath(path, () => writeFiles(path, { a: "" }))],
  ["a new config.worktree", "config.worktree", (path) => fs.writeFileSync(path, "")],
  ["a new file of 3 GiB", "info/attributes", growTo3GiB],
  ["a file grown to 3 GiB", "config", growTo3GiB],
  ["a submodule's config", "modules/a/b/config", (path) => fs.writeFileSync(path, "x")],
  ["a nested submodule's hook", "modules/a/b/modules/c/hooks/x", (path) => writeShellScript(path, "")],
];

function createFixture(backend, options) {
  const repo = createTestRepo();
  fs.rmSync(join(repo.commonDir, "hooks"), { recursive: true, force: true });
  writeShellScript(join(repo.commonDir, "hooks", "pre-commit"), "");
  const modules = { "modules/a/b/HEAD": "", "modules/a/b/config": "", "modules/a/b/modules/c/HEAD": "" };
  writeFiles(repo.commonDir, { ...modules, "info/exclude": "" });
  const controlFiles = openGitBackend(repo.root, backend, options).controlFiles;
  const snapshot = JSON.parse(JSON.stringify(controlFiles.snapshotControlFiles(null)));
  const backupDirectory = join(repo.dir, "displaced");
  const listChangedPaths = () => controlFiles.listChangedControlFiles(snapshot, "work/");
  const restoreChangedPaths = async () =>
    controlFiles.restoreControlFiles(snapshot, await listChangedPaths(), { branchPrefix: "work/", backupDirectory });
  return {
    repo,
    controlFiles,
    snapshot,
    backupDirectory,
    listChangedPaths,
    restoreChangedPaths,
    resolvePath: (path) => join(repo.commonDir, path),
  };
}

describe.each(BACKENDS)("%s", (backend) => {
  test("detects and restores each kind of change", async () => {
    const { controlFiles, snapshot, listChangedPaths, restoreChangedPaths, resolvePath } = createFixture(backend);
    for (const [name, path, modifyPath] of MODIFICATIONS) {
      modifyPath(resolvePath(path));
      expect(await listChangedPaths(), name).toEqual([resolvePath(path)]);
      await restoreChangedPaths();
      expect(controlFiles.snapshotControlFiles(null), name).toEqual(snapshot);
    }
  });

  test("preserves the owner's branch settings, also during a restore and after an abort", async () => {
    const { repo, listChangedPaths, restoreChangedPaths, resolvePath, backupDirectory } = createFixture(backend, {
      signal: AbortSignal.abort(),
    });
    runGitCommand(repo.root, "checkout", "-qb", "my.topic");
    runGitCommand(repo.root, "push", "-qu", "origin", "my.topic");
    runGitCommand(repo.root, "config", "--unset", "branch.main.merge");
    runGitCommand(repo.root, "gc", "-q");
    expect(await listChangedPaths()).toEqual([]);
    const ownerSettings = runGitCommand(repo.root, "config", "--local", "--list");
    for (const setting of [
      ["branch.work/a.remote", "origin"],
      ["branch.main.mergeOptions", "-s x"],
      ["branch.main.remote", "ext::x"],
      ["include.path", "/x"],
    ]) {
      runGitCommand(repo.root, "config", ...setting);
      const modifiedConfig = fs.readFileSync(resolvePath("config"), "utf8");
      expect(await listChangedPaths()).toEqual([resolvePath("config")]);
      await restoreChangedPaths();
      expect(runGitCommand(repo.root, "config", "--local", "--list")).toBe(ownerSettings);
      expect(fs.readFileSync(join(backupDirectory, "config"), "utf8")).toBe(modifiedConfig);
    }
  });
});

test("starts no process if no control file changed", async () => {
  const { env, listCalls } = createGitSpy();
  const { listChangedPaths, resolvePath } = createFixture("shell", { env });
  fs.utimesSync(resolvePath("config"), 1, 1);
  expect([await listChangedPaths(), listCalls()]).toEqual([[], []]);
});

test("never writes or removes through a symlink that replaced a directory", async () => {
  const { repo, controlFiles, snapshot, listChangedPaths, restoreChangedPaths, resolvePath } = createFixture("auto");
  const externalHook = writeShellScript(join(repo.dir, "outside", "pre-commit"), "outside");
  replacePath(resolvePath("hooks"), (path) => fs.symlinkSync("../../outside", path));
  const symlinkSnapshot = controlFiles.snapshotControlFiles(null);
  expect(await listChangedPaths()).toEqual([resolvePath("hooks"), resolvePath("hooks/pre-commit")]);
  await restoreChangedPaths();
  expect(controlFiles.snapshotControlFiles(null)).toEqual(snapshot);
  await controlFiles.restoreControlFiles(
    symlinkSnapshot,
    await controlFiles.listChangedControlFiles(symlinkSnapshot, "work/"),
    {
      branchPrefix: "work/",
      backupDirectory: repo.dir,
    },
  );
  expect(controlFiles.snapshotControlFiles(null)).toEqual(symlinkSnapshot);
  expect(fs.readFileSync(externalHook, "utf8")).toContain("outside");
});

test("restores the permissions of an unreadable directory, and keeps its other files", async () => {
  const { repo, controlFiles, snapshot, restoreChangedPaths, resolvePath, backupDirectory } = createFixture("auto");
  writeFiles(repo.commonDir, {
    "modules/a/b/objects/kept": "",
    "modules/a/b/hooks/injected": "",
    "commondir/work": "",
  });
  for (const directory of ["modules/a/b/hooks", "modules/a"]) fs.chmodSync(resolvePath(directory), 0);
  await restoreChangedPaths();
  expect(controlFiles.snapshotControlFiles(null)).toEqual(snapshot);
  expect(fs.existsSync(resolvePath("modules/a/b/objects/kept"))).toBe(true);
  expect(fs.readdirSync(join(backupDirectory, "commondir.folder"))).toEqual(["work"]);
});

test("refuses to snapshot a file over 1 MiB", () => {
  const { controlFiles, resolvePath } = createFixture("auto");
  growTo3GiB(resolvePath("hooks/big"));
  expect(() => controlFiles.snapshotControlFiles(null)).toThrow(`${resolvePath("hooks/big")} is larger than 1 MiB`);
});

test("guards the control files of a worktree, and reports the paths that it cannot restore", async () => {
  const { repo, git, worktree, path } = await createRepoWithWorktree("auto");
  const controlFiles = git.controlFiles;
  const snapshot = controlFiles.snapshotControlFiles(worktree);
  writeFiles(worktree.gitDir, { commondir: "/x", "config.worktree": "", "arc/config": "" });
  fs.rmSync(path, { recursive: true });
  const paths = await controlFiles.listChangedControlFiles(snapshot, "work/");
  expect(paths).toHaveLength(4);
  await expect(
    controlFiles.restoreControlFiles(snapshot, paths, { branchPrefix: "work/", backupDirectory: repo.dir }),
  ).rejects.toThrow(`cannot restore ${join(path, ".git")}`);
  expect(await controlFiles.listChangedControlFiles(snapshot, "work/")).toEqual([join(path, ".git")]);
});

test("pins the snapshotted hooks for one worktree only", async () => {
  const { repo, git, worktree, path } = await createRepoWithWorktree("auto", createTestRepo("greeter"));
  const logPath = join(repo.dir, "log");
  writeShellScript(join(repo.commonDir, "hooks", "pre-commit"), `echo recorded >> ${logPath}`);
  runGitCommand(repo.root, "config", "commit.gpgSign", "true");
  const sharedSnapshot = git.controlFiles.snapshotControlFiles(null);
  const inheritedEnv = { GIT_CONFIG_COUNT: "1", GIT_CONFIG_KEY_0: "a.b", GIT_CONFIG_VALUE_0: "c" };
  const pinHooks = () =>
    git
      .withOptions({ env: inheritedEnv })
      .controlFiles.pinControlFiles(worktree, sharedSnapshot, { disableSigning: true });
  const env = { ...process.env, ...inheritedEnv, ...(await pinHooks()) };
  const runPinnedGit = (cwd, ...args) => execFileSync("git", args, { cwd, env, encoding: "utf8" }).trim();
  writeShellScript(join(repo.commonDir, "hooks", "post-commit"), `echo injected >> ${logPath}`);
  runPinnedGit(path, "commit", "-qm", "x", "--allow-empty");
  expect(fs.readFileSync(logPath, "utf8")).toBe("recorded\n");
  expect([runPinnedGit(path, "config", "a.b"), runPinnedGit(repo.root, "config", "commit.gpgSign")]).toEqual([
    "c",
    "true",
  ]);
  expect(runPinnedGit(repo.root, "rev-parse", "--git-path", "hooks")).toBe(".git/hooks");

  const config = join(worktree.gitDir, "arc", "config");
  const { ino } = fs.statSync(config);
  const extraHook = writeShellScript(join(worktree.gitDir, "arc", "hooks", "post-merge"), "");
  await pinHooks();
  expect([fs.statSync(config).ino, fs.existsSync(extraHook)]).toEqual([ino, false]);

  expect([path, repo.root].map((cwd) => runPinnedGit(cwd, "config", "commit.gpgSign"))).toEqual(["false", "true"]);

  runGitCommand(repo.root, "config", "core.hooksPath", ".husky");
  await openGitBackend(repo.root, "auto").controlFiles.pinControlFiles(worktree, sharedSnapshot, {
    disableSigning: true,
  });
  expect(runPinnedGit(path, "config", "core.hooksPath")).toBe(".husky");

  writeFiles(repo.root, { ".husky/_/husky.sh": "" });
  await openGitBackend(repo.root, "auto").controlFiles.pinControlFiles(worktree, sharedSnapshot, {});
  expect(runPinnedGit(path, "config", "core.hooksPath")).toBe("/dev/null");
});
