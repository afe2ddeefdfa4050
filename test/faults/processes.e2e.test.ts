import { spawn } from "node:child_process";
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { isLinux } from "../../src/system/native.ts";
import { identifyProcess, isProcessAlive } from "../../src/system/process-table.ts";
import { listProcessTags, signalProcess } from "../../src/system/processes.ts";
import { createTestProject } from "../support/project.ts";
import { getFixturePath } from "../support/repo.ts";
import { waitUntil } from "../support/scratch.ts";
import {
  createPlanInProcess,
  createPreloadEnvironment,
  getWrapperPid,
  listProjectProcesses,
  readNonEmptyLines,
  SERVE_ARGS,
} from "./support.ts";

test("background processes of a worker or a test are killed when it exits, even in a new session or with stdout open", async () => {
  const backgroundScript = "sleep 600 & (setsid sleep 600 &)";
  const project = createTestProject({ gate: { profiles: { default: { commands: [backgroundScript] } } } });
  const [id] = await createPlanInProcess(project, { a: `touch a; ${backgroundScript}` });
  project.runUntilIdle();
  expect(project.getTaskState(id)).toBe("done.merged");
  await waitUntil(() => listProjectProcesses(project).length === 0);
});

test("a killed wrapper's worker is killed before the retry, including a child that cleared its environment", async () => {
  const project = createTestProject();
  const pidFile = join(project.dir, "pids");
  const script = `touch a; [ -e ${pidFile} ] || { env -i "$(which sleep)" 600 & echo "$$\n$!" > ${pidFile}; wait; }`;
  const [id] = await createPlanInProcess(project, { a: script });
  project.runArcExpectingSuccess(["run"]);
  await waitUntil(() => readNonEmptyLines(pidFile).length === 2);
  const orphans = readNonEmptyLines(pidFile).map((pid) => identifyProcess(Number(pid)));
  process.kill(getWrapperPid(project, id), "SIGKILL");
  project.runUntilIdle();
  expect(project.getTaskState(id)).toBe("done.merged");
  expect(orphans.filter(isProcessAlive)).toEqual([]);
});

test("an unrelated process with the worker's name, or with the reused pid of a wrapper or a loop, is never signalled", async () => {
  const project = createTestProject({ limits: { cancel_grace_secs: 0 } });
  const [startedSignal, trapSignal] = [project.createSignalFile("working"), project.createSignalFile("signalled")];
  const unrelatedProcess = spawn(getFixturePath("workers/runs-brief.sh"), { cwd: project.dir, detached: true });
  unrelatedProcess.stdin.end(`run: trap '${trapSignal.touchCommand}' TERM INT CONT; while :; do sleep 0.05; done\n`);
  onTestFinished(() => void process.kill(-unrelatedProcess.pid, "SIGKILL"));
  const [id] = await createPlanInProcess(project, { a: `${startedSignal.touchCommand}; sleep 600` });
  project.runArcExpectingSuccess(["run"]);
  await waitUntil(startedSignal.exists);
  process.kill(getWrapperPid(project, id), "SIGKILL");
  const reusedPidRecord = JSON.stringify({ schema_version: 1, pid: unrelatedProcess.pid, start: "1" });
  writeFileSync(
    join(project.getAttemptDirectory(id), "jobs", `${project.readTaskRecord(id).status.job.token}.pid`),
    reusedPidRecord,
  );
  writeFileSync(join(project.store, "state/runner.json"), reusedPidRecord);
  writeFileSync(join(project.store, "runner.lock"), `${unrelatedProcess.pid}\n`);

  project.runArc(["stop", "--all"]);
  project.runArcExpectingSuccess(["cancel", id]);
  await waitUntil(() => listProjectProcesses(project).length === 0);
  expect([isProcessAlive(identifyProcess(unrelatedProcess.pid)), trapSignal.exists()]).toEqual([true, false]);
});

