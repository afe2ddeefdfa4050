import { existsSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { createTestRepo, runGitCommand } from "../support/repo.ts";
import { createTestTask } from "./support.ts";

const listHeadings = (brief) => brief.split("\n").filter((line) => line.startsWith("## "));
const HAND_OFF_HEADING = "## Where the previous attempt left off";

describe("the brief", () => {
  test("of a first attempt is the task's brief, then the standing instructions, on stdin", async () => {
    const task = createTestTask(createTestRepo());
    const attemptResult = await task.run('cat > "$ARC_STATE_DIR/stdin"', { worker_instructions: "Be brief.\n" });
    expect(attemptResult.readFile("brief.md")).toBe("The task's brief.\n\nBe brief.\n");
    expect(task.readStateFile("stdin")).toBe(attemptResult.readFile("brief.md").trim());
  });

  test("may be 1 MB, for a worker that never reads it", async () => {
    const attemptResult = await createTestTask(createTestRepo()).run("commit a; result", {
      brief: "x".repeat(2 ** 20),
    });
    expect(attemptResult.ending).toBe("delivered");
  });

  test("of a fresh attempt opens with the report, and the task's own commits and change", async () => {
    const repo = createTestRepo();
    const task = createTestTask(repo);
    const firstResult = await task.run("commit mine.txt; result");
    repo.pushExternalCommit({ "theirs.txt": "x" });
    const brief = (await task.run("result")).readFile("brief.md");
    expect(brief.startsWith(HAND_OFF_HEADING)).toBe(true);
    expect(brief).toMatch(/attempt TK0001-a-1:\n\n```\nreport of TK0001-a-1\n```/);
    expect(brief).toContain(`${firstResult.head_sha.slice(0, 7)} Write mine.txt`);
    expect(brief).toMatch(/mine.txt \| 1 \+/);
    expect(brief).not.toContain("theirs.txt");
    expect(brief).toMatch(/full history is on the branch.*Read the files rather than assume.*\n\nThe task's brief.\n$/);
  });

  test("truncates the report at 8,000 characters, and adds a note only if it did", async () => {
    const task = createTestTask(createTestRepo());
    const getBriefForReport = async (report) =>
      (await task.run("true", { attempt: 3, previous: { attempt_id: "TK0001-a-1", report } })).readFile("brief.md");
    expect(await getBriefForReport("😀".repeat(8000))).not.toContain("cut at");
    expect(await getBriefForReport(`${"😀".repeat(8000)}!`)).toContain(
      `\n${"😀".repeat(8000)}\n\`\`\`\n\n(The report was cut at 8,000`,
    );
  });

  test("of a resumed session has no hand-off, but still lists uncommitted work", async () => {
    const task = createTestTask(createTestRepo());
    const resumeOverrides = { session: { id: task.id, resume: true } };
    await task.run("commit a; result");
    expect((await task.run("touch left", resumeOverrides)).readFile("brief.md")).toBe("The task's brief.\n");
    expect(listHeadings((await task.run("true", resumeOverrides)).readFile("brief.md"))).toEqual([
      "## The state of the worktree",
    ]);
  });
});

describe("merge-main", () => {
  test("merges main only if it has new commits", async () => {
    const repo = createTestRepo();
    const task = createTestTask(repo);
    const firstResult = await task.run("commit a; result");
    expect((await task.run("result")).head_sha).toBe(firstResult.head_sha);
    const mainTip = repo.pushExternalCommit({ b: "b" });
    const attemptResult = await task.run("test -f b && result");
    expect(attemptResult).toMatchObject({ ending: "delivered", base_sha: mainTip });
    expect(runGitCommand(repo.remote, "log", "-1", "--format=%P", task.branch)).toBe(
      `${firstResult.head_sha} ${mainTip}`,
    );
  });

  test("does not run if the profile omits it", async () => {
    const repo = createTestRepo();
    const task = createTestTask(repo, "TK0001-a", { gate: { profiles: { default: { before_attempt: [] } } } });
    const firstResult = await task.run("commit a; result");
    repo.pushExternalCommit({ b: "b" });
    expect(await task.run("result")).toMatchObject({ head_sha: firstResult.head_sha, base_sha: firstResult.base_sha });
  });

  test("puts a conflict first in each brief until a worker resolves it", async () => {
    const repo = createTestRepo();
    const task = createTestTask(repo);
    await task.run("commit a mine; commit b mine; result");
    const mainTip = repo.pushExternalCommit({ a: "theirs\n", b: "theirs\n" });
    const secondResult = await task.run("echo half > a; git add a; result", {
      brief: "## Task",
      worker_instructions: "## Standing",
    });
    expect(listHeadings(secondResult.readFile("brief.md"))).toEqual([
      "## A conflict with main",
      HAND_OFF_HEADING,
      "## Task",
      "## Standing",
    ]);
    expect(secondResult.readFile("brief.md")).toContain("```\na\nb\n```");
    expect(secondResult.reason).toMatch(/conflicts: b$/);

    const thirdResult = await task.run("commit b both; result");
    expect(thirdResult.readFile("brief.md")).toMatch(/^## A conflict with main[^`]*```\nb\n```/);
    expect(thirdResult).toMatchObject({ ending: "delivered", base_sha: mainTip });
    expect(runGitCommand(repo.remote, "show", `${task.branch}:a`)).toBe("half");
  });

  test("a failed merge ends the attempt with git's message, and uncommitted changes are saved", async () => {
    const repo = createTestRepo();
    const task = createTestTask(repo);
    await task.run("commit a; echo x > left");
    repo.pushExternalCommit({ b: "b" });
    runGitCommand(repo.root, "config", "commit.gpgSign", "true");
    runGitCommand(repo.root, "config", "gpg.program", "false");
    const attemptResult = await task.run("result");
    expect(attemptResult).toMatchObject({ ending: "failed", outcome: "preparation" });
    expect(attemptResult.reason).toMatch(/gpg failed to sign/);
    expect(runGitCommand(repo.root, "show", "refs/arc/saved/TK0001-a-1:left")).toBe("x");
    runGitCommand(repo.root, "config", "commit.gpgSign", "false");
    const nextResult = await task.run("test -f b && result");
    expect([nextResult.ending, nextResult.readFile("brief.md")]).toEqual([
      "delivered",
      expect.stringContaining("saved/TK0001-a-1"),
    ]);
  });
});

describe("uncommitted changes", () => {
  const DIRTY_WORKTREE_SCRIPT = "commit a; echo edited > a; echo new > new";

  test("are saved once, are reapplied after a merge of main, and are listed in the brief", async () => {
    const repo = createTestRepo();
    const task = createTestTask(repo);
    const firstResult = await task.run(`${DIRTY_WORKTREE_SCRIPT}; touch "$ARC_GIT_DIR/index.lock"`);
    expect(firstResult.saved_ref).toBe("refs/arc/saved/TK0001-a-1");
    repo.pushExternalCommit({ b: "b" });
    const attemptResult = await task.run("test -f b && commit c; result");
    expect(attemptResult.readFile("brief.md")).toMatch(
      /uncommitted work.*refs\/arc\/saved\/TK0001-a-1`.\n\n```\na\nnew\n```/,
    );
    expect(["a", "new"].map((path) => runGitCommand(repo.remote, "show", `${task.branch}:${path}`))).toEqual([
      "edited",
      "new",
    ]);
    expect(runGitCommand(repo.root, "for-each-ref", "--format=%(refname)", "refs/arc/saved")).toBe(
      firstResult.saved_ref,
    );
  });

  test("that conflict with main are not reapplied, and the hand-off names their ref", async () => {
    const repo = createTestRepo();
    const task = createTestTask(repo);
    await task.run(DIRTY_WORKTREE_SCRIPT);
    repo.pushExternalCommit({ new: "theirs\n" });
    const attemptResult = await task.run("result");
    expect(attemptResult.ending).toBe("delivered");
    expect(attemptResult.readFile("brief.md")).toContain(
      "is not in the worktree: it is saved as `refs/arc/saved/TK0001-a-1`",
    );
  });

  test.each([
    ["a detached HEAD", "git checkout -q --detach; commit b kept"],
    ["a rebase", "commit b kept; GIT_SEQUENCE_EDITOR='sed -i.old s/pick/edit/' git rebase -qi HEAD~; echo x > c"],
    ["a hidden edit", "commit b old; git update-index --assume-unchanged b; echo kept > b"],
  ])("in %s are saved, and the next worker is on the branch", async (_, script) => {
    const repo = createTestRepo();
    const task = createTestTask(repo);
    const firstResult = await task.run(`commit a; ${script}`);
    expect(runGitCommand(repo.root, "show", `${firstResult.saved_ref}:b`)).toBe("kept");
    const attemptResult = await task.run("commit d; result");
    expect(attemptResult.ending).toBe("delivered");
    expect(attemptResult.readFile("brief.md")).toContain(firstResult.saved_ref);
  });

  test("in a deleted worktree directory do not block the task", async () => {
    const task = createTestTask(createTestRepo());
    rmSync((await task.run(DIRTY_WORKTREE_SCRIPT)).worktree, { recursive: true });
    expect((await task.run("test -f a && result")).ending).toBe("delivered");
  });

  test("in a worktree without a git directory are moved to the recovery directory", async () => {
    const repo = createTestRepo();
    const task = createTestTask(repo);
    await task.run(DIRTY_WORKTREE_SCRIPT);
    rmSync(join(repo.commonDir, "worktrees"), { recursive: true });
    const attemptResult = await task.run("result");
    expect(attemptResult.ending).toBe("delivered");
    expect(existsSync(join(attemptResult.worktree, "new"))).toBe(false);
    const recoveryDirectory = join(task.hostPaths.checkouts, "rescued");
    expect(readFileSync(join(recoveryDirectory, readdirSync(recoveryDirectory)[0], "new"), "utf8")).toBe("new\n");
  });
});
