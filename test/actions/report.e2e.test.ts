import markdownIt from "markdown-it";
import { expect, test } from "vitest";
import { formatPullRequestBody } from "../../src/actions/plans/pull-request.ts";
import { isTestFile } from "../../src/gate/integrity/tests/languages.ts";
import { buildReport } from "../../src/queries/report/build.ts";
import { MARKDOWN_FORMATTER, renderReport } from "../../src/queries/report/render.ts";
import { openProject } from "../../src/store/project.ts";
import { createTestProject } from "../support/project.ts";

test("reports landed and blocked tasks, flaky passes and changed test files while the remote is unreachable", () => {
  // The failing task ends before the other starts, so that the other is never tested in a batch.
  const project = createTestProject({ gate: { retries: 1 }, limits: { max_attempts: 1, concurrency: 1 } });
  const failedOnceSignal = project.createSignalFile("once");
  const flakyCommand = `test -e ${failedOnceSignal.path} || { ${failedOnceSignal.touchCommand}; false; }`;
  project.configure({ gate: { profiles: { default: { commands: [flakyCommand] } } } });
  project.pushExternalCommit({ "test/a.sh": "a", "b_test.go": "b" });
  const [planId, failedId, landedId] = project.createConfirmedPlan({
    bad: "exit 1",
    touch: ["rm test/a.sh; echo c >> b_test.go; echo > test/new.sh", "--allow-test-changes"],
  });
  project.runUntilIdle();
  project.configure({ repository: { remote: "unreachable" } });

  const reportLines = project.runArcExpectingSuccess(["report", "pl1"]).split("\n");
  expect(reportLines).toEqual([
    `${planId}: plan`,
    "At auto merge, for main. 1 landed, 1 waiting for you, 0 on the way; cost unknown.",
    ...[
      "",
      "Waiting for you",
      expect.stringMatching(`^  ${failedId} \\(failed.exhausted\\): .*; run: radian arc retry ${failedId}$`),
    ],
    ...[
      "",
      "Test files changed or deleted",
      `  ${landedId} deleted test/a.sh (allowed by allow_test_changes)`,
      `  ${landedId} modified b_test.go (allowed by allow_test_changes)`,
    ],
    ...["", "Flaky commands", `  ${flakyCommand} failed 1 of 2 runs (50%) on code that it also passed`],
    ...["", "Flaky passes", `  ${landedId}-1: ${flakyCommand} passed only on a retry`],
    ...[
      "",
      "Landed",
      expect.stringMatching(
        `^  ${landedId}: touch \\(${project.getRemoteTip().slice(0, 7)}, 1 attempt, [\\d.m]+s, cost unknown\\)$`,
      ),
    ],
    ...["", "Where the time went", expect.stringMatching(/^ {2}[\d.m]+s from the first to the last activity$/)],
    ...[expect.stringMatching(/^ {2}critical path: TK/), expect.stringMatching(/^ {2}on that path: .*s working/)],
    expect.stringMatching(/^ {2}summed over all tasks, .*: (?=.*s working)(?=.*s testing)(?=.*s landing)/),
    ...["", "Where the cost went", "  runs-brief.sh: unknown in 2 attempts (it reported no cost)"],
    ...["", "Attempts", `  ${failedId}: runs-brief.sh terminated`, `  ${landedId}: runs-brief.sh completed`],
  ]);
  const readJsonReport = (...flags) => JSON.parse(project.runArcExpectingSuccess(["report", "--json", ...flags]));
  expect(readJsonReport()).toMatchObject({
    cost_usd: null,
    plans: [{ landed: [{ id: landedId, merged_sha: project.getRemoteTip() }] }],
  });
  expect(readJsonReport("--since", "2999-01-01").plans).toMatchObject([{ landed: [], waiting: [{ id: failedId }] }]);
  expect(project.runArcExpectingSuccess(["report", "--markdown"])).toContain(`### Landed\n\n- ${landedId}`);
  expect(project.runArc(["report", "--since", "soon"]).code).toBe(2);
});

test("test files are detected by conventional names", () => {
  const testPaths = [
    "test.sh",
    "a/tests/b.rs",
    "a.test.ts",
    "a_test.go",
    "test_a.py",
    "a_spec.rb",
    "AppTest.java",
    "conftest.py",
    "App.Tests/A.cs",
  ];
  expect([...testPaths, "latest.ts", "contest/a.py", "src/inspect.js", "attest.go"].filter(isTestFile)).toEqual(
    testPaths,
  );
});

