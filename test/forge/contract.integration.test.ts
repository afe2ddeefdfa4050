// The contract of `Forge`, against a real Gitea and against the GitHub mock. The token's user is not an administrator.
import { afterEach, expect, test, vi } from "vitest";
import { postCommentOnce } from "../../src/forge/comments.ts";
import { connectToForge } from "../../src/forge/main.ts";
import { configSchema } from "../../src/model/config.ts";
import { createGiteaRepository, describeWithGitea } from "../support/gitea.ts";
import { GITHUB_TOKEN, startGitHubMock } from "../support/github-mock.ts";
import { describeWithGitHubMock } from "../support/github-openapi.ts";
import { waitUntil } from "../support/scratch.ts";

const CONFIG = configSchema.parse({});

afterEach(() => vi.unstubAllEnvs());

async function createGiteaDriver() {
  const { request, tokens, getRemoteUrl, protectMain } = await createGiteaRepository();
  vi.stubEnv("GITEA_TOKEN", tokens.bot);
  const label = await request("owner", "POST", "/labels", { name: "arc", color: "#000000" });
  const addFile = async (name, fields) =>
    (await request("owner", "POST", `/contents/${name}`, { content: btoa(name), ...fields })).commit.sha;
  return {
    remoteUrl: getRemoteUrl(),
    pageSize: 50,
    async createBranch(name) {
      await addFile("base");
      return addFile("file", { new_branch: name });
    },
    protectMain,
    addStatus: (sha, context, state) =>
      request("owner", "POST", `/statuses/${sha}`, { context, state, description: "details" }),
    addReview: (number, isApproval, comments) =>
      request("reviewer", "POST", `/pulls/${number}/reviews`, {
        event: isApproval ? "APPROVED" : "REQUEST_CHANGES",
        body: "summary",
        comments: comments.map(({ line, ...comment }) => ({ ...comment, new_position: line })),
      }),
    addIssue: async (title, isLabelled) =>
      (await request("owner", "POST", "/issues", { title, labels: isLabelled ? [label.id] : [] })).number,
    addBlocker: (number, index) =>
      request("owner", "POST", `/issues/${number}/dependencies`, {
        index,
        owner: "owner",
        repo: /([^/]+)\.git$/.exec(getRemoteUrl())[1],
      }),
    addComment: (number, user, body) => request(user, "POST", `/issues/${number}/comments`, { body }),
  };
}

async function createGitHubDriver() {
  const mock = await startGitHubMock();
  vi.stubEnv("GH_ENTERPRISE_TOKEN", GITHUB_TOKEN);
  return {
    remoteUrl: mock.remoteUrl,
    pageSize: 100,
    createBranch: mock.getTip,
    protectMain: mock.protectMain,
    addStatus: (sha, context, state) =>
      mock.statuses.push({ id: mock.allocateId(), sha, context, state, description: "details" }),
    addReview(number, isApproval, comments) {
      const [pull, id] = [mock.pulls.find((candidate) => candidate.number === number), mock.allocateId()];
      pull.reviews.push({
        id,
        user: { login: "reviewer" },
        state: isApproval ? "APPROVED" : "CHANGES_REQUESTED",
        body: "summary",
      });
      pull.reviewComments.push(...comments.map((comment) => ({ ...comment, pull_request_review_id: id })));
    },
    addIssue: (title, isLabelled) => mock.addIssue({ title, label: isLabelled && "arc" }).number,
    addBlocker: (number, blocker) => mock.issues.find((issue) => issue.number === number).blockers.push(blocker),
    addComment: mock.addComment,
  };
}

