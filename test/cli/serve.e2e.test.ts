import { appendFileSync, chmodSync, cpSync, readFileSync, renameSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { listProcesses } from "../../src/system/process-table.ts";
import { createTestProject, getDistPath } from "../support/project.ts";
import { runGitCommand } from "../support/repo.ts";
import { createTempDirectory, waitUntil } from "../support/scratch.ts";
import { createGateConfig, listFilesOnBranch, normalizeOutputLines, rewriteStoreFile } from "./support.ts";

const countOccurrences = (text, substring) => text.split(substring).length - 1;
const listChildProcesses = (pid) => listProcesses().filter(({ parentPid }) => parentPid === pid);

describe("serve", () => {
  test("holds the lock, wakes before its interval, prints no duplicate summary, and exits on stop", async () => {
    const project = createTestProject();
    const [planId, taskA] = project.createConfirmedPlan({ a: null }, "off");
    const loop = project.spawn(["serve", "--interval", "3600"]);
    await loop.waitForOutput(/auto off/);
    expect(readFileSync(join(project.store, "runner.lock"), "utf8")).toBe(`${loop.pid}\n`);
    for (const command of ["run", "serve"]) {
      expect(project.runArc([command])).toMatchObject({ code: 4, stderr: expect.stringContaining(`pid ${loop.pid}`) });
    }
    project.runArcExpectingSuccess(["priority", planId, "p1"]);
    loop.child.kill("SIGHUP");
    project.runArcExpectingSuccess(["auto", planId, "merge"]);
    expect(project.runArcExpectingSuccess(["wait", planId])).toMatch(/done\.merged$/);
    const stopProcess = project.spawn(["stop"]);
    expect([await stopProcess.exited, await loop.exited, stopProcess.stdout]).toEqual([
      0,
      0,
      `stopped the loop (pid ${loop.pid})\n`,
    ]);
    expect([
      countOccurrences(loop.stdout, "(auto off)"),
      countOccurrences(loop.stdout, `${taskA} done.merged`),
    ]).toEqual([1, 1]);
    expect(project.runArcExpectingSuccess(["stop"])).toBe("no loop is running");
  });

  test.each(["SIGINT", "SIGTERM"])("on %s it stops the gate, leaves the worker, and exits 0", async (signal) => {
    const project = createTestProject();
    const [releaseFile, gateStartedFile] = [project.createSignalFile("go"), project.createSignalFile("testing")];
    project.configure({
      ...createGateConfig(`${gateStartedFile.touchCommand}; ${releaseFile.waitCommand}`),
      limits: { max_gate_deaths: 1 },
    });
    const [, taskA, taskB] = project.createConfirmedPlan(
      { a: null, b: `${releaseFile.waitCommand}; echo b > b.txt` },
      "run",
    );
    const loop = project.spawn(["serve"]);
    await waitUntil(gateStartedFile.exists);
    expect(project.showItem(taskA).gate.status).toBe("running");
    loop.child.kill(signal);
    expect(await loop.exited).toBe(0);
    expect(normalizeOutputLines(loop.stdout).slice(-2)).toEqual([
      `  ${taskA} review.verifying: waiting for a gate`,
      `  ${taskB} doing.running: running its attempt`,
    ]);
    expect(project.showItem(taskA).gate).toMatchObject({ status: "interrupted", deaths: 0 });
    releaseFile.create();
    project.runUntilIdle();
    for (const id of [taskA, taskB])
      expect(project.readTaskRecord(id)).toMatchObject({ attempt: 1, status: { name: "review.awaiting_human" } });
  });

  test("killed while workers and gates run, the next loop lands each task once and reruns no worker", async () => {
    const project = createTestProject();
    const [releaseFile, gateStartedFile, runLogFile] = ["go", "testing", "ran"].map(project.createSignalFile);
    project.configure(createGateConfig(`${gateStartedFile.touchCommand}; ${releaseFile.waitCommand}; sh test.sh`));
    const buildWorkerScript = (name) => `echo ${name} >> ${runLogFile.path}; echo ${name} > ${name}.txt`;
    const [, ...ids] = project.createConfirmedPlan({
      a: buildWorkerScript("a"),
      b: `${releaseFile.waitCommand}; ${buildWorkerScript("b")}`,
      c: [buildWorkerScript("c"), "--after", "tk1"],
    });
    const loop = project.spawn(["serve"]);
    await waitUntil(gateStartedFile.exists);
    loop.child.kill("SIGKILL");
    await loop.exited;
    releaseFile.create();
    project.runUntilIdle();
    expect(normalizeOutputLines(readFileSync(runLogFile.path, "utf8")).sort()).toEqual(["a", "b", "c"]);
    const merges = runGitCommand(project.remote, "log", "--first-parent", "--merges", "--format=%s", "main");
    expect(ids.map((id) => countOccurrences(merges, id))).toEqual([1, 1, 1]);
  });

  test("exits 1 after the same error in three consecutive passes, and kills a gate that ignores SIGTERM", async () => {
    const project = createTestProject();
    const gateStartedFile = project.createSignalFile("testing");
    project.configure(
      createGateConfig(
        `trap '' TERM; echo $$ > ${gateStartedFile.path}.pid; ${gateStartedFile.touchCommand}; sleep 600`,
      ),
    );
    project.createConfirmedPlan({ a: null });
    const loop = project.spawn(["serve", "--interval", "0.05"]);
    await waitUntil(gateStartedFile.exists);
    appendFileSync(join(project.store, "config.toml"), "\n[nonsense]\n");
    expect(await loop.exited).toBe(1);
    const shellPid = Number(readFileSync(`${gateStartedFile.path}.pid`, "utf8"));
    expect(listProcesses().filter(({ pid, isZombie }) => pid === shellPid && !isZombie)).toEqual([]);
    expect(normalizeOutputLines(loop.stderr)).toEqual([
      ...Array(3).fill(expect.stringMatching(/^radian arc: .*unknown key nonsense/)),
      "radian arc: the same error 3 passes in a row; stopping (fix it and start the loop again)",
    ]);
    const log = readFileSync(join(project.store, "loop.log"), "utf8");
    expect(log.replace(/^\S+ /gm, "")).toBe(loop.stdout + loop.stderr);
  });

  test("exits 3 before claiming a task if exec_args become invalid while it runs", async () => {
    const project = createTestProject();
    const [planId, taskA] = project.createConfirmedPlan({ a: null }, "off");
    const loop = project.spawn(["serve"]);
    await loop.waitForOutput(/summary/);
    project.configure({ worker: { command: undefined, exec_args: ["--nonsense"] } });
    project.runArcExpectingSuccess(["auto", planId, "run"]);
    expect([await loop.exited, project.getTaskState(taskA)]).toEqual([3, "todo.ready"]);
    expect(readFileSync(join(project.store, "loop.log"), "utf8")).toContain("is rejected");
  });

  test("a gate that crashes repeatedly is held, and show prints the same reason as the loop", () => {
    const project = createTestProject(createGateConfig("kill -9 $PPID"));
    const [, taskA] = project.createConfirmedPlan({ a: null });
    const text = `${taskA} verify cannot run: its gate died after it started`;
    const loopOutput = project.runUntilIdle();
    expect([countOccurrences(loopOutput, "verify started"), normalizeOutputLines(loopOutput).includes(text)]).toEqual([
      3,
      true,
    ]);
    expect(project.showItem(taskA)).toMatchObject({ rework_reason: text, gate: { status: "died" } });
  });

  test("an unknown gate stage blocks the task until the config changes", () => {
    const project = createTestProject({ gate: { profiles: { default: { stages: ["benchmark"] } } } });
    const [, taskA] = project.createConfirmedPlan({ a: null }, "run");
    expect(project.runUntilIdle()).toMatch(/^ {2}TK0001-a verify cannot run: .*benchmark/m);
    expect(project.runArcExpectingSuccess(["run"])).toMatch(/^no transition/);
    rewriteStoreFile(project, "config.toml", (text) => text.replace("benchmark", "commands"));
    project.runUntilIdle();
    expect(project.getTaskState(taskA)).toBe("review.awaiting_human");
  });
});

describe("a rebuilt program", () => {
  const RESTART_MESSAGE = "radian arc: the radian binary changed on disk; restarting the loop with it";

  function copyInstallation() {
    const root = createTempDirectory("install");
    cpSync(getDistPath(""), join(root, "dist"), { recursive: true });
    symlinkSync(getDistPath("../node_modules"), join(root, "node_modules"));
    const bin = join(root, "dist/arc.cjs");
    const replaceBin = (text, mode = 0o755) => {
      writeFileSync(`${bin}.new`, text, { mode });
      renameSync(`${bin}.new`, bin);
    };
    return { bin, replaceBin, originalSource: readFileSync(bin, "utf8") };
  }

  test("restarts the loop with the same pid, keeps its workers running, and leaves no zombie", async () => {
    const project = createTestProject();
    const releaseFile = project.createSignalFile("go");
    const [, taskA] = project.createConfirmedPlan({ a: `${releaseFile.waitCommand}; echo a > a.txt` });
    const { bin, replaceBin, originalSource } = copyInstallation();
    const loop = project.spawn(["serve", "--interval", "0.1"], { bin });
    await loop.waitForOutput(/running its attempt/);
    const inheritedPids = listChildProcesses(loop.pid).map(({ pid }) => pid);
    expect(inheritedPids).not.toEqual([]);
    replaceBin(`${originalSource}\nconsole.log("rebuilt as " + process.pid);\n`);
    await loop.waitForOutput(new RegExp(`${RESTART_MESSAGE}\nrebuilt as ${loop.pid}\nno transition`));
    expect(readFileSync(join(project.store, "runner.lock"), "utf8")).toBe(`${loop.pid}\n`);
    releaseFile.create();
    await loop.waitForOutput(/done\.merged/);
    await waitUntil(() => !listChildProcesses(loop.pid).some(({ pid }) => inheritedPids.includes(pid)));
    expect([
      project.readTaskRecord(taskA).attempt,
      countOccurrences(loop.stdout, RESTART_MESSAGE),
      loop.stderr,
    ]).toEqual([1, 1, ""]);
  });

  test("is ignored until it is executable; if it cannot run, the loop keeps its code and its lock", async () => {
    const project = createTestProject();
    const { bin, replaceBin } = copyInstallation();
    const loop = project.spawn(["serve", "--interval", "0.1"], { bin });
    await loop.waitForOutput(/summary/);
    replaceBin("#!/no/such/interpreter\n", 0o644);
    project.createConfirmedPlan({ a: null });
    await loop.waitForOutput(/done\.merged/);
    expect(loop.stdout).not.toContain(RESTART_MESSAGE);
    chmodSync(bin, 0o755);
    await loop.waitForOutput(/cannot run/);
    project.createConfirmedPlan({ b: null });
    await loop.waitForOutput(/TK0002-b done\.merged/);
    expect([
      project.runArc(["run"]).code,
      countOccurrences(loop.stdout, RESTART_MESSAGE),
      listFilesOnBranch(project).includes("b.txt"),
    ]).toEqual([4, 1, true]);
    expect(loop.stderr).toMatch(/^radian arc: cannot run \S+arc\.cjs: .+\n$/);
  });
});
