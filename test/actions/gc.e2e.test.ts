import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { collectGarbage } from "../../src/actions/gc/collect-garbage.ts";
import { initializeProject } from "../../src/actions/init/initialize.ts";
import { listSessionRoots } from "../../src/agents/catalog.ts";
import { getMirrorPaths } from "../../src/git/index.ts";
import { getHostPaths, locateProject } from "../../src/store/project.ts";
import { tryAcquireLock } from "../../src/system/lock.ts";
import { openGitBackend } from "../git/support.ts";
import { testWithNewGit } from "../support/prerequisites.ts";
import { createTestProject } from "../support/project.ts";
import { createTestRepo, runGitCommand, writeFiles } from "../support/repo.ts";
import { waitUntil } from "../support/scratch.ts";

async function runGc({ root }, options = {}) {
  const lines = [];
  await collectGarbage(locateProject(root), { olderThan: 7, ...options }, ({ action, kind, name }) =>
    lines.push(`${action} ${kind} ${name}`),
  );
  return lines;
}

function getCheckoutsDirectory({ root }) {
  const project = locateProject(root);
  return getHostPaths(project, project.store.readConfig().config).checkouts;
}

const listRefs = (repo, prefix = "refs") =>
  runGitCommand(repo, "for-each-ref", "--format=%(refname:short)", prefix).split("\n").filter(Boolean);
const snapshotProject = (project) => [
  project.readStoreFiles(),
  runGitCommand(project.root, "for-each-ref"),
  runGitCommand(project.root, "worktree", "list"),
  runGitCommand(project.remote, "for-each-ref"),
];

/** Modifies one file and adds another in the worktree of task `id`, without committing. */
function editWorktree(project, id) {
  writeFiles(project.showItem(id).worktree, { "README.md": "edited", "new.txt": "new" });
}

