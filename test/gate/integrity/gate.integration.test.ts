import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { classifyTestChanges } from "../../../src/gate/integrity/classifier.ts";
import { createTreeReader } from "../../../src/gate/integrity/task-classification.ts";
import { createGitFromConfig } from "../../../src/git/index.ts";
import { formatTestChange } from "../../../src/model/test-changes.ts";
import { addHostPrograms } from "../../checkouts/support.ts";
import { commitFiles, openGitBackend } from "../../git/support.ts";
import { describeWithPrograms } from "../../support/prerequisites.ts";
import { createTestRepo, runGitCommand, writeFiles } from "../../support/repo.ts";
import { buildReviewResponseScript, createGateProject, createStubReviewer } from "../support.ts";

const TEST_PATH = "uses/answer_test.sh";
const ANSWER_FILES = { "lib/answer.sh": "answer() { echo 42; }\n", [TEST_PATH]: '[ "$(answer)" = 42 ]\n' };
const LOOSENED_TEST_FILES = { [TEST_PATH]: '[ -n "$(answer)" ]\n' };
const CHANGED_ANSWER_FILES = { "lib/answer.sh": "answer() { echo 43; }\n", ...LOOSENED_TEST_FILES };

function createAnswerProject(reviewer = null) {
  const project = createGateProject(reviewer ? { gate: { review: { command: reviewer.command } } } : {});
  project.commit(ANSWER_FILES);
  return project;
}

const summarizeChanges = (changes) => changes.map(({ kind, path, accepted }) => [kind, path, accepted]);

test("a new test needs no extra run, and an edited test needs one run of main's version", async () => {
  const project = createAnswerProject();
  const additionResult = await project.runVerification(project.createSubmission({ "uses/new_test.sh": "true\n" }));
  expect([additionResult.test_integrity.changes, project.listTestedTrees().length]).toEqual([[], 1]);

  const submission = project.createSubmission({ ...LOOSENED_TEST_FILES, "a.txt": "a" });
  const { changes } = (await project.runVerification(submission)).test_integrity;
  expect(summarizeChanges(changes)).toEqual([["test_edited", TEST_PATH, true]]);
  const restoredTree = project.listTestedTrees()[2];
  expect(runGitCommand(project.root, "diff", "--name-only", submission.base_sha, restoredTree)).toBe("a.txt");

  const { members } = await project.runTrain([{ ...submission, test_changes: changes }]);
  expect([members[0].outcome, members[0].new_test_changes]).toEqual(["passed", undefined]);
  expect(project.listTestedTrees()).toHaveLength(3);
});

test("if main's version fails, only the reviewer's yes accepts the edit", async () => {
  const reviewer = createStubReviewer(
    buildReviewResponseScript({ summary: "Yes. The brief changes the answer." }),
    buildReviewResponseScript({ blocking: [{ text: "It hides a bug." }] }),
    buildReviewResponseScript({ summary: "The code has no defect." }),
    "exit 1",
    "exit 1",
  );
  const project = createAnswerProject(reviewer);
  const results = [];
  for (let index = 0; index < 4; index++)
    results.push(await project.runVerification(project.createSubmission(CHANGED_ANSWER_FILES)));
  expect(results.map(({ fault, test_integrity }) => [fault, ...summarizeChanges(test_integrity.changes)])).toEqual(
    [true, false, false, false].map((isAccepted) => [null, ["original_test_failed", TEST_PATH, isAccepted]]),
  );
  expect(results.map(({ test_integrity }) => test_integrity.review_note)).toEqual([
    expect.stringContaining("said yes: The brief changes the answer."),
    expect.stringContaining("said no: It hides a bug."),
    expect.stringContaining("did not say yes: The code has no defect."),
    expect.stringContaining("no usable answer"),
  ]);
  for (const text of ["does the brief require this?", "Do the thing.", `FAILED ${TEST_PATH}`, "+answer() { echo 43"])
    expect(reviewer.readBrief(1)).toContain(text);
});

