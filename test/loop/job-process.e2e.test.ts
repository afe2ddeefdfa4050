import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { identifyProcess, isProcessAlive } from "../../src/system/process-table.ts";
import { createTestProject } from "../support/project.ts";
import { waitUntil } from "../support/scratch.ts";

const readWrapperIdentity = (project, id) => JSON.parse(project.readAttemptFile(id, "identity.json"));

test("a wrapper process is reused, and each worker has only the process tag of its own job", () => {
  const project = createTestProject();
  const buildScript = (name) => `echo "$ARC_MARK" > ${name}.txt; echo "$ARC_MARK" > ${project.dir}/${name}`;
  const chain = {
    a: buildScript("a"),
    b: [buildScript("b"), "--after", "tk1"],
    c: [buildScript("c"), "--after", "tk2"],
  };
  const [, ...ids] = project.createConfirmedPlan(chain);
  project.runUntilIdle();

  const wrappers = ids.map((id) => readWrapperIdentity(project, id));
  expect(new Set(wrappers.map(({ pid }) => pid)).size).toBeLessThan(3);
  const processTags = readFileSync(join(project.dir, "c"), "utf8");
  expect(wrappers.map(({ token }) => processTags.includes(token))).toEqual([false, false, true]);
});

test("an idle job process exits and removes its lock file when the loop is killed", async () => {
  const project = createTestProject();
  const [, id] = project.createConfirmedPlan({ a: null }, "run");
  const loop = project.spawn(["serve"]);
  await project.waitForState(id, "review.awaiting_human");
  const wrapper = identifyProcess(readWrapperIdentity(project, id).pid);
  loop.child.kill("SIGKILL");

  await waitUntil(() => !wrapper || !isProcessAlive(wrapper));
  await waitUntil(
    () => !readdirSync(join(project.getAttemptDirectory(id), "jobs")).some((name) => name.endsWith(".next")),
  );
  expect(project.showItem(id).phase).toBe("awaiting_human");
});
