import { execFileSync } from "node:child_process";
import { cpSync, existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { createTempDirectory } from "./scratch.ts";

export const getFixturePath = (path) => fileURLToPath(new URL(`../../fixtures/${path}`, import.meta.url));

/** Runs the git executable in `cwd`, independently of arc's git layer, and returns its stdout. */
export const runGitCommand = (cwd, ...args) =>
  execFileSync("git", args, { cwd, encoding: "utf8", stdio: "pipe", maxBuffer: 1 << 28 }).trimEnd();

export function writeFiles(root, files) {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), content);
  }
}

const templateDirectories = new Map();

/**
 * Returns a directory with the repositories of fixture `project`, which is cheaper to copy than to create. The cache key
 * includes the environment and the global git config, because they select the git version and the repository format.
 */
function getTemplateDirectory(project) {
  const configPath = join(process.env.HOME, ".gitconfig");
  const cacheKey = JSON.stringify([project, process.env, existsSync(configPath) && readFileSync(configPath, "utf8")]);
  return templateDirectories.getOrInsertComputed(cacheKey, () => {
    const directory = createTempDirectory("template");
    execFileSync("sh", [getFixturePath("repos/make.sh"), project, directory]);
    return directory;
  });
}

/** Creates a checkout of the fixture `project` and its bare remote in `dir`. */
export function createTestRepo(project = "greeter", dir = createTempDirectory(project)) {
  const [root, remote] = [join(dir, "repo"), join(dir, "remote.git")];
  cpSync(getTemplateDirectory(project), dir, { recursive: true });
  runGitCommand(root, "remote", "set-url", "origin", remote);
  // The copied index holds the stat data of the template's files.
  runGitCommand(root, "update-index", "--refresh");
  return {
    dir,
    root,
    remote,
    commonDir: join(root, ".git"),
    /** Returns the commit id of `branch` on the remote, or `null` if the branch does not exist. */
    getRemoteTip: (branch = "main") =>
      runGitCommand(remote, "for-each-ref", "--format=%(objectname)", `refs/heads/${branch}`) || null,
    /**
     * In a separate clone, commits `files` on top of branch `startBranch` and pushes to `branch`. Returns the commit
     * id.
     */
    pushExternalCommit(files, branch = "main", startBranch = branch) {
      const clone = createTempDirectory("external");
      runGitCommand(clone, "clone", "-q", "-b", startBranch, remote, ".");
      writeFiles(clone, files);
      runGitCommand(clone, "add", "-Af");
      runGitCommand(clone, "commit", "-qm", `Change ${Object.keys(files).join(", ")}`, "--allow-empty");
      runGitCommand(clone, "push", "-q", "origin", `HEAD:refs/heads/${branch}`);
      return runGitCommand(clone, "rev-parse", "HEAD");
    },
  };
}
