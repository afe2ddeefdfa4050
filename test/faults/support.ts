import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { listProcesses } from "../../src/system/process-table.ts";
import { listProcessTags } from "../../src/system/processes.ts";
import { createPlanWithActions } from "../support/plans.ts";
import { runGitCommand } from "../support/repo.ts";

export const SERVE_ARGS = ["serve", "--interval", "0.2"];
export const SERVE_UNTIL_IDLE_ARGS = [...SERVE_ARGS, "--until-idle"];

/** Creates a confirmed plan without starting a process, and returns the task ids. See `createPlanWithActions`. */
export const createPlanInProcess = async ({ root }, tasks, autoLevel = "merge") =>
  (await createPlanWithActions(root, tasks, autoLevel)).slice(1);

/**
 * Returns the environment variables that load the preload script `name`, from this directory, into every Node process.
 */
export const createPreloadEnvironment = (name) => ({
  NODE_OPTIONS: `--require ${JSON.stringify(fileURLToPath(new URL(name, import.meta.url)))}`,
});

/** Installs `hook` in the remote, so that it runs `script` for a push to main. */
export function installMainPushHook({ remote }, hook, script) {
  const text = `#!/bin/sh\ngrep -q ' refs/heads/main$' || exit 0\n${script}\n`;
  writeFileSync(join(remote, "hooks", hook), text, { mode: 0o755 });
}

export const listFilesOnMain = ({ remote }) =>
  runGitCommand(remote, "ls-tree", "-rz", "--name-only", "main").split("\0");

/** Returns the number of first-parent commits on the remote main that landed task `id`. */
export const countLandingCommits = ({ remote }, id) =>
  runGitCommand(remote, "log", "--first-parent", "--format=%s", "main")
    .split("\n")
    .filter((subject) => subject.includes(`${id}:`)).length;

export const listProjectProcesses = ({ processTag }) =>
  listProcesses().filter(({ pid, isZombie }) => !isZombie && listProcessTags(pid).includes(processTag));

export const getWrapperPid = (project, id, attempt = 1) =>
  JSON.parse(project.readAttemptFile(id, "identity.json", attempt)).pid;

export const readNonEmptyLines = (path) =>
  existsSync(path) ? readFileSync(path, "utf8").split("\n").filter(Boolean) : [];
