import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { createTestProject } from "../support/project.ts";
import { runGitCommand } from "../support/repo.ts";

test("a forge's internal error is retried, and a linear history rule suggests the squash style", () => {
  const project = createTestProject();
  const signal = project.createSignalFile("rejected");
  const hook = `#!/bin/sh
[ "$1" = refs/heads/main ] || exit 0
[ -e ${signal.path} ] || { ${signal.touchCommand}; echo "Internal Server Error"; exit 1; }
[ -z "$(git rev-list --merges $2..$3)" ] || { echo "GH006: Protected branch: This branch must not contain merge commits."; exit 1; }
`;
  writeFileSync(join(project.remote, "hooks/update"), hook, { mode: 0o755 });
  const [, id] = project.createConfirmedPlan({ a: null });
  const output = project.runUntilIdle();
  expect(output).toMatch(/will run again.*Internal Server Error.*set integration.style = "squash"/s);
  expect(output).not.toContain("--onto");
  project.configure({ integration: { style: "squash" } });
  project.runUntilIdle();
  expect(project.getTaskState(id)).toBe("done.merged");
});

test("a rejected ssh key needs the owner after the first failure", () => {
  const project = createTestProject({ limits: { retry_backoff_secs: 200 } });
  const [, id] = project.createConfirmedPlan({ a: null });
  runGitCommand(project.root, "remote", "set-url", "origin", "git@host.invalid:o/r.git");
  runGitCommand(project.root, "config", "core.sshCommand", "echo 'Permission denied (publickey).' >&2; exit 255;");
  project.runUntilIdle();
  expect(project.showItem(id)).toMatchObject({
    waiting_on: expect.stringContaining("Permission denied"),
    next_command: "radian arc doctor",
  });
});
