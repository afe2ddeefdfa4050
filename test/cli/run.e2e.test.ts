import { mkdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { createTestProject } from "../support/project.ts";
import { waitUntil } from "../support/scratch.ts";
import { createGateConfig, expectRefusal, listFilesOnBranch, normalizeOutputLines } from "./support.ts";

describe("run", () => {
  test("starts an attempt without waiting for it, and later runs merge it", async () => {
    const project = createTestProject({ limits: { concurrency: 1 } });
    const releaseFile = project.createSignalFile("go");
    const [planId, taskA, taskB] = project.createConfirmedPlan(
      { a: `${releaseFile.waitCommand}; echo a > a.txt`, b: null },
      "run",
    );
    const summary = [
      "summary",
      `${planId} (auto run)`,
      `  ${taskA} doing.running: running its attempt`,
      `  ${taskB} todo.ready: waiting for a free concurrency slot`,
    ];
    expect(normalizeOutputLines(project.runArcExpectingSuccess(["run"]))).toEqual([
      `${taskA}-1 started -> doing.running`,
      ...summary,
    ]);
    expect(normalizeOutputLines(project.runArcExpectingSuccess(["run"]))).toEqual(["no transition", ...summary]);
    expect(project.showItem(taskA)).toMatchObject({ state: "doing", session_id: `${taskA}-1` });

    project.runArcExpectingSuccess(["cancel", taskB]);
    project.runArcExpectingSuccess(["auto", planId, "merge"]);
    releaseFile.create();
    const runOutputs = [];
    await waitUntil(
      () => runOutputs.push(project.runArcExpectingSuccess(["run"])) && project.getTaskState(taskA) === "done.merged",
    );
    expect(runOutputs.flatMap(normalizeOutputLines).filter((line) => line.startsWith(taskA))).toEqual([
      `${taskA}-1 finished -> review.verifying`,
      `${taskA}-1 verify started (pid N)`,
      `${taskA}-1 verified -> review.awaiting_human`,
      `${taskA} approved -> review.integrating (${taskA}-1)`,
      `${taskA} integration started (pid N)`,
      `${taskA} done.merged (SHA)`,
    ]);
    expect(JSON.parse(project.readAttemptFile(taskA, "verdicts/human.json"))).toMatchObject({
      verdict: "pass",
      approver: "auto",
    });
    expect([project.showItem(taskA).merged_sha, project.getRemoteTip(`work/${taskA}`)]).toEqual([
      project.getRemoteTip(),
      null,
    ]);
  });

  test("refuses --watch in one line, and any other option", () => {
    const project = createTestProject();
    for (const args of [["--watch"], ["--interval", "3", "--watch"]]) {
      const stderr = "radian arc: `run --watch` is now `radian arc serve`\n";
      expect(project.runArc(["run", ...args])).toEqual({ code: 2, stdout: "", stderr });
    }
    expectRefusal(project, ["run", "--interval", "3"], 2, "run takes no option");
  });

  test("rejected exec_args exit 3, claim no task and change no file", () => {
    const project = createTestProject({ worker: { command: undefined, exec_args: ["--workspace", "."] } });
    const [, taskA] = project.createConfirmedPlan({ a: null });
    for (const args of [["run"], ["serve"], ["start", taskA]]) expectRefusal(project, args, 3, "worker.exec_args");
  });

  test("exits 1 on a file error, which is logged", () => {
    const project = createTestProject();
    const [, taskA] = project.createConfirmedPlan({ a: null });
    writeFileSync(join(project.store, "runs"), "");
    const { code, stderr } = project.runArc(["run"]);
    expect([code, project.getTaskState(taskA)]).toEqual([1, "todo.ready"]);
    expect(readFileSync(join(project.store, "loop.log"), "utf8")).toContain(`Z ${stderr.split("\n")[0]}\n`);
  });
});

describe("loop.log", () => {
  test("prefixes each line with a UTC timestamp, and is rotated at 1 MiB", () => {
    const project = createTestProject();
    const logPath = join(project.store, "loop.log");
    writeFileSync(`${logPath}.1`, "older");
    writeFileSync(logPath, "x".repeat(2 ** 20 - 1));
    project.runArcExpectingSuccess(["run"]);
    expect(readFileSync(`${logPath}.1`, "utf8")).toBe("older");
    project.runArcExpectingSuccess(["run"]);
    expect(statSync(`${logPath}.1`).size).toBeGreaterThan(2 ** 20);
    expect(readFileSync(logPath, "utf8")).toMatch(/^\d{4}-\d\d-\d\dT[\d:.]+Z no transition\n\S+Z summary\n$/);
  });

  test("that cannot be written is reported once, and the loop continues", () => {
    const project = createTestProject(createGateConfig());
    project.createConfirmedPlan({ a: null });
    mkdirSync(join(project.store, "loop.log"));
    const { code, stderr } = project.runArc(["serve", "--until-idle"]);
    expect([code, listFilesOnBranch(project).includes("a.txt")]).toEqual([0, true]);
    expect(stderr).toMatch(/^radian arc: cannot write \S+loop\.log: .+\n$/);
  });
});