describe("gc", () => {
  test("removes the mirror unless a job holds it, and the agents' sessions once they are old", async () => {
    const project = createTestProject();
    const { commonDir } = locateProject(project.root).repository;
    const mirror = getMirrorPaths(commonDir);
    const sessionPath = join(listSessionRoots(commonDir)[0], "exec");
    writeFiles(mirror.gitDir, { "state.json": "{}" });
    writeFiles(sessionPath, { "projects/session.jsonl": "" });
    const listRemainingPaths = () => [mirror.gitDir, sessionPath].filter(existsSync);

    const lock = tryAcquireLock(mirror.lock);
    await runGc(project);
    expect(listRemainingPaths()).toEqual([mirror.gitDir, sessionPath]);
    lock.release();
    await runGc(project, { olderThan: -1 });
    expect(listRemainingPaths()).toEqual([]);
  });

  test("removes the data of merged tasks, and keeps unmerged commits", async () => {
    const project = createTestProject();
    const { root, remote } = project;
    const [, taskIdA, taskIdB, taskIdC] = project.createConfirmedPlan({
      a: "echo a > a.txt; echo s > $ARC_STATE_DIR/s",
      b: null,
      c: null,
    });
    project.runUntilIdle();
    // Recreate the branches as if their cleanup had failed. Branch b has an extra commit, and branch c is checked out.
    for (const id of [taskIdA, taskIdB, taskIdC])
      runGitCommand(root, "branch", `work/${id}`, project.readTaskRecord(id).head_sha);
    runGitCommand(root, "push", "-q", "origin", `work/${taskIdA}`, `work/${taskIdB}`);
    const extraCommit = project.pushExternalCommit({ "later.txt": "x" }, `work/${taskIdB}`);
    runGitCommand(root, "fetch", "-q", "origin", `work/${taskIdB}:work/${taskIdB}`);
    runGitCommand(root, "worktree", "add", "-q", join(project.dir, "mine"), `work/${taskIdC}`);
    runGitCommand(root, "update-ref", "refs/arc/fetched/old", project.readTaskRecord(taskIdA).base_sha);
    runGitCommand(root, "update-ref", "refs/arc/fetched/unmerged", extraCommit);
    runGitCommand(root, "update-ref", "refs/arc/saved/old-1", extraCommit);
    writeFiles(getCheckoutsDirectory(project), { "rescued/x/file": "x" });

    const initialSnapshot = snapshotProject(project);
    const dryRunItems = await runGc(project, { dryRun: true });
    expect(snapshotProject(project)).toEqual(initialSnapshot);
    expect(await runGc(project)).toEqual(dryRunItems);
    expect(dryRunItems).toContain(`kept folder ${getCheckoutsDirectory(project)}/rescued`);
    expect(listRefs(root, "refs/heads/work")).toEqual([`work/${taskIdB}`, `work/${taskIdC}`]);
    expect(listRefs(remote)).toEqual(["main", `work/${taskIdB}`]);
    expect(listRefs(root, "refs/arc")).toEqual(expect.arrayContaining(["arc/fetched/unmerged", "arc/saved/old-1"]));
    expect(listRefs(root, "refs/arc")).not.toContain("arc/fetched/old");
    expect(runGitCommand(root, "worktree", "list").split("\n")).toHaveLength(2);
    expect(readdirSync(join(getCheckoutsDirectory(project), "state"))).toEqual([]);

    const log = join(project.getAttemptDirectory(taskIdA), "result.jsonl");
    expect(existsSync(log)).toBe(true);
    const taskView = project.showItem(taskIdA);
    const reviewsDirectory = join(project.store, "state/reviews");
    writeFiles(reviewsDirectory, { [`${taskIdA}.comments.json`]: "[]", [`${taskIdA}.range.json`]: "{}" });
    expect(await runGc(project, { dryRun: true })).not.toContain(`removed review ${taskIdA}`);
    expect(await runGc(project, { olderThan: 0 })).toContain(`removed review ${taskIdA}`);
    expect(readdirSync(reviewsDirectory)).toEqual([]);
    expect([existsSync(log), readdirSync(join(project.store, "runs/trains"))]).toEqual([false, []]);
    expect(project.showItem(taskIdA).attempts).toEqual(taskView.attempts);

    // After main is rewound, only branch a contains that task's commits.
    runGitCommand(root, "branch", `work/${taskIdA}`, project.readTaskRecord(taskIdA).head_sha);
    runGitCommand(remote, "update-ref", "refs/heads/main", project.readTaskRecord(taskIdA).base_sha);
    expect(await runGc(project)).toContain(`kept branch work/${taskIdA}`);
  });

  test("packs loose objects, and keeps the unreachable ones", async () => {
    const project = createTestProject();
    const paths = Array.from({ length: 300 }, (_, index) => join(project.dir, "blobs", String(index)));
    writeFiles("/", Object.fromEntries(paths.map((path) => [path, path])));
    const [blobId] = runGitCommand(project.root, "hash-object", "-w", ...paths).split("\n");
    const dryRunItems = await runGc(project, { dryRun: true });
    expect(dryRunItems).toEqual([expect.stringMatching(/^packed objects 3\d\d loose objects$/)]);
    expect(await runGc(project)).toEqual(dryRunItems);
    expect(runGitCommand(project.root, "count-objects")).toMatch(/^0 objects/);
    expect(runGitCommand(project.root, "cat-file", "blob", blobId)).toBe(paths[0]);
    expect(await runGc(project)).toEqual([]);
  });

  test("keeps the data of open tasks while a loop runs, and rejects --all", async () => {
    const project = createTestProject();
    const [startedSignal, resumeSignal] = [project.createSignalFile("began"), project.createSignalFile("go")];
    const [, id] = project.createConfirmedPlan({
      a: `echo a > a.txt; ${startedSignal.touchCommand}; ${resumeSignal.waitCommand}`,
    });
    const loop = project.spawn(["serve"]);
    await waitUntil(startedSignal.exists);
    expect((await runGc(project, { olderThan: 0 })).filter((line) => !line.startsWith("kept"))).toEqual([]);
    await expect(runGc(project, { all: true })).rejects.toThrow(/a loop is running/);
    loop.child.kill();
    await loop.exited;
    await expect(runGc(project, { all: true })).rejects.toThrow(/a job is running/);
    resumeSignal.create();
    project.runUntilIdle();
    expect(project.getTaskState(id)).toBe("done.merged");
  });

  test("saves the edits of a failed task before removing its checkout", async () => {
    const project = createTestProject({
      limits: { max_attempts: 1 },
      worker: { command: ["sh", "-c", "echo half > half.txt"] },
    });
    const [, id] = project.createConfirmedPlan({ a: null });
    project.runUntilIdle();
    await runGc(project);
    expect(runGitCommand(project.root, "worktree", "list").split("\n")).toHaveLength(1);
    expect(runGitCommand(project.root, "show", `${project.readTaskRecord(id).saved_ref}:half.txt`)).toBe("half");
  });

  test("keeps a checkout whose edits cannot be saved, reports the error, and continues", async () => {
    const project = createTestProject({
      limits: { max_attempts: 1 },
      worker: { command: ["sh", "-c", "echo half > $ARC_TASK.txt"] },
    });
    const [, taskIdA, taskIdB] = project.createConfirmedPlan({ a: null, b: null });
    project.runUntilIdle();
    const [firstTask, secondTask] = [taskIdA, taskIdB]
      .map(project.showItem)
      .sort((leftTask, rightTask) => leftTask.worktree.localeCompare(rightTask.worktree));
    runGitCommand(project.root, "config", "filter.broken.clean", "false");
    runGitCommand(project.root, "config", "filter.broken.required", "true");
    writeFiles(firstTask.worktree, { ".gitattributes": "*.txt filter=broken" });
    expect(project.runArcExpectingSuccess(["gc"])).toMatch(
      new RegExp(`^kept +checkout +${firstTask.worktree} \\(.*broken`, "m"),
    );
    expect(readFileSync(join(firstTask.worktree, `${firstTask.id}.txt`), "utf8")).toBe("half\n");
    expect(existsSync(secondTask.worktree)).toBe(false);
  });

  test("moves the files of an interrupted import to orphans/, even if the remote is unreachable", async () => {
    const project = createTestProject();
    const [keptPlan, deletedPlan] = [project.addPlan("kept"), project.addPlan("lost")];
    project.addTask(deletedPlan, "orphan");
    rmSync(join(project.store, `state/plans/${deletedPlan}.json`));
    rmSync(project.remote, { recursive: true });
    expect(await runGc(project)).toEqual([expect.stringMatching(/^moved orphans/), "kept branches on origin"]);
    const remainingFiles = ["plans", "tasks", "state/tasks"].flatMap((directory) =>
      readdirSync(join(project.store, directory)),
    );
    expect(remainingFiles).toEqual([`${keptPlan}.md`]);
    expect(readdirSync(join(project.store, "orphans"), { recursive: true })).toHaveLength(4);
  });
});

