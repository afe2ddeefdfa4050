import { writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { createStore } from "../../src/store/initialization.ts";
import { Store } from "../../src/store/store.ts";
import { waitForStoreCondition } from "../../src/store/watch.ts";
import { createTempDirectory } from "../support/scratch.ts";

test("a wait checks its condition once for a burst of 3,000 changes, not once for each", async () => {
  const store = new Store(`${createTempDirectory()}/arc`);
  createStore(store.paths);
  const controller = new AbortController();
  let checkCount = 0;
  const completion = waitForStoreCondition(store.paths, controller.signal, () => {
    // As the timer of a timeout would, this runs only after Node has delivered all pending events.
    if (++checkCount === 2) setImmediate(() => controller.abort());
    return false;
  });
  for (let number = 1000; number < 4000; number++) writeFileSync(store.paths.getRecordPath(`TK${number}-t`), "");
  await completion;
  expect(checkCount).toBeGreaterThanOrEqual(2);
  expect(checkCount).toBeLessThan(5);
});
