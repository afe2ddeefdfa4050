import { appendFileSync, existsSync, rmSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { runDoctorChecks } from "../../src/actions/doctor/run-checks.ts";
import { acquireLoopLock } from "../../src/store/loop-lock.ts";
import { locateProject } from "../../src/store/project.ts";
import { findProgram } from "../../src/system/programs.ts";
import { createStubProgram, setEnv } from "../agents/support.ts";
import { describeWithPrograms } from "../support/prerequisites.ts";
import { createTestProject } from "../support/project.ts";
import { getFixturePath, runGitCommand } from "../support/repo.ts";

/** Returns one line for each finding that is not `ok`. Ignores low disk space, which depends on the machine. */
async function listProblems({ root }, options) {
  const lines = [];
  for await (const { check, status, detail, fix } of runDoctorChecks(locateProject(root), options))
    if (status !== "ok" && !detail.includes("free for")) lines.push(`${status} ${check}: ${detail} => ${fix}`);
  return lines;
}

const createProjectWithAgent = (agent, overrides = {}) =>
  createTestProject({ worker: { command: undefined, exec_args: ["--agent", agent] }, ...overrides });

test("passes a valid project, and modifies nothing", () => {
  const project = createTestProject();
  const readState = () => [
    project.readStoreFiles(),
    runGitCommand(project.root, "for-each-ref"),
    runGitCommand(project.remote, "for-each-ref"),
  ];
  const initialState = readState();
  const { ok, checks } = JSON.parse(project.runArcExpectingSuccess(["doctor", "--json"]));
  expect(ok).toBe(true);
  expect(checks.map(({ check }) => check).join(" ")).toBe("git identity config remote push agent tests disk records");
  expect(readState()).toEqual(initialState);
});

test("exits 3 on an invalid config, and skips the checks that depend on it", () => {
  const project = createTestProject({ limits: { concurency: 2 } });
  const { code, stdout, stderr } = project.runArc(["doctor"]);
  expect([code, stderr]).toEqual([3, "radian arc: 1 check failed: config\n"]);
  expect(stdout).toMatch(/fail {2}config .*limits.concurrency\n +fix: [^\n]*\n$/);
});

test("reports a fix for each repository problem", async () => {
  const project = createTestProject({ worker: { command: ["./missing.sh"] }, checkouts: { dir: "test.sh/under" } });
  runGitCommand(project.root, "commit", "-qm", "Mine", "--allow-empty");
  runGitCommand(project.remote, "branch", "work", "main");
  runGitCommand(project.root, "config", "user.name", "");
  expect(await listProblems(project)).toEqual([
    expect.stringMatching(/^fail identity: .* => git config --global user.name/),
    expect.stringMatching(/^warn remote: your main has 1 commit .* => git push origin main$/),
    expect.stringMatching(/^fail branches: the branch work on origin blocks .* => rename it/),
    expect.stringMatching(/^fail agent: worker.command names .\/missing.sh/),
    expect.stringMatching(/^fail disk: checkouts cannot be created/),
  ]);
});

test("distinguishes a refused push, a missing main branch and an unreachable remote", async () => {
  const project = createTestProject();
  runGitCommand(project.root, "config", "remote.origin.receivepack", "echo access denied >&2; false");
  expect(await listProblems(project)).toEqual([
    expect.stringMatching(/^fail push: .*access denied.* => get write access/s),
  ]);
  project.configure({ repository: { main_branch: "master" } });
  expect(await listProblems(project)).toEqual([
    'fail remote: origin has no branch master => set repository.main_branch = "main"',
  ]);
  rmSync(project.remote, { recursive: true });
  expect(await listProblems(project)).toEqual([expect.stringMatching(/^fail remote: cannot reach origin/)]);
});

test("warns of no tests, an unknown stage, a missing program, corrupt records and a frozen loop", async () => {
  const profiles = { default: { commands: [], stages: ["benchmark", "human"] } };
  const project = createTestProject({ gate: { profiles }, checkouts: { setup: ["CI=1 no-such-tool install"] } });
  const planId = project.addPlan();
  appendFileSync(join(project.store, `plans/${planId}.md`), "overrides");
  writeFileSync(join(project.store, "state/tasks/TK0001-a.json"), "{");
  const lock = acquireLoopLock(locateProject(project.root).store.paths);
  writeFileSync(join(project.store, "state/heartbeat"), "");
  utimesSync(join(project.store, "state/heartbeat"), 1, 1);
  const problems = await listProblems(project);
  lock.release();
  const expected = [
    /no tests/,
    /"benchmark"/,
    /no-such-tool is not on PATH/,
    /TK0001-a.json is damaged/,
    /adopt PL0001/,
    /frozen/,
  ];
  expect(problems).toEqual(expected.map((pattern) => expect.stringMatching(new RegExp(`^warn .*${pattern.source}`))));
});

test.each([
  ["claude", `echo '{"loggedIn": false}'; exit 1`, {}, /^fail login: claude is not logged in => run claude auth login/],
  ["claude", "echo cannot load >&2; exit 1", {}, /^fail login: claude failed: cannot load/],
  ["codex", "echo Not logged in; exit 1", {}, /^fail login: codex is not logged in/],
  ["codex", "echo Not logged in; exit 1", { CODEX_API_KEY: "k" }, /^$/],
  ["gemini", "echo 1.0", {}, /^warn login: gemini cannot report .* --live/],
  ["opencode", "echo 2 credentials", {}, /^$/],
])("checks the login of %s: %s", async (agent, script, env, expected) => {
  createStubProgram(agent, script);
  setEnv(env);
  const problems = await listProblems(createProjectWithAgent(agent, { sandbox: { enabled: false } }));
  expect(problems[0]).toMatch(/^warn sandbox: it is off/);
  expect(problems.slice(1).join("\n")).toMatch(expected);
});

test("--live detects credentials that the provider rejects", async () => {
  createStubProgram("claude", `cat > /dev/null; cat ${getFixturePath("streams/claude-unauthorized.jsonl")}`);
  const problems = await listProblems(createProjectWithAgent("claude", { sandbox: { enabled: false } }), {
    live: true,
  });
  expect(problems.at(-1)).toMatch(/^fail login: claude is not logged in/);
});

describeWithPrograms(["bwrap"], "in the sandbox", () => {
  test("credentials hidden by deny_read fail the login check", async () => {
    const project = createProjectWithAgent("claude");
    const credentialPath = join(project.root, "README.md");
    createStubProgram(
      "claude",
      `touch ${credentialPath}.touched; grep -q . ${credentialPath} || { echo '"loggedIn": false'; exit 1; }`,
    );
    project.configure({ sandbox: { readable: ["."] } });
    expect(await listProblems(project)).toEqual([]);
    project.configure({ sandbox: { deny_read: [credentialPath] } });
    expect(await listProblems(project)).toEqual([expect.stringContaining("not logged in in the sandbox")]);
    expect(existsSync(`${credentialPath}.touched`)).toBe(false);
  });

  test("a missing path and an open network are warnings, and a sandbox without git fails", async () => {
    createStubProgram("claude", "");
    const settings = { readable: ["~/absent"], network: "open", deny_read: [findProgram("git")] };
    expect(await listProblems(createProjectWithAgent("claude", { sandbox: settings }))).toEqual([
      expect.stringMatching(/^warn sandbox: .*absent in sandbox.readable does not exist/),
      expect.stringMatching(/^warn sandbox: its network is open/),
      expect.stringMatching(/^fail sandbox: git, node or the proxy does not work/),
    ]);
  });
});
