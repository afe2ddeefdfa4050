import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import {
  findTaskWorktree,
  listCheckouts,
  recoverCrashedJob,
  releaseTaskWorktree,
  removeCheckout,
} from "../../src/checkouts/index.ts";
import { tryAcquireLock } from "../../src/system/lock.ts";
import { killTaggedProcesses } from "../../src/system/processes.ts";
import { createGitSpy } from "../git/support.ts";
import { createTestRepo, runGitCommand, writeFiles } from "../support/repo.ts";
import { createTempDirectory, waitUntil } from "../support/scratch.ts";
import { createTestTask } from "../worker/support.ts";

const releaseWorktree = (task) =>
  releaseTaskWorktree(task.hostPaths, task.config, task.git, {
    id: task.id,
    attempt_id: `${task.id}-1`,
    branch: task.branch,
  });
const listCheckoutPaths = (task) => listCheckouts(task.hostPaths).map(({ path }) => path);

describe("a worktree", () => {
  test("stays assigned to its task until released, and then retains only the paths in keep", async () => {
    const repo = createTestRepo();
    repo.pushExternalCommit({ ".gitignore": "junk\ncache\n" });
    const config = { checkouts: { keep: ["cache"] } };
    const [taskA, taskB, taskC] = ["TK0001-a", "TK0002-b", "TK0003-c"].map((id) => createTestTask(repo, id, config));
    const firstResult = await taskA.run("touch junk cache; commit a; result");
    expect((await taskB.run("commit b; result")).worktree).not.toBe(firstResult.worktree);
    expect(findTaskWorktree(taskA.hostPaths, taskA.id).path).toBe(firstResult.worktree);

    expect(await releaseWorktree(taskA)).toEqual({ saved_ref: null });
    expect(findTaskWorktree(taskA.hostPaths, taskA.id)).toBe(null);
    runGitCommand(repo.root, "branch", "-D", taskA.branch);
    expect((await taskC.run('ls -A > "$ARC_STATE_DIR/files"')).worktree).toBe(firstResult.worktree);
    const files = [".git", ".gitignore", "README.md", "cache", "lib", "test.sh", "uses"];
    expect(taskC.readStateFile("files").split("\n").sort()).toEqual(files);
  });

  test("is released at delivery if release_worktree is set, and a rework continues in any free worktree", async () => {
    const repo = createTestRepo();
    const [taskA, taskB] = [createTestTask(repo), createTestTask(repo, "TK0002-b")];
    expect((await taskA.run("commit a; result", { release_worktree: true })).worktree).toBe(null);
    await taskB.run("commit b; result", { release_worktree: true });
    expect((await taskA.run("test -f a && test ! -f b && commit c && result")).ending).toBe("delivered");
    expect(listCheckoutPaths(taskA)).toHaveLength(1);
  });

  test("is released by an attempt that ends in a wait, unless it has work of the task", async () => {
    const repo = createTestRepo();
    repo.pushExternalCommit({ ".gitignore": "data\ninstalled\n" });
    const config = { checkouts: { setup: ["touch installed"] } };
    const runRateLimited = (task, script) => task.run(`${script}; echo '{"type":"Result","outcome":"rate_limited"}'`);
    const waitingTask = createTestTask(repo, "TK0001-a", config);
    expect(await runRateLimited(waitingTask, "true")).toMatchObject({ ending: "rate_limited", worktree: null });
    for (const [index, script] of ["touch edit", "commit a", "touch data"].entries())
      expect((await runRateLimited(createTestTask(repo, `TK001${index}-b`, config), script)).worktree).not.toBe(null);
    expect(listCheckoutPaths(waitingTask)).toHaveLength(3);

    repo.pushExternalCommit({ later: "1\n" });
    expect((await runRateLimited(waitingTask, "true")).worktree).toBe(null);
    expect((await waitingTask.run("test -f later && commit b && result")).ending).toBe("delivered");
  });

  test("that is free is reused with its kept files, despite a stale index.lock", async () => {
    const repo = createTestRepo();
    const [taskA, taskB] = ["TK0001-a", "TK0002-b"].map((id) =>
      createTestTask(repo, id, { checkouts: { keep: ["cache"] } }),
    );
    await taskA.run('commit a; touch cache; echo "$ARC_GIT_DIR" > "$ARC_STATE_DIR/dir"; result', {
      release_worktree: true,
    });
    writeFileSync(join(taskA.readStateFile("dir"), "index.lock"), "");
    const { env, listCalls } = createGitSpy();
    vi.stubEnv("PATH", env.PATH);
    onTestFinished(vi.unstubAllEnvs);
    // A failed checkout would recreate the worktree, and delete `cache`.
    expect((await taskB.run("test -f cache && commit b; result")).ending).toBe("delivered");
    expect(listCalls().filter((name) => name === "checkout")).toHaveLength(1);
    expect(listCheckoutPaths(taskB)).toHaveLength(1);
  });

  test("that another process has locked fails its task's attempt", async () => {
    const task = createTestTask(createTestRepo());
    const lock = tryAcquireLock(`${(await task.run("true")).worktree}.lock`);
    const attemptResult = await task.run("commit a; result").finally(lock.release);
    expect(attemptResult).toMatchObject({
      ending: "failed",
      reason: expect.stringContaining("holds the worktree lock"),
    });
  });

  test("whose record is corrupt is not modified", async () => {
    const repo = createTestRepo();
    const { worktree } = await createTestTask(repo).run("echo x > left");
    writeFileSync(`${worktree}.json`, "{");
    expect((await createTestTask(repo, "TK0002-b").run("commit b; result")).ending).toBe("delivered");
    expect(existsSync(join(worktree, "left"))).toBe(true);
  });

  test("that a killed wrapper partially created is recreated", async () => {
    const repo = createTestRepo();
    repo.pushExternalCommit({ ".gitattributes": "test.sh filter=slow\n" });
    const [blockFlagPath, reachedFlagPath] = [join(repo.dir, "hold"), join(repo.dir, "reached")];
    writeFileSync(blockFlagPath, "");
    runGitCommand(
      repo.root,
      "config",
      "filter.slow.smudge",
      `touch ${reachedFlagPath}; while [ -e ${blockFlagPath} ] ; do sleep 0.02; done; cat`,
    );
    const task = createTestTask(repo);
    const wrapper = task.start("true");
    await waitUntil(() => existsSync(reachedFlagPath));
    await killTaggedProcesses(wrapper.job.token);
    runGitCommand(repo.root, "config", "filter.slow.smudge", "cat");
    expect((await task.run("test -f test.sh && commit a; result")).ending).toBe("delivered");
    expect(listCheckoutPaths(task)).toHaveLength(1);
  });

  test("eight attempts start at once while main moves, each with its own worktree and slot", async () => {
    const repo = createTestRepo("greeter", createTempDirectory("it's é"));
    const tasks = Array.from({ length: 8 }, (_, index) => createTestTask(repo, `TK000${index + 1}-t`));
    const script = 'echo $ARC_SLOT > "$ARC_STATE_DIR/slot"; barrier all; commit a; result';
    const wrappers = tasks.map((task) => task.start(script));
    for (const index of [1, 2, 3]) repo.pushExternalCommit({ moved: String(index) });
    await Promise.all(tasks.map((task) => task.waitForBarrier("all")));
    for (const task of tasks) task.releaseBarrier("all");
    const records = await Promise.all(wrappers.map((wrapper) => wrapper.waitForResult()));
    expect(records.map(({ reason }) => reason)).toEqual(tasks.map(() => null));
    expect(new Set(records.map(({ worktree }) => worktree)).size).toBe(8);
    expect(tasks.map((task) => task.readStateFile("slot")).sort()).toEqual([..."12345678"]);
  });
});

