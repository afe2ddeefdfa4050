// Test fixture: a project that lands by pull request on a real Gitea, whose main requires a status and an approval.
import { createGiteaRepository } from "../support/gitea.ts";
import { createTestProject } from "../support/project.ts";
import { createTestRepo, runGitCommand, writeFiles } from "../support/repo.ts";
import { createTempDirectory, waitUntil } from "../support/scratch.ts";

/** Fails only if both `left.txt` and `right.txt` exist. */
export const PAIR_TEST_COMMAND = "! ls left.txt right.txt";

const WAIT_TIMEOUT_MS = 120_000;

/** `protection` overrides fields of main's protection rule. `config` is merged into arc's config. */
export async function createPullRequestProject({ integration, forge, ...config } = {}, protection = {}) {
  const gitea = await createGiteaRepository();
  const repo = createTestRepo();
  runGitCommand(repo.root, "remote", "set-url", "origin", gitea.getRemoteUrl());
  runGitCommand(repo.root, "push", "-q", "origin", "main");
  await gitea.protectMain(protection);
  process.env.GITEA_TOKEN = gitea.tokens.bot;
  const project = createTestProject(
    {
      integration: { method: "pull_request", ...integration },
      forge: { kind: "gitea", url: gitea.url, poll_interval_secs: 0.5, ...forge },
      gate: { profiles: { default: { commands: [PAIR_TEST_COMMAND] } } },
      ...config,
    },
    repo,
  );
  const { request } = gitea;
  const getPath = (id) => `/pulls/${project.readTaskRecord(id).pull_request.number}`;
  const waitForTask = (id, predicate) =>
    waitUntil(() => predicate(project.readTaskRecord(id)) && project.readTaskRecord(id), WAIT_TIMEOUT_MS);
  const cloneBranch = (branch) => {
    const directory = createTempDirectory("person");
    runGitCommand(directory, "clone", "-q", "-b", branch, gitea.getRemoteUrl("reviewer"), ".");
    return directory;
  };
  return {
    ...project,
    gitea,
    waitForTask,
    cloneBranch,
    /** Waits until the forge shows the approved head of the task `id` at `attempt`, and returns the task. */
    waitForPullRequest: (id, attempt = 1) =>
      waitForTask(
        id,
        ({ status, pull_request: record, ...task }) =>
          status.name === "review.integrating" &&
          task.attempt === attempt &&
          record?.state === "open" &&
          record.head_sha === task.head_sha,
      ),
    getPullRequest: (id) => request("owner", "GET", getPath(id)),
    listPullRequests: () => request("owner", "GET", "/pulls?state=all&limit=50"),
    listComments: async (number) =>
      (await request("owner", "GET", `/issues/${number}/comments`)).map(({ body }) => body),
    setStatus: (sha, state, fields = {}) =>
      request("owner", "POST", `/statuses/${sha}`, { context: "ci", state, ...fields }),
    submitReview: (id, review, user = "reviewer") => request(user, "POST", `${getPath(id)}/reviews`, review),
    setPullRequestState: (id, state) => request("reviewer", "PATCH", getPath(id), { state }),
    /** Merges as a person. Gitea refuses while it is still checking the pull request for conflicts. */
    mergeAsPerson: (id, style) =>
      waitUntil(() =>
        request("reviewer", "POST", `${getPath(id)}/merge`, { Do: style }).then(
          () => true,
          async () => (await request("owner", "GET", getPath(id))).merged,
        ),
      ),
    /** Commits `files` on `branch` as a person, and returns the commit id. `commitFlags` may include `--amend`. */
    pushAsPerson(branch, files, ...commitFlags) {
      const directory = cloneBranch(branch);
      writeFiles(directory, files);
      runGitCommand(directory, "add", "-A");
      runGitCommand(directory, "commit", "-qm", "Edit by a person", ...commitFlags);
      runGitCommand(directory, "push", "-qf", "origin", branch);
      return runGitCommand(directory, "rev-parse", "HEAD");
    },
  };
}
