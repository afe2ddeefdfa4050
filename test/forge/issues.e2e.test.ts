import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { describeWithGitea } from "../support/gitea.ts";
import { createTestProject } from "../support/project.ts";
import { waitUntil } from "../support/scratch.ts";
import { createPullRequestProject } from "./pull-request-project.ts";

const WAIT_TIMEOUT_MS = 120_000;
const ASKING_BRIEF = `checks: ["false"]
run: env > "$HOME/worker-env"
run: [ $ARC_ATTEMPT != $ARC_TASK-1 ] || { echo '{"type":"Result","outcome":"blocked","text":"Which name, @reviewer?"}'; exit; }
run: echo done > a.txt`;

describeWithGitea("issue sync", () => {
  test("a labelled issue is proposed once, a comment answers its question, and the merge closes it", {
    timeout: 240_000,
  }, async () => {
    const project = await createPullRequestProject({
      forge: { issue_label: "arc" },
      hooks: { after_proposed: ['env > "$HOME/hook-env"'] },
    });
    const { request, name, tokens } = project.gitea;
    const labels = [(await request("owner", "POST", "/labels", { name: "arc", color: "#000000" })).id];
    for (const issue of [
      { title: "later", labels },
      { title: "first", body: ASKING_BRIEF, labels },
      { title: "unlabelled" },
    ])
      await request("owner", "POST", "/issues", issue);
    await request("owner", "POST", "/issues/1/dependencies", { index: 2, owner: "owner", repo: name });
    const { checks } = JSON.parse(project.runArc(["doctor", "--json"]).stdout);
    expect(checks.filter(({ check }) => check === "forge")).toMatchObject([
      { status: "ok", detail: expect.stringContaining("2 open issues labelled arc") },
      { status: "warn", fix: expect.stringContaining("up to date") },
    ]);

    const [planId, id, laterId] = ["PL0001-issues", "TK0001-first", "TK0002-later"];
    expect(project.runUntilIdle()).toContain(`${id} proposed (from `);
    expect([id, laterId].map(project.getTaskState)).toEqual(["todo.proposed", "todo.proposed"]);
    expect([id, laterId].map((taskId) => project.readTaskRecord(taskId).settings)).toEqual([
      { title: "first", after: [] },
      { title: "later", after: [id] },
    ]);
    project.runArcExpectingSuccess(["confirm", id]);
    project.runArcExpectingSuccess(["auto", planId, "merge"]);
    project.runUntilIdle();
    await request("outsider", "POST", "/issues/2/comments", { body: "by an outsider" });
    project.runUntilIdle();
    expect(project.getTaskState(id)).toBe("todo.needs_input");

    await request("reviewer", "POST", "/issues/2/comments", { body: "Use Ada" });
    project.spawn(["serve"]);
    const task = await project.waitForPullRequest(id, 2);
    expect(task.messages).toMatchObject([{ text: "Use Ada" }]);
    await project.setStatus(task.head_sha, "success");
    await project.submitReview(id, { event: "APPROVED" });
    await project.waitForTask(id, ({ issue }) => issue.is_closed);
    await waitUntil(async () => (await request("owner", "GET", "/issues/2")).state === "closed", WAIT_TIMEOUT_MS);
    expect(await project.listComments(2)).toEqual([
      expect.stringContaining("Which name, @\u2060reviewer?"),
      "by an outsider",
      "Use Ada",
      expect.stringContaining(`arc landed this as \`${id}\` in ${task.pull_request.url}`),
    ]);
    expect(project.showItem(planId).tasks).toHaveLength(2);
    expect(readFileSync(join(process.env.HOME, "hook-env"), "utf8")).toContain(tokens.bot);
    const texts = [
      readFileSync(join(process.env.HOME, "worker-env"), "utf8"),
      ...Object.values(project.readStoreFiles()),
    ];
    expect(texts.filter((text) => text.includes(tokens.bot))).toEqual([]);
  });
});

test("importing the same issues again adds only the new ones", () => {
  const project = createTestProject();
  const issues = [1, 2].map((number) => ({
    number,
    title: `t${number}`,
    url: `https://example.com/o/r/issues/${number}`,
    body: number === 2 ? "Blocked by #1" : "",
  }));
  const importIssues = (list) => project.runArc(["import", "-"], { input: JSON.stringify(list) });
  importIssues(issues.slice(0, 1));
  expect(importIssues(issues)).toMatchObject({
    stdout: "PL0002-github-issues\nTK0002-t2\n",
    stderr: expect.stringContaining("skipped 1 issue"),
  });
  expect(project.readTaskRecord("TK0002-t2").settings.after).toEqual(["TK0001-t1"]);
  expect(importIssues(issues)).toMatchObject({ code: 3, stderr: expect.stringContaining("already has a task") });
});
