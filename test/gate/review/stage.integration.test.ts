import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { readVerdict } from "../../../src/jobs/verdict-files.ts";
import { buildPrintJsonCommand, createStubProgram } from "../../agents/support.ts";
import { createTempDirectory, waitUntil } from "../../support/scratch.ts";
import {
  buildPrintResultScript,
  buildReviewResponseScript,
  buildWaitForFileCommand,
  createGateProject,
  createStubReviewer,
  FAILING_TEST_FILES,
  runGateAndReadRecord,
} from "../support.ts";

const createReviewProject = ({ command }, profile = { commands: [] }, review = {}) =>
  createGateProject({
    profile: { stages: ["commands", "review", "human"], ...profile },
    gate: { review: { command, ...review } },
  });
const createCostField = (costMicros) => ({ cost: { micros: costMicros } });

test("the reviewer receives the brief, the task's own diff, the owner's prompt and the worker environment", async () => {
  const suggestions = [{ text: "Name it better", file: "a", line: 1 }];
  const reviewer = createStubReviewer(
    `{ env; cat a b; } > "$1/seen"\n${buildReviewResponseScript({ suggestions }, createCostField(1500))}`,
  );
  const project = createReviewProject(reviewer);
  const task = project.createSubmission({ a: "from the task\n" });
  project.commit({ b: "from main\n" });
  const job = project.createVerifyJob(task, { review_prompt: "Mind the commas." });
  const record = await runGateAndReadRecord(job);
  expect(record).toMatchObject({ result: { fault: null, suggestions }, spend: { micros: 1500 } });
  for (const part of ["Do the thing.", "+from the task", "Mind the commas."])
    expect(reviewer.readBrief(1)).toContain(part);
  expect(reviewer.readBrief(1)).not.toContain("from main");
  const reviewerOutput = readFileSync(join(reviewer.dir, "seen"), "utf8");
  expect(reviewerOutput).toContain("from the task\nfrom main\n");
  expect(reviewerOutput).toContain(`ARC_ATTEMPT=${task.attempt_id}\n`);
  for (const name of "TASK WORKTREE SESSION SESSION_START GIT_DIR GIT_COMMON_DIR DENY_READ STATE_DIR SLOT".split(" ")) {
    expect(reviewerOutput).toMatch(new RegExp(`^ARC_${name}=.`, "m"));
  }

  expect(await runGateAndReadRecord(job)).toEqual({ ...record, spend: { micros: 0, tokens: null } });
  expect(reviewer.wasCalled(2)).toBe(false);
});

test("the reviewer's checkout has main's agent configuration, and the task's changes to it are in the diff", async () => {
  const reviewer = createStubReviewer(
    `grep -rs "from " AGENTS.md lib .codex .gemini > "$1/seen"\n${buildReviewResponseScript()}`,
  );
  const project = createReviewProject(reviewer);
  project.commit({ "AGENTS.md": "from main\n" });
  const paths = ["AGENTS.md", "lib/AGENTS.override.md", ".codex/config.toml", ".gemini", "lib/agents.ts"];
  const task = project.createSubmission(Object.fromEntries(paths.map((path) => [path, "from the task\n"])));
  expect((await project.runVerification(task)).fault).toBeNull();
  expect(readFileSync(join(reviewer.dir, "seen"), "utf8")).toBe("AGENTS.md:from main\nlib/agents.ts:from the task\n");
  expect(reviewer.readBrief(1)).toContain("+++ b/AGENTS.md");
});

test("the review runs concurrently with the commands, in a separate checkout", async () => {
  const dir = createTempDirectory();
  const reviewer = createStubReviewer(
    `${buildWaitForFileCommand(`${dir}/testing`)}; rm a; touch ${dir}/reviewing\n${buildReviewResponseScript()}`,
  );
  const project = createReviewProject(reviewer, {
    commands: [`touch ${dir}/testing; ${buildWaitForFileCommand(`${dir}/reviewing`)}; test -e a`],
  });
  expect((await project.runVerification(project.createSubmission({ a: "a" }))).fault).toBeNull();
});

