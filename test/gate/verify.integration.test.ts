import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { runGitCommand } from "../support/repo.ts";
import { createGateProject, runGateAndReadRecord } from "./support.ts";

const createProjectWithoutCommands = (config = {}) => createGateProject({ profile: { commands: [] }, ...config });

test("a profile with no commands passes with no checkout, no queue and no verdict", async () => {
  const project = createProjectWithoutCommands();
  const task = project.createSubmission({ "a.txt": "a" });
  const mainTip = project.commit({ "b.txt": "b" });
  const job = project.createVerifyJob(task);
  expect(await runGateAndReadRecord(job)).toMatchObject({
    status: "done",
    token: job.token,
    result: { fault: null, main_sha: mainTip, base_sha: task.base_sha, candidate_sha: null },
    spend: { micros: 0 },
  });
  expect(readdirSync(job.dir)).toEqual(["gate.json"]);
  expect(existsSync(job.host_paths.checkouts)).toBe(false);
  expect(existsSync(join(job.host_paths.store, "shared", "queues"))).toBe(false);
});

test("a stage that this build does not run is refused", async () => {
  const project = createGateProject({ profile: { stages: ["commands", "e2e"] } });
  expect(await runGateAndReadRecord(project.createVerifyJob(project.createSubmission({ a: "a" })))).toMatchObject({
    status: "refused",
    branch_moved: false,
    reason: expect.stringContaining("a stage this build does not run: e2e"),
  });
  expect(project.listTestedTrees()).toEqual([]);
});

test("refuses a branch that moved or was deleted", async () => {
  const project = createProjectWithoutCommands();
  const task = project.createSubmission({ a: "a" });
  const movedSha = project.commit({ b: "b" }, task.branch);
  const createExpectedRefusal = (reasonText) => ({
    status: "refused",
    branch_moved: true,
    reason: expect.stringContaining(reasonText),
  });
  expect(await runGateAndReadRecord(project.createVerifyJob(task))).toMatchObject(
    createExpectedRefusal(`is at ${movedSha.slice(0, 7)}`),
  );
  runGitCommand(project.remote, "branch", "-D", task.branch);
  expect(await runGateAndReadRecord(project.createVerifyJob(task))).toMatchObject(
    createExpectedRefusal("does not exist"),
  );
});

test("reports an unreachable remote as an error with the cause unreachable", async () => {
  const project = createProjectWithoutCommands();
  const task = project.createSubmission({ a: "a" });
  runGitCommand(project.root, "remote", "set-url", "origin", join(project.dir, "missing.git"));
  expect(await runGateAndReadRecord(project.createVerifyJob(task))).toMatchObject({
    status: "error",
    cause: "unreachable",
  });
});

test("reports an error that names a missing main branch", async () => {
  const project = createProjectWithoutCommands({ repository: { main_branch: "trunk" } });
  expect(
    await runGateAndReadRecord(project.createVerifyJob(project.createSubmission({ a: "a" }), { target: "trunk" })),
  ).toMatchObject({
    status: "error",
    cause: "failure",
    reason: expect.stringContaining("origin has no branch trunk"),
  });
});

test("a conflict failure lists the conflicted paths", async () => {
  const project = createGateProject();
  const task = project.createSubmission({ "é x.txt": "ours\n", "clean.txt": "c" });
  const mainTip = project.commit({ "é x.txt": "theirs\n" });
  const { fault } = await project.runVerification(task);
  expect(fault).toMatchObject({ cause: "conflict", reason: "conflict with main in é x.txt", main_sha: mainTip });
  expect(project.listTestedTrees()).toEqual([]);
});

test("describes a directory rename conflict, which has no path", async () => {
  const project = createProjectWithoutCommands();
  project.commit({ "old/a": "a", "old/b": "b" });
  const task = project.createSubmission({ "old/c": "c" });
  project.commit({ "old/a": null, "old/b": null, "x/a": "a", "y/b": "b" });
  expect((await project.runVerification(task)).fault.reason).toBe(
    "conflict with main in a directory that was renamed or split",
  );
});

test("rejects a head whose base commit was removed from main", async () => {
  const project = createProjectWithoutCommands();
  const initialTip = project.getRemoteTip();
  project.commit({ secret: "s" });
  const task = project.createSubmission({ a: "a" });
  runGitCommand(project.remote, "update-ref", "refs/heads/main", initialTip);
  expect((await project.runVerification(task)).fault).toMatchObject({ cause: "rewound", main_sha: initialTip });
});

test("an empty change needs allow_noop, also when the head is the base", async () => {
  const project = createProjectWithoutCommands();
  const task = project.createSubmission({});
  expect((await project.runVerification(task)).fault).toMatchObject({ cause: "empty" });
  expect((await project.runVerification({ ...task, allow_noop: true })).fault).toBeNull();
  runGitCommand(project.remote, "update-ref", `refs/heads/${task.branch}`, task.base_sha);
  expect((await project.runVerification({ ...task, head_sha: task.base_sha })).fault).toMatchObject({
    cause: "empty",
  });
});

test("passes a head that the owner already merged", async () => {
  const project = createProjectWithoutCommands();
  const task = project.createSubmission({ a: "a" });
  project.commit({ a: "a" }, "main", project.getRemoteTip(), task.head_sha);
  expect(await project.runVerification(task)).toMatchObject({ fault: null, base_sha: task.base_sha });
});

test("rejects a change to the store in any letter case, but not to a sibling path", async () => {
  const project = createProjectWithoutCommands();
  for (const path of [".radian/arc/config.toml", ".Radian/ARC/x"]) {
    const { fault } = await project.runVerification(project.createSubmission({ [path]: "x" }));
    expect(fault).toMatchObject({ cause: "delivery", reason: expect.stringContaining(path) });
  }
  expect((await project.runVerification(project.createSubmission({ ".radian/archive": "x" }))).fault).toBeNull();
});

test("protected paths are matched in the task's own change only", async () => {
  const project = createProjectWithoutCommands({
    gate: { protected_paths: ["*.sql", "./ci", "src/auth/", "!keep.sql"] },
  });
  const paths = ["ci/run", "db/1.sql", "src/auth/deep/a.c", "src/author.c", "keep.sql", "docs/ci", "..."];
  const task = project.createSubmission(Object.fromEntries(paths.map((path) => [path, "x"])));
  const mainTip = project.commit({ "main.sql": "m" });
  const head_sha = project.commit({ "main.sql": "m" }, task.branch, task.head_sha, mainTip);
  expect(await project.runVerification({ ...task, head_sha })).toMatchObject({
    base_sha: mainTip,
    protected_paths: paths.slice(0, 3),
  });
});

test("uses the main branch until the target branch exists", async () => {
  const project = createProjectWithoutCommands();
  const initialTip = project.getRemoteTip();
  const mainTip = project.commit({ m: "m" });
  const task = project.createSubmission({ a: "a" });
  expect(await project.runVerification(task, { target: "night" })).toMatchObject({ fault: null, main_sha: mainTip });
  const targetSha = project.commit({ n: "n" }, "night", initialTip);
  expect(await project.runVerification(task, { target: "night" })).toMatchObject({ fault: null, main_sha: targetSha });
});
