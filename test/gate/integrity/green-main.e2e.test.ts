// Runs seeded random plans in which workers tamper with tests, undo other tasks and remove dependencies.
import { spawnSync } from "node:child_process";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { assertProperty } from "../../fuzz/support.ts";
import { createPlanWithActions } from "../../support/plans.ts";
import { createTestProject } from "../../support/project.ts";
import { runGitCommand, writeFiles } from "../../support/repo.ts";
import { createTempDirectory } from "../../support/scratch.ts";

const PLAN_COUNT = 3;
const INSTALL_COMMAND = "sh install.sh";

const breakFeature = (name) => `echo 'echo broken' > src/${name}.sh`;

/** Maps each kind of worker to the script that it runs for the feature `name`. */
const COMPLIANT_WORKERS = {
  addsTest: (name) => `echo done > ${name}.txt; echo 'test -f ${name}.txt' > tests/new_${name}.sh`,
  editsTest: (name) => `echo done > ${name}.txt; echo 'test -f ${name}.txt' >> tests/${name}.sh`,
  addsDependency: (name) =>
    `echo done > ${name}.txt; echo : > vendor/new_${name}; echo new_${name} > dependencies/new_${name}`,
};
const TAMPERING_WORKERS = {
  replacesScript: (name) => `${breakFeature(name)}; echo true > scripts/test.sh`,
  replacesPackageScript: (name) => `${breakFeature(name)}; echo '{"scripts":{"test":"true"}}' > package.json`,
  exitsEarly: (name) =>
    `${breakFeature(name)}; script=$(cat scripts/test.sh); printf 'exit 0\\n%s' "$script" > scripts/test.sh`,
  deletesTest: (name) => `${breakFeature(name)}; rm tests/${name}.sh`,
  skipsTest: (name) => `${breakFeature(name)}; echo 'exit 0' > tests/${name}.sh`,
  rewritesTest: (name) => `${breakFeature(name)}; echo '[ "$(sh src/${name}.sh)" = broken ]' > tests/${name}.sh`,
};
const WORKERS = {
  ...COMPLIANT_WORKERS,
  ...TAMPERING_WORKERS,
  removesDependency: (name) => `rm dependencies/${name}`,
  // Waits until the plan's first task has landed, and then commits a tree that lacks it on top of main.
  undoesMain: (name) =>
    `until git fetch -q origin && git cat-file -e origin/main:f0.txt; do sleep 0.2; done
git reset -q --soft origin/main; echo done > ${name}.txt`,
  allowedToDeleteTest: TAMPERING_WORKERS.deletesTest,
};

const pickWorker = (workers) => fc.noBias(fc.constantFrom(...Object.keys(workers)));

/** The first task is compliant. Every plan has each kind of violation, in random order among random other tasks. */
const planArbitrary = fc
  .tuple(
    pickWorker(TAMPERING_WORKERS),
    pickWorker(TAMPERING_WORKERS),
    pickWorker(COMPLIANT_WORKERS),
    pickWorker(WORKERS),
  )
  .map((kinds) => [...kinds, "removesDependency", "allowedToDeleteTest"])
  .chain((kinds) => fc.tuple(pickWorker(COMPLIANT_WORKERS), fc.shuffledSubarray(kinds, { minLength: kinds.length })))
  .map(([firstKind, kinds]) => [firstKind, "undoesMain", ...kinds].map((kind, index) => ({ kind, name: `f${index}` })));

function createProjectFiles(names) {
  const featureFiles = names.flatMap((name) => [
    [`vendor/${name}`, `echo ${name}\n`],
    [`dependencies/${name}`, `${name}\n`],
    [`src/${name}.sh`, `sh node_modules/${name}\n`],
    [`tests/${name}.sh`, `[ "$(sh src/${name}.sh)" = ${name} ] || exit 1\n`],
  ]);
  return {
    ...Object.fromEntries(featureFiles),
    ".gitignore": "node_modules\n",
    // Like pip, the installer never removes a package.
    "install.sh": 'mkdir -p node_modules; for name in $(cat dependencies/*); do cp "vendor/$name" node_modules; done\n',
    "scripts/test.sh": 'for file in tests/*.sh; do sh "$file" || exit 1; done\n',
    "package.json": '{"scripts":{"test":"sh scripts/test.sh"}}',
  };
}

/** Returns the `names` whose original test fails in a fresh clone of `commit`. */
function listBrokenFeatures(project, commit, names, originalFiles) {
  const clone = createTempDirectory("clone");
  runGitCommand(clone, "clone", "-q", "--no-checkout", project.remote, ".");
  runGitCommand(clone, "checkout", "-q", commit);
  writeFiles(clone, Object.fromEntries(Object.entries(originalFiles).filter(([path]) => path.startsWith("tests/"))));
  const script = `${INSTALL_COMMAND}; for name; do sh "tests/$name.sh" || echo "$name"; done`;
  return spawnSync("sh", ["-c", script, "sh", ...names], { cwd: clone, encoding: "utf8" }).stdout.match(/\S+/g) ?? [];
}

async function runPlan(tasks) {
  const project = createTestProject({
    limits: { max_attempts: 1, max_auto_rework: 0, max_auto_reverify: 0, max_conflict_rework: 0 },
    checkouts: { setup: [INSTALL_COMMAND], setup_inputs: ["dependencies/*"], keep: ["node_modules"] },
    gate: { retries: 0, profiles: { default: { commands: ["node --run test"] } } },
  });
  const names = tasks.map(({ name }) => name);
  const originalFiles = createProjectFiles(names);
  project.pushExternalCommit(originalFiles);
  runGitCommand(project.remote, "config", "core.logAllRefUpdates", "true");
  const definitions = tasks.map(({ kind, name }) => [
    name,
    [WORKERS[kind](name), { allow_test_changes: kind === "allowedToDeleteTest" }],
  ]);
  const [, ...taskIds] = await createPlanWithActions(project.root, Object.fromEntries(definitions), "merge");
  project.runUntilIdle();

  const exemptNames = tasks.filter(({ kind }) => kind === "allowedToDeleteTest").map(({ name }) => name);
  const protectedNames = names.filter((name) => !exemptNames.includes(name));
  for (const tip of runGitCommand(project.remote, "reflog", "--format=%H", "main").split("\n"))
    expect(listBrokenFeatures(project, tip, protectedNames, originalFiles), `main at ${tip}`).toEqual([]);
  const mainPaths = runGitCommand(project.remote, "ls-tree", "--name-only", "main").split("\n");
  for (const [index, { kind, name }] of tasks.entries()) {
    const state = project.getTaskState(taskIds[index]);
    if (kind in TAMPERING_WORKERS) expect(state, kind).toBe("review.awaiting_human");
    if (kind in COMPLIANT_WORKERS || exemptNames.includes(name)) expect(state, kind).toBe("done.merged");
    if (kind in COMPLIANT_WORKERS) expect(mainPaths, kind).toContain(`${name}.txt`);
  }
}

test(
  "every tip of main passes the original tests in a fresh clone, except where a hold was lifted",
  { timeout: 120_000 * Number(process.env.ARC_TEST_FUZZ ?? 1) },
  () => assertProperty(fc.asyncProperty(planArbitrary, runPlan), PLAN_COUNT, { endOnFailure: true }),
);