function defineContractTests(createDriver) {
  test("a pull request is found, edited, checked, reviewed and merged under the branch's rules", {
    timeout: 180_000,
  }, async () => {
    const driver = await createDriver();
    const forge = await connectToForge(driver.remoteUrl, CONFIG);
    const headSha = await driver.createBranch("work/a");
    expect(await forge.getBranchProtection("main")).toEqual({
      isProtected: false,
      requiresPullRequest: false,
      requiresUpToDate: false,
    });
    await driver.protectMain();
    expect(await forge.getBranchProtection("main")).toMatchObject({ isProtected: true, requiresPullRequest: true });
    expect(await forge.getBranchRules("main")).toEqual({
      requiredChecks: ["ci"],
      requiredApprovalCount: 1,
      requiresMergeQueue: false,
    });
    expect(await forge.getRepositorySettings()).toEqual({
      isWritable: true,
      allowsStyle: { merge: true, squash: true },
    });

    const startTime = new Date().toISOString();
    const fields = { head: "work/a", base: "main", title: "Title", body: "one" };
    const { number } = await forge.createPullRequest(fields);
    await expect(forge.createPullRequest(fields)).rejects.toMatchObject({
      kind: "refused",
      message: expect.stringContaining("already exists"),
    });
    expect(await forge.listOpenPullRequests()).toMatchObject([{ number, headSha }]);
    expect(await forge.findPullRequests("work/b", startTime)).toEqual([]);
    await forge.updatePullRequest(number, { state: "closed" });
    expect(await forge.findPullRequests("work/a", startTime)).toMatchObject([{ number, state: "closed", body: "one" }]);
    expect(await forge.findPullRequests("work/a", "2999-01-01T00:00:00Z")).toEqual([]);
    expect(await forge.updatePullRequest(number, { state: "open", body: "two" })).toMatchObject({
      state: "open",
      body: "two",
      author: "bot",
      baseBranch: "main",
      isDraft: false,
      mergeCommitSha: null,
    });

    const mergeRequest = { headSha, style: "squash", title: "Title", message: "Message" };
    expect(await forge.listChecks(headSha)).toEqual([]);
    await driver.addStatus(headSha, "ci", "error");
    const checks = await forge.listChecks(headSha);
    expect(checks).toMatchObject([{ name: "ci", state: "failure", description: "details" }]);
    expect(await forge.readCheckLog(checks[0])).toBeNull();
    expect(await forge.mergePullRequest(number, mergeRequest)).toMatchObject({ status: "refused" });
    await driver.addStatus(headSha, "ci", "success");
    expect(await forge.listChecks(headSha)).toMatchObject([{ name: "ci", state: "success" }]);

    const comments = [{ path: "file", line: 1, body: "rename it" }];
    await driver.addReview(number, false, comments);
    const reviews = await forge.listReviews(number);
    expect(reviews).toMatchObject([
      { author: "reviewer", state: "changes_requested", isDismissed: false, body: "summary" },
    ]);
    expect(await forge.listReviewComments(number, reviews[0].id)).toEqual(comments);
    await driver.addReview(number, true, []);
    expect((await forge.listReviews(number)).at(-1)).toMatchObject({ state: "approved" });

    await waitUntil(async () => !(await forge.getPullRequest(number)).mayConflict);
    expect(await forge.mergePullRequest(number, { ...mergeRequest, headSha: "1".repeat(40) })).toMatchObject({
      status: "refused",
    });
    await waitUntil(async () => (await forge.mergePullRequest(number, mergeRequest)).status === "merged");
    expect(await forge.findPullRequests("work/a", startTime)).toMatchObject([
      { state: "merged", headSha, mergeCommitSha: expect.stringMatching(/^\w{40}$/) },
    ]);
  });

  test("issues are paged, filtered and closed, and a comment is posted once", { timeout: 180_000 }, async () => {
    const driver = await createDriver();
    const forge = await connectToForge(driver.remoteUrl, CONFIG);
    expect(
      await Array.fromAsync(["owner", "bot", "reviewer", "outsider", "nobody", ""], (login) =>
        forge.hasWriteAccess(login),
      ),
    ).toEqual([true, true, true, false, false, false]);
    const blocker = await driver.addIssue("unlabelled", false);
    const numbers = await Array.fromAsync({ length: driver.pageSize }, (_, index) =>
      driver.addIssue(`issue ${index}`, true),
    );
    expect(await forge.listOpenIssues("arc")).toHaveLength(driver.pageSize);
    numbers.push(await driver.addIssue("on the second page", true));
    expect((await forge.listOpenIssues("arc")).map((issue) => issue.number)).toEqual(numbers);
    expect(await forge.listOpenIssues("unknown")).toEqual([]);

    const [number, otherNumber] = numbers;
    await driver.addBlocker(otherNumber, blocker);
    expect(await forge.listBlockingIssues(otherNumber)).toMatchObject([{ number: blocker, state: "open", body: "" }]);
    await driver.addComment(number, "outsider", "<!-- arc:comment key -->\na copy");
    expect(await Array.fromAsync([1, 2], () => postCommentOnce(forge, number, "key", "text"))).toEqual([true, false]);
    expect((await forge.listComments(number)).map(({ author }) => author)).toEqual(["outsider", "bot"]);
    await forge.closeIssue(number);
    expect([await forge.findIssue(number), await forge.findIssue(9999)]).toMatchObject([{ state: "closed" }, null]);
  });

  test("a rejected token is a token error that does not contain it", { timeout: 180_000 }, async () => {
    const { remoteUrl } = await createDriver();
    for (const name of ["GITEA_TOKEN", "GH_ENTERPRISE_TOKEN"]) vi.stubEnv(name, "expired-value");
    const error = await (await connectToForge(remoteUrl, CONFIG)).getCurrentUser().catch((rejection) => rejection);
    expect(error).toMatchObject({
      isForgeTokenError: true,
      message: expect.stringContaining("rejects the token from"),
    });
    expect(error.message).not.toContain("expired-value");
  });
}

describeWithGitea("Gitea", () => defineContractTests(createGiteaDriver));
describeWithGitHubMock("GitHub", () => defineContractTests(createGitHubDriver));