describe("releasing a task", () => {
  test("saves the owner's later edits under a second ref, and removing the checkout preserves both", async () => {
    const repo = createTestRepo();
    const task = createTestTask(repo);
    const attemptResult = await task.run("commit a; echo worker > left");
    writeFiles(attemptResult.worktree, { left: "owner" });
    expect(await releaseWorktree(task)).toEqual({ saved_ref: `${attemptResult.saved_ref}.2` });
    const [checkout] = listCheckouts(task.hostPaths);
    expect(await removeCheckout(task.hostPaths, task.config, task.git, checkout)).toEqual({
      removed: true,
      saved_ref: null,
    });
    runGitCommand(repo.root, "gc", "-q", "--prune=now");
    const savedObjects = [`${task.branch}:a`, `${attemptResult.saved_ref}:left`, `${attemptResult.saved_ref}.2:left`];
    expect(savedObjects.map((name) => runGitCommand(repo.root, "show", name))).toEqual([
      "TK0001-a-1",
      "worker",
      "owner",
    ]);
    expect([existsSync(checkout.path), listCheckoutPaths(task)]).toEqual([false, []]);
  });

  test("saves the work of a killed wrapper, whose checkout cannot be removed while in use", async () => {
    const repo = createTestRepo();
    const task = createTestTask(repo);
    const wrapper = task.start("git checkout -q --detach; commit a; echo x > left; barrier end");
    await task.waitForBarrier("end");
    const [checkout] = listCheckouts(task.hostPaths);
    expect(checkout).toMatchObject({ pool: "work", task: task.id, inUse: true });
    expect((await removeCheckout(task.hostPaths, task.config, task.git, checkout)).removed).toBe(false);
    await wrapper.sendSignal("SIGKILL");
    const { saved_ref } = await releaseWorktree(task);
    expect(runGitCommand(repo.root, "diff", "--name-only", "main", saved_ref)).toBe("a\nleft");
  });

  test("copies a nested repository, which cannot be saved in a commit", async () => {
    const task = createTestTask(createTestRepo());
    await task.run("git init -q inner; cd inner; commit a; echo x > left");
    await releaseWorktree(task);
    expect(readFileSync(join(task.hostPaths.checkouts, "rescued/TK0001-a-1/inner/left"), "utf8")).toBe("x\n");
  });

  test.each([
    ["at delivery", "result"],
    ["after a failure", "true"],
  ])("%s keeps a copy of the small ignored files that the worker wrote", async (_, lastCommand) => {
    const repo = createTestRepo();
    repo.pushExternalCommit({ ".gitignore": "*.local\ndata/\nnode_modules\n" });
    writeFiles(repo.root, { "copied.local": "secret" });
    const checkouts = { copy: ["copied.local"], keep: ["kept.local"], setup: ["touch setup.local"] };
    const task = createTestTask(repo, "TK0001-a", { checkouts });
    const script = `mkdir data node_modules; echo rows > data/seed.csv; touch lib/notes.local kept.local node_modules/a
      head -c 5000000 /dev/zero > large.local; commit a; ${lastCommand}`;
    await task.run(script, { release_worktree: true });
    await releaseWorktree(task);
    await removeCheckout(task.hostPaths, task.config, task.git, listCheckouts(task.hostPaths)[0]);
    const directory = join(task.hostPaths.checkouts, "ignored/TK0001-a-1");
    expect(readdirSync(directory, { recursive: true }).sort()).toEqual([
      "data",
      "data/seed.csv",
      "lib",
      "lib/notes.local",
    ]);
    expect(readFileSync(join(directory, "data/seed.csv"), "utf8")).toBe("rows\n");
  });

  test("that has no worktree does not call git", async () => {
    const task = createTestTask(createTestRepo());
    expect(await releaseWorktree({ ...task, git: null })).toEqual({ saved_ref: null });
  });
});

