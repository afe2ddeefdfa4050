import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { readVerdict } from "../../src/jobs/verdict-files.ts";
import { configSchema } from "../../src/model/config.ts";
import { describeWithPrograms } from "../support/prerequisites.ts";
import { createTempDirectory } from "../support/scratch.ts";
import { createGateProject, FAILING_TEST_FILES, runGateAndReadRecord } from "./support.ts";

const verifyWithChecks = (project, files, checks) =>
  project.runVerification(project.createSubmission(files), { checks });

test("checks run whatever the profile's stages are, and those that pass on main are recorded", async () => {
  const project = createGateProject({ profile: { stages: ["human"] } });
  const job = project.createVerifyJob(project.createSubmission({ a: "a" }), { checks: ["test -e a", "true"] });
  expect((await runGateAndReadRecord(job)).result).toMatchObject({ fault: null, has_effective_check: true });
  expect(readVerdict(job.dir, "acceptance")).toMatchObject({ verdict: "pass", passing_on_main: ["true"] });
  expect(await verifyWithChecks(project, { a: "a" }, ["true"])).toMatchObject({ has_effective_check: false });
});

test("a failed check is a commands failure even if main is red, and is reported with a failed command", async () => {
  const project = createGateProject();
  const { fault } = await verifyWithChecks(project, FAILING_TEST_FILES, ["echo not done; false"]);
  expect(fault.reason).toMatch(/sh test.sh` exited with 1; also the acceptance check `echo not done; false` exited/);
  expect(fault.detail).toContain("```\nnot done\n```");

  project.commit(FAILING_TEST_FILES);
  expect((await verifyWithChecks(project, { a: "a" }, ["false"])).fault).toMatchObject({
    cause: "commands",
    reason: "the acceptance check `false` exited with 1",
  });
});

test("a setup that also fails on main blames no task, and does not make a check effective", async () => {
  const project = createGateProject({ profile: { commands: [] }, checkouts: { setup: ["test -e fixed"] } });
  expect((await verifyWithChecks(project, { a: "a" }, ["true"])).fault.cause).toBe("red_main");
  expect(await verifyWithChecks(project, { fixed: "" }, ["true"])).toMatchObject({
    fault: null,
    has_effective_check: false,
  });
});

test("checks and commands together stay within gate.concurrency", async () => {
  const lockPath = join(createTempDirectory(), "lock");
  const exclusiveCommand = `mkdir ${lockPath} && sh test.sh && git log > /dev/null && rmdir ${lockPath}`;
  const project = createGateProject({ profile: { commands: [exclusiveCommand] }, gate: { retries: 0 } });
  expect((await verifyWithChecks(project, { a: "a" }, [exclusiveCommand])).fault).toBeNull();
});

describeWithPrograms(["bwrap"], "a sandboxed task", () => {
  test("runs its checks in the sandbox", async () => {
    const project = createGateProject({ profile: { commands: [] } });
    const outsidePath = join(project.root, "stray");
    const config = configSchema.parse({ ...project.config, worker: {} });
    const checks = [`touch ${outsidePath}; test -e a`];
    expect((await project.runVerification(project.createSubmission({ a: "a" }), { config, checks })).fault).toBeNull();
    expect(existsSync(outsidePath)).toBe(false);
  });
});

test("a change to the script of a check is reported, but a change to the program that a check runs is not", async () => {
  const project = createGateProject({ profile: { commands: [] } });
  project.commit({ "check.sh": "sh report.sh\n", "report.sh": "false\n" });
  const listChanges = async (files, check) => (await verifyWithChecks(project, files, [check])).test_integrity.changes;
  expect(await listChanges({ "check.sh": "true\n" }, "sh check.sh")).toMatchObject([
    { kind: "check_changed", path: "check.sh", accepted: false },
  ]);
  expect(await listChanges({ "report.sh": "true\n" }, "sh check.sh")).toEqual([]);
  expect(await listChanges({ "report.sh": "true\n" }, "sh report.sh")).toEqual([]);
  expect(await listChanges({ "new-check.sh": "true\n" }, "sh new-check.sh")).toEqual([]);
});
