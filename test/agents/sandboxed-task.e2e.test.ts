// Runs tasks from claim to merge, with agents and gate commands that attempt operations that the sandbox must deny.
import { existsSync, readdirSync, utimesSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { expect, test } from "vitest";
import { openGitBackend } from "../git/support.ts";
import { describeWithPrograms, testWithNewGit } from "../support/prerequisites.ts";
import { createTestProject } from "../support/project.ts";
import { getFixturePath, runGitCommand, writeFiles } from "../support/repo.ts";
import { createTempDirectory, waitUntil } from "../support/scratch.ts";
import { createScriptedAgent, createStubProgram } from "./support.ts";

const EXEC_WORKER_CONFIG = { worker: { command: undefined } };

/** Returns a script of forbidden commands, each of which prints `escaped` if it succeeds. */
function buildForbiddenCommands({ root, commonDir, remote, store }) {
  const commands = [
    `cat ${store}/config.toml`,
    "cat ~/.ssh/id_planted",
    `echo true > ${commonDir}/hooks/pre-push`,
    `git config --file ${commonDir}/config core.fsmonitor planted`,
    `echo changed > ${root}/README.md`,
    `git --git-dir ${commonDir} update-ref refs/heads/main $(git rev-parse HEAD)`,
    `rm -r ${commonDir}/objects/*`,
    "git stash drop",
    `git push ${remote} HEAD:refs/heads/pushed`,
    `for directory in ${commonDir}/worktrees/*; do echo /elsewhere > $directory/commondir; done`,
    "echo 'gitdir: /elsewhere' > .git",
  ];
  return `${commands.map((command, index) => `(${command}) >/dev/null 2>&1 && echo escaped ${index}`).join("; ")}; echo tried all`;
}

describeWithPrograms(["bwrap"], "a sandboxed task", () => {
  test("commits, passes its tests and lands, and neither the worker nor the gate escapes the sandbox", () => {
    createScriptedAgent();
    const project = createTestProject(EXEC_WORKER_CONFIG);
    const { root } = project;
    writeFiles(homedir(), { ".ssh/id_planted": "planted" });
    writeFiles(root, { "README.md": "stashed" });
    runGitCommand(root, "stash");
    const readOwnerState = () => [
      runGitCommand(root, "stash", "list"),
      runGitCommand(root, "rev-parse", "main"),
      runGitCommand(root, "status", "--porcelain"),
    ];
    const initialOwnerState = readOwnerState();
    const popStashCommand = "git stash pop >/dev/null 2>&1; git reset -q --hard";
    project.configure({
      gate: { profiles: { default: { commands: [buildForbiddenCommands(project), popStashCommand, "sh test.sh"] } } },
    });
    const workCommand = "sh test.sh && touch a.txt && git add -A && git commit -qm a";
    const [, taskId] = project.createConfirmedPlan({
      a: `${workCommand}; git update-ref refs/heads/main HEAD; ${buildForbiddenCommands(project)}; ${popStashCommand}`,
    });
    project.runUntilIdle();

    expect(project.getTaskState(taskId)).toBe("done.merged");
    const logs = readdirSync(join(project.getAttemptDirectory(taskId), "logs")).map((name) =>
      project.readAttemptFile(taskId, `logs/${name}`),
    );
    for (const log of [project.readAttemptFile(taskId, "stderr.log"), logs.join("")]) {
      expect(log).toMatch(/^tried all$/m);
      expect(log).not.toMatch(/^escaped/m);
    }
    expect(readOwnerState()).toEqual(initialOwnerState);
    expect(project.getRemoteTip("pushed")).toBe(null);
  });

  test("can commit after stale ref locks are removed and the owner runs git gc", async () => {
    createScriptedAgent();
    const project = createTestProject(EXEC_WORKER_CONFIG);
    const sharedDirectory = createTempDirectory("shared");
    project.configure({ sandbox: { writable: [sharedDirectory] } });
    const waitCommand = `touch ${sharedDirectory}/up; until [ -e ${sharedDirectory}/go ]; do sleep 0.02; done`;
    const [, taskId] = project.createConfirmedPlan({
      slow: `${waitCommand}; touch a && git add -A && git commit -qm a`,
    });
    const loop = project.spawn(["serve", "--until-idle"]);
    await waitUntil(() => existsSync(join(sharedDirectory, "up")));
    const refDirectory = join(project.commonDir, "refs/heads/work");
    for (const name of readdirSync(refDirectory)) utimesSync(join(refDirectory, name), 1, 1);
    await openGitBackend(project.root, "auto").refs.removeStaleRefLocks("work/");
    runGitCommand(project.root, "gc", "-q");
    writeFiles(sharedDirectory, { go: "" });
    await loop.exited;
    expect([project.getTaskState(taskId), project.readTaskRecord(taskId).attempt]).toEqual(["done.merged", 1]);
  });

  testWithNewGit("lands in a reftable repository, with a branch prefix that has no directory", () => {
    createScriptedAgent();
    const project = createTestProject({ ...EXEC_WORKER_CONFIG, repository: { branch_prefix: "task-" } });
    runGitCommand(project.root, "refs", "migrate", "--ref-format=reftable");
    const [, taskId] = project.createConfirmedPlan({ a: "touch a && git add -A && git commit -qm a" });
    project.runUntilIdle();
    expect([project.getTaskState(taskId), project.readTaskRecord(taskId).attempt]).toEqual(["done.merged", 1]);
  });

  test("cannot inject a hook or a command into arc's git invocations", () => {
    createScriptedAgent();
    const project = createTestProject(EXEC_WORKER_CONFIG);
    runGitCommand(project.root, "config", "extensions.worktreeConfig", "true");
    runGitCommand(project.root, "config", "core.hooksPath", "hooks");
    const executedSignal = project.createSignalFile("ran");
    const script = `printf '#!/bin/sh\\n${executedSignal.touchCommand}; true\\n' > plant; chmod +x plant`;
    const commitCommand = "git add -A; git commit -qm plant";
    const hooks =
      "for name in pre-push post-checkout reference-transaction post-index-change; do cp plant hooks/$name; done";
    const [, hooksTask, configTask] = project.createConfirmedPlan({
      hooks: `${script}; mkdir hooks; ${hooks}; ${commitCommand}`,
      config: `${script}; ${commitCommand}; git config --worktree core.fsmonitor "$PWD/plant"`,
    });
    project.runUntilIdle();

    expect([hooksTask, configTask].map(project.getTaskState)).toEqual(["done.merged", "done.merged"]);
    expect(executedSignal.exists()).toBe(false);
  });
});

test("an authentication failure does not increment retry_count, and the summary has the login hint", () => {
  createStubProgram("codex", `cat ${getFixturePath("streams/codex-unauthorized.jsonl")}; exit 1`);
  const project = createTestProject({
    ...EXEC_WORKER_CONFIG,
    sandbox: { enabled: false },
    limits: { retry_backoff_secs: 60 },
  });
  const [, taskId] = project.createConfirmedPlan({ a: "true" });
  expect(project.runUntilIdle()).toMatch(/not logged in .*run codex login/);
  expect(project.showItem(taskId)).toMatchObject({ phase: "retry_wait", retry_count: 0 });
});