describe("a worker's checkout", () => {
  test("gets the copied and kept files, which are neither committed nor dirty though git does not ignore them", async () => {
    const repo = createTestRepo();
    writeFiles(repo.root, { ".env": "KEY=1\n", "conf/[a] b.local": "x", "README.md": "the owner's edit" });
    const task = createTestTask(repo, "TK0001-a", {
      checkouts: { copy: [".env", "conf/*.local", "README.md", "absent"], keep: ["deps"], setup: ["touch deps"] },
    });
    expect((await task.run('cp .env "$ARC_STATE_DIR"; ls conf/* >&2 && commit a; result')).ending).toBe("delivered");
    expect([
      task.readStateFile(".env"),
      runGitCommand(repo.remote, "diff", "--name-only", "main", task.branch),
    ]).toEqual(["KEY=1", "a"]);

    writeFiles(repo.root, { ".env": "KEY=2\n" });
    const forcedAddAttempt = await task.run("git add -f .env; commit b; result");
    expect(forcedAddAttempt.reason).toMatch(/commits files from checkouts.copy: .env/);
    expect(runGitCommand(repo.root, "show", `${task.branch}:.env`)).toBe("KEY=2");

    rmSync(forcedAddAttempt.worktree, { recursive: true });
    expect((await task.run("commit c; result")).reason).toBe(forcedAddAttempt.reason);
    const pushedSha = repo.getRemoteTip(task.branch);
    expect((await task.run("git rm -q .env; commit d; result")).ending).toBe("delivered");
    expect(runGitCommand(repo.remote, "log", "--format=%P", "--name-only", `${pushedSha}..${task.branch}`)).toBe(
      `${pushedSha}\n\nb\nc\nd`,
    );
    expect(runGitCommand(repo.root, "rev-parse", task.branch)).toBe(repo.getRemoteTip(task.branch));
  });

  test("that is recreated does not push a file that an earlier attempt committed from a copied directory", async () => {
    const repo = createTestRepo();
    writeFiles(repo.root, { "secrets/key": "KEY=1\n" });
    const task = createTestTask(repo, "TK0001-a", { checkouts: { copy: ["secrets", "lib"] } });
    const { reason, worktree } = await task.run("git add -f secrets; commit lib/new; result");
    expect(reason).toMatch(/commits files from checkouts.copy: secrets\/key$/);
    rmSync(worktree, { recursive: true });
    expect((await task.run("commit a; result")).reason).toBe(reason);
    expect(repo.getRemoteTip(task.branch)).toBe(null);
  });

  test("whose copy step was interrupted receives the copies again, and commits none of them", async () => {
    const repo = createTestRepo();
    writeFiles(repo.root, { ".env": "KEY=1\n", "data/rows": "x" });
    execFileSync("mkfifo", [join(repo.root, "data/pipe")]);
    // The link resolves to a parent of the destination, so copying it fails.
    symlinkSync(dirname(repo.dir), join(repo.root, "endless"));
    const task = createTestTask(repo, "TK0001-a", { checkouts: { copy: [".env", "endless", "data"] } });
    expect((await task.run("result")).outcome).toBe("preparation");
    rmSync(join(repo.root, "endless"));
    expect((await task.run("test -e .env -a -e data/rows && commit a; result")).ending).toBe("delivered");
    expect(runGitCommand(repo.remote, "diff", "--name-only", "main", task.branch)).toBe("a");
  });

  test("whose setup fails ends the attempt on main, and is reported in the brief on the task's own files", async () => {
    const repo = createTestRepo();
    const failedAttempt = await createTestTask(repo, "TK0002-b", { checkouts: { setup: ["exit 4"] } }).run(
      "commit a; result",
    );
    expect(failedAttempt).toMatchObject({ ending: "failed", outcome: "preparation", spend: { micros: 0 } });
    expect(failedAttempt.reason).toContain("the setup command `exit 4` exited with 4");

    const task = createTestTask(repo, "TK0001-a", { checkouts: { setup: ["! grep . bad"] } });
    await task.run("commit bad 'a bad manifest'");
    expect((await task.run("true")).readFile("brief.md")).toMatch(
      /setup command .* exited with 1[\s\S]*a bad manifest/,
    );
  });

  test("runs its setup under the control-file guard", async () => {
    const task = createTestTask(createTestRepo(), "TK0001-a", {
      checkouts: { setup: ["git config core.hooksPath .husky"] },
    });
    const attemptResult = await task.run("commit a; result");
    expect(attemptResult).toMatchObject({
      ending: "control_files",
      reason: expect.stringMatching(/^a setup command changed/),
    });
  });

  test("runs the teardown after every lease, and after a crash with the slot that stayed reserved", async () => {
    const repo = createTestRepo();
    const teardownLogPath = join(repo.dir, "torn-down");
    const config = { checkouts: { teardown: ["false", `echo $ARC_SLOT >> '${teardownLogPath}'`] } };
    const task = createTestTask(repo, "TK0001-a", config);
    const wrapper = task.start("barrier end");
    await task.waitForBarrier("end");
    await killTaggedProcesses(wrapper.job.token);
    expect((await createTestTask(repo, "TK0002-b", config).run("commit b; result")).ending).toBe("delivered");
    for (const _ of [1, 2]) await recoverCrashedJob(wrapper.job, task.git);
    await task.run("exit 1");
    expect(readFileSync(teardownLogPath, "utf8")).toBe("2\n1\n1\n");
  });
});
