// Tests error handling and self-restart in process, so that each pass and each poll can be counted.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { SchedulerLoop } from "../../src/actions/daemon/scheduler-loop.ts";
import { openProject } from "../../src/store/project.ts";
import { tryAcquireLock } from "../../src/system/lock.ts";
import { ExecutableWatcher } from "../../src/system/self-restart.ts";
import { createTestProject } from "../support/project.ts";
import { createTempDirectory } from "../support/scratch.ts";

const neverAbortedSignal = new AbortController().signal;

async function openLoop(project) {
  const errors = [];
  const output = {
    writeOutputLines: () => {},
    writeErrorLines: (lines) => errors.push(...lines),
    flush: async () => {},
  };
  const loop = await SchedulerLoop.open(openProject(project.root), output, 1000, neverAbortedSignal);
  onTestFinished(() => loop.runAndClose(async () => {}));
  return { loop, errors };
}

test("a successful pass or a different error resets the consecutive error count", async () => {
  const project = createTestProject();
  const { loop, errors } = await openLoop(project);
  for (const concurrency of [0, 0, 1, 0, 0, -1, -1]) {
    project.configure({ limits: { concurrency } });
    await loop.tryRunPass();
  }
  expect(errors).toHaveLength(6);
  await expect(loop.tryRunPass()).rejects.toThrow("the same error 3 passes in a row");
});

test("after a failed restart, a lock that another loop acquired is an io error", async () => {
  const project = createTestProject();
  const { loop, errors } = await openLoop(project);
  const failingExec = () => {
    onTestFinished(tryAcquireLock(join(project.store, "runner.lock")).release);
    return new Error("cannot run it");
  };
  await expect(loop.restart({ exec: failingExec })).rejects.toMatchObject({
    kind: "io",
    message: expect.stringContaining("runner.lock"),
  });
  expect(errors).toEqual(["radian arc: cannot run it"]);
});

test("an executable that changes between two polls is reported by a later call", async () => {
  const path = join(createTempDirectory(), "radian");
  writeFileSync(path, "1", { mode: 0o755 });
  const argv = vi.spyOn(process, "argv", "get").mockReturnValue(["node", path]);
  const watcher = new ExecutableWatcher();
  argv.mockRestore();
  writeFileSync(path, "22");
  const firstPoll = watcher.wasReplaced(neverAbortedSignal);
  writeFileSync(path, "333");
  expect([
    await firstPoll,
    await watcher.wasReplaced(neverAbortedSignal),
    await watcher.wasReplaced(neverAbortedSignal),
  ]).toEqual([false, true, false]);
});
