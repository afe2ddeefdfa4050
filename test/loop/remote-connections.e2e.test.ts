import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { createTestProject } from "../support/project.ts";
import { runGitCommand } from "../support/repo.ts";

/** Makes the remote an SSH remote whose connections take 250 ms each. Returns a function that lists them. */
function installSlowRemote({ dir, root, remote }) {
  const [scriptPath, logPath] = [join(dir, "slow-ssh"), join(dir, "connections.log")];
  writeFileSync(scriptPath, `#!/bin/sh\necho "$2" >> ${logPath}\nsleep 0.25\nexec sh -c "$2"\n`, { mode: 0o755 });
  runGitCommand(root, "config", "core.sshCommand", scriptPath);
  runGitCommand(root, "config", "ssh.variant", "simple");
  runGitCommand(root, "remote", "set-url", "origin", `remote.invalid:${remote}`);
  return () => readFileSync(logPath, "utf8").trim().split("\n");
}

test("a task makes at most three connections to a slow remote, and its merged branch is deleted", () => {
  const project = createTestProject({ limits: { concurrency: 4 }, gate: { profiles: { default: { commands: [] } } } });
  const tasks = Object.fromEntries(Array.from({ length: 12 }, (_, index) => [`task${index}`, null]));
  const [, ...ids] = project.createConfirmedPlan(tasks);
  const listConnections = installSlowRemote(project);
  project.runUntilIdle();

  expect(ids.map(project.getTaskState)).toEqual(ids.map(() => "done.merged"));
  expect(runGitCommand(project.remote, "for-each-ref", "--format=%(refname)")).toBe("refs/heads/main");
  const connections = listConnections();
  expect(connections.length, connections.join("\n")).toBeLessThanOrEqual(3 * ids.length);
});
