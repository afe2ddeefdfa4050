// Budgets with the real agents. Each task makes two requests, and each request has the same token counts.
import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { stringify } from "smol-toml";
import { expect, test } from "vitest";
import { createExecProgram, createSandboxScope, runTestProgram } from "../agents/support.ts";
import { describeWithPrograms } from "../support/prerequisites.ts";
import { createTestProject } from "../support/project.ts";
import { chosenAgents } from "./install.mjs";
import { filterInstalledAgents, setUpAgentWithMock } from "./support.ts";

const REQUEST_COST_USD = { claude: 0.005, codex: 0.005, gemini: 0.00175, opencode: 0.00375 };
const PRICES = { mock: { input_usd_per_mtok: 4, output_usd_per_mtok: 20 } };

describeWithPrograms(["bwrap"], "budgets", () => {
  test.each(chosenAgents)(
    "%s stops after the request that reaches the budget, and resumes with a new one",
    async (agent) => {
      const mock = await setUpAgentWithMock(agent);
      const { repo, scope } = createSandboxScope();
      const runTurn = async (requestBudget, shouldResume) => {
        const { result, spend } = await runTestProgram(createExecProgram(), {
          ...{ brief: "run: sleep 1\n", cwd: scope.worktree, sandbox: scope, stateDir: repo.dir },
          ...{
            budgetUsd: requestBudget * REQUEST_COST_USD[agent],
            prices: PRICES,
            session: { id: "TK0001-a", resume: shouldResume },
          },
        });
        return [result.outcome, spend.micros / (REQUEST_COST_USD[agent] * 1e6), mock.requests.length];
      };
      expect(await runTurn(0.5, false)).toEqual(["budget", 1, 1]);
      expect(await runTurn(2.5, true)).toEqual(["completed", mock.requests.length - 1, mock.requests.length]);
    },
  );

  test.each(filterInstalledAgents("opencode"))("the cost of %s includes its subagents", async (agent) => {
    const mock = await setUpAgentWithMock(agent);
    const { repo, scope } = createSandboxScope();
    const runSubagent = async (command, budgetUsd) => {
      const input = { description: "Work", prompt: `run: ${command}`, subagent_type: "general" };
      const usage = { input_tokens: 1000, output_tokens: 50 };
      mock.next.push({ toolCalls: [{ name: "task", arguments: JSON.stringify(input) }], usage });
      const options = { brief: "Delegate.", cwd: scope.worktree, sandbox: scope, stateDir: repo.dir, budgetUsd };
      const { result, spend } = await runTestProgram(createExecProgram(), options);
      return [result.outcome, spend.micros / (REQUEST_COST_USD[agent] * 1e6)];
    };
    expect(await runSubagent("true", null)).toEqual(["completed", 4]);
    expect((await runSubagent("true", REQUEST_COST_USD[agent]))[0]).toBe("budget");
  });

  test.each(filterInstalledAgents("codex"))(
    "a plan waits for a price, and then %s stops at its budget",
    async (agent) => {
      const mock = await setUpAgentWithMock(agent);
      const project = createTestProject({
        worker: { command: undefined },
        limits: { concurrency: 2, max_attempts: 1 },
      });
      const command = "sleep 1 && touch a.txt && git add -A && git commit -qm work";
      const [planId, taskId] = project.createConfirmedPlan({ a: command, b: command }, "run", "--max-cost-usd", "0.01");
      const runUntilIdle = () => project.spawn(["serve", "--until-idle", "--interval", "0.2"]).exited;
      await runUntilIdle();
      expect(project.showItem(taskId).waiting_on).toContain('[prices."mock"]');
      expect(mock.requests).toEqual([]);

      appendFileSync(join(project.root, ".radian/arc/config.toml"), stringify({ prices: PRICES }));
      await runUntilIdle();
      expect(project.showItem(planId)).toMatchObject({ auto: "off", cost_usd: 0.01, cost_estimated: true });
      expect(project.showItem(taskId)).toMatchObject({ state: "todo", retry_count: 0 });
      expect(project.runArcExpectingSuccess(["list"])).toContain("~$0.01");
      expect(mock.requests).toHaveLength(2);
    },
  );
});