function createReport(title, count) {
  const time = "2027-01-01T00:00:00Z";
  const createItem = (index) => ({ id: `TK${index}`, title, cost_usd: 1, known_cost_usd: 1 });
  const createList = (createEntry) => Array.from({ length: count }, (_, index) => createEntry(index));
  const plan = {
    ...createItem(0),
    ...{ state: "confirmed", auto: "merge", target: "main", paused_reason: title, tests_unchecked: [] },
    landed: createList((index) => ({
      ...createItem(index),
      merged_sha: "0".repeat(40),
      merged_at: time,
      attempts: 1,
      removal: { target: "main", restore_command: null },
    })),
    waiting: createList((index) => ({
      ...createItem(index),
      state: "failed.exhausted",
      waiting_on: title,
      next_command: `retry ${index}`,
    })),
    cancelled: createList(createItem),
    ...{ attempts: [], tasks: [], conflicts: [], time: null, cost_by_purpose: {}, cost_by_worker: [] },
    sandbox_denials: [],
    estimated_purposes: [],
    flaky: createList((index) => ({ task: `TK${index}`, attempt_id: null, command: title })),
    flaky_commands: createList(() => ({ command: title, run_count: 2, failure_count: 1, failure_rate: 0.5 })),
    ineffective_checks: createList((index) => ({ task: `TK${index}`, command: title })),
    test_changes: createList((index) => ({ task: `TK${index}`, path: title, change: "deleted", resolution: "held" })),
  };
  const outage = { cause: "crashed", error: title, has_rebooted: false, started_at: time, ended_at: time };
  return {
    since: null,
    cost_usd: 1,
    known_cost_usd: 1,
    plans: [plan],
    damaged: [],
    loop_outages: [outage],
    agent_outages: [{ program: title, flow: null, cause: "unavailable", periods: [outage], tasks: ["TK0"] }],
  };
}

test.each([
  "<img src=x>",
  "[a](b)",
  "``` x ` ",
  "@everyone",
  "Fixes #1",
  "closes GH-1",
  "www.a.b",
  "a\n# b",
  "*a* \x1b[2J",
])("%j is escaped in Markdown", (title) => {
  const html = markdownIt({ html: true, linkify: true }).render(
    renderReport(createReport(title, 1), MARKDOWN_FORMATTER),
  );
  expect(html).not.toContain("\x1b");
  const outsideCode = html.replace(/<code>.*?<\/code>/g, "").replace(/<\/?(h2|h3|p|ul|li)>/g, "");
  expect(outsideCode).not.toMatch(/[<@#`*]|GH-|www/);
});

test("a pull request body is truncated to the forge's size limit, and gives the omitted counts", () => {
  const body = formatPullRequestBody(createReport("修".repeat(900), 300));
  expect(Buffer.byteLength(body)).toBeLessThanOrEqual(65_536);
  expect(body.match(/and \d+ more/g)).toHaveLength(8);
});

test("archived tasks are reported, known costs are summed, and a task without an integrity result is listed as unchecked", async () => {
  const fixture = createTestProject();
  const [plan, ...ids] = fixture
    .runArcExpectingSuccess(["import", "-"], { input: "- [ ] a\n".repeat(120) })
    .split("\n");
  const project = openProject(fixture.root);
  const { store } = project;
  const tip = fixture.getRemoteTip();
  await store.runTransaction((transaction) => {
    for (const [index, id] of ids.entries()) {
      const status = { name: "done.merged", merged_sha: tip, at: new Date().toISOString() };
      const shas = index === 0 && { base_sha: tip, head_sha: "1".repeat(40) };
      const task = store.records.readTask(id);
      transaction.putTask({ ...task, ...shas, status, cost: { ...task.cost, total: 250_000 } });
    }
  });
  await store.archiveIfDue(store.readBacklog());
  expect(store.readBacklog().tasks.size).toBe(50);
  for (const options of [{}, { plan }]) {
    const { cost_usd, plans } = await buildReport(project, options);
    expect([cost_usd, plans[0].landed.length, plans[0].tests_unchecked]).toEqual([30, 120, [ids[0]]]);
  }
});
