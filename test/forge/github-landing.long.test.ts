import { expect, test } from "vitest";
import { connectToGitHubMock, GITHUB_TOKEN } from "../support/github-mock.ts";
import { describeWithGitHubMock } from "../support/github-openapi.ts";
import { createTestProject } from "../support/project.ts";
import { runGitCommand } from "../support/repo.ts";

describeWithGitHubMock("landing on GitHub", () => {
  test("a task lands through a GitHub pull request, after a bad token, a review and the required approval", async () => {
    const project = createTestProject({
      integration: { method: "pull_request", style: "squash" },
      forge: { kind: "github" },
    });
    const mock = await connectToGitHubMock(project);
    mock.protectMain();
    // The mock runs in this process, so a command must not block it.
    const runArc = async (args, token = GITHUB_TOKEN) => {
      const command = project.spawn(args, { env: { GH_TOKEN: token } });
      return { code: await command.exited, output: command.stdout + command.stderr };
    };
    const [, id] = project.createConfirmedPlan({ a: "echo $ARC_ATTEMPT > a.txt" }, "off");
    await runArc(["start", id]);

    const badTokenResult = await runArc(["merge", id], "expired");
    expect([badTokenResult.code, badTokenResult.output.match(/valid token/g).length]).toEqual([3, 1]);
    expect((await runArc(["show", id])).output.match(/valid token/g)).toHaveLength(1);

    expect((await runArc(["merge", id])).code).toBe(3);
    const [pull] = mock.pulls;
    expect(pull.body).toContain(`\`\`\`\nfinished ${id}-1\n\`\`\``);
    const submitReview = (state, body) => {
      const [commit_id, submitted_at] = [mock.getTip(pull.head), new Date().toISOString()];
      pull.reviews.push({ id: mock.allocateId(), user: { login: "reviewer" }, state, body, commit_id, submitted_at });
      pull.updated_at = submitted_at;
    };
    submitReview("CHANGES_REQUESTED", "use a constant");
    await runArc(["merge", id]);
    await runArc(["start", id]);
    expect(project.readAttemptFile(id, "brief.md", 2)).toContain("use a constant");

    mock.statuses.push({ sha: mock.getTip(pull.head), context: "ci", state: "success" });
    expect(await runArc(["merge", id])).toEqual({
      code: 3,
      output: expect.stringMatching(/another review by reviewer.*\nhint: once that is resolved on the forge, a loop /),
    });

    submitReview("APPROVED", "");
    expect((await runArc(["merge", id])).code).toBe(0);
    expect(project.showItem(id)).toMatchObject({
      merged_sha: project.getRemoteTip(),
      pull_request: { number: pull.number, state: "merged", merge_test: "passed" },
    });
    expect(mock.pulls).toHaveLength(1);
    expect(runGitCommand(project.remote, "show", "main:a.txt")).toBe(`${id}-2`);
    expect(runGitCommand(project.remote, "log", "-1", "--format=%B", "main")).toContain(`Arc-Task: ${id}`);
  });
});
