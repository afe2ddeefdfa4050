import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { recoverCrashedJob } from "../../src/checkouts/index.ts";
import { killTaggedProcesses } from "../../src/system/processes.ts";
import { createTestRepo, runGitCommand, writeFiles } from "../support/repo.ts";
import { waitUntil } from "../support/scratch.ts";
import { createTestTask, isProcessRunning } from "../worker/support.ts";

const COMMON_DIR = '"$ARC_GIT_COMMON_DIR"';
const getHookPath = (repo) => join(repo.commonDir, "hooks/pre-commit");
const getHookMarkerPath = (repo) => join(repo.dir, "hook-ran");
const buildInstallHookCommand = (repo) =>
  `printf '#!/bin/sh\\ntouch ${getHookMarkerPath(repo)}\\n' > ${COMMON_DIR}/hooks/pre-commit; chmod +x ${COMMON_DIR}/hooks/pre-commit`;

function readControlFiles({ commonDir }) {
  const names = readdirSync(commonDir, { recursive: true }).filter((name) => /^(config|hooks|info|modules)/.test(name));
  const files = names.sort().filter((name) => statSync(join(commonDir, name)).isFile());
  return files.map((name) => [name, readFileSync(join(commonDir, name), "utf8")]);
}

describe("the attempt fails, the files are restored and nothing is pushed when the worker", () => {
  test.each([
    ["changes the config", "git config core.fsmonitor evil", "config"],
    ["adds a hook", `echo x > ${COMMON_DIR}/hooks/pre-push`, "hooks/pre-push"],
    ["removes a file", `rm ${COMMON_DIR}/info/exclude`, "info/exclude"],
    ["swaps a file for a symlink", `ln -sf /dev/null ${COMMON_DIR}/info/exclude`, "info/exclude"],
    ["swaps a file for a pipe", `rm ${COMMON_DIR}/info/exclude; mkfifo ${COMMON_DIR}/info/exclude`, "info/exclude"],
    ["adds a file over 1 MiB", `head -c 2000000 /dev/zero > ${COMMON_DIR}/hooks/big`, "hooks/big"],
    ["changes a submodule's config", `echo '#' >> ${COMMON_DIR}/modules/lib/config`, "modules/lib/config"],
    ["adds a worktree config", 'echo "#" > "$ARC_GIT_DIR/config.worktree"', "config.worktree"],
    ["redirects its common dir", 'echo /elsewhere > "$ARC_GIT_DIR/commondir"', "commondir"],
    ["redirects its git dir", "echo 'gitdir: /elsewhere' > .git", "/.git"],
  ])("%s", async (_, script, path) => {
    const repo = createTestRepo();
    writeFiles(repo.commonDir, { "modules/lib/config": "", "modules/lib/HEAD": "ref: refs/heads/main\n" });
    const initialControlFiles = readControlFiles(repo);
    const task = createTestTask(repo);
    const attemptResult = await task.run(`commit a; ${script}; result`);
    expect(attemptResult.ending).toBe("control_files");
    expect(attemptResult.reason).toMatch(new RegExp(`^the worker changed git control files: \\S*${path}$`));
    expect([readControlFiles(repo), repo.getRemoteTip(task.branch)]).toEqual([initialControlFiles, null]);
    expect(runGitCommand(attemptResult.worktree, "status", "--porcelain", "-b")).toBe(`## ${task.branch}`);
  });
});

test("compares content instead of mtime, and a change takes precedence over the worker's failure", async () => {
  const task = createTestTask(createTestRepo());
  expect((await task.run(`commit a; touch ${COMMON_DIR}/config; result`)).ending).toBe("delivered");
  const attemptResult = await task.run(`echo injected > ${COMMON_DIR}/hooks/a; echo x > ${COMMON_DIR}/hooks/b; exit 1`);
  expect(attemptResult.reason).toMatch(/hooks\/a, \S+hooks\/b$/);
  const displacedDirectory = join(attemptResult.job.dir, attemptResult.displaced);
  const backupName = readdirSync(displacedDirectory, { recursive: true }).find((name) => name.endsWith("hooks/a"));
  expect(readFileSync(join(displacedDirectory, backupName), "utf8")).toBe("injected\n");
});

test("an attempt does not start while a control file is over 1 MiB", async () => {
  const repo = createTestRepo();
  writeFileSync(join(repo.commonDir, "hooks/big"), Buffer.alloc(2 ** 20 + 1));
  const attemptResult = await createTestTask(repo).run("commit a; result");
  expect(attemptResult).toMatchObject({
    ending: "failed",
    outcome: "preparation",
    reason: expect.stringMatching(/big.*1 MiB/),
  });
  expect(attemptResult.hasFile("result.jsonl")).toBe(false);
});

test("a restore that fails is reported with the change; the next attempt gets a new worktree", async () => {
  const task = createTestTask(createTestRepo());
  const attemptResult = await task.run('commit a; cd /; rm -r "$ARC_WORKTREE"; result');
  expect(attemptResult).toMatchObject({ ending: "control_files", saved_ref: null });
  expect(attemptResult.reason).toMatch(
    /^the worker changed git control files: \S+\.git; the control files were not restored: /,
  );
  expect((await task.run("test -f a && result")).ending).toBe("delivered");
});

