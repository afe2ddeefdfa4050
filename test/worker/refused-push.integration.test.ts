import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { createTestRepo, runGitCommand } from "../support/repo.ts";
import { createTestTask } from "./support.ts";

/** Creates a task whose remote refuses any new object that contains `TOKEN`. */
function createTaskWithScanningRemote() {
  const repo = createTestRepo();
  const hook = `#!/bin/sh
read old new ref
if git rev-list --objects $new --not --all | cut -d' ' -f1 | git cat-file --batch | grep -aq TOKEN; then
  echo "push declined: it contains a secret"; exit 1
fi
`;
  writeFileSync(join(repo.remote, "hooks", "pre-receive"), hook, { mode: 0o755 });
  return { repo, task: createTestTask(repo) };
}

describe("a push that the remote refuses", () => {
  test("is rewritten after a rework deletes the file, with the messages and the old tip kept", async () => {
    const { repo, task } = createTaskWithScanningRemote();
    const firstResult = await task.run("commit key TOKEN; commit code; result");
    expect(firstResult).toMatchObject({ ending: "branch", reason: expect.stringContaining("contains a secret") });
    expect(runGitCommand(repo.root, "log", "-2", "--format=%s", task.branch)).toBe("Write code\nWrite key");
    const { ending, head_sha, saved_ref } = await task.run("git rm -q key; git commit -qsm Delete; result");
    expect([ending, repo.getRemoteTip(task.branch)]).toEqual(["delivered", head_sha]);
    expect(runGitCommand(repo.root, "log", "-1", "--format=%B", head_sha)).toMatch(/Write code.*\nSigned-off-by: /s);
    expect(runGitCommand(repo.root, "show", `${saved_ref}~:key`)).toBe("TOKEN");
    expect(runGitCommand(repo.root, "diff", saved_ref, task.branch)).toBe("");
  });

  test("keeps the pushed commits, when a later attempt adds and removes a secret in one file", async () => {
    const { repo, task } = createTaskWithScanningRemote();
    const pushedSha = (await task.run("commit config; result")).head_sha;
    const { ending, head_sha } = await task.run("commit config TOKEN; commit config redacted; result");
    expect([ending, runGitCommand(repo.remote, "log", "-1", "--format=%P", head_sha)]).toEqual([
      "delivered",
      pushedSha,
    ]);
  });

  test("omits the messages if one of them contains the secret", async () => {
    const { repo, task } = createTaskWithScanningRemote();
    const { ending, head_sha } = await task.run("echo a > a; git add a; git commit -qsm 'Use TOKEN'; result");
    expect(ending).toBe("delivered");
    expect(runGitCommand(repo.remote, "log", "-1", "--format=%B", head_sha)).toMatch(
      /^TK0001-a: A title\n\nSigned-off/,
    );
  });
});

test("a rework note is ignored unless the tree changes by more than a merge of main", async () => {
  const repo = createTestRepo();
  const task = createTestTask(repo);
  const overrides = { note_head_sha: (await task.run("commit a; result")).head_sha };
  const isIgnored = async (script) => (await task.run(`${script}; result`, overrides)).is_note_ignored ?? false;
  expect(await isIgnored("commit b; git revert --no-edit HEAD >&2")).toBe(true);
  repo.pushExternalCommit({ other: "other\n" });
  expect(await isIgnored("git commit -q --allow-empty -m Done")).toBe(true);
  expect(await isIgnored("commit a")).toBe(false);
});

test("a task does not start while main lacks the commit of a dependency, or has its git revert", async () => {
  const repo = createTestRepo();
  const runAfterCommit = (id, commit) =>
    createTestTask(repo, id).run("commit a; result", { after: [{ task: "TK0009-z", commit }] });
  const missingSha = repo.pushExternalCommit({ side: "side\n" }, "side", "main");
  expect((await runAfterCommit("TK0001-a", missingSha)).reason).toContain("TK0009-z, whose work is not on main");
  const landedSha = repo.pushExternalCommit({ work: "work\n" });
  const revertMainTip = () => {
    for (const command of ["pull -q --ff-only origin main", "revert --no-edit HEAD", "push -q origin main"])
      runGitCommand(repo.root, ...command.split(" "));
  };
  revertMainTip();
  expect((await runAfterCommit("TK0002-b", landedSha)).reason).toContain("TK0009-z, whose work is not on main");
  revertMainTip();
  expect((await runAfterCommit("TK0003-c", landedSha)).ending).toBe("delivered");
});
