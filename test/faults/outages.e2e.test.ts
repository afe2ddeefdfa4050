import { renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { findProgram } from "../../src/system/programs.ts";
import { buildResultScript } from "../cli/support.ts";
import { createTestProject } from "../support/project.ts";
import { createTempDirectory, waitUntil } from "../support/scratch.ts";
import {
  countLandingCommits,
  createPlanInProcess,
  createPreloadEnvironment,
  installMainPushHook,
  readNonEmptyLines,
  SERVE_ARGS,
} from "./support.ts";

const disconnectRemote = ({ remote }) => renameSync(remote, `${remote}.offline`);
const reconnectRemote = ({ remote }) => renameSync(`${remote}.offline`, remote);

test("an outage at any task state consumes no retry and reruns no worker, and serve keeps running", async () => {
  const project = createTestProject({ limits: { max_attempts: 1 } });
  const [runLogPath, resumeSignal] = [join(project.dir, "runs"), project.createSignalFile("go")];
  const [verifiedId] = await createPlanInProcess(project, { a: null }, "run");
  const [runningId] = await createPlanInProcess(project, {
    b: `echo b >> ${runLogPath}; ${resumeSignal.waitCommand}; touch b`,
  });
  const loop = project.spawn(SERVE_ARGS);
  await waitUntil(
    () => readNonEmptyLines(runLogPath).length > 0 && project.getTaskState(verifiedId) === "review.awaiting_human",
  );
  disconnectRemote(project);
  project.runArcExpectingSuccess(["auto", "pl1", "merge"]);
  const [unstartedId] = await createPlanInProcess(project, { c: null });
  resumeSignal.create();
  await waitUntil(
    () =>
      project.readTaskRecord(runningId).counts.delays >= 2 && project.readTaskRecord(verifiedId).gate?.error_count >= 3,
  );
  reconnectRemote(project);
  for (const id of [verifiedId, runningId, unstartedId]) await project.waitForState(id, "done.merged");
  expect([loop.child.exitCode, readNonEmptyLines(runLogPath).length]).toEqual([null, 1]);
});

test("an outage does not count toward the gate's error limit", async () => {
  const project = createTestProject();
  const [id] = await createPlanInProcess(project, { a: null }, "run");
  project.runUntilIdle();
  const [binDirectory, crashSignal] = [createTempDirectory("bin"), project.createSignalFile("armed")];
  const crashOnceScript = `#!/bin/sh\nrm ${crashSignal.path} 2> /dev/null && kill -9 $$\nexec ${findProgram("git")} "$@"\n`;
  writeFileSync(join(binDirectory, "git"), crashOnceScript, { mode: 0o755 });
  disconnectRemote(project);
  project.runArcExpectingSuccess(["auto", "pl1", "merge"]);
  const loop = project.spawn(SERVE_ARGS, { env: { PATH: `${binDirectory}:${process.env.PATH}` } });
  await waitUntil(() => project.readTaskRecord(id).gate?.error_count >= 2);
  crashSignal.create();
  await waitUntil(() => !crashSignal.exists());
  reconnectRemote(project);
  await loop.waitForOutput(/done\.merged|cannot run/);
  expect(project.getTaskState(id)).toBe("done.merged");
});

test("if the remote accepts a push to main and disconnects before responding, the task waits until it is reachable", async () => {
  const project = createTestProject();
  const disconnectScript = `mv ${project.remote} ${project.remote}.offline; kill -9 0`;
  installMainPushHook(project, "reference-transaction", `[ "$1" = committed ] || exit 0; ${disconnectScript}`);
  const [id] = await createPlanInProcess(project, { a: null });
  const loop = project.spawn(SERVE_ARGS);
  await loop.waitForOutput(/cannot reach origin/);
  expect(project.runArc(["cancel", id]).code).toBe(1);
  expect(project.getTaskState(id)).toBe("review.ready_to_merge");
  reconnectRemote(project);
  await project.waitForState(id, "done.merged");
  expect(countLandingCommits(project, id)).toBe(1);
});

test("a one-hour rate limit consumes no retry, blocks only its flow, and expires automatically", async () => {
  const project = createTestProject({
    limits: { concurrency: 1, max_attempts: 1 },
    flows: { other: { concurrency: 1 } },
  });
  const clockJumpSignal = project.createSignalFile("later");
  const retry_at = new Date(Date.now() + 3600_000).toISOString();
  const rateLimitedScript = `touch a; [ -e ${clockJumpSignal.path} ] || { ${buildResultScript({ outcome: "rate_limited", retry_at })}; }`;
  const [taskIdA, taskIdB, taskIdC] = await createPlanInProcess(project, {
    a: rateLimitedScript,
    b: null,
    c: ["touch c", { flow: "other" }],
  });
  project.spawn(SERVE_ARGS, {
    env: { ...createPreloadEnvironment("advance-clock.cjs"), ARC_TEST_TRIGGER_FILE: clockJumpSignal.path },
  });
  await project.waitForState(taskIdC, "done.merged");
  expect(project.showItem(taskIdA)).toMatchObject({ retry_at, retry_count: 0 });
  expect(project.showItem(taskIdB)).toMatchObject({ attempt: 0, waiting_on: expect.stringContaining("rate limited") });
  clockJumpSignal.create();
  for (const id of [taskIdA, taskIdB]) await project.waitForState(id, "done.merged");
});

test.each(["2001-01-01T00:00:00Z", "soon"])("a rate limit until %s delays the retry", async (retry_at) => {
  const project = createTestProject({ limits: { retry_backoff_secs: 60 } });
  const [id] = await createPlanInProcess(
    project,
    { a: buildResultScript({ outcome: "rate_limited", retry_at }) },
    "off",
  );
  expect(project.runArc(["start", id]).code).toBe(3);
  expect(Date.parse(project.showItem(id).retry_at)).toBeGreaterThan(Date.now());
});

test("a successful run whose output mentions rate limit 429 is not treated as rate limited", async () => {
  const project = createTestProject();
  const text = "Handled rate limit 429: rate_limited";
  const script = `touch a; git add a; git commit -qm a; echo '${text}' >&2; ${buildResultScript({ outcome: "completed", text })}`;
  const [id] = await createPlanInProcess(project, { a: script });
  project.runUntilIdle();
  expect([project.getTaskState(id), project.readTaskRecord(id).attempt]).toEqual(["done.merged", 1]);
});
