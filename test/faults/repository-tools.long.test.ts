// Repositories with hook managers and filters. Short shell scripts simulate the git operations of each tool.
import { chmodSync, existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { createScriptedAgent } from "../agents/support.ts";
import { describeWithPrograms } from "../support/prerequisites.ts";
import { createTestProject } from "../support/project.ts";
import { runGitCommand, writeFiles } from "../support/repo.ts";
import { createTempDirectory, waitUntil } from "../support/scratch.ts";
import { createPlanInProcess, getWrapperPid, listFilesOnMain, SERVE_UNTIL_IDLE_ARGS } from "./support.ts";

const COMMIT_SCRIPT = "git add -A; git commit -qm work";
const NO_REWORK_CONFIG = { limits: { max_auto_rework: 0 } };

const INSTALL_HOOKS_SCRIPT =
  'hook=$(git rev-parse --git-path hooks)/pre-commit && rm "$hook" && echo "# $PWD" > "$hook"';
/** Simulates the checksum file that `lefthook install` writes. */
const WRITE_CHECKSUM_SCRIPT = 'echo $$ > "$(git rev-parse --git-path info)/lefthook.checksum"';

function createSandboxedProject(config = {}) {
  createScriptedAgent();
  return createTestProject({ worker: { command: undefined }, ...NO_REWORK_CONFIG, ...config });
}

function installPreCommitHook({ commonDir }, script) {
  writeFiles(commonDir, { "hooks/pre-commit": `#!/bin/sh -e\n${script}\n`, "info/exclude": "" });
  const path = join(commonDir, "hooks/pre-commit");
  chmodSync(path, 0o755);
  return () => readFileSync(path, "utf8");
}

/**
 * Returns a `waitCommand` that blocks in the sandbox, and a `runUntilIdle` that runs the loop, calls `whileBlocked`
 * when the command is reached, and then unblocks it.
 */
function createBarrier(project) {
  const sharedDirectory = createTempDirectory("shared");
  project.configure({ sandbox: { writable: [sharedDirectory] } });
  return {
    waitCommand: `touch ${sharedDirectory}/up; until [ -e ${sharedDirectory}/go ]; do sleep 0.02; done`,
    async runUntilIdle(whileBlocked) {
      const loop = project.spawn(SERVE_UNTIL_IDLE_ARGS);
      await waitUntil(() => existsSync(join(sharedDirectory, "up")));
      whileBlocked();
      writeFiles(sharedDirectory, { go: "" });
      await loop.exited;
    },
  };
}

describeWithPrograms(["bwrap"], "in the sandbox", () => {
  test("a hook may keep a backup in the stash, as lint-staged does", async () => {
    const project = createSandboxedProject();
    const backupScript = 'git stash store -m backup "$(git stash create)"';
    installPreCommitHook(
      project,
      `${backupScript}; echo formatted > a; git add a; git stash list | grep backup; git stash drop`,
    );
    const [taskId] = await createPlanInProcess(project, { a: `echo unformatted > a; ${COMMIT_SCRIPT}` });
    project.runUntilIdle();
    expect(project.getTaskState(taskId)).toBe("done.merged");
    expect(runGitCommand(project.remote, "show", "main:a")).toBe("formatted");
    expect(runGitCommand(project.root, "for-each-ref", "refs/stash", "refs/arc/saved")).toBe("");
  });

  test("a hook resolves the project's files relative to its own path", async () => {
    const project = createSandboxedProject();
    writeFiles(project.root, { "scripts/check": "touch checked; git add checked" });
    runGitCommand(project.root, "add", "scripts");
    runGitCommand(project.root, "commit", "-qm", "Add a check");
    runGitCommand(project.root, "push", "-q");
    installPreCommitHook(project, 'sh "$(dirname "$0")/../../scripts/check"');
    await createPlanInProcess(project, { a: `touch a; ${COMMIT_SCRIPT}` });
    project.runUntilIdle();
    expect(listFilesOnMain(project)).toContain("checked");
  });

  test("an installer may write the hooks and the git config, and the owner's copies are unchanged", async () => {
    const installScript = `${INSTALL_HOOKS_SCRIPT} && ${WRITE_CHECKSUM_SCRIPT} && git config core.hooksPath .githooks`;
    const project = createSandboxedProject({ checkouts: { setup: [installScript] } });
    const readHook = installPreCommitHook(project, "touch checked; git add checked");
    const readOwnerState = () => [readHook(), runGitCommand(project.root, "config", "--local", "--list")];
    const initialState = readOwnerState();
    await createPlanInProcess(project, {
      a: `touch a; ${COMMIT_SCRIPT}; ${installScript} && touch installed; ${COMMIT_SCRIPT}`,
    });
    project.runUntilIdle();
    expect(listFilesOnMain(project)).toEqual(expect.arrayContaining(["checked", "installed"]));
    expect(readOwnerState()).toEqual(initialState);
  });

  test("a stash that the owner creates concurrently is neither popped nor pruned", async () => {
    const project = createSandboxedProject();
    const barrier = createBarrier(project);
    const pruneScript = "git gc --prune=now; git repack -ad; git prune";
    await createPlanInProcess(project, {
      a: `${barrier.waitCommand}; git stash; git stash pop; ${pruneScript}; touch a; ${COMMIT_SCRIPT}`,
    });
    await barrier.runUntilIdle(() => {
      writeFiles(project.root, { secret: "stashed" });
      runGitCommand(project.root, "stash", "-u");
    });
    expect(listFilesOnMain(project)).toContain("a");
    expect(listFilesOnMain(project)).not.toContain("secret");
    expect(runGitCommand(project.root, "show", "stash@{0}^3:secret")).toBe("stashed");
  });

  test("git resolves refs that the owner packs concurrently", async () => {
    const project = createSandboxedProject();
    runGitCommand(project.root, "gc", "-q");
    const barrier = createBarrier(project);
    const [taskId] = await createPlanInProcess(project, {
      a: `touch a; ${COMMIT_SCRIPT}; ${barrier.waitCommand}; touch b; ${COMMIT_SCRIPT}`,
    });
    await barrier.runUntilIdle(() => runGitCommand(project.root, "gc", "-q"));
    expect([project.getTaskState(taskId), project.readTaskRecord(taskId).attempt]).toEqual(["done.merged", 1]);
    expect(listFilesOnMain(project)).toEqual(expect.arrayContaining(["a", "b"]));
  });

  test("an agent's stash entry is popped once, and saved if it remains", async () => {
    const project = createSandboxedProject();
    const popTwiceScript = "touch dropped; git stash -u; git stash pop; rm dropped || exit; git stash pop";
    const [taskId] = await createPlanInProcess(project, {
      a: `${popTwiceScript}; echo left > README.md; git stash; touch a; ${COMMIT_SCRIPT}`,
    });
    project.runUntilIdle();
    expect(project.getTaskState(taskId)).toBe("done.merged");
    expect(listFilesOnMain(project)).not.toContain("dropped");
    expect(runGitCommand(project.root, "show", `refs/arc/saved/${taskId}-1.stash:README.md`)).toBe("left");
    expect(runGitCommand(project.root, "stash", "list")).toBe("");
  });

  test("the commit and the stash of a killed wrapper's agent are saved when its task is cancelled", async () => {
    const project = createSandboxedProject();
    const sharedDirectory = createTempDirectory("shared");
    project.configure({ sandbox: { writable: [sharedDirectory] } });
    const [taskId] = await createPlanInProcess(project, {
      a: `echo committed > a; ${COMMIT_SCRIPT}; echo left > README.md; git stash; touch ${sharedDirectory}/up; sleep 600`,
    });
    project.runArcExpectingSuccess(["run"]);
    await waitUntil(() => existsSync(join(sharedDirectory, "up")));
    process.kill(getWrapperPid(project, taskId), "SIGKILL");
    project.runArcExpectingSuccess(["cancel", taskId]);
    project.runArcExpectingSuccess(["gc"]);
    expect(runGitCommand(project.root, "show", `refs/arc/saved/${taskId}-1.stash:README.md`)).toBe("left");
    expect(runGitCommand(project.root, "show", `work/${taskId}:a`)).toBe("committed");
  });

  test("a hook that another program writes concurrently does not run", async () => {
    const project = createSandboxedProject();
    const barrier = createBarrier(project);
    project.configure({ checkouts: { setup: [barrier.waitCommand] } });
    await createPlanInProcess(project, { a: `touch a; ${COMMIT_SCRIPT}` });
    await barrier.runUntilIdle(() => installPreCommitHook(project, "touch injected; git add injected"));
    expect(listFilesOnMain(project)).toContain("a");
    expect(listFilesOnMain(project)).not.toContain("injected");
  });

  test("a path in the git directory that is listed in deny_read cannot be read", async () => {
    const project = createSandboxedProject({ sandbox: { deny_read: [".git/token"] } });
    writeFiles(project.commonDir, { token: "secret" });
    await createPlanInProcess(project, {
      a: `find ${project.commonDir} -name token -exec cat {} + > a; ${COMMIT_SCRIPT}`,
    });
    project.runUntilIdle();
    expect(runGitCommand(project.remote, "show", "main:a")).toBe("");
  });
});

test("a command worker and its setup command may reinstall the hooks", async () => {
  const project = createTestProject({ ...NO_REWORK_CONFIG, checkouts: { setup: [INSTALL_HOOKS_SCRIPT] } });
  const readHook = installPreCommitHook(project, "true");
  const initialState = readHook();
  const [taskId] = await createPlanInProcess(project, { a: `${INSTALL_HOOKS_SCRIPT} && touch a` });
  project.runUntilIdle();
  expect([project.getTaskState(taskId), readHook()]).toEqual(["done.merged", initialState]);
});

describe("with git-crypt", () => {
  const ATTRIBUTES = "secrets/* filter=git-crypt\n";

  function createEncryptedProject(config) {
    const project = createTestProject(config);
    const { root } = project;
    const cipherCommand = 'tr a-z "$(cat "$(git rev-parse --git-dir)/git-crypt/keys/default")"';
    writeFiles(project.commonDir, { "git-crypt/keys/default": "n-za-m" });
    runGitCommand(root, "config", "filter.git-crypt.clean", `printf '\\0GITCRYPT\\0'; ${cipherCommand}`);
    runGitCommand(root, "config", "filter.git-crypt.smudge", `tail -c +11 | ${cipherCommand}`);
    runGitCommand(root, "config", "filter.git-crypt.required", "true");
    writeFiles(root, { ".gitattributes": ATTRIBUTES, "secrets/key": "swordfish\n" });
    runGitCommand(root, "add", "-A");
    runGitCommand(root, "commit", "-qm", "Add a secret");
    runGitCommand(root, "push", "-q");
    return project;
  }

  const hasPlaintextOnRemote = ({ remote }) =>
    runGitCommand(remote, "cat-file", "--batch", "--batch-all-objects").includes("swordfish");

  test("workers and tests read plaintext, and the remote receives none", async () => {
    const project = createEncryptedProject({
      gate: { profiles: { default: { commands: ["grep swordfish secrets/copy"] } } },
    });
    const [taskId] = await createPlanInProcess(project, { a: "cp secrets/key secrets/copy; echo more >> secrets/key" });
    project.runUntilIdle();
    expect([project.getTaskState(taskId), hasPlaintextOnRemote(project)]).toEqual(["done.merged", false]);
  });

  test("after the owner locks it, a recycled worktree contains no plaintext, and doctor warns", async () => {
    const project = createEncryptedProject();
    await createPlanInProcess(project, { a: null });
    project.runUntilIdle();
    rmSync(join(project.commonDir, "git-crypt"), { recursive: true });
    runGitCommand(project.root, "config", "--remove-section", "filter.git-crypt");
    const [taskId] = await createPlanInProcess(project, { b: "cp secrets/key b" });
    project.runUntilIdle();
    expect([project.getTaskState(taskId), hasPlaintextOnRemote(project)]).toEqual(["done.merged", false]);
    expect(project.runArc(["doctor"]).stdout).toMatch(/git-crypt is locked.*git-crypt unlock/s);
  });

  test("while it is locked, a new file that it would encrypt is not pushed", async () => {
    const project = createEncryptedProject(NO_REWORK_CONFIG);
    rmSync(join(project.commonDir, "git-crypt"), { recursive: true });
    runGitCommand(project.root, "config", "--remove-section", "filter.git-crypt");
    await createPlanInProcess(project, { a: "echo swordfish > secrets/new; touch secrets/empty; echo fine > a" });
    expect(project.runUntilIdle()).toContain("as plain text: secrets/new; git-crypt is locked");
    expect(hasPlaintextOnRemote(project)).toBe(false);
  });

  test.each([
    ["renamed", "mv secrets/key token", "token"],
    ["moved and edited", "mv secrets config; echo more >> config/key", "config/key"],
    ["no longer matched by its filter", ": > .gitattributes; echo more >> secrets/key", "secrets/key"],
  ])("a file that is %s is not pushed until it is encrypted again", async (_, faultyScript, path) => {
    const project = createEncryptedProject();
    const fixScript = `echo '${path} filter=git-crypt' >> .gitattributes; git add --renormalize ${path}`;
    const [taskId] = await createPlanInProcess(project, {
      a: `case $ARC_ATTEMPT in *-1) ${faultyScript};; *) ${fixScript};; esac`,
    });
    expect(project.runUntilIdle()).toContain(`holds encrypted files as plain text: ${path};`);
    expect([project.getTaskState(taskId), hasPlaintextOnRemote(project)]).toEqual(["done.merged", false]);
  });
});
