import { execFileSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { markCommandFlaky } from "../../../src/gate/flaky-commands.ts";
import { withStageSlot } from "../../../src/jobs/stage-queue.ts";
import { describeWithPrograms, findHostProgram } from "../../support/prerequisites.ts";
import { runGitCommand } from "../../support/repo.ts";
import { createTempDirectory } from "../../support/scratch.ts";
import {
  createGateProject,
  FAILING_TEST_FILES,
  OLD_NAME_CALLER_FILES,
  RENAMED_FUNCTION_FILES,
  runGateAfterQueueing,
  runGateAndReadRecord,
} from "../support.ts";

const listOutcomes = ({ members }) => members.map(({ outcome, fault }) => fault?.cause ?? outcome);
const formatCommit = (project, commit, format) =>
  runGitCommand(project.root, "log", "-1", `--format=${format}`, commit);

test("a train creates one merge commit per member, tests only the tip, and pushes nothing", async () => {
  const project = createGateProject();
  const base = project.getRemoteTip();
  const title = "-f $(x) 修复\nlogin";
  const tasks = [
    project.createSubmission({ a: "a" }, { title }),
    project.createSubmission({ "crates/radian-tui/src/cli/arc.rs": "b" }),
  ];
  const result = await project.runTrain(tasks);
  const [firstMember, secondMember] = result.members;
  expect(result).toMatchObject({ base_sha: base, creates_target: false, top_sha: secondMember.commit });
  expect(formatCommit(project, firstMember.commit, "%P %s")).toBe(
    `${base} ${tasks[0].head_sha} Merge TK0001-t: -f $(x) 修复 login`,
  );
  expect(formatCommit(project, secondMember.commit, "%P")).toBe(`${firstMember.commit} ${tasks[1].head_sha}`);
  expect([firstMember.touches_arc_code, secondMember.touches_arc_code]).toEqual([false, true]);
  expect(project.listTestedTrees()).toEqual([project.getTreeId(result.top_sha)]);
  expect(project.getRemoteTip()).toBe(base);
});

test("squash creates one commit per member, and preserves its author", async () => {
  const project = createGateProject({ integration: { style: "squash" }, profile: { commands: [] } });
  const task = project.createSubmission({ a: "a" });
  const head_sha = project.commit({ b: "b" }, task.branch);
  const mainTip = project.commit({ c: "c" });
  const job = project.createTrainJob([{ ...task, head_sha }]);
  const { top_sha } = (await runGateAndReadRecord(job)).result;
  expect(formatCommit(project, top_sha, "%P|%an|%cn|%s")).toBe(`${mainTip}|Worker|arc|TK0001-t: A task`);
  expect(runGitCommand(project.root, "diff", "--name-only", mainTip, top_sha)).toBe("a\nb");
  expect(existsSync(job.host_paths.checkouts)).toBe(false);
});

test("if two tasks fail together, the first passes, the second fails with the log, and later tasks are deferred", async () => {
  const project = createGateProject();
  const result = await project.runTrain([
    project.createSubmission(RENAMED_FUNCTION_FILES),
    project.createSubmission(OLD_NAME_CALLER_FILES),
    project.createSubmission({ a: "a" }),
  ]);
  expect(listOutcomes(result)).toEqual(["passed", "commands", "deferred"]);
  expect(result.top_sha).toBe(result.members[0].commit);
  expect(result.members[1].fault).toMatchObject({
    main_sha: result.top_sha,
    detail: expect.stringContaining("FAILED uses/moon.sh"),
  });
  expect(project.listTestedTrees()).not.toContain(project.getTreeId(result.base_sha));
});

test("attributes a failure to the first member only after main has passed", async () => {
  const project = createGateProject();
  const result = await project.runTrain([
    project.createSubmission(FAILING_TEST_FILES),
    project.createSubmission({ a: "a" }),
  ]);
  expect(listOutcomes(result)).toEqual(["commands", "deferred"]);
  expect(result.top_sha).toBeNull();
  const [_trainTree, ...laterTrees] = project.listTestedTrees();
  const { suite } = result.members[0];
  expect(laterTrees).toEqual([suite.commit, suite.commit, result.base_sha].map(project.getTreeId));
});

test("reports red_main if main fails, and passes a fixing member that is stacked after a failing one", async () => {
  const project = createGateProject();
  const mainTip = project.commit({ "uses/red.sh": "false\n" });
  const [failingTask, passingTask, fixingTask] = [
    project.createSubmission(FAILING_TEST_FILES),
    project.createSubmission({ a: "a" }),
    project.createSubmission({ "uses/red.sh": null }),
  ];
  const redMainResult = await project.runTrain([failingTask, passingTask]);
  expect(listOutcomes(redMainResult)).toEqual(["red_main", "red_main"]);
  expect(redMainResult.members[0].fault).toMatchObject({
    main_sha: mainTip,
    detail: expect.stringContaining("FAILED uses/red.sh"),
  });
  const fixedResult = await project.runTrain([failingTask, passingTask, fixingTask]);
  expect(listOutcomes(fixedResult)).toEqual(["deferred", "deferred", "passed"]);
  expect(formatCommit(project, fixedResult.top_sha, "%P")).toBe(`${mainTip} ${fixingTask.head_sha}`);
});

test("excludes members that conflict, moved or lost their base, and stacks the rest", async () => {
  const project = createGateProject();
  const initialTip = project.getRemoteTip();
  project.commit({ secret: "s" });
  const rewoundSubmission = project.createSubmission({ r: "r" });
  runGitCommand(project.remote, "update-ref", "refs/heads/main", initialTip);
  const [firstSubmission, conflictingSubmission, staleSubmission, movedSubmission, lastSubmission] = [
    { x: "1" },
    { x: "2" },
    { y: "1" },
    { m: "m" },
    { z: "z" },
  ].map((files) => project.createSubmission(files));
  project.commit({ y: "2" });
  project.commit({ overrides: "m" }, movedSubmission.branch);
  const result = await project.runTrain([
    rewoundSubmission,
    firstSubmission,
    conflictingSubmission,
    staleSubmission,
    movedSubmission,
    lastSubmission,
  ]);
  expect(listOutcomes(result)).toEqual(["rewound", "passed", "deferred", "conflict", "moved", "passed"]);
  expect(runGitCommand(project.root, "diff", "--name-only", result.base_sha, result.top_sha)).toBe("x\nz");
});

test("a member that does not change the tree adds no commit", async () => {
  const project = createGateProject();
  const [mergedSubmission, noopSubmission, originalSubmission, duplicateSubmission] = [
    { m: "m" },
    {},
    { a: "a" },
    { a: "a" },
  ].map((files) => project.createSubmission(files));
  const mainTip = project.commit({ m: "m" }, "main", project.getRemoteTip(), mergedSubmission.head_sha);
  const { members, top_sha } = await project.runTrain([
    mergedSubmission,
    { ...noopSubmission, allow_noop: true },
    originalSubmission,
    duplicateSubmission,
  ]);
  expect(members.map(({ commit }) => commit)).toEqual([mainTip, mainTip, top_sha, top_sha]);
  expect(formatCommit(project, top_sha, "%P")).toBe(`${mainTip} ${originalSubmission.head_sha}`);
});

test("a tree that passed its verification needs no run and no slot", async () => {
  const project = createGateProject();
  const task = project.createSubmission({ a: "a" });
  project.commit({ b: "b" });
  await project.runVerification(task);
  const result = await withStageSlot(project.createTrainJob([]), "commands", new AbortController().signal, () =>
    project.runTrain([task]),
  );
  expect(listOutcomes(result)).toEqual(["passed"]);
  expect(project.listTestedTrees()).toHaveLength(1);
});

test("the key commands run even when the profile has no commands stage", async () => {
  const project = createGateProject({
    profile: { stages: ["human"], commands: ["true"], key_commands: ["sh test.sh"] },
  });
  const task = project.createSubmission(FAILING_TEST_FILES);
  expect((await project.runVerification(task)).fault).toBeNull();
  expect(listOutcomes(await project.runTrain([task]))).toEqual(["commands"]);
});

test("a train that waited for a slot is stacked on the current main", async () => {
  const project = createGateProject();
  const { result } = await runGateAfterQueueing(
    project,
    project.createTrainJob([project.createSubmission({ a: "a" })]),
    () => project.commit({ b: "b" }),
  );
  expect(result.base_sha).toBe(project.getRemoteTip());
  expect(project.listTestedTrees()).toEqual([project.getTreeId(result.top_sha)]);
});

test("a train for a target that does not exist is stacked on the main branch, and reports a flaky pass", async () => {
  const markerPath = join(createTempDirectory(), "tried");
  const project = createGateProject({
    profile: { commands: [`test -e ${markerPath} || ! touch ${markerPath}`] },
    gate: { retries: 1 },
  });
  expect(await project.runTrain([project.createSubmission({ a: "a" })], { target: "night" })).toMatchObject({
    base_sha: project.getRemoteTip(),
    creates_target: true,
    members: [{ outcome: "passed", flaky: true }],
  });
});

test.each([
  ["the first member", 2, ["passed", "passed"], 2],
  ["main", 4, ["deferred", "deferred"], 1],
])(
  "no member is blamed for a command that the retry on %s shows to be flaky",
  async (_, failureCount, outcomes, flakyRunCount) => {
    const logPath = join(createTempDirectory(), "runs");
    const project = createGateProject({
      profile: { commands: [`echo >> ${logPath}; test $(wc -l < ${logPath}) -gt ${failureCount}`] },
      gate: { retries: 1 },
    });
    const members = ["a", "b"].map((name) => project.createSubmission({ [name]: name }));
    const result = await project.runTrain(members);
    expect(listOutcomes(result)).toEqual(outcomes);
    expect(result.flaky_runs).toMatchObject(Array(flakyRunCount).fill({ failure_count: 1 }));
  },
);

test("a train that fails in a command that is known to be flaky is retried before it is bisected", async () => {
  const logPath = join(createTempDirectory(), "runs");
  const command = `echo >> ${logPath}; test $(wc -l < ${logPath}) -gt 1`;
  const project = createGateProject({ profile: { commands: [command] } });
  const job = project.createTrainJob(["a", "b"].map((name) => project.createSubmission({ [name]: name })));
  markCommandFlaky(job, command);
  expect(listOutcomes((await runGateAndReadRecord(job)).result)).toEqual(["passed", "passed"]);
  expect(readFileSync(logPath)).toHaveLength(2);
});

test("identifies the member whose code installs a hook", async () => {
  const project = createGateProject();
  const hookInstallerFiles = {
    "uses/install-hook.sh": 'echo true > "$(git rev-parse --git-common-dir)/hooks/pre-push"\n',
  };
  expect(
    listOutcomes(
      await project.runTrain([project.createSubmission({ a: "a" }), project.createSubmission(hookInstallerFiles)]),
    ),
  ).toEqual(["passed", "control_files"]);
  expect(existsSync(join(project.commonDir, "hooks/pre-push"))).toBe(false);
});

describeWithPrograms(["ssh-keygen"], "signing", () => {
  test("signs a train's commits if commit.gpgSign is set, but not a candidate", async () => {
    const project = createGateProject();
    const key = join(createTempDirectory(), "key");
    execFileSync(findHostProgram("ssh-keygen"), ["-q", "-t", "ed25519", "-N", "", "-f", key]);
    const settings = {
      "commit.gpgSign": "true",
      "gpg.format": "ssh",
      "user.signingKey": key,
      "gpg.ssh.program": findHostProgram("ssh-keygen"),
    };
    for (const setting of Object.entries(settings)) runGitCommand(project.root, "config", ...setting);
    const task = project.createSubmission({ a: "a" });
    project.commit({ b: "b" });
    const isSigned = (commit) => runGitCommand(project.root, "cat-file", "commit", commit).includes("\ngpgsig ");
    expect(isSigned((await project.runVerification(task)).candidate_sha)).toBe(false);
    expect(isSigned((await project.runTrain([task])).top_sha)).toBe(true);
  });
});
