import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { listFilesOnMain } from "../faults/support.ts";
import { describeWithPrograms } from "../support/prerequisites.ts";
import { createTestFleet } from "./support.ts";

describeWithPrograms(["redis-server"], "a revert on a fleet", () => {
  it("sends the inverse commit to the runner, and runs no worker", async () => {
    const fleet = await createTestFleet();
    await fleet.startReadyRunner("one");
    const [, id] = fleet.createConfirmedPlan({ a: null });
    await fleet.runUntilIdle();
    const command = fleet.spawn(["revert", id]);
    expect(await command.exited, command.stdout + command.stderr).toBe(0);
    expect(listFilesOnMain(fleet)).not.toContain("a.txt");
    expect(existsSync(join(fleet.getAttemptDirectory("TK0002-revert-a"), "execution.json"))).toBe(false);
  });
});