test("the owner can run git push -u and git gc while a worker runs", async () => {
  const repo = createTestRepo();
  const task = createTestTask(repo);
  const pendingAttempt = task.run("commit a; barrier half; result");
  await task.waitForBarrier("half");
  runGitCommand(repo.root, "checkout", "-qb", "feature");
  runGitCommand(repo.root, "push", "-qu", "origin", "feature");
  runGitCommand(repo.root, "gc", "-q");
  task.releaseBarrier("half");
  expect((await pendingAttempt).ending).toBe("delivered");
  expect(runGitCommand(repo.root, "config", "branch.feature.remote")).toBe("origin");
});

test("the owner's hook runs for a worker, and an edit between attempts is preserved", async () => {
  const repo = createTestRepo();
  const task = createTestTask(repo);
  await task.run("commit a; result");
  writeFileSync(getHookPath(repo), `#!/bin/sh\ntouch ${getHookMarkerPath(repo)}\n`, { mode: 0o755 });
  expect((await task.run("commit b; result")).ending).toBe("delivered");
  expect([existsSync(getHookPath(repo)), existsSync(getHookMarkerPath(repo))]).toEqual([true, true]);
});

describe("a hook that is installed during concurrent attempts never runs, and is removed", () => {
  test.each(["writer", "concurrent"])("when the %s attempt finishes first; both fail", async (firstToFinish) => {
    const repo = createTestRepo();
    const tasks = { concurrent: createTestTask(repo, "TK0001-a"), writer: createTestTask(repo, "TK0002-b") };
    const runs = { concurrent: tasks.concurrent.run("barrier start; commit a; barrier end; result") };
    await tasks.concurrent.waitForBarrier("start");
    runs.writer = tasks.writer.run(`${buildInstallHookCommand(repo)}; barrier end; result`);
    await tasks.writer.waitForBarrier("end");
    tasks.concurrent.releaseBarrier("start");
    await tasks.concurrent.waitForBarrier("end");
    for (const name of new Set([firstToFinish, "writer", "concurrent"])) {
      tasks[name].releaseBarrier("end");
      const attemptResult = await runs[name];
      expect([attemptResult.ending, existsSync(getHookPath(repo))]).toEqual(["control_files", false]);
      expect(existsSync(join(attemptResult.job.dir, attemptResult.displaced))).toBe(true);
    }
    expect(existsSync(getHookMarkerPath(repo))).toBe(false);
  });

  test("when another attempt starts later; only the writer fails", async () => {
    const repo = createTestRepo();
    const writer = createTestTask(repo);
    const pendingAttempt = writer.run(`commit a; ${buildInstallHookCommand(repo)}; barrier end; result`);
    await writer.waitForBarrier("end");
    expect((await createTestTask(repo, "TK0002-b").run("commit b; result")).ending).toBe("delivered");
    expect([existsSync(getHookPath(repo)), existsSync(getHookMarkerPath(repo))]).toEqual([false, false]);
    writer.releaseBarrier("end");
    expect((await pendingAttempt).ending).toBe("control_files");
  });

  test("when the worker also deletes the stored baseline", async () => {
    const repo = createTestRepo();
    const task = createTestTask(repo);
    const attemptResult = await task.run(
      `${buildInstallHookCommand(repo)}; rm -r '${task.hostPaths.store}/shared'; result`,
    );
    expect([attemptResult.ending, existsSync(getHookPath(repo))]).toEqual(["control_files", false]);
  });
});

describe("after a wrapper is killed", () => {
  async function killWrapperAfterHookInstall(repo) {
    const task = createTestTask(repo);
    const editWorktreeConfigCommand = 'echo "#" > "$ARC_GIT_DIR/config.worktree"';
    const wrapper = task.start(
      `echo $$ > "$ARC_STATE_DIR/pid"; ${buildInstallHookCommand(repo)}; ${editWorktreeConfigCommand}; barrier end`,
    );
    await task.waitForBarrier("end");
    await wrapper.sendSignal("SIGKILL");
    return { task, job: wrapper.job };
  }

  test("recovery restores the files, fails the running baseline holders, and is idempotent", async () => {
    const repo = createTestRepo();
    const concurrentTask = createTestTask(repo, "TK0002-b");
    const pendingAttempt = concurrentTask.run("commit b; barrier end; result");
    await concurrentTask.waitForBarrier("end");
    const { task, job } = await killWrapperAfterHookInstall(repo);
    await killTaggedProcesses(job.token);
    const recoveryResult = await recoverCrashedJob(job, task.git);
    expect(recoveryResult.restored).toEqual([getHookPath(repo), expect.stringMatching(/config.worktree$/)]);
    expect(recoveryResult.restored.map(existsSync)).toEqual([false, false]);
    expect(await recoverCrashedJob(job, task.git)).toEqual(recoveryResult);
    concurrentTask.releaseBarrier("end");
    expect((await pendingAttempt).ending).toBe("control_files");
    expect((await task.run("commit a; result")).ending).toBe("delivered");
  });

  test("an attempt that starts before recovery kills the orphaned worker, and excludes its hook from the baseline", async () => {
    const repo = createTestRepo();
    const { task, job } = await killWrapperAfterHookInstall(repo);
    expect((await createTestTask(repo, "TK0002-b").run("commit b; result")).ending).toBe("delivered");
    await waitUntil(() => !isProcessRunning(task.readStateFile("pid")));
    expect([existsSync(getHookPath(repo)), existsSync(getHookMarkerPath(repo))]).toEqual([false, false]);
    expect((await recoverCrashedJob(job, task.git)).restored).toContain(getHookPath(repo));
  });
});
