import { spawn } from "node:child_process";
import { once } from "node:events";
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { signalProcess } from "../../src/system/processes.ts";
import { describeWithNamespaces, findHostProgram } from "../support/prerequisites.ts";
import { createTestProject, getDistPath } from "../support/project.ts";
import { createTempDirectory, waitUntil } from "../support/scratch.ts";
import { fillDisk, wrapWithSmallDisk } from "../support/small-disk.ts";
import { createCrashPoint } from "./crash-points.ts";
import {
  countLandingCommits,
  createPlanInProcess,
  listFilesOnMain,
  listProjectProcesses,
  readNonEmptyLines,
  SERVE_UNTIL_IDLE_ARGS,
} from "./support.ts";

const SERVE_ARGV = [process.execPath, getDistPath("arc.cjs"), ...SERVE_UNTIL_IDLE_ARGS];
const STRICT_LIMITS = { max_attempts: 1, max_gate_deaths: 1, max_auto_rework: 0, concurrency: 4 };

function spawnInProject({ root, processTag }, [program, ...args]) {
  const child = spawn(program, args, { cwd: root, env: { ...process.env, ARC_MARK: processTag } });
  const handle = { pid: child.pid, output: "", exited: once(child, "close").then(([code]) => code) };
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (chunk) => (handle.output += chunk));
  return handle;
}

/** Returns shell commands that log their start and then block, and functions that observe and resume them. */
function createBarrier() {
  const directory = createTempDirectory("barrier");
  const [logPath, resumePath] = [join(directory, "log"), join(directory, "resume")];
  return {
    createWaitCommand: (name) => `echo ${name} >> ${logPath}; until [ -e ${resumePath} ]; do sleep 0.05; done`,
    countStarts: (name) => readNonEmptyLines(logPath).filter((line) => line === name).length,
    resume: () => writeFileSync(resumePath, ""),
  };
}

describeWithNamespaces("machine faults", () => {
  test("a crash and a shutdown of the machine count no gate death and no failed attempt", async () => {
    const barrier = createBarrier();
    const project = createTestProject({
      limits: STRICT_LIMITS,
      gate: { profiles: { default: { commands: [barrier.createWaitCommand("gate")] } } },
    });
    const tasks = { a: null, b: null, c: `echo c > c.txt; ${barrier.createWaitCommand("worker")}` };
    const ids = await createPlanInProcess(project, tasks, "run");
    for (const [index, signal] of ["SIGKILL", "SIGTERM", "SIGTERM"].entries()) {
      // A PID namespace has its own init process, and the kernel kills all its processes when that one exits.
      const machine = spawnInProject(project, [findHostProgram("unshare"), "-rpf", "--mount-proc", ...SERVE_ARGV]);
      await waitUntil(() => barrier.countStarts("gate") > index && barrier.countStarts("worker") > index);
      await waitUntil(() => ids.slice(0, 2).every((id) => project.readTaskRecord(id).gate?.status === "started"));
      const processes = listProjectProcesses(project).filter(({ pid }) => pid !== machine.pid);
      // The last shutdown reaches the gates first.
      if (index === 2) {
        const isGate = ({ pid }) => /\bgate[\0 ]/.test(readNonEmptyLines(`/proc/${pid}/cmdline`)[0] ?? "");
        for (const processInfo of processes.filter(isGate)) signalProcess(processInfo, signal);
        await waitUntil(() => machine.output.includes("its gate died"));
      }
      for (const processInfo of processes.toSorted((left, right) => Number(left.start) - Number(right.start)))
        signalProcess(processInfo, signal);
      await machine.exited;
    }
    barrier.resume();
    project.runUntilIdle();
    for (const id of ids)
      expect(project.readTaskRecord(id)).toMatchObject({
        status: { name: "review.awaiting_human" },
        counts: { retries: 0 },
        gate: { crash_count: 0 },
      });
  });

  test("a full disk pauses the loop, a gate and workers, and every task lands once it has space", async () => {
    const barrier = createBarrier();
    const project = createTestProject();
    project.configure({
      limits: STRICT_LIMITS,
      checkouts: { dir: join(project.dir, "checkouts") },
      gate: {
        retries: 0,
        profiles: { default: { commands: [`${barrier.createWaitCommand("gate")}; seq 9999 > out`] } },
      },
    });
    const waitCommand = barrier.createWaitCommand("worker");
    const ids = await createPlanInProcess(project, {
      verifying: null,
      writing: `echo $ARC_ATTEMPT > $ARC_ATTEMPT; ${waitCommand}; seq 9999 > large.txt || exit 1`,
      committing: `echo $ARC_ATTEMPT > $ARC_ATTEMPT; ${waitCommand}`,
      waiting: ["echo d > d.txt", { after: ["tk1"] }],
    });
    const loop = spawnInProject(
      project,
      wrapWithSmallDisk(SERVE_ARGV, { directory: project.dir, sizeMb: 16, cwd: project.root }),
    );
    await waitUntil(() => barrier.countStarts("gate") === 1 && barrier.countStarts("worker") === 2);
    const fillerPath = `/proc/${loop.pid}/root${project.dir}/filler`;
    fillDisk(fillerPath);
    barrier.resume();
    await waitUntil(() => /the disk of \S+ is full; work resumes by itself/.test(loop.output));
    const isShell = ({ pid }) => readNonEmptyLines(`/proc/${pid}/comm`)[0] === "sh";
    await waitUntil(() => listProjectProcesses(project).filter(isShell).length === 1);
    rmSync(fillerPath);

    expect(await loop.exited, loop.output).toBe(0);
    expect(loop.output).toMatch(/todo.retry_wait: no space was left for /);
    expect(
      ids.map((id) => countLandingCommits(project, id)),
      loop.output,
    ).toEqual([1, 1, 1, 1]);
    expect(listFilesOnMain(project)).toEqual(expect.arrayContaining([`${ids[1]}-1`, `${ids[2]}-1`, "large.txt"]));
    expect(project.readAttemptFile(ids[1], "attempt_finished.json")).toContain('"ending": "disk_full"');
  });
});

test("a gate that is killed before it accepts its job starts again, and one that cannot start is held", async () => {
  const project = createTestProject({ limits: STRICT_LIMITS });
  const [killedId] = await createPlanInProcess(project, { a: null });
  const { env, readCrashLocation } = createCrashPoint(project, "gate", 1);
  project.runArcExpectingSuccess(SERVE_UNTIL_IDLE_ARGS, { env });
  expect([readCrashLocation(), project.getTaskState(killedId)]).toEqual(["before writing gate.json", "done.merged"]);

  for (const statement of ["process.exit(1)", "process.kill(process.pid,9)"]) {
    const [id] = await createPlanInProcess(project, { b: "echo b > $ARC_TASK" });
    const preloadPath = join(project.dir, "preload.cjs");
    writeFileSync(preloadPath, `if (process.argv.includes("gate")) ${statement};`);
    project.runArcExpectingSuccess(SERVE_UNTIL_IDLE_ARGS, { env: { NODE_OPTIONS: `--require ${preloadPath}` } });
    expect(project.readTaskRecord(id).gate.status).toBe("no_record");
  }
});
