import { existsSync, readFileSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, onTestFinished, vi } from "vitest";
import { withGateCheckout } from "../../src/checkouts/index.ts";
import { createGitFromConfig } from "../../src/git/index.ts";
import { createBaseJob } from "../support/jobs.ts";
import { findHostProgram } from "../support/prerequisites.ts";
import { createTestRepo, runGitCommand, writeFiles } from "../support/repo.ts";

export function setVariables(variables) {
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
}

export const addHostPrograms = (...names) =>
  setVariables({ PATH: [...names.map((name) => dirname(findHostProgram(name))), process.env.PATH].join(":") });

/** Creates a repository whose main has `files`, and runs commands in its gate checkouts. */
export function createProject(files, checkouts, sandbox = { enabled: false }) {
  const repo = createTestRepo();
  const job = createBaseJob(repo, "gate", { checkouts, sandbox });
  const git = createGitFromConfig(job.host_paths, job.config);
  const logPath = join(job.dir, "logs/run.log");
  const withCheckout = (callback) => withGateCheckout(job, git, new AbortController().signal, callback);
  const project = {
    repo,
    setupCount: 0,
    /** Returns a new commit on top of main. A `null` in `changes` deletes the path. */
    commit(changes) {
      runGitCommand(repo.root, "checkout", "-q", "--detach", repo.getRemoteTip());
      for (const [path, content] of Object.entries(changes)) {
        if (content === null) rmSync(join(repo.root, path));
        else writeFiles(repo.root, { [path]: content });
      }
      runGitCommand(repo.root, "add", "-f", "--", ...Object.keys(changes));
      runGitCommand(repo.root, "commit", "-qm", "Change");
      return runGitCommand(repo.root, "rev-parse", "HEAD");
    },
    land: (commit) => runGitCommand(repo.root, "push", "-q", "origin", `${commit}:refs/heads/main`),
    /** Runs the setup and then `command` on `commit`, in the first checkout that is free. */
    verify: (command, commit = repo.getRemoteTip()) =>
      withCheckout(async (checkout) => {
        rmSync(logPath, { force: true });
        await checkout.loadCommit(commit);
        const { value: result } = await checkout.withControlFileGuard(
          async () =>
            (await checkout.runSetup(logPath)) ?? checkout.runShellCommand(command, { logPath, timeoutSecs: 0 }),
        );
        const log = existsSync(logPath) ? readFileSync(logPath, "utf8") : "";
        if (log.includes(`$ ${checkouts.setup?.[0]}\n`)) project.setupCount++;
        return { passed: result.passed, log };
      }),
    /** Calls `callback` while one checkout is leased, so that it gets the next one. */
    withNextCheckout: (callback) => withCheckout(callback),
  };
  project.land(project.commit(files));
  return project;
}

export const PASSED = { passed: true, log: expect.any(String) };
export const createFailureMatcher = (text) => ({ passed: false, log: expect.stringContaining(text) });

/** The `[checkouts]` section that `init` of version 0.1.0 wrote for npm with a lock file. */
export const NPM_CHECKOUTS = {
  setup: ["npm ci --no-audit --no-fund"],
  setup_inputs: ["**/package.json", "package-lock.json"],
  keep: ["node_modules"],
};
