import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { readProcessInfo } from "../../src/system/process-table.ts";
import { createTestProject, getDistPath } from "../support/project.ts";
import { runGitCommand } from "../support/repo.ts";
import { createTempDirectory, waitUntil } from "../support/scratch.ts";

const PLAN = `# Greeting

## Add a
check: test -e a.txt
flow: unsandboxed

Write a.txt.

## Add b
after: Add a
check: test -e b.txt

Write b.txt.
`;
const INVALID_PLAN = PLAN.replace("after: Add a", "after: A missing task");

/** Creates a project whose planner runs `script` and then prints the next queued response, which costs $0.25. */
function createPlannerProject(plannerConfig = {}) {
  const directory = createTempDirectory("planner");
  const plannerScript = `n=$(($(cat ${directory}/count 2>/dev/null || echo 0) + 1)); echo $n > ${directory}/count
cat > ${directory}/brief-$n; . ${directory}/script-$n; cat ${directory}/response-$n`;
  const project = createTestProject({ planner: { command: ["sh", "-c", plannerScript], ...plannerConfig } });
  let responseCount = 0;
  return {
    ...project,
    queueResponse(text, { script = ":", outcome = "completed" } = {}) {
      const result = { type: "Result", outcome, text, cost: { micros: 250_000 } };
      writeFileSync(join(directory, `response-${++responseCount}`), `${JSON.stringify(result)}\n`);
      writeFileSync(join(directory, `script-${responseCount}`), script);
    },
    readBrief: (runNumber) => readFileSync(join(directory, `brief-${runNumber}`), "utf8"),
    hasRun: (runNumber) => existsSync(join(directory, `brief-${runNumber}`)),
  };
}

test("a goal becomes a draft after one correction, and a note revises it", () => {
  const project = createPlannerProject();
  writeFileSync(join(project.root, "untracked.txt"), "");
  writeFileSync(join(project.dir, "spec.md"), "## Details\n\nTwo files.\n");
  project.queueResponse(INVALID_PLAN, { script: "test -e test.sh -a ! -e untracked.txt || exit 1; touch stray.txt" });
  project.queueResponse(`Here it is:\n\n\`\`\`markdown\n${PLAN}\`\`\``);
  const { code, stdout, stderr } = project.runArc(["plan", "Greet users", "--file", join(project.dir, "spec.md")]);
  expect(code, stderr).toBe(0);
  const [planId, firstId, secondId] = stdout.trim().split("\n");
  expect(project.readBrief(1)).toMatch(/Greet users.*Two files.*acceptance check.*edit the same code.*sh test\.sh/s);
  expect(project.readBrief(2)).toMatch(/previous answer is invalid.*rejected with this error.*A missing task/s);
  expect(stderr).toMatch(
    /Add b +\(after TK0001\).*check: test -e b\.txt.*ignored the flow.*\$0\.50.*arc confirm PL0001/s,
  );
  expect(project.showItem(planId)).toMatchObject({ state: "draft", title: "Greeting", cost_usd: 0.5 });
  expect(project.readTaskRecord(firstId).settings).toEqual({ title: "Add a", after: [], checks: ["test -e a.txt"] });
  expect(runGitCommand(project.root, "status", "--porcelain")).toBe("?? untracked.txt");

  project.queueResponse(
    `# Greeting\n\n## Add a\ncheck: test -s a.txt\n\nWrite a.txt.\n\n## Add c\nafter: ${firstId}\n`,
  );
  const revision = project.runArc(["plan", "--revise", "pl1", "Replace b with c"]);
  expect(revision.code, revision.stderr).toBe(0);
  expect(project.readBrief(3)).toMatch(/Greet users.*Write b\.txt.*Replace b with c/s);
  expect(revision.stdout).toBe(`${planId}\n${firstId}\nTK0003-add-c\n`);
  expect(revision.stderr).toContain('"Add c" has no check');
  expect(project.getTaskState(secondId)).toBe("failed.cancelled");
  expect(project.readTaskRecord(firstId).settings.checks).toEqual(["test -s a.txt"]);
  const body = expect.stringMatching(/^Greet users.*Two files\..*Replace b with c/s);
  expect(project.showItem(planId)).toMatchObject({ state: "draft", cost_usd: 0.75, body });

  const confirmCommand = `cd ${project.root} && ${process.execPath} ${getDistPath("arc.cjs")} confirm pl1 >&2`;
  project.queueResponse(PLAN, { script: `(${confirmCommand})` });
  const concurrentRevision = project.runArc(["plan", "--revise", "pl1", "Undo that"]);
  expect(concurrentRevision.stderr).toMatch(/is confirmed, and the planner revises only a draft.*is saved in/s);
  expect(project.readTaskRecord(firstId).settings.checks).toEqual(["test -s a.txt"]);
  expect(project.showItem(planId).cost_usd).toBe(1);
  expect(project.runArc(["plan", "--revise", "pl1", "Again"]).code).toBe(3);
  expect(project.hasRun(5)).toBe(false);
});

