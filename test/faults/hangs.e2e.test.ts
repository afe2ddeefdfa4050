import { setTimeout } from "node:timers/promises";
import { expect, test } from "vitest";
import { signalProcess } from "../../src/system/processes.ts";
import { startHttpRemote } from "../support/http-remote.ts";
import { createTestProject } from "../support/project.ts";
import { runGitCommand } from "../support/repo.ts";
import { waitUntil } from "../support/scratch.ts";
import {
  createPlanInProcess,
  createPreloadEnvironment,
  installMainPushHook,
  listProjectProcesses,
  SERVE_ARGS,
} from "./support.ts";

test("a push to main that gets no response times out, and does not land later", async () => {
  const project = createTestProject();
  const resumeSignal = project.createSignalFile("go");
  installMainPushHook(project, "pre-receive", resumeSignal.waitCommand);
  const initialTip = project.getRemoteTip();
  const [id] = await createPlanInProcess(project, { a: null }, "off");
  project.runArcExpectingSuccess(["start", id]);
  project.configure({ limits: { git_remote_timeout_secs: 1, retry_backoff_secs: 60 } });
  expect(project.runArc(["merge", id])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("timed out after 1 s"),
  });
  resumeSignal.create();
  await waitUntil(() => listProjectProcesses(project).length === 0);
  expect(project.getRemoteTip()).toBe(initialTip);
});

test("a remote that prompts for a password fails immediately, and consumes no retry", async () => {
  const project = createTestProject({ limits: { retry_backoff_secs: 60 } });
  const remote = Object.assign(await startHttpRemote(project.remote), { login: "owner:secret" });
  runGitCommand(project.root, "remote", "set-url", "origin", remote.url);
  const [id] = await createPlanInProcess(project, { a: null }, "off");
  const startProcess = project.spawn(["start", id]);
  expect(await startProcess.exited).toBe(1);
  expect(startProcess.stderr).toMatch(/cannot reach origin.*could not read Username/);
  expect(project.showItem(id).retry_count).toBe(0);
});

test("a system suspend longer than the stall timeout, with a two-hour clock jump, stops no attempt", async () => {
  const project = createTestProject({ limits: { stall_timeout_secs: 5, max_wall_time_secs: 3600 } });
  const [startedSignal, wakeSignal] = [project.createSignalFile("working"), project.createSignalFile("awake")];
  const script = `${startedSignal.touchCommand}; ${wakeSignal.waitCommand}; sleep 0.3; touch a`;
  const [id] = await createPlanInProcess(project, { a: script });
  project.spawn(SERVE_ARGS, {
    env: { ...createPreloadEnvironment("advance-clock.cjs"), ARC_TEST_TRIGGER_FILE: wakeSignal.path },
  });
  await waitUntil(startedSignal.exists);
  const suspendedProcesses = listProjectProcesses(project);
  for (const processInfo of suspendedProcesses) signalProcess(processInfo, "SIGSTOP");
  await setTimeout(5500);
  wakeSignal.create();
  for (const processInfo of listProjectProcesses(project)) signalProcess(processInfo, "SIGCONT");
  await project.waitForState(id, "done.merged");
  expect(project.readTaskRecord(id).attempt).toBe(1);
});

test("a worker and a test that read the terminal or stdin do not block", async () => {
  const readInputScript = "(read -r answer < /dev/tty); read -r answer; true";
  const project = createTestProject({ gate: { profiles: { default: { commands: [readInputScript] } } } });
  const [id] = await createPlanInProcess(project, { a: `${readInputScript}; touch a` });
  project.runUntilIdle();
  expect(project.getTaskState(id)).toBe("done.merged");
});

test("stop terminates a suspended loop, and the next loop resumes the task", async () => {
  const project = createTestProject();
  const [startedSignal, resumeSignal] = [project.createSignalFile("working"), project.createSignalFile("go")];
  const [id] = await createPlanInProcess(project, {
    a: `${startedSignal.touchCommand}; ${resumeSignal.waitCommand}; touch a`,
  });
  const loop = project.spawn(SERVE_ARGS);
  await waitUntil(startedSignal.exists);
  loop.child.kill("SIGSTOP");
  expect(await project.spawn(["stop"]).exited).toBe(0);
  resumeSignal.create();
  project.runUntilIdle();
  expect([project.getTaskState(id), project.readTaskRecord(id).attempt]).toEqual(["done.merged", 1]);
});
