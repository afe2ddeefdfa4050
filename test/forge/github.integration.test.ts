import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, expect, test, vi } from "vitest";
import { locateRepository } from "../../src/forge/location.ts";
import { connectToForge } from "../../src/forge/main.ts";
import { readToken } from "../../src/forge/token.ts";
import { configSchema } from "../../src/model/config.ts";
import { GITHUB_TOKEN, startGitHubMock } from "../support/github-mock.ts";
import { describeWithGitHubMock } from "../support/github-openapi.ts";
import { createTempDirectory } from "../support/scratch.ts";

afterEach(() => {
  vi.unstubAllEnvs();
  vi.useRealTimers();
});

function installProgram(name, script) {
  const directory = createTempDirectory("bin");
  writeFileSync(join(directory, name), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
  vi.stubEnv("PATH", `${directory}:${process.env.PATH}`);
}

async function connectToMock(limits = {}) {
  const mock = await startGitHubMock();
  vi.stubEnv("GITHUB_TOKEN", GITHUB_TOKEN);
  const forge = await connectToForge(mock.remoteUrl, configSchema.parse({ forge: { kind: "github" }, limits }));
  const respondWith = (status, headers, body = '{"message":"reason"}') => {
    mock.intercept = (_, response) =>
      response.writeHead(status, { "content-type": "application/json", ...headers }).end(body);
  };
  return { mock, forge, respondWith };
}

test("a git_remote_timeout_secs of 0 does not time out every request", async () => {
  const { forge, respondWith } = await connectToMock({ git_remote_timeout_secs: 0 });
  respondWith(200, {}, '{"login":"bot"}');
  expect(await forge.getCurrentUser()).toBe("bot");
});

test("an ssh host alias is resolved to the real host", async () => {
  installProgram("ssh", '[ "$*" = "-G work" ] && printf "user git\\nhostname ssh.github.com\\nport 443\\n"');
  expect(await locateRepository("git@work:acme/app.git", {}, 10_000)).toEqual({
    ...{ kind: "github", webUrl: "https://github.com", apiUrl: "https://api.github.com", owner: "acme", name: "app" },
  });
});

test("a token for github.com is not used for another host, and gh's login is the fallback", async () => {
  const [cloud, enterprise] = ["https://github.com", "https://git.example.com"].map((webUrl) => ({
    kind: "github",
    webUrl,
  }));
  vi.stubEnv("GITHUB_TOKEN", "cloud-token");
  expect((await readToken(cloud, {})).value).toBe("cloud-token");
  await expect(readToken(enterprise, {})).rejects.toMatchObject({ hint: expect.stringContaining("gh auth login") });
  installProgram("gh", '[ "$*" = "auth token --hostname git.example.com" ] && echo login-token');
  expect((await readToken(enterprise, {})).value).toBe("login-token");
  vi.stubEnv("GITHUB_TOKEN", "two\nlines");
  await expect(readToken(cloud, {})).rejects.toThrow(/^the token from GITHUB_TOKEN contains a space[\w ]+$/);
});

describeWithGitHubMock("the GitHub client", () => {
  test("outages, invalid responses and timeouts are unreachable errors", async () => {
    const { mock, forge, respondWith } = await connectToMock({ git_remote_timeout_secs: 0.3 });
    for (const setUp of [
      () => respondWith(502, {}, "<html>"),
      () => respondWith(200, {}, '[{"number":'),
      () => respondWith(200, {}, '[{"number":"one"}]'),
      () => Object.assign(mock, { intercept: (request) => request.socket.destroy() }),
      () => Object.assign(mock, { intercept: () => true }),
    ]) {
      setUp();
      await expect(forge.listOpenPullRequests()).rejects.toMatchObject({ kind: "unreachable" });
    }
  });

  test.for([
    [403, () => ({ "x-ratelimit-remaining": "0", "x-ratelimit-reset": String(Math.ceil(Date.now() / 1000) + 600) })],
    [429, () => ({ "retry-after": "600" })],
  ])("after a rate limit with status %i, no request is sent until it ends", async ([status, createHeaders]) => {
    const { mock, forge, respondWith } = await connectToMock();
    respondWith(status, createHeaders());
    await expect(forge.listOpenPullRequests()).rejects.toMatchObject({ kind: "unreachable" });
    mock.intercept = () => false;
    vi.setSystemTime(Date.now() + 500_000);
    await expect(forge.listOpenPullRequests()).rejects.toThrow("rate limited until");
    expect(mock.requests).toEqual([]);
    vi.setSystemTime(Date.now() + 102_000);
    expect(await forge.listOpenPullRequests()).toEqual([]);
  });

  test("reads check runs with their logs, ignores forks, and reports an outdated head", async () => {
    const { mock, forge } = await connectToMock();
    const head_sha = mock.getTip("a");
    const addRun = (id, name, conclusion, summary = null) =>
      mock.checkRuns.push({
        id,
        name,
        head_sha,
        status: conclusion ? "completed" : "queued",
        conclusion,
        output: { summary },
      });
    addRun(5, "test", "timed_out");
    addRun(1, "test", "success");
    addRun(6, "scan", "failure", "two findings");
    addRun(7, "docs", "skipped");
    addRun(8, "lint", null);
    mock.logs[5] = `${"2027-01-01T00:00:00.0000000Z filler\n".repeat(10_000)}2027-01-01T00:00:01.0000000Z the last line`;
    const checks = await forge.listChecks(head_sha);
    expect(checks.map(({ name, state }) => `${name} ${state}`)).toEqual([
      "test failure",
      "scan failure",
      "docs success",
      "lint pending",
    ]);
    expect(await forge.readCheckLog(checks[0])).toMatch(/^.{0,50000}\nfiller\nthe last line$/s);
    expect(await forge.readCheckLog(checks[1])).toBe("two findings");

    mock.addPull({ head: "a", isFork: true });
    const { number } = mock.addPull({ head: "a", isBehind: true });
    expect(await forge.findPullRequests("a", new Date().toISOString())).toMatchObject([{ number }]);
    expect(
      await forge.mergePullRequest(number, { headSha: head_sha, style: "merge", title: "t", message: "m" }),
    ).toEqual({ status: "behind" });
  });
});
