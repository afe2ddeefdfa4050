import { chmodSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { getFixturePath, runGitCommand, writeFiles } from "../support/repo.ts";
import { createSandboxScope, createStubProgram, runTestProgram } from "./support.ts";

/** Runs the example worker with a Codex stub that runs `script`, writes its last message, and exits with `code`. */
async function runExampleWorker({ repo, scope }, script, code = 0) {
  createStubProgram(
    "codex",
    `${script}; until [ "$1" = --output-last-message ]; do shift; done; echo 'said "so"' > "$2"; exit ${code}`,
  );
  const env = { ...process.env, ARC_TASK: "TK0001-a", ARC_WORKTREE: scope.worktree, ARC_STATE_DIR: repo.dir };
  const program = { kind: "command", argv: [getFixturePath("../examples/codex-worker.sh")] };
  return (await runTestProgram(program, { cwd: scope.worktree, env })).result;
}

test("the example commits what Codex changed, and reports its last message", async () => {
  const fixture = createSandboxScope();
  expect(await runExampleWorker(fixture, "touch new")).toMatchObject({ outcome: "completed", text: 'said "so"' });
  expect(runGitCommand(fixture.scope.worktree, "show", "--name-only", "--format=%s")).toBe("Work on TK0001-a\n\nnew");
});

test("the example prints a Result line when Codex or the commit fails", async () => {
  const fixture = createSandboxScope();
  expect(await runExampleWorker(fixture, "true", 3)).toMatchObject({
    outcome: "error",
    text: 'said "so"\n\ncodex exited with 3',
  });
  writeFiles(fixture.repo.commonDir, { "hooks/pre-commit": "#!/bin/sh\necho lint failed; exit 1\n" });
  chmodSync(join(fixture.repo.commonDir, "hooks/pre-commit"), 0o755);
  expect(await runExampleWorker(fixture, "touch new")).toMatchObject({
    outcome: "error",
    text: expect.stringContaining("lint failed"),
  });
});

test("the example commits a merge only if no conflict markers remain", async () => {
  const fixture = createSandboxScope();
  const { worktree } = fixture.scope;
  for (const directory of [fixture.repo.root, worktree]) {
    writeFiles(directory, { "README.md": `${directory}\n` });
    runGitCommand(directory, "commit", "-qam", "Change it");
  }
  expect(() => runGitCommand(worktree, "merge", "main")).toThrow();
  expect((await runExampleWorker(fixture, "true")).text).toContain("conflict marker");
  expect((await runExampleWorker(fixture, "echo both > README.md")).outcome).toBe("completed");
  expect(runGitCommand(worktree, "branch", "--merged")).toContain("main");
});
