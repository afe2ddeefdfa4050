import { expect, test } from "vitest";
import { createInverseCommit } from "../../src/actions/tasks/inverse-commit.ts";
import { openProject } from "../../src/store/project.ts";
import { createTestProject } from "../support/project.ts";
import { runGitCommand } from "../support/repo.ts";

test("the inverse of a task that the owner merged manually omits the owner's later commit", async () => {
  const project = createTestProject();
  const base_sha = project.getRemoteTip();
  const head_sha = project.pushExternalCommit({ "task.txt": "task\n" });
  const merged_sha = project.pushExternalCommit({ "owner.txt": "owner\n" });
  const task = { id: "TK0001-a", base_sha, head_sha, status: { name: "done.merged", merged_sha } };
  const invertTask = () => createInverseCommit(openProject(project.root), task, "main", "Revert a");
  const inverseSha = await invertTask();
  expect(runGitCommand(project.root, "diff", "--name-status", merged_sha, inverseSha)).toBe("D\ttask.txt");

  runGitCommand(project.root, "push", "-q", "origin", `${inverseSha}:refs/heads/main`);
  await expect(invertTask()).rejects.toThrow("main no longer has its change");
  runGitCommand(project.remote, "update-ref", "refs/heads/main", base_sha);
  await expect(invertTask()).rejects.toThrow("is not on main");
});