test("an invalid plan is saved, and goes back only once and only within the budget", () => {
  const project = createPlannerProject();
  for (const args of [[], ["goal", "--slug", "Not A Slug"], ["note", "--revise", "pl1", "--title", "x"]])
    expect(project.runArc(["plan", ...args]).code).toBe(2);
  expect(project.hasRun(1)).toBe(false);

  project.queueResponse("I cannot plan this:\n\n- it is vague\n- it is large");
  project.queueResponse(INVALID_PLAN);
  const { code, stderr } = project.runArc(["plan", "goal"]);
  expect(code).toBe(3);
  expect(stderr).toMatch(/plan is invalid.*A missing task.*the planner cost \$0\.50/s);
  expect(readFileSync(/is saved in (\S+plan-2\.md)/.exec(stderr)[1], "utf8")).toBe(INVALID_PLAN);

  project.queueResponse(INVALID_PLAN);
  expect(project.runArc(["plan", "goal", "--max-cost-usd", "0.2"]).stderr).toContain("its budget is spent");
  expect(project.hasRun(4)).toBe(false);
  expect(JSON.parse(project.runArcExpectingSuccess(["list", "--all", "--json"]))).toEqual([]);
});

test("a timeout, an interrupt and the recovery after a kill each end the planner's process", async () => {
  const project = createPlannerProject({ timeout_secs: 0.5 });
  project.queueResponse(PLAN, { script: "exec sleep 600" });
  expect(project.runArc(["plan", "goal"]).stderr).toMatch(/timed out after 0\.5 s.*planner\.timeout_secs/s);
  project.configure({ planner: { timeout_secs: 600 } });

  const startPlanner = async (name) => {
    const pidPath = join(project.dir, name);
    project.queueResponse(PLAN, { script: `echo $$ > ${pidPath}.tmp; mv ${pidPath}.tmp ${pidPath}; exec sleep 600` });
    const command = project.spawn(["plan", "goal"]);
    await waitUntil(() => existsSync(pidPath));
    return { command, pid: Number(readFileSync(pidPath, "utf8")) };
  };
  const isRunning = (pid) => readProcessInfo(pid)?.isZombie === false;
  const interruptedPlanner = await startPlanner("interrupted");
  interruptedPlanner.command.child.kill("SIGINT");
  expect(await interruptedPlanner.command.exited).toBe(130);
  expect(interruptedPlanner.command.stderr).toContain("the planner was interrupted");
  expect(isRunning(interruptedPlanner.pid)).toBe(false);

  const killedPlanner = await startPlanner("killed");
  killedPlanner.command.child.kill("SIGKILL");
  await killedPlanner.command.exited;
  project.queueResponse(PLAN);
  expect(project.runArcExpectingSuccess(["plan", "goal"])).toMatch(/^PL0001-greeting\n/);
  expect(isRunning(killedPlanner.pid)).toBe(false);
});
