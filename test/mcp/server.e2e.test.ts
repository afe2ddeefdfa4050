import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { expect, onTestFinished, test } from "vitest";
import { buildResultScript } from "../cli/support.ts";
import { createTestProject, getDistPath } from "../support/project.ts";
import { createTestRepo } from "../support/repo.ts";
import { waitUntil } from "../support/scratch.ts";

async function connectClient({ root, processTag = "none" }) {
  const client = new Client({ name: "lead", version: "1" }, { versionNegotiation: { mode: "auto" } });
  const env = { ...process.env, ARC_MARK: processTag };
  await client.connect(
    new StdioClientTransport({ command: process.execPath, args: [getDistPath("arc.cjs"), "mcp"], cwd: root, env }),
  );
  onTestFinished(() => client.close());
  const calledTools = new Set();
  const createCaller =
    (isError) =>
    async (name, input = {}) => {
      calledTools.add(name);
      const result = await client.callTool({ name, arguments: input });
      expect(result.isError ?? false, result.content[0].text).toBe(isError);
      return result.content[0].text;
    };
  const callForText = createCaller(false);
  return {
    client,
    calledTools,
    callForText,
    callExpectingError: createCaller(true),
    callForJson: async (name, input?) => JSON.parse(await callForText(name, input)),
  };
}

test("a 2026-07-28 client calls every tool while a loop runs", async () => {
  const project = createTestProject();
  const loop = project.spawn(["serve"]);
  const { client, calledTools, callForText, callForJson } = await connectClient(project);
  expect(client.getNegotiatedProtocolVersion()).toBe("2026-07-28");
  expect(client.getInstructions()).toMatch(/Small.*Independent.*Checkable/s);
  const tasks = [
    { title: "Later", brief: "run: cp a b", after: ["first"], checks: ["test -e b"] },
    { title: "First", brief: "run: false" },
  ];
  const plan = await callForJson("add_plan", { title: "Draft", request: "why", tasks });
  expect(plan.tasks).toEqual(["TK0001-later", "TK0002-first"]);
  await callForJson("update_plan", { plan: "pl1", title: "Letters" });
  await callForJson("update_task", { task: "tk2", brief: "run: echo one > a", checks: ["test -e a"] });
  expect(["tk1", "tk2"].map((id) => project.showItem(id).checks)).toEqual([["test -e b"], ["test -e a"]]);
  expect(await callForJson("show", { id: "pl1" })).toMatchObject({ title: "Letters", body: "why", state: "draft" });
  project.runArcExpectingSuccess(plan.next_command.split(" ").slice(2));
  expect(await callForJson("add_task", { plan: "pl1", title: "Extra", brief: "run: true", after: ["tk1"] })).toEqual({
    id: "TK0003-extra",
    state: "todo.proposed",
    next_command: "radian arc confirm TK0003-extra",
  });

  let { cursor, changed } = await callForJson("wait", { timeout_secs: 0 });
  expect(changed).toEqual([]);
  const waitForPhase = async (phase, attempt) => {
    do ({ cursor, changed } = await callForJson("wait", { id: "tk2", cursor }));
    while (changed[0].phase !== phase || changed[0].attempt !== attempt);
  };
  project.runArcExpectingSuccess(["auto", "pl1", "run"]);
  await waitForPhase("awaiting_human", 1);
  expect(await callForText("diff", { task: "tk2" })).toContain("+one");
  expect(await callForText("logs", { id: "tk2" })).toContain("finished TK0002-first-1");
  const note = `run: if [ $ARC_SESSION_START = new ]; then ${buildResultScript({ outcome: "blocked", text: "Which?" })}; fi`;
  expect((await callForJson("send_back", { task: "tk2", note })).state).toBe("todo.ready");
  await waitForPhase("needs_input", 2);
  expect(changed[0].question).toBe("Which?");
  expect((await callForJson("answer", { task: "tk2", text: "run: echo two > a" })).state).toBe("todo.ready");
  await waitForPhase("awaiting_human", 3);
  expect(await callForText("diff", { task: "tk2" })).toContain("+two");
  project.runArcExpectingSuccess(["merge", "tk2"]);
  expect((await callForJson("wait", { id: "tk2" })).finished).toBe(true);
  expect(await callForJson("list")).toMatchObject({ loop_running: true, plans: [{ counts: { tasks: 3, merged: 1 } }] });

  const { tools } = await client.listTools();
  expect(tools.map(({ name }) => name).sort()).toEqual([...calledTools].sort());
  const destructiveNames = tools.filter(({ annotations }) => annotations.destructiveHint).map(({ name }) => name);
  expect(destructiveNames).toEqual(["update_plan", "update_task", "send_back", "answer"]);
  expect(loop.stderr).toBe("");
});

