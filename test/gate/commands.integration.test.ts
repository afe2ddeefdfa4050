import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { withStageSlot } from "../../src/jobs/stage-queue.ts";
import { computeVerdictDigest, getVerdictPath, readVerdict } from "../../src/jobs/verdict-files.ts";
import { configSchema } from "../../src/model/config.ts";
import { listDirectory } from "../../src/system/files.ts";
import { setVariables } from "../checkouts/support.ts";
import { runGitCommand, writeFiles } from "../support/repo.ts";
import { createTempDirectory, waitUntil } from "../support/scratch.ts";
import {
  createGateProject,
  FAILING_TEST_FILES,
  OLD_NAME_CALLER_FILES,
  RENAMED_FUNCTION_FILES,
  runGateAfterQueueing,
  runGateAndReadRecord,
} from "./support.ts";

test("runs the commands in order on the head merged with main, and records all three commits in the verdict", async () => {
  const project = createGateProject({ profile: { commands: ["cat a b; touch first", "test -e first"] } });
  const task = project.createSubmission({ a: "from the task\n" });
  const mainTip = project.commit({ b: "from main\n" });
  const job = project.createVerifyJob(task);
  const { result } = await runGateAndReadRecord(job);
  const verdict = readVerdict(job.dir, "commands");
  expect(result).toMatchObject({
    fault: null,
    digest: computeVerdictDigest(job.dir),
    candidate_sha: verdict.candidate_sha,
  });
  expect(verdict).toMatchObject({ verdict: "pass", head_sha: task.head_sha, main_sha: mainTip, reused: false });
  expect(runGitCommand(project.root, "log", "-1", "--format=%P", verdict.candidate_sha)).toBe(
    `${mainTip} ${task.head_sha}`,
  );
  expect(readFileSync(join(job.dir, verdict.commands[0].log), "utf8")).toBe("from the task\nfrom main\n");
});

test("attributes a failure to the task if main passes, and reuses that verdict unchanged", async () => {
  const project = createGateProject();
  const task = project.createSubmission(OLD_NAME_CALLER_FILES);
  const mainTip = project.commit(RENAMED_FUNCTION_FILES);
  const firstResult = await project.runVerification(task);
  expect(firstResult.fault).toMatchObject({ cause: "commands", main_sha: mainTip });
  expect(firstResult.fault.reason).toMatch(/exited with 1$/);
  expect(firstResult.fault.detail).toContain("FAILED uses/moon.sh");
  expect(project.listTestedTrees()).toEqual([
    ...Array(2).fill(project.getTreeId(firstResult.candidate_sha)),
    project.getTreeId(mainTip),
  ]);

  project.commit({ later: "x" });
  expect(await project.runVerification(task)).toEqual(firstResult);
  expect(project.listTestedTrees()).toHaveLength(3);
});

test("reports red_main if main fails, and passes a task that fixes main", async () => {
  const project = createGateProject();
  const mainTip = project.commit(FAILING_TEST_FILES);
  expect((await project.runVerification(project.createSubmission({ a: "a" }))).fault).toMatchObject({
    cause: "red_main",
    main_sha: mainTip,
  });
  expect((await project.runVerification(project.createSubmission({ "uses/bad.sh": null }))).fault).toBeNull();
});

test("recomputes a verdict that is corrupt or belongs to another head", async () => {
  const project = createGateProject();
  const task = project.createSubmission(FAILING_TEST_FILES);
  const job = project.createVerifyJob(task);
  await runGateAndReadRecord(job);
  const path = getVerdictPath(job.dir, "commands");
  const validText = readFileSync(path, "utf8");
  for (const corruptText of ["{", validText.replace('"fail"', '"pass"')]) {
    writeFileSync(path, corruptText);
    expect((await project.runVerification(task)).fault.cause).toBe("commands");
    expect(readVerdict(job.dir, "commands").verdict).toBe("fail");
  }
  const head_sha = project.commit({ "uses/bad.sh": "true\n" }, task.branch);
  expect((await project.runVerification({ ...task, head_sha })).fault).toBeNull();
});

test("reruns a cached tree only for a reverify, changed commands or a changed setup", async () => {
  const project = createGateProject();
  const task = project.createSubmission({ a: "a" });
  let attempt = 0;
  const didRunCommands = async (overrides = {}) => {
    const previousRunCount = project.listTestedTrees().length;
    const job = project.createVerifyJob({ ...task, attempt_id: `${task.task}-${++attempt}` }, overrides);
    expect((await runGateAndReadRecord(job)).result.fault).toBeNull();
    expect(readVerdict(job.dir, "commands").reused).toBe(project.listTestedTrees().length === previousRunCount);
    return project.listTestedTrees().length > previousRunCount;
  };
  const gate = { profiles: { default: { commands: [...project.config.gate.profiles.default.commands, "true"] } } };
  expect(await didRunCommands()).toBe(true);
  expect(await didRunCommands()).toBe(false);
  expect(await didRunCommands({ rerun: true })).toBe(true);
  expect(await didRunCommands({ config: configSchema.parse({ ...project.config, gate }) })).toBe(true);
  expect(
    await didRunCommands({ config: configSchema.parse({ ...project.config, checkouts: { setup: ["true"] } }) }),
  ).toBe(true);
});