test("a blocking finding fails the stage, and the failure detail includes a failed command too", async () => {
  const blockingFindings = [{ text: "It never succeeds", level: "major", file: "uses/bad.sh", line: 1 }];
  const project = createReviewProject(
    createStubReviewer(buildReviewResponseScript({ blocking: blockingFindings })),
    {},
  );
  const result = await project.runVerification(project.createSubmission(FAILING_TEST_FILES));
  expect(result).toMatchObject({ blocking: blockingFindings, fault: { cause: "review" } });
  expect(result.fault.detail).toContain("- [major] uses/bad.sh:1: It never succeeds");
  expect(result.fault.detail).toContain("FAILED uses/bad.sh");
});

test("retries once after an invalid response, and sums the cost of both runs", async () => {
  const project = createReviewProject(
    createStubReviewer(
      buildPrintResultScript({ text: "Nice.", ...createCostField(100) }),
      buildReviewResponseScript({}, createCostField(20)),
    ),
  );
  const record = await runGateAndReadRecord(project.createVerifyJob(project.createSubmission({ a: "a" })));
  expect(record).toMatchObject({ result: { fault: null }, spend: { micros: 120 } });
});

test("a crash followed by a timeout is review_unusable, with an unknown cost", async () => {
  const reviewer = createStubReviewer("exit 3", "sleep 600", buildReviewResponseScript());
  const project = createReviewProject(reviewer, undefined, { timeout_secs: 0.5 });
  expect(await runGateAndReadRecord(project.createVerifyJob(project.createSubmission({ a: "a" })))).toMatchObject({
    result: { fault: { cause: "review_unusable", reason: expect.stringContaining("timed out after 0.5 s") } },
    spend: { micros: null },
  });
  expect(reviewer.wasCalled(3)).toBe(false);
});

test("does not retry if the budget is exhausted", async () => {
  const reviewer = createStubReviewer(
    buildPrintResultScript({ text: "Nice.", ...createCostField(2e6) }),
    buildReviewResponseScript(),
  );
  const project = createReviewProject(reviewer);
  expect((await project.runVerification(project.createSubmission({ a: "a" }), { budget_usd: 1 })).fault.cause).toBe(
    "review_unusable",
  );
  expect(reviewer.wasCalled(2)).toBe(false);
});

test("the gate waits for a rate-limited reviewer whose fallback has no price", async () => {
  const rateLimitResult = { type: "result", subtype: "success", is_error: true, api_error_status: 429, result: "busy" };
  createStubProgram("claude", buildPrintJsonCommand(rateLimitResult));
  createStubProgram("codex", "exit 1");
  const project = createGateProject({
    profile: { stages: ["review"], commands: [] },
    worker: { exec_args: ["--agent", "claude"], fallback_flows: ["backup"] },
    flows: { backup: { exec_args: ["--agent", "codex", "--model", "unpriced"] } },
    sandbox: { enabled: false },
  });
  const job = project.createVerifyJob(project.createSubmission({ a: "a" }), { budget_usd: 5 });
  expect(await runGateAndReadRecord(job)).toMatchObject({ status: "error", cause: "rate_limited" });
  expect(readVerdict(job.dir, "review")).toBeNull();
});

test.each(["rate_limited", "unauthorized"])(
  "%s is an error with no verdict, and the commands verdict is kept",
  async (outcome) => {
    const retry_at = "2040-01-01T00:00:00.000Z";
    const project = createReviewProject(
      createStubReviewer(
        buildPrintResultScript({ outcome, retry_at, ...createCostField(5) }),
        buildReviewResponseScript({}, createCostField(7)),
      ),
      {},
    );
    const job = project.createVerifyJob(project.createSubmission({ a: "a" }), { rerun: true });
    expect(await runGateAndReadRecord(job)).toMatchObject({
      status: "error",
      cause: outcome,
      retry_at,
      spend: { micros: 5 },
    });
    expect(readVerdict(job.dir, "review")).toBeNull();
    expect(await runGateAndReadRecord(job)).toMatchObject({ result: { fault: null }, spend: { micros: 7 } });
    expect(project.listTestedTrees()).toHaveLength(1);
  },
);

test("reports an error that names a reviewer that cannot start", async () => {
  const project = createReviewProject({ command: ["no-such-reviewer"] });
  expect(await runGateAndReadRecord(project.createVerifyJob(project.createSubmission({ a: "a" })))).toMatchObject({
    status: "error",
    cause: "failure",
    reason: expect.stringContaining("cannot start no-such-reviewer"),
  });
});