test("a crashed worker's hook that cannot be removed never runs, and the loop resumes once it is removable", async () => {
  const project = createTestProject({ limits: { max_attempts: 100, retry_backoff_secs: 0.1 } });
  const [hookWrittenSignal, hookRanSignal, writeErrorSignal] = ["hook-written", "ran", "write-error"].map(
    project.createSignalFile,
  );
  const hookPath = join(project.commonDir, "hooks/pre-commit");
  const writeHookScript = `printf '#!/bin/sh\\n${hookRanSignal.touchCommand}\\n' > ${hookPath}; chmod +x ${hookPath}; ${hookWrittenSignal.touchCommand}; sleep 600`;
  const [taskIdA] = await createPlanInProcess(project, {
    a: `touch a; [ -e ${hookWrittenSignal.path} ] || { ${writeHookScript}; }`,
  });
  writeErrorSignal.create();
  const env = {
    ...createPreloadEnvironment("inject-write-errors.cjs"),
    ARC_TEST_TRIGGER_FILE: writeErrorSignal.path,
    ARC_TEST_PATH_PREFIX: hookPath,
    ARC_TEST_ERROR_CODE: "EPERM",
  };
  const loop = project.spawn(SERVE_ARGS, { env });
  await waitUntil(hookWrittenSignal.exists);
  process.kill(getWrapperPid(project, taskIdA), "SIGKILL");
  await loop.waitForOutput(/cannot clean up after its job.*pre-commit/);
  const [taskIdB] = await createPlanInProcess(project, { b: null });
  await loop.waitForOutput(new RegExp(`${taskIdB}-1 failed.*cannot be restored.*pre-commit`));

  writeErrorSignal.remove();
  for (const id of [taskIdA, taskIdB]) await project.waitForState(id, "done.merged");
  expect([existsSync(hookPath), hookRanSignal.exists()]).toEqual([false, false]);
});

test.runIf(isLinux)("a killed wrapper's daemon is killed, although its environment is empty", async () => {
  const project = createTestProject();
  const pidFile = join(project.dir, "pids");
  const daemonScript = `(setsid env -i "$(which sleep)" 600 >/dev/null 2>&1 & echo $! > ${pidFile}.new); mv ${pidFile}.new ${pidFile}`;
  const [id] = await createPlanInProcess(project, {
    a: `touch a; [ -e ${pidFile} ] || { ${daemonScript}; sleep 600; }`,
  });
  project.runArcExpectingSuccess(["run"]);
  await waitUntil(() => readNonEmptyLines(pidFile).length === 1);
  const daemonProcess = identifyProcess(Number(readNonEmptyLines(pidFile)[0]));
  onTestFinished(() => signalProcess(daemonProcess, "SIGKILL"));
  await waitUntil(() => listProcessTags(daemonProcess.pid).length === 0);
  process.kill(getWrapperPid(project, id), "SIGKILL");
  project.runUntilIdle();
  expect([project.getTaskState(id), isProcessAlive(daemonProcess)]).toEqual(["done.merged", false]);
});

test.each([
  ["a config that is not TOML", (store) => writeFileSync(join(store, "config.toml"), "[limits\n")],
  ["an emptied config", (store) => writeFileSync(join(store, "config.toml"), "")],
  ["corrupt records", (store, ids) => ids.map((id) => writeFileSync(join(store, `state/tasks/${id}.json`), "{"))],
])("stop --all kills the workers, including that of a killed wrapper, despite %s", async (_, corruptStore) => {
  const project = createTestProject();
  const startedSignals = ["a", "b"].map(project.createSignalFile);
  const ids = await createPlanInProcess(project, {
    a: `${startedSignals[0].touchCommand}; sleep 600`,
    b: `${startedSignals[1].touchCommand}; sleep 600`,
  });
  project.runArcExpectingSuccess(["run"]);
  await waitUntil(() => startedSignals.every(({ exists }) => exists()));
  process.kill(getWrapperPid(project, ids[1]), "SIGKILL");
  corruptStore(project.store, ids);
  expect(project.runArcExpectingSuccess(["stop", "--all"])).toContain(`stopped the work on ${ids[0]}`);
  await waitUntil(() => listProjectProcesses(project).length === 0);
});
