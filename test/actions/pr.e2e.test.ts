import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { connectToGitHubMock, GITHUB_TOKEN } from "../support/github-mock.ts";
import { describeWithGitHubMock } from "../support/github-openapi.ts";
import { testLong } from "../support/prerequisites.ts";
import { createTestProject } from "../support/project.ts";
import { runGitCommand } from "../support/repo.ts";
import { createTempDirectory, waitUntil } from "../support/scratch.ts";

/** Returns the environment of a user whose only login is gh's. */
function createGhLogin() {
  const directory = createTempDirectory("gh");
  writeFileSync(join(directory, "gh"), `#!/bin/sh\n[ "$1 $2" = "auth token" ] && echo ${GITHUB_TOKEN}\n`, {
    mode: 0o755,
  });
  return { PATH: `${directory}:${process.env.PATH}` };
}

/** Runs arc asynchronously, because the mock runs in this process. */
async function runArcAsync(project, args, env) {
  const handle = project.spawn(args, { env });
  return { code: await handle.exited, stdout: handle.stdout, stderr: handle.stderr };
}

function protectMain({ remote }) {
  const hook = '#!/bin/sh\n[ "$1" != refs/heads/main ] || { echo "Protected branch update failed"; exit 1; }\n';
  writeFileSync(join(remote, "hooks/update"), hook, { mode: 0o755 });
}

describeWithGitHubMock("pr", () => {
  test("a plan blocked by a protected main continues with the suggested command, and opens one pull request", {
    timeout: 180_000,
  }, async () => {
    const project = createTestProject();
    const env = createGhLogin();
    const [planId, landedId] = project.createConfirmedPlan({ early: null });
    project.runUntilIdle();
    protectMain(project);
    const mainTip = project.getRemoteTip();
    const blockedId = project.addTask(planId, "stuck", "cp early.txt stuck.txt");
    const dependentId = project.addTask(planId, "last", "cp stuck.txt last.txt", "--after", blockedId);
    project.runArcExpectingSuccess(["confirm", planId]);
    expect(project.runUntilIdle()).toMatch(
      new RegExp(`Protected branch update failed.*method = "pull_request".*--onto.*radian arc pr ${planId}`),
    );
    expect(project.runArc(["wait", blockedId]).stderr).toMatch(/\nhint: .*method = "pull_request".*--onto/);
    const suggestedCommand = project.showItem(blockedId).next_command;
    expect(project.runArc(["pr", planId], { env })).toMatchObject({
      code: 3,
      stderr: expect.stringContaining(suggestedCommand),
    });

    project.runArcExpectingSuccess(suggestedCommand.split(" ").slice(2));
    expect(project.runArc(["pr", planId], { env }).stderr).toContain(`the remote has no branch arc/${planId}`);
    project.runUntilIdle();
    expect(
      [landedId, blockedId, dependentId].map((id) => [project.getTaskState(id), project.readTaskRecord(id).attempt]),
    ).toEqual(Array(3).fill(["done.merged", 1]));
    expect([project.getRemoteTip(), runGitCommand(project.remote, "show", `arc/${planId}:last.txt`)]).toEqual([
      mainTip,
      "early",
    ]);
    expect(project.runArc(["edit", planId, "--onto", "other"]).stderr).toContain(
      `some of its work is on arc/${planId} already`,
    );

    const mock = await connectToGitHubMock(project);
    expect(await runArcAsync(project, ["pr", planId])).toMatchObject({
      code: 3,
      stderr: expect.stringContaining("hint: gh auth login"),
    });
    const head = `arc/${planId}`;
    mock.addPull({ head, isFork: true });
    const expectedResult = { code: 0, stdout: `${mock.url}/owner/demo/pull/2\n` };
    const section = `<!-- arc:begin -->\n${project.runArcExpectingSuccess(["report", planId, "--markdown"])}\n<!-- arc:end -->`;
    expect(await runArcAsync(project, ["pr", planId], env)).toMatchObject(expectedResult);
    const [, pull] = mock.pulls;
    expect(pull).toMatchObject({ head, base: "main", title: "plan", body: section });
    pull.body = "Before\r\n<!-- arc:begin -->outdated<!-- arc:end -->\r\nAfter";
    expect(await runArcAsync(project, ["pr", planId], env)).toMatchObject(expectedResult);
    expect([mock.pulls.length, pull.body]).toEqual([2, `Before\r\n${section}\r\nAfter`]);
    const url = expectedResult.stdout.trim();
    expect(project.runArcExpectingSuccess(["list"])).toContain("pull request #2 open");
    expect(project.runArcExpectingSuccess(["show", planId])).toContain(`pull_request: ${url}`);
    expect(project.runArcExpectingSuccess(["report"])).toContain(`${planId}: ${url} (open)`);
  });

  testLong(
    "feedback and a conflict become tasks once, the branch follows main, and a squashed task can be a dependency",
    {
      timeout: 180_000,
    },
    async () => {
      const project = createTestProject({
        integration: { style: "squash" },
        repository: { onto: "side" },
        forge: { poll_interval_secs: 0.3 },
      });
      const mock = await connectToGitHubMock(project);
      const env = createGhLogin();
      mock.protectMain();
      const [planId, taskId] = project.createConfirmedPlan({ a: null });
      project.runUntilIdle();
      // The worker merges the commit that its brief names, and otherwise changes a file.
      const script = `git merge -X ours $(grep -o 'git merge [0-9a-f]*' | cut -c11-) >&2 2>/dev/null || { echo $ARC_TASK >> b.txt; git add -A; git commit -qm b; }`;
      project.configure({
        repository: { onto: undefined },
        worker: { command: ["sh", "-c", `${script}; echo '{"type":"Result","outcome":"completed","text":"done"}'`] },
      });
      await runArcAsync(project, ["pr", planId], env);
      const [pull] = mock.pulls;
      for (const login of ["outsider", "reviewer"])
        pull.reviews.push({ id: mock.allocateId(), user: { login }, state: "CHANGES_REQUESTED", body: `by ${login}` });
      const waitForComments = (count) => waitUntil(() => mock.listComments(pull.number).length >= count, 90_000);
      const waitForMerge = (sha) =>
        waitUntil(() => runGitCommand(project.remote, "rev-list", "side").includes(sha), 90_000);
      const firstLoop = project.spawn(["serve"], { env });
      await waitForComments(1);
      firstLoop.child.kill("SIGKILL");
      await firstLoop.exited;
      project.spawn(["serve"], { env });
      mock.statuses.push({ id: 1, sha: project.getRemoteTip("side"), context: "ci", state: "failure" });
      await waitForComments(2);
      await waitForMerge(project.pushExternalCommit({ "other.txt": "other\n" }));
      await waitForMerge(project.pushExternalCommit({ "a.txt": "conflicting\n" }));
      await waitForComments(3);
      const { tasks } = project.showItem(planId);
      expect(tasks.map(({ title }) => title)).toEqual([
        "a",
        "Address the review by reviewer",
        "Fix the failed check ci",
        "Merge main into side",
      ]);
      expect(mock.listComments(pull.number)).toHaveLength(3);

      const addDependentTask = () =>
        project.runArc(["add", "task", "--plan", project.addPlan("next"), "--title", "c", "--after", taskId], {
          input: "c",
        });
      expect(addDependentTask().code).toBe(3);
      runGitCommand(
        project.remote,
        "update-ref",
        "refs/heads/main",
        runGitCommand(project.remote, "commit-tree", "side^{tree}", "-p", "main", "-m", "Squash"),
      );
      project.pushExternalCommit({ "a.txt": "changed later\n" });
      expect(addDependentTask()).toMatchObject({ code: 0 });
    },
  );
});

