// Runs two attempts and a second task in a reused worktree, for each unusual repository configuration.
import { readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { releaseTaskWorktree } from "../../src/checkouts/index.ts";
import { describeWithPrograms } from "../support/prerequisites.ts";
import { createTestRepo, runGitCommand, writeFiles } from "../support/repo.ts";
import { createTestTask } from "./support.ts";

async function expectAttemptsToDeliver(
  repo,
  { config = {}, checkCommand = "true", main = "main", workerCommand = "commit a" } = {},
) {
  const readControlFiles = () => [
    readFileSync(join(repo.commonDir, "config"), "utf8"),
    readdirSync(join(repo.commonDir, "hooks")),
  ];
  const initialControlFiles = readControlFiles();
  const [firstTask, secondTask] = [createTestTask(repo, "TK0001-a", config), createTestTask(repo, "TK0002-b", config)];
  const overrides = { target: main, release_worktree: true };
  expect((await firstTask.run(`${checkCommand} && ${workerCommand} && result`, overrides)).reason).toBe(null);
  expect((await secondTask.run(`${checkCommand} && test ! -e a && commit b && result`, overrides)).reason).toBe(null);
  runGitCommand(repo.remote, "update-ref", `refs/heads/${main}`, repo.getRemoteTip(secondTask.branch));
  const attemptResult = await firstTask.run(`${checkCommand} && test -e a && test -e b && result`, overrides);
  expect(attemptResult).toMatchObject({
    reason: null,
    base_sha: repo.getRemoteTip(main),
    head_sha: repo.getRemoteTip(firstTask.branch),
  });
  expect(readControlFiles()).toEqual(initialControlFiles);
}

function setGitConfig(key, value) {
  runGitCommand("/", "config", "--global", key, value);
  onTestFinished(() => void runGitCommand("/", "config", "--global", "--unset", key));
}

test("a main branch named master on a remote not named origin", async () => {
  const repo = createTestRepo();
  runGitCommand(repo.remote, "branch", "-m", "main", "master");
  runGitCommand(repo.root, "remote", "rename", "origin", "up");
  await expectAttemptsToDeliver(repo, {
    config: { repository: { remote: "up", main_branch: "master" } },
    main: "master",
  });
});

test("SHA-256", async () => {
  vi.stubEnv("GIT_DEFAULT_HASH", "sha256");
  const repo = createTestRepo();
  vi.unstubAllEnvs();
  expect(repo.getRemoteTip()).toHaveLength(64);
  await expectAttemptsToDeliver(repo);
});

test.each(["--depth=1", "--filter=blob:none"])("a clone made with %s", async (flag) => {
  const repo = createTestRepo();
  repo.pushExternalCommit({ second: "commit" });
  runGitCommand(repo.remote, "config", "uploadpack.allowFilter", "true");
  rmSync(repo.root, { recursive: true });
  runGitCommand(repo.dir, "clone", "-q", flag, `file://${repo.remote}`, repo.root);
  await expectAttemptsToDeliver(repo);
});

test("a submodule, whose edits fail the delivery and are copied to the recovery directory", async () => {
  setGitConfig("protocol.file.allow", "always");
  const repo = createTestRepo();
  runGitCommand(repo.root, "submodule", "add", "-q", createTestRepo("ledger").remote, "ledger");
  runGitCommand(repo.root, "commit", "-qm", "Add a submodule");
  runGitCommand(repo.root, "push", "-q");
  await expectAttemptsToDeliver(repo, { checkCommand: "test -f ledger/package.json" });

  const task = createTestTask(repo, "TK0003-c");
  expect((await task.run("commit c; echo x > ledger/README.md; result")).reason).toMatch(/untracked files: ledger$/);
  await releaseTaskWorktree(task.hostPaths, task.config, task.git, {
    id: task.id,
    attempt_id: null,
    branch: task.branch,
  });
  expect(readFileSync(join(task.hostPaths.checkouts, "rescued/TK0003-c-1/ledger/README.md"), "utf8")).toBe("x\n");

  const gitlinkTask = createTestTask(repo, "TK0004-d");
  const submoduleCommitScript = "(cd ledger; commit inner); git commit -qam link";
  expect((await gitlinkTask.run(`${submoduleCommitScript}; result`)).reason).toMatch(
    /commit exists nowhere else: ledger;/,
  );
  expect((await gitlinkTask.run("git -C ledger push -q origin HEAD:refs/heads/inner; result")).reason).toBe(null);
});

describeWithPrograms(["git-lfs"], "with LFS", () => {
  test("LFS files are checked out with their content, and new ones are uploaded", async () => {
    const repo = createTestRepo();
    runGitCommand(repo.root, "lfs", "install", "--local");
    runGitCommand(repo.root, "lfs", "track", "*.bin");
    writeFiles(repo.root, { "old.bin": "large\n" });
    runGitCommand(repo.root, "add", "-A");
    runGitCommand(repo.root, "commit", "-qm", "Add a large file");
    runGitCommand(repo.root, "push", "-q");
    await expectAttemptsToDeliver(repo, {
      checkCommand: "grep -qx large old.bin",
      workerCommand: "echo larger > new.bin && commit a",
    });
    const objects = readdirSync(join(repo.remote, "lfs/objects"), { recursive: true });
    expect(objects.filter((path) => /[0-9a-f]{64}$/.test(path))).toHaveLength(2);
  });
});
