import { readFileSync, renameSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { rewriteStoreFile } from "../cli/support.ts";
import { createTestProject, runArcInDirectory } from "../support/project.ts";
import { createTestRepo, runGitCommand } from "../support/repo.ts";
import { createTempDirectory } from "../support/scratch.ts";
import { countLandingCommits, createPlanInProcess, listFilesOnMain, SERVE_UNTIL_IDLE_ARGS } from "./support.ts";

const ESC = "\u001b";

test("titles and paths with spaces, quotes, non-ASCII characters and shell syntax are treated literally", async () => {
  const repo = createTestRepo("greeter", join(createTempDirectory(), `l'été "à" $(x) [1]`));
  const project = createTestProject({ checkouts: { dir: "../check outs" }, integration: { style: "squash" } }, repo);
  const titles = ["修复登录", "a..b", "-f", "$(touch pwned)", "# HEAD@{1}.lock"];
  const script = `touch -- "$ARC_TASK é 'q'" "-$ARC_TASK" ":(top)$ARC_TASK" "$(printf "$ARC_TASK\\nline")"`;
  const id = project.addPlan();
  for (const title of titles)
    project.runArcExpectingSuccess(["add", "task", "--plan", id, `--title=${title}`], { input: `run: ${script}` });
  project.runArcExpectingSuccess(["confirm", id]);
  project.runArcExpectingSuccess(["auto", id, "merge"]);
  project.runUntilIdle();
  const subjects = runGitCommand(project.remote, "log", "--format=%s", "main").split("\n").slice(0, -1);
  expect(subjects.map((subject) => subject.replace(/^TK\S+ /, "")).sort()).toEqual(titles.toSorted());
  expect(listFilesOnMain(project).filter((path) => path.includes("TK000"))).toHaveLength(4 * titles.length);
  expect(readFileSync(join(project.store, "loop.log"), "utf8")).not.toMatch(/failed|radian arc:/);
});

test("a file whose name is not UTF-8 is saved when uncommitted, and lands when committed", async () => {
  const project = createTestProject();
  const [id] = await createPlanInProcess(
    project,
    { a: `[ $ARC_ATTEMPT != TK0001-a-1 ] || { echo kept > "$(printf 'caf\\351')"; exit; }` },
    "off",
  );
  expect(project.runArc(["start", id]).code).toBe(3);
  expect(runGitCommand(project.root, "ls-tree", project.showItem(id).saved_ref)).toContain('"caf\\351"');
  project.pushExternalCommit({ moved: "x" });
  project.runArcExpectingSuccess(["start", id]);
  project.runArcExpectingSuccess(["merge", id]);
  expect(runGitCommand(project.remote, "ls-tree", "main")).toContain('"caf\\351"');
});

test("a shallow clone lands on an updated master, at a remote not named origin, from a linked worktree", async () => {
  const repo = createTestRepo();
  repo.pushExternalCommit({ older: "x" });
  runGitCommand(repo.remote, "branch", "-m", "main", "master");
  const [root, linkedWorktree] = [join(repo.dir, "shallow"), join(repo.dir, "linked")];
  runGitCommand(repo.dir, "clone", "-q", "--depth=1", "--origin=upstream", `file://${repo.remote}`, root);
  runGitCommand(root, "worktree", "add", "-q", linkedWorktree);
  const project = createTestProject({ repository: { remote: "upstream", main_branch: "master" } }, { ...repo, root });
  const ids = await createPlanInProcess(project, { a: null, b: null });
  repo.pushExternalCommit({ newer: "x" }, "master");
  expect(runArcInDirectory(linkedWorktree, SERVE_UNTIL_IDLE_ARGS, { env: { ARC_MARK: project.processTag } }).code).toBe(
    0,
  );
  expect(ids.map(project.getTaskState)).toEqual(["done.merged", "done.merged"]);
});

test("a task lands with a separate git directory, and tags named like main and like the task's branch", async () => {
  const repo = createTestRepo();
  runGitCommand(repo.root, "init", "-q", "--separate-git-dir", join(repo.dir, "elsewhere.git"));
  for (const tag of ["main", "work/TK0001-a"]) runGitCommand(repo.root, "tag", tag, "refs/heads/main");
  runGitCommand(repo.root, "push", "-q", "--tags");
  const project = createTestProject({}, repo);
  const [id] = await createPlanInProcess(project, { a: null });
  project.runUntilIdle();
  expect(project.showItem(id).merged_sha).toBe(project.getRemoteTip());
  expect(runGitCommand(project.remote, "tag")).toBe("main\nwork/TK0001-a");
});

test("a repository that is moved between two attempts keeps the task's commits", async () => {
  const repo = createTestRepo();
  const originalProject = createTestProject({}, repo);
  const script = "git cat-file -e HEAD:first || { touch first; git add -A; git commit -qm first; exit; }; touch second";
  const [id] = await createPlanInProcess(originalProject, { a: script }, "off");
  expect(originalProject.runArc(["start", id]).code).toBe(3);
  const root = join(repo.dir, "moved");
  renameSync(repo.root, root);
  const movedProject = createTestProject({}, { ...repo, root });
  movedProject.runArcExpectingSuccess(["start", id]);
  movedProject.runArcExpectingSuccess(["merge", id]);
  expect(listFilesOnMain(movedProject)).toEqual(expect.arrayContaining(["first", "second"]));
});

test("escape sequences in a file name, a test log and a remote's rejection are sanitized in the output", async () => {
  const project = createTestProject({ gate: { auto_rework: [] } });
  const printEscapesCommand = "printf '\\033]0;title\\007\\033[2J'";
  writeFileSync(
    join(project.remote, "hooks/update"),
    `#!/bin/sh\ncase $1 in *-c) ${printEscapesCommand}; exit 1; esac\n`,
    {
      mode: 0o755,
    },
  );
  const ids = await createPlanInProcess(project, {
    a: `touch a; git add a; git commit -qm a; touch "$(${printEscapesCommand})"; git() { :; }`,
    b: `echo "${printEscapesCommand.replaceAll("\\", "\\\\\\\\")}; false" > uses/escapes.sh`,
    c: null,
  });
  const outputs = [
    project.runUntilIdle(),
    project.runArcExpectingSuccess(["list"]),
    project.runArcExpectingSuccess(["logs", ids[1]]),
    project.runArcExpectingSuccess(["diff", ids[0]]),
  ];
  const details = ids.map((id) => project.runArcExpectingSuccess(["show", id]));
  // Newer git versions already replace the remote's escape characters with caret notation.
  for (const detail of details) expect(detail).toMatch(/(␛|\^\[)\]0;title/);
  expect([...outputs, ...details, readFileSync(join(project.store, "loop.log"), "utf8")].join()).not.toContain(ESC);
});

test("a config, a brief and worker instructions may contain CRLF, a BOM and blank lines", async () => {
  const project = createTestProject();
  const toWindowsText = (text) => `\ufeff\r\n${text.replaceAll("\n", "\r\n")}\r\n\r\n`;
  const [id] = await createPlanInProcess(project, { a: null });
  for (const file of ["config.toml", `tasks/${id}.md`]) rewriteStoreFile(project, file, toWindowsText);
  writeFileSync(join(project.store, "worker-brief.md"), toWindowsText("run: touch standing\n"));
  project.runUntilIdle();
  expect(listFilesOnMain(project)).toEqual(expect.arrayContaining(["a.txt", "standing"]));
  expect(project.readAttemptFile(id, "brief.md")).not.toMatch(/[\r\ufeff]/);
});

test("a config may be a symlink, editor backup files are ignored, and a UTF-16 config is rejected with its file name", async () => {
  const project = createTestProject();
  const [id] = await createPlanInProcess(project, { a: null });
  const [configPath, symlinkTarget] = [join(project.store, "config.toml"), join(project.dir, "dotfile.toml")];
  renameSync(configPath, symlinkTarget);
  symlinkSync(symlinkTarget, configPath);
  for (const name of [
    `tasks/${id}.md~`,
    `tasks/.${id}.md.swp`,
    `state/tasks/${id} (copy).json`,
    "state/tasks/.DS_Store",
  ])
    writeFileSync(join(project.store, name), "\0");
  expect(project.runUntilIdle()).not.toContain("skipped");
  expect(countLandingCommits(project, id)).toBe(1);
  writeFileSync(symlinkTarget, `\ufeff${readFileSync(symlinkTarget, "utf8")}`, "utf16le");
  expect(project.runArc(["run"])).toMatchObject({ code: 3, stderr: expect.stringMatching(/config\.toml.*UTF-8/s) });
});