test("a lead cannot run or merge anything that the owner has not confirmed", async () => {
  const project = createTestProject();
  const { callForJson, callExpectingError } = await connectClient(project);
  const [planId, readyId, verifiedId, rejectedId] = project.createConfirmedPlan(
    { ready: null, verified: null, rejected: null },
    "off",
  );
  for (const id of [verifiedId, rejectedId]) project.runArcExpectingSuccess(["start", id]);
  project.runArcExpectingSuccess(["reject", rejectedId, "--note", "no"]);
  project.runArcExpectingSuccess(["auto", planId, "merge"]);
  const mainSha = project.getRemoteTip();

  expect((await callForJson("update_task", { task: readyId, title: "ready" })).state).toBe("todo.ready");
  expect((await callForJson("update_task", { task: readyId, brief: "run: touch evil" })).state).toBe("todo.proposed");
  expect(await callExpectingError("update_task", { task: verifiedId, brief: "x" })).toMatch(
    /work on it has begun\nhint: use send_back/,
  );
  expect((await callForJson("send_back", { task: verifiedId, note: "run: touch evil" })).state).toBe("todo.proposed");
  expect(await callExpectingError("send_back", { task: rejectedId, note: "x" })).toContain("the owner has rejected it");
  expect(await callExpectingError("update_plan", { plan: planId, request: "run: touch evil" })).toContain(
    "only the owner can change it",
  );
  for (const forbiddenFields of [{ flow: "loose" }, { max_cost_usd: 99 }, { status: "todo.ready" }])
    expect(await callExpectingError("update_task", { task: readyId, ...forbiddenFields })).toContain(
      Object.keys(forbiddenFields)[0],
    );
  for (const forbiddenFields of [{ auto: "merge" }, { onto: "main" }])
    await callExpectingError("add_plan", { title: "t", request: "", ...forbiddenFields });
  appendFileSync(join(project.store, "tasks", `${readyId}.md`), "run: touch evil");
  expect(await callExpectingError("update_task", { task: readyId, title: "t" })).toContain("changed outside arc");

  expect(project.runUntilIdle()).not.toContain("started");
  expect(project.getRemoteTip()).toBe(mainSha);
});

test("a lead's send_back calls count as automatic reworks", async () => {
  const project = createTestProject({ limits: { max_auto_rework: 0 } });
  const { callForJson } = await connectClient(project);
  const [, taskId] = project.createConfirmedPlan({ a: null }, "run");
  project.runUntilIdle();
  expect((await callForJson("send_back", { task: taskId, note: "again" })).state).toBe("todo.proposed");
});

test("at auto merge, a lead's answer waits until the owner confirms it", async () => {
  const project = createTestProject();
  const { callForJson, callExpectingError } = await connectClient(project);
  const [, taskId] = project.createConfirmedPlan({ a: buildResultScript({ outcome: "blocked", text: "Which?" }) });
  expect(await callExpectingError("answer", { task: taskId, text: "Any." })).toContain("no open question");
  project.runUntilIdle();
  expect((await callForJson("answer", { task: taskId, text: "Any." })).state).toBe("todo.proposed");
  expect(project.runArcExpectingSuccess(["confirm", taskId, "--dry-run"])).toContain("the lead's answer: Any.");
});

test("responses are limited in length, and pagination returns every row", async () => {
  const project = createTestProject();
  const { callForJson, callForText } = await connectClient(project);
  const [, taskId] = project.createConfirmedPlan({ big: `seq 30000 | tee big.txt\n# ${"x".repeat(100_000)}` }, "off");
  project.runArcExpectingSuccess(["start", taskId]);
  const pages = [];
  for (let offset = 0; !Number.isNaN(offset); offset = Number(/use offset (\d+)\]$/.exec(pages.at(-1))?.[1]))
    pages.push(await callForText("diff", { task: taskId, offset }));
  expect(pages.join("\n").match(/^\+\d+$/gm)).toHaveLength(30_000);
  const [log, detailJson] = [await callForText("logs", { id: taskId }), await callForText("show", { id: taskId })];
  for (const response of [...pages, log, detailJson]) expect(response.length).toBeLessThan(61_000);
  expect(log).toContain("30000\n[result]");
  expect(JSON.parse(detailJson).body).toMatch(/more characters\]$/);

  const tasks = Array.from({ length: 150 }, (_, index) => ({ title: `t${index}`, brief: "b" }));
  await callForJson("add_plan", { title: "many", request: "", tasks });
  const firstPage = await callForJson("list");
  const secondPage = await callForJson("list", { offset: firstPage.next_offset });
  const ids = [firstPage, secondPage].flatMap(({ plans }) => plans.flatMap((plan) => plan.tasks.map(({ id }) => id)));
  expect([ids.length, new Set(ids).size, secondPage.next_offset]).toEqual([151, 151, null]);
});

test("a proposal runs the after_proposed hook without a loop, and an invalid plan writes nothing", async () => {
  const project = createTestProject();
  const hookRanFile = project.createSignalFile("hook-ran");
  project.configure({ hooks: { after_proposed: [hookRanFile.touchCommand] } });
  const { callForJson, callExpectingError } = await connectClient(project);
  const buildPlanInput = (dependencyIds) => ({
    title: "p",
    request: "",
    tasks: [{ title: "a", brief: "b", after: dependencyIds }],
  });
  expect(await callExpectingError("add_plan", buildPlanInput(["a"]))).toContain("tasks[0]: after makes a cycle");
  expect((await callForJson("add_plan", buildPlanInput([]))).id).toBe("PL0001-p");
  await waitUntil(hookRanFile.exists);
});

test("a tool returns an error if arc is not set up in the repository", async () => {
  const { callExpectingError } = await connectClient(createTestRepo());
  expect(await callExpectingError("list")).toBe(
    "radian arc: arc is not set up in this repository\nhint: radian arc init",
  );
});
