import { expect, test } from "vitest";
import { getAttemptPath } from "../../src/jobs/job-directory.ts";
import { computeVerdictDigest } from "../../src/jobs/verdict-files.ts";
import { NEW_PULL_REQUEST_RECORD } from "../../src/model/pull-request.ts";
import { openProject } from "../../src/store/project.ts";
import { connectToGitHubMock, GITHUB_TOKEN } from "../support/github-mock.ts";
import { describeWithGitHubMock } from "../support/github-openapi.ts";
import { createPlanWithActions } from "../support/plans.ts";
import { createTestProject } from "../support/project.ts";
import { waitUntil } from "../support/scratch.ts";

const HOURLY_LIMIT = 5000;
/** At the default `forge.poll_interval_secs`. */
const POLLS_PER_HOUR = 120;
const MEASURED_POLL_COUNT = 4;

describeWithGitHubMock("GitHub's rate limit", () => {
  test("100 idle pull requests with pending checks use less than a fifth of it", { timeout: 240_000 }, async () => {
    const fixture = createTestProject({
      integration: { method: "pull_request" },
      forge: { poll_interval_secs: 0.1, issue_label: "arc" },
    });
    const titles = Array.from({ length: 100 }, (_, index) => [`t${index}`, null]);
    const [, ...ids] = await createPlanWithActions(fixture.root, Object.fromEntries(titles), "merge");
    const mock = await connectToGitHubMock(fixture);
    mock.protectMain();
    const base_sha = fixture.getRemoteTip();
    mock.tips.main = base_sha;
    const project = openProject(fixture.root);
    await project.store.runTransaction((transaction) => {
      for (const [index, id] of ids.entries()) {
        const task = project.store.records.readTask(id);
        // Each head is distinct, so that no two pull requests share a cached response. An idle poll reads no commit.
        const [branch, head_sha] = [`work/${id}`, String(index + 1).padStart(40, "0")];
        mock.tips[branch] = head_sha;
        const digest = computeVerdictDigest(getAttemptPath(project, task, 1));
        const verified = { digest, main_sha: base_sha, candidate_sha: head_sha, protected_paths: [] };
        const pull_request = {
          ...NEW_PULL_REQUEST_RECORD,
          state: "open",
          number: mock.addPull({ head: branch }).number,
        };
        const status = { name: "review.integrating", verified, approver: "owner" };
        transaction.putTask({ ...task, attempt: 1, branch, base_sha, head_sha, status, pull_request });
      }
    });
    fixture.spawn(["serve"], { env: { GH_ENTERPRISE_TOKEN: GITHUB_TOKEN } });
    // Each periodic poll ends with the list of issues.
    const listPollEnds = () => mock.requests.flatMap(({ url }, index) => (url.includes("/issues?") ? [index + 1] : []));
    await waitUntil(() => listPollEnds().length > MEASURED_POLL_COUNT, 200_000);
    const pollEnds = listPollEnds();
    const countCharged = (requests) => requests.filter(({ status }) => status !== 304).length;
    const firstCount = countCharged(mock.requests.slice(0, pollEnds[0]));
    const laterRequests = mock.requests.slice(pollEnds[0], pollEnds[MEASURED_POLL_COUNT]);
    const hourlyCount = firstCount + (countCharged(laterRequests) / MEASURED_POLL_COUNT) * POLLS_PER_HOUR;
    console.log({ firstCount, hourlyCount, requestsPerPoll: laterRequests.length / MEASURED_POLL_COUNT });
    expect(ids.map((id) => fixture.readTaskRecord(id).pull_request.observation.unmet_rules[0].kind)).toEqual(
      Array(100).fill("checks_pending"),
    );
    expect(hourlyCount).toBeLessThan(HOURLY_LIMIT / 5);
  });
});
