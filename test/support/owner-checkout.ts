import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { runGitCommand, writeFiles } from "./repo.ts";

/** Adds a stash entry and staged, unstaged and untracked changes to the checkout at `root`. */
export function makeCheckoutDirty(root) {
  writeFiles(root, { "README.md": "stashed\n" });
  runGitCommand(root, "stash", "-q");
  writeFiles(root, { "README.md": "staged\n" });
  runGitCommand(root, "add", "README.md");
  writeFiles(root, { "README.md": "unstaged\n", "untracked.txt": "untracked\n" });
}

/**
 * Returns the state of the checkout at `root` that arc must not change: files, index, HEAD, refs, stash and git config.
 */
export function readCheckoutState(root) {
  const files = readdirSync(root, { withFileTypes: true })
    .filter(({ name }) => name !== ".git" && name !== ".radian")
    .flatMap((entry) =>
      entry.isFile() ? entry : readdirSync(join(root, entry.name), { recursive: true, withFileTypes: true }),
    )
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name));
  const gitFiles = ["index", "HEAD", "config"].map((name) => join(root, ".git", name));
  const paths = [...files, ...gitFiles, join(process.env.HOME, ".gitconfig")];
  return {
    refs: runGitCommand(
      root,
      "for-each-ref",
      "--format=%(refname) %(objectname)",
      "refs/heads/*",
      "refs/stash",
      "refs/tags",
    ),
    head: runGitCommand(root, "rev-parse", "--symbolic-full-name", "HEAD"),
    stashes: runGitCommand(root, "stash", "list", "--format=%H %gs"),
    bytes: Object.fromEntries(paths.map((path) => [path, readFileSync(path, "latin1")])),
  };
}
