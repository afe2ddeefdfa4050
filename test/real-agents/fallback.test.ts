// Outages of the model provider, with the real agents and the built command.
import { expect, onTestFinished, test } from "vitest";
import { createExecProgram, runTestProgram, setEnv } from "../agents/support.ts";
import { describeWithPrograms } from "../support/prerequisites.ts";
import { createTestProject } from "../support/project.ts";
import { createTempDirectory, waitUntil } from "../support/scratch.ts";
import { startMock } from "./mock.mjs";
import { filterInstalledAgents, setUpAgentWithMock } from "./support.ts";

const buildWorkCommand = (name) => `echo ${name} > ${name}.txt && git add -A && git commit -qm ${name}`;
const spawnLoop = (project) => project.spawn(["serve", "--until-idle", "--interval", "0.2"]);

describeWithPrograms(["bwrap"], "an outage of the provider", () => {
  test.each(filterInstalledAgents("claude").flatMap(() => filterInstalledAgents("codex")))(
    "lets %s finish and review the plan while Claude Code gets HTTP 429 for an hour",
    async (agent) => {
      await setUpAgentWithMock(agent);
      const claudeMock = Object.assign(await startMock(), { status: 429, retryAfter: 3600 });
      onTestFinished(claudeMock.stop);
      const { PATH, ANTHROPIC_BASE_URL } = claudeMock.configure(createTempDirectory("claude"), process.env.PATH, [
        "claude",
      ]);
      setEnv({ PATH, ANTHROPIC_BASE_URL });
      const project = createTestProject({
        worker: { command: undefined, exec_args: ["--agent", "claude"], fallback_flows: ["backup"] },
        flows: { backup: { exec_args: ["--agent", agent] } },
        limits: { max_attempts: 1, concurrency: 1, retry_backoff_secs: 300 },
        gate: { profiles: { default: { stages: ["commands", "review", "human"] } } },
      });
      const [, ...taskIds] = project.createConfirmedPlan({ a: buildWorkCommand("a"), b: buildWorkCommand("b") });
      const loop = spawnLoop(project);
      expect(await loop.exited, loop.stderr).toBe(0);
      const completedAttempt = { program: agent, flow: "backup", outcome: "completed" };
      expect(taskIds.map(project.showItem), loop.stdout).toMatchObject([
        { phase: "merged", retry_count: 0, attempts: [{ program: "claude", is_wait: true }, completedAttempt] },
        { phase: "merged", retry_count: 0, attempts: [completedAttempt] },
      ]);
    },
  );

  test.each(filterInstalledAgents("claude", "codex"))(
    "costs %s no retry while it answers 503 and 500",
    async (agent) => {
      const mock = await setUpAgentWithMock(agent);
      const project = createTestProject({ worker: { command: undefined }, limits: { max_attempts: 1 } });
      const [, taskId] = project.createConfirmedPlan({ a: buildWorkCommand("a") });
      mock.status = 503;
      const loop = spawnLoop(project);
      const waitForWaitCount = (count) =>
        waitUntil(
          () =>
            project.readTaskRecord(taskId).wait_count >= count || project.getTaskState(taskId).startsWith("failed."),
        );
      await waitForWaitCount(2);
      mock.status = 500;
      await waitForWaitCount(4);
      mock.status = null;
      expect(await loop.exited, loop.stderr).toBe(0);
      const { attempts, ...fields } = project.showItem(taskId);
      expect(fields, loop.stdout).toMatchObject({ phase: "merged", retry_count: 0 });
      expect(new Set(attempts.map(({ outcome }) => outcome))).toEqual(new Set(["unavailable", "completed"]));
    },
  );
});

test.each(filterInstalledAgents("claude", "codex"))("%s leaves a resumed session that overflows", async (agent) => {
  const mock = await setUpAgentWithMock(agent);
  const stateDir = createTempDirectory("state");
  await runTestProgram(createExecProgram(), { stateDir, brief: "The first turn." });
  mock.message =
    agent === "claude"
      ? "prompt is too long: 210000 tokens > 200000 maximum"
      : "Your input exceeds the context window of this model.";
  Object.defineProperty(mock, "status", { get: () => (mock.requests.at(-1).includes("The hand-off.") ? null : 400) });
  const session = { id: "TK0001-a-1", resume: true };
  const { result, model } = await runTestProgram(createExecProgram(), {
    stateDir,
    session,
    newSessionBrief: "The hand-off.",
  });
  expect(result).toMatchObject({ outcome: "completed" });
  expect(model).toMatch(agent === "claude" ? /^claude-/ : /^mock$/);
  expect(mock.requests.at(-1)).not.toContain("The first turn.");
});
