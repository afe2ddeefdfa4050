// Replays the newest first-parent commits of a repository through the test integrity classifier, without running tests.
// Usage: npm run bench:integrity -- GIT_DIR COMMIT_COUNT GATE_COMMAND...
import { execFileSync } from "node:child_process";
import { classifyTestChanges } from "../src/gate/integrity/classifier.ts";
import { createTreeReader } from "../src/gate/integrity/task-classification.ts";
import { openGit } from "../src/git/index.ts";
import { formatTestChange, TEST_CHANGE_ARBITERS } from "../src/model/test-changes.ts";

/** In descending order of cost. A commit is counted under the first arbiter that one of its changes needs. */
const ARBITERS = ["owner", "reviewer", "original_tests"];

const [gitDir, commitCount, ...commands] = process.argv.slice(2);
const git = openGit({ root: gitDir, commonDir: gitDir }, { backend: "auto", remote: "origin", remoteTimeoutSecs: 0 });
const revListArgs = [
  "rev-list",
  "--first-parent",
  "--parents",
  "--min-parents=1",
  `--max-count=${commitCount}`,
  "HEAD",
];
const history = execFileSync("git", ["--git-dir", gitDir, ...revListArgs], { encoding: "utf8" }).trimEnd();
const commitCounts = { free: 0, original_tests: 0, reviewer: 0, owner: 0 };

for (const [commit, parent] of history.split("\n").map((line) => line.split(" "))) {
  const changedPaths = await git.history.listChangedPaths(parent, commit);
  const trees = { base: createTreeReader(git, parent), head: createTreeReader(git, commit), changedPaths };
  const { changes } = await classifyTestChanges(trees, { commands });
  const changesByArbiter = Map.groupBy(changes, ({ kind }) => TEST_CHANGE_ARBITERS[kind]);
  const arbiter = ARBITERS.find((name) => changesByArbiter.has(name));
  commitCounts[arbiter ?? "free"]++;
  if (arbiter) console.log(commit.slice(0, 8), arbiter, formatTestChange(changesByArbiter.get(arbiter)[0]));
}
console.log(JSON.stringify(commitCounts));
