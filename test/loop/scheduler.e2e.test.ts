import { setImmediate } from "node:timers/promises";
import { expect, test, vi } from "vitest";
import { createLoopContext } from "../../src/actions/daemon/launcher.ts";
import { Scheduler } from "../../src/loop/scheduler.ts";
import { openProject } from "../../src/store/project.ts";
import { createTestProject } from "../support/project.ts";

test("consecutive slow passes do not starve a landing", async () => {
  const project = openProject(createTestProject().root);
  const backlog = project.store.readBacklog();
  const readBacklogSpy = vi.spyOn(project.store, "readBacklog").mockImplementation(() => {
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 20);
    return backlog;
  });
  const scheduler = new Scheduler(
    createLoopContext(project, () => {}),
    { intervalMs: 1000 },
  );
  const iterationCount = 100;
  scheduler.backgroundOperations.startOperation("land", async () => {
    for (let iteration = 0; iteration < iterationCount; iteration++) await setImmediate();
  });
  while (scheduler.backgroundOperations.isBusy) await scheduler.runPass().then(() => setImmediate());
  await scheduler.close();
  expect(readBacklogSpy.mock.calls.length).toBeLessThan(iterationCount / 2);
});