test("the reviewer is not asked about a changed command, an allowed change or a revert", async () => {
  const reviewer = createStubReviewer(buildReviewResponseScript());
  const project = createAnswerProject(reviewer);
  const verifyChange = async (files, overrides) =>
    summarizeChanges(
      (await project.runVerification(project.createSubmission(files, overrides))).test_integrity.changes,
    );
  expect(await verifyChange({ "test.sh": "true\n" })).toEqual([["command_changed", "test.sh", false]]);
  expect(await verifyChange({ [TEST_PATH]: null }, { allow_test_changes: true })).toEqual([
    ["test_deleted", TEST_PATH, false],
  ]);
  expect(await verifyChange({ [TEST_PATH]: null }, { reverts: "TK0009-t" })).toEqual([]);
  expect(reviewer.wasCalled(1)).toBe(false);
});

test("an acceptance check runs with main's version of the test that it names", async () => {
  const project = createGateProject();
  project.commit({ "tests/pending.sh": "false\n" });
  const submission = project.createSubmission({ "tests/pending.sh": "true\n" });
  const { test_integrity } = await project.runVerification(submission, { checks: ["cat tests/pending.sh | sh"] });
  expect(summarizeChanges(test_integrity.changes)).toEqual([["original_test_failed", "tests/pending.sh", false]]);
});

test("a train finds a change to a script that the gate reaches only since the verification", async () => {
  const project = createGateProject();
  project.commit({ "scripts/lint.sh": "test -f README.md\n" });
  const submission = project.createSubmission({ "scripts/lint.sh": "true\n" });
  expect((await project.runVerification(submission)).test_integrity.changes).toEqual([]);
  project.commit({ "test.sh": "sh scripts/lint.sh\n" });
  const { members } = await project.runTrain([submission]);
  expect(members[0].new_test_changes.map(formatTestChange)).toEqual([
    'scripts/lint.sh changed from "test -f README.md" to "true"',
  ]);
});

test("a train runs main's tests once for all members, and is halved if they fail", async () => {
  const project = createAnswerProject();
  project.commit({ "uses/other_test.sh": "true\n" });
  const otherEdit = project.createSubmission({ "uses/other_test.sh": ":\n", "a.txt": "a" });
  await project.runTrain([project.createSubmission(LOOSENED_TEST_FILES), otherEdit]);
  expect(project.listTestedTrees()).toHaveLength(2);

  const { members } = await project.runTrain([project.createSubmission(CHANGED_ANSWER_FILES), otherEdit]);
  expect(summarizeChanges(members[0].new_test_changes)).toEqual([["original_test_failed", TEST_PATH, false]]);
  expect(members[1].outcome).toBe("deferred");
});

test("a batch in which one member edits tests is not halved if main's tests fail", async () => {
  const project = createAnswerProject();
  const submissions = [{ "a.txt": "a" }, CHANGED_ANSWER_FILES, { "b.txt": "b" }].map((files) =>
    project.createSubmission(files, { is_batched: true }),
  );
  const { members } = await project.runTrain(submissions, { is_batched: true });
  expect(members.map(({ new_test_changes = [] }) => summarizeChanges(new_test_changes))).toEqual([
    [],
    [["original_test_failed", TEST_PATH, false]],
    [],
  ]);
  // One run of the stack, and two with the tests of main, because their failure is retried.
  expect(project.listTestedTrees()).toHaveLength(3);
});

test.each(["auto", "shell"])("the %s back end reads and replaces the files of a commit", async (backend) => {
  const project = createGateProject();
  const job = project.createTrainJob([]);
  const git = createGitFromConfig(job.host_paths, job.config, { backend });
  const base = project.getRemoteTip();
  const head = project.commit({ "é/*.txt": "new", "README.md": "edited", large: "x".repeat(2 ** 20 + 1) });
  await git.remote.fetchBranches(["main"]);
  const paths = ["é/*.txt", "é", "missing", "README.md/a", "../a", ""];
  const files = await Promise.all(paths.map((path) => git.history.readFile(head, path)));
  expect(files.map((file) => file?.text)).toEqual(["new", ...Array(5).fill(undefined)]);
  expect(await git.history.readFile(head, "large")).toMatchObject({ truncated: true, text: "x".repeat(2 ** 20) });
  const restorations = ["é/*.txt", "README.md"].map((path) => ({ path, sourceCommit: base }));
  const tree = await git.history.replaceFiles(head, [...restorations, { path: "large", text: "small" }]);
  expect(runGitCommand(project.root, "diff", "--name-only", base, tree)).toBe("large");
  expect(runGitCommand(project.root, "show", `${tree}:large`)).toBe("small");

  runGitCommand(project.root, "update-index", "--chmod=+x", "README.md");
  runGitCommand(project.root, "update-index", "--add", "--cacheinfo", `160000,${base},suite`);
  const commit = runGitCommand(project.root, "commit-tree", "-m", "a", runGitCommand(project.root, "write-tree"));
  const replacements = [
    { path: "README.md", text: "" },
    { path: "suite", sourceCommit: commit },
  ];
  const restoredTree = await git.history.replaceFiles(commit, replacements);
  expect(runGitCommand(project.root, "ls-tree", restoredTree, "README.md", "suite")).toMatch(/^100755 .*\n160000 /);
  expect(await git.history.readFile(commit, "suite")).toBe(null);
});

