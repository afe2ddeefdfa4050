// A real Gitea on loopback. The first test that needs it starts it, and all test files of the run share it.

import { execFileSync, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { chownSync, copyFileSync, existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { userInfo } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { describe } from "vitest";
import { tryAcquireLock } from "../../src/system/lock.ts";
import { reportMissingPrerequisite } from "./prerequisites.ts";
import { waitUntil } from "./scratch.ts";
import { findFreePort } from "./servers.ts";

const GITEA_PATH = fileURLToPath(new URL("../../.cache/gitea/bin/gitea", import.meta.url));
const NOBODY_ID = 65_534;
const PASSWORD = "test-password";
/** Stops the server and removes its directory when the test runner, whose pid is `$1`, has exited. */
const SUPERVISOR_SCRIPT = `"$2" -c "$PWD/app.ini" web >web.log 2>&1 &
while ps -p "$1" >/dev/null; do sleep 1; done
kill -9 $!; wait; rm -rf "$PWD"`;

/** Defines a suite that requires Gitea, which `.ci/run` installs. */
export function describeWithGitea(title, defineTests) {
  const isInstalled = existsSync(GITEA_PATH);
  if (!isInstalled) reportMissingPrerequisite(title, "Gitea: micromamba create -p .cache/gitea -c conda-forge gitea");
  describe.runIf(isInstalled)(title, defineTests);
}

const formatAppIni = (directory, port) => `WORK_PATH = ${directory}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = ${port}
ROOT_URL = http://127.0.0.1:${port}/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 20000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[queue]
TYPE = channel
[indexer]
ISSUE_INDEXER_TYPE = db
[cron.update_checker]
ENABLED = false
[picture]
DISABLE_GRAVATAR = true
[actions]
ENABLED = false
[log]
LEVEL = Warn
`;

/** Sends a request to `url`, and returns the parsed response. Throws unless its status is 2xx. */
async function sendRequest(method, url, authorization, body) {
  const headers = { authorization, "content-type": "application/json", connection: "close" };
  const response = await fetch(url, { method, headers, body: body && JSON.stringify(body) });
  const text = await response.text();
  if (!response.ok) throw new Error(`${method} ${url}: ${response.status} ${text}`);
  return text ? JSON.parse(text) : null;
}

/** Gitea refuses to run as root, so root runs a copy of it as `nobody`. */
async function startServer(directory) {
  const isRoot = process.getuid() === 0;
  const [port, program] = [await findFreePort(), isRoot ? join(directory, "gitea") : GITEA_PATH];
  writeFileSync(join(directory, "app.ini"), formatAppIni(directory, port));
  if (isRoot) {
    copyFileSync(GITEA_PATH, program);
    for (const name of ["", "app.ini"]) chownSync(join(directory, name), NOBODY_ID, NOBODY_ID);
  }
  const options = {
    cwd: directory,
    env: { HOME: directory, USER: isRoot ? "nobody" : userInfo().username, PATH: "/usr/local/bin:/usr/bin:/bin" },
    ...(isRoot && { uid: NOBODY_ID, gid: NOBODY_ID }),
  };
  const args = ["-c", SUPERVISOR_SCRIPT, "sh", String(process.ppid), program];
  spawn("/bin/sh", args, { ...options, detached: true, stdio: "ignore" }).unref();
  const url = `http://127.0.0.1:${port}`;
  await waitUntil(() => sendRequest("GET", `${url}/api/v1/version`, "").catch(() => false), 120_000);
  const account = ["--username", "owner", "--password", PASSWORD, "--email", "owner@example.com", "--admin"];
  execFileSync(
    program,
    ["-c", join(directory, "app.ini"), "admin", "user", "create", ...account, "--must-change-password=false"],
    options,
  );
  const tokens = {};
  for (const username of ["owner", "bot", "reviewer", "outsider"]) {
    const user = { username, password: PASSWORD, email: `${username}@example.com`, must_change_password: false };
    if (tokens.owner) await sendRequest("POST", `${url}/api/v1/admin/users`, `token ${tokens.owner}`, user);
    const login = `Basic ${btoa(`${username}:${PASSWORD}`)}`;
    const scopes = { name: "test", scopes: ["all"] };
    tokens[username] = (await sendRequest("POST", `${url}/api/v1/users/${username}/tokens`, login, scopes)).sha1;
  }
  return { url, tokens };
}

async function getSharedServer() {
  const directory = join(process.env.ARC_TEST_HOST_TMP, `arc-gitea-${process.ppid}`);
  const infoPath = join(directory, "server.json");
  mkdirSync(directory, { recursive: true });
  using _lock = await waitUntil(() => tryAcquireLock(join(directory, "start.lock")), 120_000);
  if (!existsSync(infoPath)) writeFileSync(infoPath, JSON.stringify(await startServer(directory)));
  return JSON.parse(readFileSync(infoPath, "utf8"));
}

/**
 * Creates an empty public repository of the administrator `owner`. The users `bot` and `reviewer` have write access,
 * and `outsider` has none.
 */
export async function createGiteaRepository() {
  const { url, tokens } = await getSharedServer();
  const name = `repo-${randomUUID().slice(0, 8)}`;
  /** Sends a request as `user`. `path` is relative to the repository, unless it starts with `//`. */
  const request = (user, method, path, body) =>
    sendRequest(
      method,
      `${url}/api/v1${path.startsWith("//") ? path.slice(1) : `/repos/owner/${name}${path}`}`,
      `token ${tokens[user]}`,
      body,
    );
  await request("owner", "POST", "//user/repos", { name, default_branch: "main" });
  for (const user of ["bot", "reviewer"])
    await request("owner", "PUT", `/collaborators/${user}`, { permission: "write" });
  return {
    url,
    name,
    tokens,
    request,
    /** Returns the git URL, with the credentials of `user`. */
    getRemoteUrl: (user = "bot") => `${url.replace("//", `//${user}:${tokens[user]}@`)}/owner/${name}.git`,
    /** Forbids pushes to main, and requires the status `ci` and one approval. `overrides` are fields of the rule. */
    protectMain: (overrides = {}) =>
      request("owner", "POST", "/branch_protections", {
        rule_name: "main",
        enable_push: false,
        enable_status_check: true,
        status_check_contexts: ["ci"],
        required_approvals: 1,
        block_admin_merge_override: true,
        ...overrides,
      }),
  };
}
