// Questions and messages, with the real agents and the built command.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { describeWithPrograms } from "../support/prerequisites.ts";
import { createTestProject } from "../support/project.ts";
import { runGitCommand } from "../support/repo.ts";
import { waitUntil } from "../support/scratch.ts";
import { filterInstalledAgents, setUpAgentWithMock } from "./support.ts";

const FINISH_INSTRUCTION = "run: echo hello >> a.txt && git add -A && git commit -qm work";

async function expectLandedInOneSession(project, task) {
  await waitUntil(() => project.getTaskState(task) === "done.merged");
  const readSessionEvent = (attempt) =>
    JSON.parse(project.readAttemptFile(task, "result.jsonl", attempt).split("\n")[0]);
  expect(readSessionEvent(2)).toEqual({ ...readSessionEvent(1), resumed: true });
  expect(project.showItem(task)).toMatchObject({ attempt: 2, retry_count: 0, session_id: `${task}-1` });
}

describeWithPrograms(["bwrap"], "a task continues in its session", () => {
  const agents = filterInstalledAgents("claude", "codex");

  test.each(agents)("with %s, after its question is answered", async (agent) => {
    const mock = await setUpAgentWithMock(agent);
    mock.next.push({ content: "The brief names no greeting.\n\n**BLOCKED:** Which greeting?" });
    const project = createTestProject({ worker: { command: undefined } });
    const [, taskId] = project.createConfirmedPlan({ a: "true" });
    project.spawn(["serve"]);
    await project.waitForState(taskId, "todo.needs_input");
    expect(project.showItem(taskId).question).toBe("Which greeting?");
    project.runArcExpectingSuccess(["answer", taskId, `Say hello.\n${FINISH_INSTRUCTION}`]);
    await expectLandedInOneSession(project, taskId);
    expect(mock.requests.at(-1)).toMatch(/\*\*BLOCKED:\*\* Which greeting.*## Answer from the owner.*Say hello/s);
    expect(runGitCommand(project.remote, "show", "main:a.txt")).toBe("hello");
  });

  test.each(agents)("with %s, after `tell` interrupts a tool call", async (agent) => {
    const mock = await setUpAgentWithMock(agent);
    const project = createTestProject({ worker: { command: undefined }, limits: { cancel_grace_secs: 10 } });
    const [, taskId] = project.createConfirmedPlan({ a: "echo draft > a.txt; sleep 600" });
    project.spawn(["serve"]);
    await waitUntil(() => existsSync(join(project.getAttemptDirectory(taskId), "execution.json")));
    const { worktree } = JSON.parse(project.readAttemptFile(taskId, "execution.json"));
    await waitUntil(() => existsSync(join(worktree, "a.txt")));
    project.runArcExpectingSuccess(["tell", taskId, `Stop waiting.\n${FINISH_INSTRUCTION}`]);
    await expectLandedInOneSession(project, taskId);
    expect(mock.requests.at(-1)).toMatch(/## Message from the owner\n\nStop waiting/);
    expect(runGitCommand(project.remote, "show", "main:a.txt")).toBe("draft\nhello");
    // The two attempts make three requests, of 1,000 input tokens and, for Claude Code, $0.005 each.
    const expectedCost = agent === "claude" && { total_cost_usd: 0.015, cost_unknown: false };
    expect(project.showItem(taskId)).toMatchObject({ tokens: { input: 3000 }, ...expectedCost });
  });
});
