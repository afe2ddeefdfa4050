// A GitHub Enterprise server on loopback with one repository, `owner/demo`. It fails the test on any request or
// response that GitHub's API description does not allow.

import { hash } from "node:crypto";
import { createServer } from "node:http";
import { text as readText } from "node:stream/consumers";
import { expect, onTestFinished } from "vitest";
import { findOperation } from "./github-openapi.ts";
import { runGitCommand } from "./repo.ts";
import { startTestServer } from "./servers.ts";

export const GITHUB_TOKEN = "mock-token-of-bot";
const PERMISSIONS = { owner: "admin", bot: "write", reviewer: "write", outsider: "read" };
const REPOSITORY_PATH = "/repos/{owner}/{repo}";
const NOT_FOUND = [404, { message: "Not Found" }];

/** Returns the handlers by route. Each returns `[status, body]`, and a path that starts with `~` is in the repository. */
function createHandlers(mock) {
  const findPull = (number) => mock.pulls.find((pull) => pull.number === Number(number));
  const findIssue = (number) => mock.issues.find((issue) => issue.number === Number(number));
  const formatUrl = (path) => `${mock.url}/owner/demo/${path}`;
  const formatListedPull = ({ number, state, body, head, base, draft, updated_at, isFork, merge_commit_sha }) => ({
    ...{ number, state, body, draft, updated_at, html_url: formatUrl(`pull/${number}`), user: { login: "bot" } },
    merge_commit_sha: merge_commit_sha ?? "f".repeat(40),
    head: { ref: head, label: `owner:${head}`, sha: mock.getTip(head), repo: { id: isFork ? 2 : 1 } },
    base: { ref: base, label: `owner:${base}`, sha: mock.getTip(base), repo: { id: 1 } },
  });
  const formatPull = (pull) => ({
    ...formatListedPull(pull),
    merged: Boolean(pull.merge_commit_sha),
    mergeable: true,
    mergeable_state: pull.isBehind ? "behind" : "clean",
  });
  const formatIssue = ({ number, state, title, body, created_at }) => ({
    ...{ number, state, title, body, created_at, html_url: formatUrl(`issues/${number}`) },
  });
  const hasPassed = (sha) => mock.statuses.findLast((status) => status.sha === sha)?.state === "success";
  return {
    "GET /user": () => [200, { login: "bot", user_view_type: "public" }],
    "GET ~": () => [200, { permissions: { admin: false, push: true, pull: true }, allow_merge_commit: true }],
    "GET ~/collaborators/{username}/permission": ({ username }) =>
      PERMISSIONS[username] ? [200, { permission: PERMISSIONS[username] }] : NOT_FOUND,
    "GET ~/branches/{branch}/protection": () => NOT_FOUND,
    "GET ~/branches/{branch}": ({ branch }) => [200, { name: branch, protected: mock.rules.length > 0 }],
    "GET ~/rules/branches/{branch}": ({ branch }) => [200, branch === "main" ? mock.rules : []],
    "GET ~/commits/{ref}/status": ({ ref }) => {
      const entries = mock.statuses
        .filter(({ sha }) => sha === ref)
        .map(({ sha, ...status }) => [status.context, status]);
      return [200, { statuses: [...new Map(entries).values()] }];
    },
    "GET ~/commits/{ref}/check-runs": ({ ref }) => [
      200,
      { check_runs: mock.checkRuns.filter((run) => run.head_sha === ref) },
    ],
    "GET ~/check-runs/{check_run_id}": ({ check_run_id }) => [
      200,
      mock.checkRuns.find(({ id }) => id === Number(check_run_id)),
    ],
    "GET ~/actions/jobs/{job_id}/logs": ({ job_id }) => [302, `/logs/${job_id}`],
    "GET ~/pulls": ({ state, head }) => [
      200,
      mock.pulls.filter((pull) => [pull.state, "all"].includes(state) && (!head || head === `owner:${pull.head}`)),
      formatListedPull,
    ],
    "POST ~/pulls": (_, body) =>
      mock.pulls.some((pull) => pull.state === "open" && pull.head === body.head && !pull.isFork)
        ? [
            422,
            { message: "Validation Failed", errors: [{ code: "custom", message: "A pull request already exists" }] },
          ]
        : [201, formatPull(mock.addPull(body))],
    "GET ~/pulls/{pull_number}": ({ pull_number }) =>
      findPull(pull_number) ? [200, formatPull(findPull(pull_number))] : NOT_FOUND,
    "PATCH ~/pulls/{pull_number}": ({ pull_number }, body) => [
      200,
      formatPull(Object.assign(findPull(pull_number), body, { updated_at: new Date().toISOString() })),
    ],
    "PUT ~/pulls/{pull_number}/merge": ({ pull_number }, { sha, ...request }) => {
      const pull = findPull(pull_number);
      if (sha !== mock.getTip(pull.head)) return [409, { message: "Head branch was modified." }];
      if (pull.isBehind || (mock.rules.length > 0 && !hasPassed(sha)))
        return [405, { message: "Repository rule violations found" }];
      Object.assign(pull, { state: "closed", merge_commit_sha: mock.createMergeCommit(pull, request) });
      return [200, { merged: true, sha: pull.merge_commit_sha }];
    },
    "GET ~/pulls/{pull_number}/reviews": ({ pull_number }) => [200, findPull(pull_number).reviews],
    "GET ~/pulls/{pull_number}/comments": ({ pull_number }) => [200, findPull(pull_number).reviewComments],
    "GET ~/issues": ({ state, labels }) => [
      200,
      mock.issues.filter((issue) => issue.state === state && issue.label === labels),
      formatIssue,
    ],
    "GET ~/issues/{issue_number}": ({ issue_number }) =>
      findIssue(issue_number) ? [200, formatIssue(findIssue(issue_number))] : NOT_FOUND,
    "PATCH ~/issues/{issue_number}": ({ issue_number }, body) => [
      200,
      formatIssue(Object.assign(findIssue(issue_number), body)),
    ],
    "GET ~/issues/{issue_number}/dependencies/blocked_by": ({ issue_number }) => [
      200,
      findIssue(issue_number).blockers.map(findIssue),
      formatIssue,
    ],
    "GET ~/issues/{issue_number}/sub_issues": () => [200, []],
    "GET ~/issues/{issue_number}/comments": ({ issue_number }) => [200, mock.listComments(issue_number)],
    "POST ~/issues/{issue_number}/comments": ({ issue_number }, { body }) => [
      201,
      mock.addComment(issue_number, "bot", body),
    ],
  };
}