test.each(["copy", ".worktreeinclude"])("tests a cached tree again after an edit to a file in %s", async (source) => {
  const project = createGateProject(source === "copy" ? { checkouts: { copy: ["local"] } } : {});
  const includeFiles = source === "copy" ? {} : { [source]: "local\n", ".gitignore": "local\n" };
  writeFiles(project.root, { ...includeFiles, "local/settings": "1" });
  const submission = project.createSubmission({ a: "a" });
  const countSuiteRuns = async () => {
    await project.runTrain([submission]);
    return project.listTestedTrees().length;
  };
  expect([await countSuiteRuns(), await countSuiteRuns()]).toEqual([1, 1]);
  writeFiles(project.root, { "local/settings": "2" });
  expect(await countSuiteRuns()).toBe(2);
});

test("a train does not reuse a pass from before a variable changed", async () => {
  const project = createGateProject({ profile: { commands: ['test ! -e a || test -z "$STRICT"'] } });
  const task = project.createSubmission({ a: "a" });
  expect((await project.runVerification(task)).fault).toBeNull();
  setVariables({ STRICT: "1" });
  expect((await project.runTrain([task])).top_sha).toBeNull();
});

test("a failed reverify removes the tree from the pass cache", async () => {
  const failureFlagPath = join(createTempDirectory(), "broken");
  const project = createGateProject({ profile: { commands: [`test ! -e a || test ! -e ${failureFlagPath}`] } });
  const task = project.createSubmission({ a: "a" });
  await project.runVerification(task);
  writeFileSync(failureFlagPath, "");
  expect((await project.runVerification({ ...task, attempt_id: "again" }, { rerun: true })).fault.cause).toBe(
    "commands",
  );
  expect((await project.runTrain([task])).top_sha).toBeNull();
});

test("marks a setup and a command that pass on a retry as flaky, with one log per run", async () => {
  const dir = createTempDirectory();
  const buildFlakyCommand = (name) => `test -e ${dir}/${name} || { touch ${dir}/${name}; exit 1; }`;
  const project = createGateProject({
    profile: { commands: [buildFlakyCommand("line"), "true"] },
    gate: { retries: 2 },
    checkouts: { setup: [buildFlakyCommand("setup")] },
  });
  const job = project.createVerifyJob(project.createSubmission({ a: "a" }));
  expect((await runGateAndReadRecord(job)).result.fault).toBeNull();
  expect(readVerdict(job.dir, "commands").commands.map(({ flaky, log }) => [flaky, log])).toEqual([
    [true, "logs/commands-setup-retry-1.log"],
    [true, "logs/commands-1-retry-1.log"],
    [false, "logs/commands-2.log"],
  ]);
  expect(listDirectory(join(job.dir, "logs"))).toContain("commands-1.log");
});

test("reports a failing setup as a command failure, and skips the commands", async () => {
  const project = createGateProject({ checkouts: { setup: ["if [ -e a ]; then echo no such package; exit 7; fi"] } });
  const { fault } = await project.runVerification(project.createSubmission({ a: "a" }));
  expect(fault).toMatchObject({ cause: "commands", detail: expect.stringContaining("no such package") });
  expect(project.listTestedTrees()).toEqual([project.getTreeId(project.getRemoteTip())]);
});

test("stops a command at its timeout, and quotes only the log tail, with control characters escaped", async () => {
  const command = "test ! -e a || { seq 100000; printf '\\033[2J\\033[31mlast'; sleep 600; }";
  const project = createGateProject({ profile: { commands: [command] }, gate: { command_timeout_secs: 1 } });
  const { fault } = await project.runVerification(project.createSubmission({ a: "a" }));
  expect(fault.reason).toMatch(/timed out after 1 s$/);
  expect(fault.detail).toContain("100000\n␛[2Jlast");
  expect(fault.detail.length).toBeLessThan(10_000);
});

test("reports control_files and caches no pass if a command installs a hook", async () => {
  const installHookCommand = 'echo true > "$(git rev-parse --git-common-dir)/hooks/pre-push"';
  const project = createGateProject({ profile: { commands: [installHookCommand] } });
  const task = project.createSubmission({ a: "a" });
  const job = project.createVerifyJob(task);
  expect((await runGateAndReadRecord(job)).result.fault).toMatchObject({
    cause: "control_files",
    reason: expect.stringContaining("hooks/pre-push"),
  });
  expect(existsSync(join(project.commonDir, "hooks/pre-push"))).toBe(false);
  expect(readVerdict(job.dir, "commands")).toBeNull();
  expect((await project.runVerification(task)).fault.cause).toBe("control_files");
});

test("an aborted gate gives its command the grace period, and writes no verdict and no final record", async () => {
  const dir = createTempDirectory();
  const command = `trap 'touch ${dir}/cleaned-up; exit 0' TERM; touch ${dir}/started; while :; do sleep 0.02; done`;
  const project = createGateProject({ profile: { commands: [command] } });
  const job = project.createVerifyJob(project.createSubmission({ a: "a" }));
  const abortController = new AbortController();
  const record = runGateAndReadRecord(job, abortController.signal);
  await waitUntil(() => existsSync(join(dir, "started")));
  abortController.abort();
  expect((await record).status).toBe("running");
  expect(existsSync(join(dir, "cleaned-up"))).toBe(true);
  expect(readVerdict(job.dir, "commands")).toBeNull();
  expect(await withStageSlot(job, "commands", new AbortController().signal, async (hasWaited) => hasWaited)).toBe(
    false,
  );
});

test("a gate that waited for a slot verifies against the current main", async () => {
  const project = createGateProject();
  const job = project.createVerifyJob(project.createSubmission(OLD_NAME_CALLER_FILES));
  const { result } = await runGateAfterQueueing(project, job, () => project.commit(RENAMED_FUNCTION_FILES));
  expect(result.fault).toMatchObject({ cause: "commands", main_sha: project.getRemoteTip() });
});
