import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { describeWithGitea } from "../support/gitea.ts";
import { testLong } from "../support/prerequisites.ts";
import { runGitCommand } from "../support/repo.ts";
import { waitUntil } from "../support/scratch.ts";
import { createPullRequestProject } from "./pull-request-project.ts";

const TIMEOUT_MS = 240_000;
const APPROVAL = { event: "APPROVED" };

describeWithGitea("landing by pull request", () => {
  test(
    "a failed status and an inline review each cause a rework, and the pull request then merges",
    async () => {
      const project = await createPullRequestProject();
      const [, id] = project.createConfirmedPlan({ "Greet @reviewer, fixes #1": "echo $ARC_ATTEMPT >> a.txt" });
      const loop = project.spawn(["serve", "--interval", "0.2"]);
      const firstTask = await project.waitForPullRequest(id);
      const { number, url } = firstTask.pull_request;
      expect(project.showItem(id)).toMatchObject({
        phase: "integrating",
        pull_request_url: url,
        pull_request: { number, state: "open" },
        waiting_on: `pull request #${number} waits for the required check ci, and needs 1 more approval: ${url}`,
        next_command: null,
      });
      const { title, body } = await project.getPullRequest(id);
      expect(title + body).not.toMatch(/@reviewer|#1/);
      expect(body).toContain(`finished ${id}-1`);

      await project.submitReview(id, { event: "REQUEST_CHANGES", body: "by an outsider" }, "outsider");
      await project.setStatus(firstTask.head_sha, "failure", { context: "optional" });
      await project.setStatus(firstTask.head_sha, "failure", { description: "2 tests failed" });
      const secondTask = await project.waitForPullRequest(id, 2);
      expect(secondTask.counts.auto_reworks).toBe(1);
      expect(project.readAttemptFile(id, "brief.md", 2)).toMatch(/check ci failed on \w+: 2 tests failed/);

      const comments = [{ path: "a.txt", new_position: 2, body: "use a constant" }];
      await project.submitReview(id, { event: "REQUEST_CHANGES", body: "almost", comments });
      const thirdTask = await project.waitForPullRequest(id, 3);
      expect(thirdTask.counts.auto_reworks).toBe(0);
      const brief = project.readAttemptFile(id, "brief.md", 3);
      expect(brief).toContain("a.txt:2: use a constant");
      expect(brief).not.toMatch(/outsider|optional/);

      await project.setStatus(thirdTask.head_sha, "success");
      await project.waitForTask(
        id,
        (task) => task.pull_request.observation?.unmet_rules[0].kind === "changes_requested",
      );
      const waitResult = project.runArc(["wait", id]);
      expect([waitResult.code, waitResult.stderr]).toEqual([3, expect.stringContaining("another review by reviewer")]);
      await project.submitReview(id, APPROVAL);
      await project.waitForTask(id, (task) => task.status.name === "done.merged");

      const pullRequest = await project.getPullRequest(id);
      expect(project.showItem(id)).toMatchObject({
        merged_sha: pullRequest.merge_commit_sha,
        pull_request: { state: "merged", merge_test: "passed" },
      });
      expect(await project.listComments(number)).toEqual([
        expect.stringContaining(`Pushed ${secondTask.head_sha.slice(0, 7)} for the failure of the required check ci.`),
        expect.stringContaining(`Pushed ${thirdTask.head_sha.slice(0, 7)} for the review by reviewer.`),
      ]);
      expect(await project.listPullRequests()).toHaveLength(1);
      expect(loop.stdout).toContain(`${id} pull request opened: ${url}`);
      expect(project.runArcExpectingSuccess(["report"])).toContain(`${id}: ${url} (merged)`);
    },
    TIMEOUT_MS,
  );

  testLong(
    "people merge, close, reopen and push, and an outdated branch is updated before its merge",
    async () => {
      const project = await createPullRequestProject({ integration: { style: "squash" } });
      const [, left, right, closed] = project.createConfirmedPlan({ left: null, right: null, closed: null });
      const loop = project.spawn(["serve", "--interval", "0.2"]);
      for (const id of [left, right, closed]) await project.waitForPullRequest(id);

      await project.setPullRequestState(closed, "closed");
      await project.waitForTask(closed, ({ status }) => status.cause === "closed");
      expect(project.showItem(closed).next_command).toBe(`radian arc reverify ${closed}`);
      await project.setPullRequestState(closed, "open");
      const { branch } = await project.waitForPullRequest(closed, 2);
      const pushedSha = project.pushAsPerson(branch, { "closed.txt": "amended\n" }, "--amend");
      expect((await project.waitForPullRequest(closed, 3)).head_sha).toBe(pushedSha);
      expect(runGitCommand(project.root, "rev-parse", branch)).toBe(pushedSha);

      // Both pull requests are merged while no loop runs. They fail only together.
      loop.child.kill("SIGKILL");
      await loop.exited;
      for (const id of [left, right]) {
        await project.setStatus(project.readTaskRecord(id).head_sha, "success");
        await project.submitReview(id, APPROVAL);
        await project.mergeAsPerson(id, "rebase");
      }
      project.spawn(["serve", "--interval", "0.2"]);
      const { number } = (await project.waitForTask(right, (task) => task.pull_request.merge?.test === "failed"))
        .pull_request;
      await project.waitForTask(left, (task) => task.pull_request.merge?.test === "passed");
      expect(project.runArcExpectingSuccess(["list"])).toMatch(/merged; the merge commit \w+ was not tested/);
      await waitUntil(async () => (await project.listComments(number)).some((text) => text.includes("it fails")));

      await project.gitea.request("owner", "PATCH", "/branch_protections/main", { block_on_outdated_branch: true });
      project.configure({ gate: { profiles: { default: { commands: ["true"] } } } });
      await project.setStatus(pushedSha, "success");
      await project.submitReview(closed, APPROVAL);
      const updatedTask = await project.waitForTask(closed, ({ head_sha }) => head_sha !== pushedSha);
      expect(updatedTask).toMatchObject({ attempt: 3, status: { name: "review.integrating" } });
      await project.setStatus(updatedTask.head_sha, "success");
      await project.waitForTask(closed, ({ status }) => status.name === "done.merged");
      const clone = project.cloneBranch("main");
      expect(readFileSync(join(clone, "closed.txt"), "utf8")).toBe("amended\n");
      expect(runGitCommand(clone, "log", "--merges", "--oneline")).toBe("");
      expect(runGitCommand(clone, "log", "-1", "--format=%B")).toContain(`Arc-Task: ${closed}`);
    },
    TIMEOUT_MS,
  );

  testLong(
    "without a loop, merge opens the pull request, reject and cancel close it, and a bad token needs the owner",
    async () => {
      const project = await createPullRequestProject();
      const [, id] = project.createConfirmedPlan({ a: null }, "off");
      project.runArcExpectingSuccess(["start", id]);
      const badTokenResult = project.runArc(["merge", id], { env: { GITEA_TOKEN: "0".repeat(40) } });
      expect([badTokenResult.code, badTokenResult.stderr]).toEqual([
        3,
        expect.stringMatching(/valid token.*\nhint: radian arc doctor/),
      ]);

      const mergeResult = project.runArc(["merge", id]);
      expect([mergeResult.code, mergeResult.stderr]).toEqual([3, expect.stringContaining("/pulls/1")]);
      project.runArcExpectingSuccess(["reject", id, "--note", "private note"]);
      expect((await project.getPullRequest(id)).state).toBe("closed");
      project.runArcExpectingSuccess(["reverify", id]);
      expect(project.runArc(["merge", id]).code).toBe(3);
      expect((await project.getPullRequest(id)).state).toBe("open");
      project.runArcExpectingSuccess(["cancel", id]);
      expect((await project.listPullRequests()).map(({ state }) => state)).toEqual(["closed"]);
      expect(await project.listComments(1)).toEqual([
        expect.stringMatching(/it was rejected\.$/),
        expect.stringMatching(/it was cancelled\.$/),
      ]);
    },
    TIMEOUT_MS,
  );
});