function compileRoute([shortRoute, handleRequest]) {
  const route = shortRoute.replace("~", REPOSITORY_PATH);
  const source = route
    .replace(" ", " /api/v3")
    .replace("{owner}/{repo}", "owner/demo")
    .replace(/\{(\w+)\}/g, "(?<$1>[^/]+)");
  return { route, pattern: new RegExp(`^${source}$`), handleRequest };
}

/** Serves until the test ends. With `gitDir`, the branch tips are those of that bare repository. */
export async function startGitHubMock({ gitDir } = {}) {
  const commentsByNumber = new Map();
  let lastId = 0;
  const mock = {
    ...{ url: "", pulls: [], issues: [], statuses: [], checkRuns: [], rules: [], logs: {}, tips: {} },
    /** Every API request. Those whose `status` is 304 do not count against GitHub's rate limit. */
    requests: [],
    /** If it returns true, the request is not handled further. */
    intercept: (_request, _response) => false,
    allocateId: () => ++lastId,
    getTip: (branch) =>
      mock.tips[branch] ?? (gitDir ? runGitCommand(gitDir, "rev-parse", `refs/heads/${branch}`) : hash("sha1", branch)),
    /** With `gitDir`, merges or squashes `pull` into its base branch. Returns the commit id. */
    createMergeCommit({ head, base }, { merge_method, commit_title, commit_message }) {
      if (!gitDir) return hash("sha1", mock.getTip(head));
      const tree = runGitCommand(gitDir, "merge-tree", "--write-tree", base, head);
      const parentArguments = (merge_method === "squash" ? [base] : [base, head]).flatMap((name) => ["-p", name]);
      const sha = runGitCommand(
        gitDir,
        "commit-tree",
        tree,
        ...parentArguments,
        "-m",
        commit_title,
        "-m",
        commit_message,
      );
      runGitCommand(gitDir, "update-ref", `refs/heads/${base}`, sha);
      return sha;
    },
    addPull(fields) {
      const defaults = { state: "open", base: "main", body: "", draft: false, reviews: [], reviewComments: [] };
      mock.pulls.push({ number: mock.allocateId(), updated_at: new Date().toISOString(), ...defaults, ...fields });
      return mock.pulls.at(-1);
    },
    addIssue(fields) {
      const defaults = { state: "open", body: null, blockers: [], created_at: new Date().toISOString() };
      mock.issues.push({ number: mock.allocateId(), ...defaults, ...fields });
      return mock.issues.at(-1);
    },
    listComments: (number) => commentsByNumber.getOrInsert(Number(number), []),
    addComment(number, login, body) {
      mock.listComments(number).push({ id: mock.allocateId(), user: { login }, body });
      return mock.listComments(number).at(-1);
    },
    /** Requires the status `ci`, one approval and an up-to-date head. */
    protectMain() {
      const reviewFlags = [
        "dismiss_stale_reviews_on_push",
        "require_code_owner_review",
        "require_last_push_approval",
        "required_review_thread_resolution",
      ];
      mock.rules = [
        {
          type: "required_status_checks",
          parameters: { required_status_checks: [{ context: "ci" }], strict_required_status_checks_policy: true },
        },
        {
          type: "pull_request",
          parameters: {
            required_approving_review_count: 1,
            ...Object.fromEntries(reviewFlags.map((flag) => [flag, false])),
          },
        },
      ];
    },
  };
  const routes = Object.entries(createHandlers(mock)).map(compileRoute);

  /** Returns `[status, body, headers]`. */
  async function buildResponse(request) {
    const { pathname, searchParams } = new URL(request.url, mock.url);
    if (pathname.startsWith("/logs/"))
      return [mock.logs[pathname.slice(6)] ? 200 : 404, mock.logs[pathname.slice(6)], { "content-type": "text/plain" }];
    if (!pathname.startsWith("/api/v3/")) return [404, ""];
    if (request.headers.authorization !== `token ${GITHUB_TOKEN}`) return [401, '{"message":"Bad credentials"}'];
    const requestLine = `${request.method} ${pathname}`;
    const { route, pattern, handleRequest } = routes.find((candidate) => candidate.pattern.test(requestLine)) ?? {};
    if (!route) throw new Error(`the mock has no route for ${requestLine}`);
    const operation = findOperation(route);
    const requestBody = JSON.parse((await readText(request)) || "null");
    operation.validateRequest(searchParams, requestBody);
    const parameters = { ...Object.fromEntries(searchParams), ...pattern.exec(requestLine).groups };
    const [status, value, formatItem = (item) => item] = handleRequest(parameters, requestBody);
    if (status === 302) return [302, "", { location: value }];
    const [pageSize, page] = [Math.min(parameters.per_page ?? 30, 100), Number(parameters.page ?? 1)];
    const content = Array.isArray(value) ? value.slice((page - 1) * pageSize, page * pageSize).map(formatItem) : value;
    const etag = `"${hash("sha1", JSON.stringify(content))}"`;
    if (status === 200 && request.headers["if-none-match"] === etag) return [304, "", { etag }];
    const link = value.length > page * pageSize && { link: `<${mock.url}${pathname}?page=${page + 1}>; rel="next"` };
    return [status, JSON.stringify(operation.buildResponse(status, content)), { etag, ...link }];
  }

  const errors = [];
  const server = createServer(async (request, response) => {
    if (mock.intercept(request, response)) return;
    const [status, body, headers] = await buildResponse(request).catch((error) => {
      errors.push(error.message);
      return [500, JSON.stringify({ message: error.message })];
    });
    mock.requests.push({ method: request.method, url: request.url, status });
    response
      .writeHead(status, { "content-type": "application/json", "x-github-request-id": "1", ...headers })
      .end(body);
  });
  mock.url = (await startTestServer(server)).url;
  onTestFinished(() => expect(errors).toEqual([]));
  return Object.assign(mock, { remoteUrl: `${mock.url}/owner/demo.git` });
}

/** Starts a mock for the bare remote of `project`, and makes the mock's URL the address of that remote. */
export async function connectToGitHubMock({ root, remote }) {
  const mock = await startGitHubMock({ gitDir: remote });
  runGitCommand(root, "remote", "set-url", "origin", mock.remoteUrl);
  runGitCommand(root, "config", `url.${remote}.insteadOf`, mock.remoteUrl);
  return mock;
}
