import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { readVerdict } from "../../src/jobs/verdict-files.ts";
import { describeWithPrograms, findHostProgram } from "../support/prerequisites.ts";
import { createTempDirectory } from "../support/scratch.ts";
import { createGateProject, runGateAndReadRecord } from "./support.ts";

/** Returns a command that runs `action` on the runs whose numbers match the shell pattern `runNumbers`. */
function createCountedCommand(runNumbers, action) {
  const counterPath = join(createTempDirectory(), "runs");
  return {
    command: `echo >> ${counterPath}; case $(($(wc -l < ${counterPath}))) in ${runNumbers}) ${action};; esac`,
    getRunCount: () => readFileSync(counterPath).length,
  };
}

const createJob = (project, overrides = {}) =>
  project.createVerifyJob(project.createSubmission({ a: crypto.randomUUID() }), overrides);

test("a command is retried once by default, and twice once it is known to be flaky", async () => {
  const { command } = createCountedCommand("1|3|4", "exit 1");
  const project = createGateProject({ profile: { commands: [command] } });
  for (const failure_count of [1, 2]) {
    const job = createJob(project);
    expect((await runGateAndReadRecord(job)).result.fault).toBeNull();
    expect(readVerdict(job.dir, "commands").commands).toMatchObject([{ flaky: true, failure_count }]);
  }
});

test("a retry does not see the files of the failed run, and repeats the preceding commands", async () => {
  const selfFixingProject = createGateProject({ profile: { commands: ["test ! -e a -o -e fixed || ! touch fixed"] } });
  expect((await runGateAndReadRecord(createJob(selfFixingProject))).result.fault.cause).toBe("commands");

  const { command } = createCountedCommand("1", "exit 1");
  const project = createGateProject({ profile: { commands: ["touch built", `${command}; test -e built`] } });
  expect((await runGateAndReadRecord(createJob(project))).result.fault).toBeNull();
});

test.each([
  ["the shell receives SIGKILL", "kill -KILL $$"],
  ["its child receives SIGKILL", "sh -c 'kill -KILL $$'; exit $?"],
  ["a script exits with 1 after its child was killed", "sh -c 'kill -KILL $$' || { echo FAILED; exit 1; }"],
  ["the shell receives SIGTERM", "kill -TERM $$"],
  ["go test reports a killed test binary", "echo 'signal: killed'; exit 1"],
])("a command is run again twice, without gate.retries, if %s", async (_, action) => {
  const { command } = createCountedCommand("1|2", action);
  const project = createGateProject({ profile: { commands: [command] }, gate: { retries: 0 } });
  const job = createJob(project);
  expect((await runGateAndReadRecord(job)).result.fault).toBeNull();
  expect(readVerdict(job.dir, "commands").commands).toMatchObject([{ passed: true, flaky: false }]);
});

test.each(["command", "check", "setup", "train"])("a %s that is killed three times gives no verdict", async (kind) => {
  const { command, getRunCount } = createCountedCommand("*", "kill -KILL $$");
  const project = createGateProject({
    profile: { commands: kind === "check" ? [] : [command] },
    checkouts: { setup: kind === "setup" ? [command] : [] },
  });
  const job =
    kind === "train"
      ? project.createTrainJob([project.createSubmission({ a: "a" })])
      : createJob(project, { checks: kind === "check" ? [command] : [] });
  expect(await runGateAndReadRecord(job)).toMatchObject({
    status: "refused",
    reason: expect.stringMatching(/^a command was killed from outside 3 times.* was killed by SIGKILL$/),
  });
  expect(getRunCount()).toBe(3);
});

test("a crash of the tested code is a failure of the task", async () => {
  const project = createGateProject({ profile: { commands: ["test ! -e a || { ulimit -c 0; kill -SEGV $$; }"] } });
  expect((await runGateAndReadRecord(createJob(project))).result.fault.cause).toBe("commands");
});

describeWithPrograms(["make"], "a recipe that is killed", () => {
  test("is detected, although make exits with 2", async () => {
    const project = createGateProject({ profile: { commands: [`${findHostProgram("make")} check`] } });
    project.commit({ Makefile: "check:\n\tkill -KILL $$$$\n" });
    expect((await runGateAndReadRecord(createJob(project))).status).toBe("refused");
  });
});
