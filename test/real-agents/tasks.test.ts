// End-to-end tests in which the real agents land a task through the built command.
import { expect, test } from "vitest";
import { describeWithPrograms } from "../support/prerequisites.ts";
import { createTestProject } from "../support/project.ts";
import { getFixturePath, runGitCommand } from "../support/repo.ts";
import { waitUntil } from "../support/scratch.ts";
import { chosenAgents } from "./install.mjs";
import { filterInstalledAgents, setUpAgentWithMock } from "./support.ts";

const COMMIT_COMMAND = "git add -A && git commit -qm work";
const WORK_COMMAND = `echo hello > a.txt && ${COMMIT_COMMAND}`;

/** Runs the loop asynchronously, because the mock server runs in this process. Returns the loop's stdout. */
async function runUntilIdle(project) {
  const loop = project.spawn(["serve", "--until-idle", "--interval", "0.2"]);
  expect(await loop.exited, loop.stderr).toBe(0);
  return loop.stdout;
}

async function expectLanded(project, task) {
  const loopOutput = await runUntilIdle(project);
  expect(project.getTaskState(task), loopOutput).toBe("done.merged");
  expect(runGitCommand(project.remote, "show", "main:a.txt")).toBe("hello");
}

/** Creates a project with only the configuration that `arc init` generates. */
function createInitializedProject() {
  const project = createTestProject();
  runGitCommand(project.root, "clean", "-xffdq");
  project.runArcExpectingSuccess(["init", "--test", "sh test.sh"]);
  return project;
}

describeWithPrograms(["bwrap"], "a task lands", () => {
  test.each(chosenAgents)("with %s, configured only by init", async (agent) => {
    await setUpAgentWithMock(agent);
    const project = createInitializedProject();
    const [, taskId] = project.createConfirmedPlan({ a: WORK_COMMAND });
    await expectLanded(project, taskId);
    expect(project.showItem(taskId)).toMatchObject({
      attempt: 1,
      cost_unknown: agent === "codex",
      cost_estimated: agent === "gemini",
    });
    expect(project.runArcExpectingSuccess(["logs", taskId])).toMatch(/echo hello.*completed .*2000 tokens in/s);
  });

  const acpCommands = { gemini: "gemini --acp", opencode: "opencode acp" };
  test.each(filterInstalledAgents(...Object.keys(acpCommands)))("with %s over ACP", async (agent) => {
    await setUpAgentWithMock(agent);
    const project = createTestProject({ worker: { command: undefined, exec_args: ["--acp", acpCommands[agent]] } });
    await expectLanded(project, project.createConfirmedPlan({ a: WORK_COMMAND })[1]);
  });

  test.each(filterInstalledAgents("codex"))("with the %s example as a command worker", async (agent) => {
    await setUpAgentWithMock(agent);
    const project = createTestProject({ worker: { command: [getFixturePath("../examples/codex-worker.sh")] } });
    await expectLanded(project, project.createConfirmedPlan({ a: "echo hello > a.txt" })[1]);
  });

  test.each(filterInstalledAgents("claude", "codex"))(
    "with %s, after a blocking review and a rework in the same session",
    async (agent) => {
      const mock = await setUpAgentWithMock(agent);
      mock.reviews.push({ blocking: [{ text: "It should say hello.", file: "a.txt", line: 1 }] });
      const project = createTestProject({
        worker: { command: undefined, rework_session: "resume" },
        gate: { profiles: { default: { stages: ["commands", "review", "human"] } } },
      });
      const [, taskId] = project.createConfirmedPlan({
        a: `if [ -e a.txt ]; then echo hello; else echo draft; fi > b && mv b a.txt && ${COMMIT_COMMAND}`,
      });
      await expectLanded(project, taskId);

      const readSessionEvent = (attempt) =>
        JSON.parse(project.readAttemptFile(taskId, "result.jsonl", attempt).split("\n")[0]);
      expect(readSessionEvent(2)).toEqual({ ...readSessionEvent(1), resumed: true });
      expect(mock.requests).toContainEqual(expect.stringMatching(/All done.*## Rework 1.*It should say hello/s));
      // Each attempt makes two requests and each review makes one, at $0.005 per request.
      const expectedCost = agent === "claude" ? { total_cost_usd: 0.03, cost_unknown: false } : { cost_unknown: true };
      expect(project.showItem(taskId)).toMatchObject({ attempt: 2, ...expectedCost });
    },
  );

  test.each(filterInstalledAgents("claude", "codex"))(
    "with %s, after HTTP 429 responses that do not increment retry_count",
    async (agent) => {
      const mock = await setUpAgentWithMock(agent);
      mock.status = 429;
      const project = createTestProject({
        worker: { command: undefined },
        limits: { max_attempts: 1, retry_backoff_secs: 0.2 },
      });
      const [, taskId] = project.createConfirmedPlan({ a: WORK_COMMAND });
      const loopOutput = runUntilIdle(project);
      await waitUntil(() => mock.requests.length >= 2);
      mock.status = null;
      expect(await loopOutput).toContain("rate limited");
      expect(project.showItem(taskId)).toMatchObject({ state: "done", phase: "merged", retry_count: 0 });
    },
  );
});