test("reports control_files if the reviewer changes a control file", async () => {
  const project = createReviewProject(
    createStubReviewer(
      `echo true > "$ARC_GIT_COMMON_DIR/hooks/pre-push"\n${buildReviewResponseScript({}, createCostField(9))}`,
    ),
  );
  expect(await runGateAndReadRecord(project.createVerifyJob(project.createSubmission({ a: "a" })))).toMatchObject({
    result: { fault: { cause: "control_files", reason: expect.stringContaining("the reviewer changed") } },
    spend: { micros: 9 },
  });
  expect(existsSync(join(project.commonDir, "hooks/pre-push"))).toBe(false);
});

test("an aborted review writes no verdict and is not retried", async () => {
  const reviewer = createStubReviewer("sleep 600", buildReviewResponseScript());
  const project = createReviewProject(reviewer);
  const job = project.createVerifyJob(project.createSubmission({ a: "a" }));
  const abortController = new AbortController();
  const record = runGateAndReadRecord(job, abortController.signal);
  await waitUntil(() => reviewer.wasCalled(1));
  abortController.abort();
  expect((await record).status).toBe("running");
  expect(readVerdict(job.dir, "review")).toBeNull();
  expect(reviewer.wasCalled(2)).toBe(false);
});

test("truncates a long diff, and lists the changed files", async () => {
  const reviewer = createStubReviewer(buildReviewResponseScript());
  const project = createReviewProject(reviewer);
  await project.runVerification(project.createSubmission({ big: "a line of text\n".repeat(100_000), zebra: "z" }));
  expect(reviewer.readBrief(1).length).toBeLessThan(300_000);
  expect(reviewer.readBrief(1)).toMatch(/The diff is truncated[^`]*```\nbig\nzebra\n/);
});

test("after a rework, blocks only on previous findings, critical findings and changed lines", async () => {
  const joinLines = (...names) => `${names.join("\n")}\n`;
  const previousFindings = [
    { text: "Five is wrong", file: "a", line: 5 },
    { text: "The note is stale", file: "note", line: 1 },
  ];
  const blockingFindings = [
    { text: "Reworded, and two lines down", file: "a", line: 7 },
    { text: "Still: the note is  stale", file: "note", line: 2 },
    { text: "On a reworked line", file: "./a", line: 3 },
    { text: "Beside a deletion", file: "é b", line: 2 },
    { text: "In a new file", file: "new", line: 9 },
    { text: "Data loss", level: "critical", file: "a", line: 1 },
    { text: "About no file" },
  ];
  const demotedFindings = [
    { text: "On an untouched line", level: "major", file: "a", line: 4 },
    { text: "In an untouched file", file: "other" },
    { text: "In what main brought", file: "from-main", line: 1 },
  ];
  const reviewer = createStubReviewer(
    buildReviewResponseScript({ blocking: [...demotedFindings, ...blockingFindings] }),
  );
  const project = createReviewProject(reviewer);
  const task = project.createSubmission({
    a: joinLines(1, 2, 3, 4, 5),
    "é b": joinLines(1, 2, 3),
    note: joinLines(1, 2),
    other: "o\n",
  });
  const fromMain = { "from-main": "brought by main\n" };
  project.commit(fromMain, task.branch, task.head_sha, project.commit(fromMain));
  const head_sha = project.commit(
    { a: joinLines(1, "x", "y", 2, 3, 4, 5), "é b": joinLines(1, 3), new: "n\n" },
    task.branch,
  );

  const earlier_review = { head_sha: task.head_sha, blocking: previousFindings };
  expect(await project.runVerification({ ...task, head_sha }, { earlier_review })).toMatchObject({
    blocking: blockingFindings,
    suggestions: demotedFindings,
  });
  expect(reviewer.readBrief(1)).toContain("- a:5: Five is wrong");
  expect(reviewer.readBrief(1)).toMatch(/What changed since[\s\S]*\n\+x\n\+y\n/);
  expect(reviewer.readBrief(1)).not.toContain("brought by main");
});

test("every finding may block if the previously reviewed head is missing", async () => {
  const blockingFindings = [{ text: "New", file: "README.md", line: 1 }];
  const project = createReviewProject(createStubReviewer(buildReviewResponseScript({ blocking: blockingFindings })));
  const earlier_review = { head_sha: "1".repeat(40), blocking: [{ text: "Old" }] };
  expect((await project.runVerification(project.createSubmission({ a: "a" }), { earlier_review })).blocking).toEqual(
    blockingFindings,
  );
});