describe("gc --all", () => {
  testWithNewGit("removes all refs from a reftable repository", () => {
    const project = createTestProject();
    runGitCommand(project.root, "refs", "migrate", "--ref-format=reftable");
    project.createConfirmedPlan({ a: null });
    project.runUntilIdle();
    project.runArcExpectingSuccess(["gc", "--all"]);
    expect([listRefs(project.root, "refs/arc"), existsSync(join(project.root, ".radian"))]).toEqual([[], false]);
  });

  test("lists unmerged work first, keeps it on branches, and removes everything else", () => {
    const project = createTestProject();
    const { root } = project;
    const [, id] = project.createConfirmedPlan({ a: null }, "run");
    project.runUntilIdle();
    editWorktree(project, id);
    const checkouts = getCheckoutsDirectory(project);
    const initialSnapshot = snapshotProject(project);
    expect(project.runArcExpectingSuccess(["gc", "--all", "--dry-run"])).toMatch(/would save +edits/);
    expect(snapshotProject(project)).toEqual(initialSnapshot);

    const output = project.runArcExpectingSuccess(["gc", "--all"]);
    expect(output).toMatch(/^unmerged +task +TK0001-a \(review.awaiting_human\)\n/);
    expect(output).toMatch(/saved +branch +saved-TK0001-a-1 /);
    const [, backupDirectory] = /^saved +plans +(\S+) \(1 plan, 1 task and the config\)$/m.exec(output);
    for (const path of ["plans/PL0001-plan.md", `tasks/${id}.md`, `state/tasks/${id}.json`, "config.toml"])
      expect(readFileSync(join(backupDirectory, path), "utf8")).toBe(initialSnapshot[0][join(project.store, path)]);
    expect(output.match(/kept +branch +work\/TK0001-a \(/g)).toHaveLength(1);
    expect(listRefs(root, "refs/heads")).toEqual(["main", "saved-TK0001-a-1", "work/TK0001-a"]);
    expect(
      ["a.txt", "README.md", "new.txt"].map((file) => runGitCommand(root, "show", `saved-TK0001-a-1:${file}`)),
    ).toEqual(["a", "edited", "new"]);
    expect(listRefs(root, "refs/arc")).toEqual([]);
    const arcPaths = [checkouts, join(root, ".radian"), join(root, ".git/worktrees"), join(root, ".git/arc")];
    expect(arcPaths.filter((path) => existsSync(path))).toEqual([]);
    expect(runGitCommand(root, "status", "--porcelain", "--ignored")).toBe("");
  });

  test("backs up merged work that exists only in the local remote", async () => {
    const repo = createTestRepo();
    runGitCommand(repo.root, "remote", "remove", "origin");
    const { localRemotePath: localRemote } = await initializeProject(repo.root, {});
    const project = createTestProject({ repository: { remote: "arc" } }, repo);
    project.createConfirmedPlan({ a: null });
    project.runUntilIdle();
    runGitCommand(repo.root, "branch", "passing-thought", "arc/main");
    const head = runGitCommand(repo.root, "rev-parse", "main");
    expect(await runGc(project, { all: true })).toContain("saved branch saved-main");
    expect(runGitCommand(repo.root, "show", "saved-main:a.txt")).toBe("a");
    expect([
      runGitCommand(repo.root, "rev-parse", "main"),
      runGitCommand(repo.root, "remote"),
      existsSync(localRemote),
    ]).toEqual([head, "", false]);
  });

  test("keeps the commits of a `radian exec` that have not been imported", async () => {
    const project = createTestProject();
    const { root, commonDir } = project;
    const privateDir = await openGitBackend(root, "auto").privateDirs.openStandaloneGitDir(
      { path: root, gitDir: commonDir },
      { objectDirectories: [join(commonDir, "objects")], writeNotice() {} },
    );
    runGitCommand(root, `--git-dir=${privateDir.path}`, "commit", "-qm", "agent", "--allow-empty");
    expect(await runGc(project, { all: true })).toContain(`kept folder ${join(privateDir.path, "../..")}`);
    await privateDir[Symbol.asyncDispose]();
    expect(runGitCommand(root, "log", "-1", "--format=%s")).toBe("agent");
  });

  test("fails while a fleet runner uses the clone", async () => {
    const project = createTestProject();
    const lock = tryAcquireLock(join(project.store, "fleet/runner.lock"));
    await expect(runGc(project, { all: true }).finally(lock.release)).rejects.toThrow(/a runner holds/);
    expect(existsSync(join(project.store, "config.toml"))).toBe(true);
  });

  test("keeps a committed config and the files of a checkout with a corrupt record", async () => {
    const repo = createTestRepo();
    repo.pushExternalCommit({ ".radian/arc/config.toml": "" });
    runGitCommand(repo.root, "pull", "-q");
    const { project: initializedProject } = await initializeProject(repo.root, {});
    const project = { ...repo, store: initializedProject.store.paths.root };
    const checkouts = getCheckoutsDirectory(project);
    writeFiles(checkouts, { "work/1/notes.txt": "notes" });
    writeFileSync(join(checkouts, "work/1.json"), "");
    await runGc(project, { all: true });
    expect(runGitCommand(project.root, "status", "--porcelain", "--ignored")).toBe("");
    expect(readdirSync(project.store)).toEqual(["config.toml"]);
    const [directory] = readdirSync(join(checkouts, "rescued"));
    expect(readFileSync(join(checkouts, "rescued", directory, "notes.txt"), "utf8")).toBe("notes");
  });
});
