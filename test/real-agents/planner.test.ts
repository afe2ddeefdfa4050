// End-to-end tests in which a real agent plans a goal, and then works on the plan.
import { expect, test } from "vitest";
import { describeWithPrograms } from "../support/prerequisites.ts";
import { createTestProject } from "../support/project.ts";
import { runGitCommand } from "../support/repo.ts";
import { filterInstalledAgents, setUpAgentWithMock } from "./support.ts";

const USAGE = { input_tokens: 1000, output_tokens: 50 };
const COMMIT_COMMAND = "git add -A && git commit -qm work";
/** The first attempt at the first task fails its check, and the rework passes it. */
const PLAN = `# Greeting

## Write the greeting
check: grep -qx hello a.txt

run: if [ -e a.txt ]; then echo hello; else echo wrong; fi > next && mv next a.txt && ${COMMIT_COMMAND}

## Copy the greeting
after: Write the greeting
check: grep -qx hello b.txt

run: cp a.txt b.txt && ${COMMIT_COMMAND}
`;
/** A tool call with which each agent reads `test.sh`. */
const READ_CALLS = {
  claude: { name: "Grep", arguments: JSON.stringify({ pattern: ".", glob: "test.sh" }) },
  codex: { name: "exec_command", arguments: JSON.stringify({ cmd: "ls test.sh; touch stray.txt", login: false }) },
};

describeWithPrograms(["bwrap"], "a goal reaches main", () => {
  test.each(filterInstalledAgents("claude", "codex"))("with %s, and each check is enforced", async (agent) => {
    const mock = await setUpAgentWithMock(agent);
    const project = createTestProject({ worker: { command: undefined } });
    // The mock server runs in this process, so commands that call it must not block.
    const runCommand = async (...args) => {
      const command = project.spawn(args);
      expect(await command.exited, command.stderr).toBe(0);
      return command;
    };
    mock.next.push(
      { toolCalls: [READ_CALLS[agent]], usage: USAGE },
      { content: PLAN.replace("after: Write the greeting", "after: A missing task"), usage: USAGE },
      { content: PLAN, usage: USAGE },
    );
    const { stdout, stderr } = await runCommand("plan", "Greet the user in two files");
    const [planId, firstId, secondId] = stdout.trim().split("\n");
    expect(mock.requests).toHaveLength(3);
    expect(mock.requests[2]).toMatch(/Greet the user in two files.*rejected with this error.*A missing task/s);
    if (agent === "claude") {
      expect(mock.tools.filter((name) => name !== "DeferredToolPlaceholder").toSorted()).toEqual([
        "Glob",
        "Grep",
        "Read",
      ]);
      expect(stderr).toMatch(/the planner cost \$0\.0*[1-9]/);
    } else expect(mock.requests[1]).toMatch(/stray\.txt.*Read-only file system/);
    expect(stderr).toMatch(/Copy the greeting +\(after TK0001\)/);

    expect(project.runArcExpectingSuccess(["confirm", planId])).toContain("check: grep -qx hello a.txt");
    project.runArcExpectingSuccess(["auto", planId, "merge"]);
    const loop = await runCommand("serve", "--until-idle", "--interval", "0.2");
    expect([firstId, secondId].map(project.getTaskState), loop.stdout).toEqual(["done.merged", "done.merged"]);
    expect(project.readAttemptFile(firstId, "brief.md", 2)).toMatch(/## Rework 1.*grep -qx hello a\.txt/s);
    expect(project.readAttemptFile(secondId, "verdicts/acceptance.json")).toContain("grep -qx hello b.txt");
    expect(runGitCommand(project.remote, "show", "main:b.txt")).toBe("hello");
  });
});