test("a train that was being tested for main does not land there after its plan's target changes", async () => {
  const project = createTestProject();
  const [startedSignal, resumeSignal] = [project.createSignalFile("begun"), project.createSignalFile("go")];
  project.configure({
    gate: { profiles: { default: { key_commands: [`${startedSignal.touchCommand}; ${resumeSignal.waitCommand}`] } } },
  });
  const [planId, taskId] = project.createConfirmedPlan({ a: null });
  const mainTip = project.getRemoteTip();
  const loop = project.spawn(["serve", "--until-idle"]);
  await waitUntil(startedSignal.exists);
  project.runArcExpectingSuccess(["edit", planId, "--onto", "side"]);
  resumeSignal.create();
  expect(await loop.exited).toBe(0);
  expect([project.getRemoteTip(), project.getRemoteTip("side")]).toEqual([
    mainTip,
    project.readTaskRecord(taskId).status.merged_sha,
  ]);
});

test("a plan's target cannot change while another plan's task depends on it", () => {
  const project = createTestProject();
  project.runArcExpectingSuccess(["import", "-", "--title", "one"], { input: "## a" });
  project.addTask(project.addPlan("two"), "b", "true", "--after", "tk1");
  const { code, stderr } = project.runArc(["edit", "pl1", "--onto", "side"]);
  expect([code, stderr.split("\n")[1]]).toEqual([3, "hint: first: radian arc edit PL0002-two --onto side"]);
  project.runArcExpectingSuccess(["edit", "pl2", "--onto", "side"]);
  project.runArcExpectingSuccess(["edit", "pl1", "--onto", "side"]);
});
