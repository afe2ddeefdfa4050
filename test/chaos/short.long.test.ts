import { expect, test } from "vitest";
import { isLinux } from "../../src/system/native.ts";
import { createTempDirectory } from "../support/scratch.ts";
import { runChaos } from "./run.ts";

test.runIf(isLinux)(
  "a short run with kills, reboots, outages and cancels violates no invariant",
  { timeout: 500_000 },
  async () => {
    const options = {
      seed: 1,
      tasks: 12,
      concurrency: 4,
      kills: 24,
      worker: "command",
      style: "merge",
      backend: "auto",
    };
    const { violations, eventCounts } = await runChaos(createTempDirectory("chaos"), options);
    expect(violations).toEqual([]);
    const killCounts = Object.entries(eventCounts).filter(([event]) => event.startsWith("kill "));
    expect(killCounts.reduce((sum, [, count]) => sum + count, 0)).toBe(options.kills);
  },
);
