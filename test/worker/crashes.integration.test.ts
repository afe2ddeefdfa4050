import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { listCheckouts, recoverCrashedJob } from "../../src/checkouts/index.ts";
import { createTestRepo, runGitCommand } from "../support/repo.ts";
import { createTempDirectory, waitUntil } from "../support/scratch.ts";
import { createTestTask } from "./support.ts";

/** Creates a `git` stub that hangs after completing its `callNumber`th mutating call. */
function createHangingGitStub(callNumber) {
  const binDirectory = createTempDirectory("bin");
  const script = `#!/bin/sh
    PATH='${process.env.PATH}'
    case " $* " in
      *" checkout "* | *" clean "* | *" read-tree "* | *" merge "* | *" update-ref "* | *" symbolic-ref HEAD "* | *" push "*)
        echo >> ${binDirectory}/calls
        if [ "$(wc -l < ${binDirectory}/calls)" -eq ${callNumber} ]; then git "$@"; touch ${binDirectory}/hung; exec sleep 600; fi
    esac
    exec git "$@"`;
  writeFileSync(join(binDirectory, "git"), script, { mode: 0o755 });
  return { path: `${binDirectory}:${process.env.PATH}`, hasHung: () => existsSync(join(binDirectory, "hung")) };
}

test.each([
  ["a first attempt", false],
  ["a later attempt, with uncommitted changes and a new commit on main", true],
])(
  "if the wrapper of %s is killed after any git step, the retry delivers without losing work",
  async (_, isLaterAttempt) => {
    onTestFinished(() => void vi.unstubAllEnvs());
    let step = 1;
    for (; ; step++) {
      const repo = createTestRepo();
      const task = createTestTask(repo);
      if (isLaterAttempt) {
        await task.run("commit earlier; echo x > left");
        repo.pushExternalCommit({ moved: "x" });
      }
      const { path, hasHung } = createHangingGitStub(step);
      vi.stubEnv("PATH", path);
      const wrapper = task.start("commit a; result", { release_worktree: true });
      vi.unstubAllEnvs();
      await waitUntil(() => hasHung() || existsSync(join(wrapper.job.dir, "attempt_finished.json")));
      if (!hasHung()) break;
      await wrapper.crash();
      await recoverCrashedJob(wrapper.job, task.git);

      const attemptResult = await task.run("commit b; result", { release_worktree: true });
      expect(attemptResult.reason, `step ${step}`).toBe(null);
      const files = runGitCommand(repo.remote, "diff", "--name-only", "main", task.branch).split("\n");
      expect(files.filter((name) => name !== "a" && name !== "left")).toEqual(
        isLaterAttempt ? ["b", "earlier"] : ["b"],
      );
      expect(files.includes("a")).toBe(existsSync(join(wrapper.job.dir, "execution.json")));
      if (isLaterAttempt && !files.includes("left"))
        expect(attemptResult.readFile("brief.md")).toContain("refs/arc/saved/TK0001-a-1");
      expect(listCheckouts(task.hostPaths)).toMatchObject([{ task: null, inUse: false }]);
    }
    expect(step).toBeGreaterThan(2);
  },
);