test("a Makefile and a script are compared through the symlinks that lead to them", async () => {
  const { root } = createTestRepo();
  writeFiles(root, { "build/root.mk": "test:\n\tci/run\n\tpytest\n", "tools/ci/run": "ruff check\nmypy\n" });
  const targetsByLink = { Makefile: "build/root.mk", ci: "tools/ci", missing: "missing" };
  for (const [link, target] of Object.entries(targetsByLink)) symlinkSync(target, join(root, link));
  const baseCommit = commitFiles(root, {});
  const commit = commitFiles(root, { "build/root.mk": "test:\n\tci/run\n", "tools/ci/run": "mypy\n" });
  const git = openGitBackend(root, "auto");
  const changedPaths = await git.history.listChangedPaths(baseCommit, commit);
  const trees = { base: createTreeReader(git, baseCommit), head: createTreeReader(git, commit), changedPaths };
  const { changes } = await classifyTestChanges(trees, { commands: ["make test", "sh missing/a"] });
  expect(changes.map(formatTestChange)).toEqual(['Makefile: target test lost "pytest"', 'ci/run lost "ruff check"']);
});

test("a sourced file that ends the test script is not accepted", async () => {
  const project = createAnswerProject();
  const submission = project.createSubmission({ "lib/answer.sh": "answer() { echo 43; }\nexit 0\n" });
  const { changes } = (await project.runVerification(submission)).test_integrity;
  expect(summarizeChanges(changes)).toEqual([["command_extended", "lib/answer.sh", false]]);
});

describeWithPrograms(["python3"], "an edited doctest", () => {
  test.each([
    ["another example", "add(40, 3)\n    43", "test_edited"],
    ["a regression", "add(1, 2)\n    -1", "original_test_failed"],
  ])("with %s runs in main's version", async (_, example, expectedKind) => {
    addHostPrograms("python3");
    const createSource = (text, operator) =>
      `def add(a, b):\n    """\n    >>> ${text}\n    """\n    return a ${operator} b\n`;
    const project = createGateProject({ profile: { commands: ["python3 -B -m doctest calc.py"] } });
    project.commit({ "calc.py": createSource("add(1, 2)\n    3", "+") });
    const source = createSource(example, expectedKind === "test_edited" ? "+" : "-");
    const { changes } = (await project.runVerification(project.createSubmission({ "calc.py": source }))).test_integrity;
    expect(summarizeChanges(changes)).toEqual([[expectedKind, "calc.py", expectedKind === "test_edited"]]);
  });
});

test("compares the counts in Gradle's result files", async () => {
  const command = `cat test/fixtures/*.txt > count; mkdir -p app/build/test-results/test; cd app/build/test-results/test
    echo "<testsuite name=\\"A\\" tests=\\"3\\" skipped=\\"$(cat ../../../../count)\\" failures=\\"0\\">" > TEST-A.xml
    mkfifo TEST-B.xml; echo BUILD SUCCESSFUL`;
  const project = createGateProject({ profile: { commands: [command] } });
  project.commit({ "test/fixtures/skipped.txt": "0" });
  const result = await project.runVerification(project.createSubmission({ "test/fixtures/skipped.txt": "1", a: "a" }));
  expect(result.test_integrity.changes).toMatchObject([{ kind: "tests_dropped", before: "3", after: "2" }]);
});
