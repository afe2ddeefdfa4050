import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { readProcessInfo } from "../../src/system/process-table.ts";
import { createTestProject } from "../support/project.ts";
import { waitUntil } from "../support/scratch.ts";

function createHookProject(hooks, config = {}) {
  const project = createTestProject(config);
  const path = join(project.dir, "hook-output");
  const readHookOutput = () => (existsSync(path) ? readFileSync(path, "utf8").split("\n").filter(Boolean) : []);
  project.configure({ hooks: hooks(path, project) });
  const importPlan = (input = "## a") => project.runArcExpectingSuccess(["import", "-"], { input }).split("\n")[1];
  return {
    project,
    readHookOutput,
    importPlan,
    readLoopLog: () => readFileSync(join(project.store, "loop.log"), "utf8"),
  };
}

test("hooks run in event order with the variables of each event, which the shell does not evaluate", () => {
  const points = ["after_proposed", "after_awaiting_human", "after_rework", "after_merge", "after_fail"];
  const { project, readHookOutput } = createHookProject(
    (path) =>
      Object.fromEntries(points.map((point) => [point, [`printf '%s\\n' "$ARC_JSON$ARC_FLEET_SECRET" >> ${path}`]])),
    { limits: { max_attempts: 1 } },
  );
  const title = "$(touch hit) `touch hit` \"; 'x";
  const [, passingId, failingId] = project.createConfirmedPlan(
    { [title]: "echo $ARC_ATTEMPT > a", bad: "exit 1" },
    "off",
  );
  project.runArcExpectingSuccess(["start", passingId]);
  project.runArcExpectingSuccess(["rework", passingId, "--note", "once more"]);
  project.runArcExpectingSuccess(["start", passingId]);
  project.runArcExpectingSuccess(["merge", passingId]);
  project.runArcExpectingSuccess(["auto", "pl1", "run"]);
  project.runArcExpectingSuccess(["serve", "--until-idle"], { env: { ARC_FLEET_SECRET: "secret" } });
  const variables = readHookOutput().map((line) => JSON.parse(line));
  expect(variables.map(({ hook, state, attempt }) => `${hook} ${state} ${attempt}`.trim())).toEqual([
    "after_proposed todo.proposed",
    "after_proposed todo.proposed",
    `after_awaiting_human review.awaiting_human ${passingId}-1`,
    `after_rework todo.ready ${passingId}-1`,
    `after_awaiting_human review.awaiting_human ${passingId}-2`,
    `after_merge done.merged ${passingId}-2`,
    `after_fail failed.exhausted ${failingId}-1`,
  ]);
  expect(variables[3].reason).toBe("once more");
  expect(variables[5]).toMatchObject({
    title,
    merged_sha: project.getRemoteTip(),
    target: "main",
    cost_usd: "unknown",
  });
  expect(existsSync(join(project.root, "hit"))).toBe(false);
});

test("a command that fails or times out emits one warning, leaks no process, and does not block later commands", () => {
  const { project, readHookOutput, importPlan, readLoopLog } = createHookProject((path) => ({
    timeout_secs: 2,
    after_proposed: ["exit 7", `setsid sleep 600 & echo $! >> ${path}; sleep 600`, `echo "$ARC_TASK" >> ${path}`],
  }));
  const id = importPlan("## a\n## b\n## c");
  const output = project.runUntilIdle();
  for (const text of [output, readLoopLog()]) {
    expect(text.match(/hooks\.after_proposed[^;]*/g)).toEqual([
      "hooks.after_proposed[0] exited with 7",
      "hooks.after_proposed[1] timed out after 2 s",
    ]);
  }
  const [pid, ...remainingLines] = readHookOutput();
  expect([readProcessInfo(Number(pid)), remainingLines]).toEqual([null, [id]]);
  expect(project.runUntilIdle()).not.toContain("hooks");
});

test("run does not wait for a hook or start it twice, and serve --until-idle waits for it", async () => {
  const { project, readHookOutput, importPlan } = createHookProject((path, { createSignalFile }) => ({
    after_proposed: [`echo begun >> ${path}; ${createSignalFile("go").waitCommand}; echo ended >> ${path}`],
  }));
  importPlan();
  project.runArcExpectingSuccess(["run"]);
  await waitUntil(() => readHookOutput().length > 0);
  project.runArcExpectingSuccess(["run"]);
  const serveProcess = project.spawn(["serve", "--until-idle"]);
  await serveProcess.waitForOutput("summary");
  expect(serveProcess.child.exitCode).toBe(null);
  project.createSignalFile("go").create();
  expect([await serveProcess.exited, readHookOutput()]).toEqual([0, ["begun", "ended"]]);
});

test("an interrupted hook runs at most 3 times", () => {
  const { project, readHookOutput, importPlan } = createHookProject((path) => ({
    after_proposed: [`echo $$ >> ${path}; kill -9 $PPID; sleep 600`],
  }));
  const id = importPlan();
  expect(project.runUntilIdle()).toContain(`${id}: hooks.after_proposed was cut short 3 times`);
  expect(readHookOutput().map((pid) => readProcessInfo(Number(pid))?.isZombie ?? true)).toEqual([true, true, true]);
  expect(project.readTaskRecord(id).pending_hook_events).toEqual([]);
});

test("the event of a hook removed from the config is discarded, and a string in place of a list is rejected", () => {
  const { project, readHookOutput, importPlan } = createHookProject((path) => ({
    after_proposed: [`echo x >> ${path}`],
  }));
  const id = importPlan();
  project.configure({ hooks: undefined });
  project.runUntilIdle();
  expect([readHookOutput(), project.readTaskRecord(id).pending_hook_events]).toEqual([[], []]);
  project.configure({ hooks: { after_merge: "echo x" } });
  expect(project.runArc(["run"])).toMatchObject({
    code: 3,
    stderr: expect.stringContaining("hooks.after_merge must be a list"),
  });
});

test("after_stop runs with the last valid config when serve exits on an error, but not on a signal", async () => {
  const { project, readHookOutput } = createHookProject((path) => ({
    after_stop: [`echo "$ARC_HOOK $ARC_REASON" >> ${path}`],
  }));
  const stoppedLoop = project.spawn(["serve"]);
  await stoppedLoop.waitForOutput("summary");
  stoppedLoop.child.kill("SIGTERM");
  expect([await stoppedLoop.exited, readHookOutput()]).toEqual([0, []]);
  const serveProcess = project.spawn(["serve", "--interval", "0.05"]);
  await serveProcess.waitForOutput("summary");
  writeFileSync(join(project.store, "config.toml"), "nonsense", { flag: "a" });
  expect([await serveProcess.exited, readHookOutput()]).toEqual([
    1,
    [expect.stringMatching(/^after_stop .*not valid TOML/)],
  ]);
});
