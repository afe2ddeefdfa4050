import { execFileSync, spawnSync } from "node:child_process";
import { existsSync, readFileSync, symlinkSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { expect, test } from "vitest";
import { AGENTS } from "../../src/agents/catalog.ts";
import { shareLogins } from "../../src/agents/shared-login.ts";
import { getPrivateGitPaths } from "../../src/git/index.ts";
import { filterWritablePaths, listDeniedPaths, wrapInSandbox } from "../../src/sandbox/index.ts";
import { buildAccessRules } from "../../src/sandbox/policy.ts";
import { seatbeltBackend } from "../../src/sandbox/seatbelt.ts";
import { importSandboxWork } from "../sandbox/git-support.ts";
import { startServer } from "../sandbox/support.ts";
import { describeWithPrograms } from "../support/prerequisites.ts";
import { runGitCommand, writeFiles } from "../support/repo.ts";
import { createTempDirectory, waitUntil } from "../support/scratch.ts";
import { createExecProgram, createSandboxScope, createStubProgram, runTestProgram, setEnv } from "./support.ts";

/** Only the owner of a device node can change its mode. */
const testAsRoot = test.runIf(process.getuid() === 0);

/** Runs `script` as the agent in `scope`. Returns the run, with the script's output in `scriptOutput`. */
async function runInSandbox(scope, script, options = {}) {
  createStubProgram("claude", `exec >&2; ${script}`);
  const programRun = await runTestProgram(createExecProgram(), { cwd: scope.worktree, sandbox: scope, ...options });
  return { ...programRun, scriptOutput: programRun.readStderr() };
}

/** Returns the `commands` that succeed in the sandbox. */
async function filterAllowedCommands(scope, commands, options) {
  const script = commands.map((command, index) => `(${command}) >/dev/null 2>&1 && echo ${index}`).join("\n");
  const { scriptOutput } = await runInSandbox(scope, script, options);
  return scriptOutput
    .split("\n")
    .filter(Boolean)
    .map((index) => commands[index] ?? index);
}

/** Runs `script` in the home directory with the access of `agent`, and returns its stdout. */
async function runScriptAsAgent(agent, scope, script) {
  const options = { agentDirectories: AGENTS[agent].listDirectories(process.env) };
  using _sharedLogins = shareLogins(options.agentDirectories);
  const { argv, env, dispose } = await wrapInSandbox(["sh", "-c", `cd; ${script}`], process.env, scope, options);
  const { stdout } = spawnSync(argv[0], argv.slice(1), { env, encoding: "utf8" });
  dispose();
  return stdout;
}

describeWithPrograms(["bwrap"], "bubblewrap", () => {
  test("the home directory is writable, and the changes are discarded", async () => {
    const commands = ["mkdir -p ~/.cache ~/.npm && touch ~/.npm/x ~/.cache/x ~/.profile"];
    expect(await filterAllowedCommands(createSandboxScope().scope, commands)).toEqual(commands);
    expect([".npm/x", ".cache/x", ".profile"].filter((name) => existsSync(join(homedir(), name)))).toEqual([]);
  });

  test.each([
    ["the temporary directory", () => undefined],
    ["the home directory", () => join(homedir(), ".radian/checkouts/it's é/1")],
  ])("a worktree under %s is writable, and git's control files are not", async (_, getWorktreePath) => {
    const { scope } = createSandboxScope({}, getWorktreePath());
    const allowedCommands = [
      "echo x > new && git add -A && git commit -m new",
      "mktemp",
      "touch /tmp/private-to-the-sandbox",
    ];
    const deniedCommands = [
      "echo x > .git",
      `echo x > ${scope.gitDir}/commondir`,
      `touch ${scope.gitDir}/arc/x`,
      `mv ${scope.gitDir}/arc ${scope.gitDir}/moved`,
      `touch ${scope.commonDir}/objects/info/alternates`,
      "touch ../beside",
      "touch /etc/new",
    ];
    expect(await filterAllowedCommands(scope, [...allowedCommands, ...deniedCommands])).toEqual(allowedCommands);
    expect(existsSync("/tmp/private-to-the-sandbox")).toBe(false);
  });

  test("a reviewer can read, and cannot write or commit", async () => {
    const { scope } = createSandboxScope();
    const commands = ["git log", "touch new", "git commit --allow-empty -m x"];
    expect(await filterAllowedCommands(scope, commands, { readOnly: true })).toEqual(["git log"]);
  });

  test("sandbox.writable and sandbox.deny_read add rules, and symlinks are resolved", async () => {
    const externalDirectory = createTempDirectory();
    writeFiles(externalDirectory, { "secrets/key": "secret", "open/keep": "" });
    symlinkSync(join(externalDirectory, "secrets"), join(homedir(), "link"));
    const { repo, scope } = createSandboxScope({
      writable: [join(externalDirectory, "open")],
      deny_read: ["~/link", ".env", "~/none"],
    });
    writeFiles(repo.root, { ".env": "secret" });
    const commands = [
      `touch ${externalDirectory}/open/new`,
      `cat ${externalDirectory}/secrets/key`,
      "cat ~/link/key",
      `cat ${repo.root}/.env`,
    ];
    expect(await filterAllowedCommands(scope, commands)).toEqual(commands.slice(0, 1));
  });

  test("the agent's state persists, and its settings and hooks are read-only", async () => {
    const home = join(homedir(), ".claude");
    writeFiles(home, { "settings.json": "mine", "hooks/stop.sh": "mine" });
    const script = `cd ~/.claude; cat settings.json; touch projects/session
      for file in settings.json hooks/stop.sh settings.local.json ../.claude.json; do rm -f $file; echo x > $file; done`;
    const { scope } = createSandboxScope();
    const { scriptOutput } = await runInSandbox(scope, script);
    const readAgentFile = (name) => (existsSync(join(home, name)) ? readFileSync(join(home, name), "utf8") : null);
    expect(scriptOutput).toMatch(/^mine/);
    expect(["settings.json", "hooks/stop.sh", "settings.local.json", "../.claude.json"].map(readAgentFile)).toEqual([
      "mine",
      "mine",
      null,
      null,
    ]);
    expect((await runInSandbox(scope, "ls ~/.claude/projects")).scriptOutput).toBe("session\n");
  });

  test.each([
    ["claude", ".claude/.credentials.json"],
    ["codex", ".codex/auth.json"],
    ["gemini", ".gemini/oauth_creds.json"],
    ["opencode", ".local/share/opencode/auth.json"],
  ])("the commands of %s can refresh the owner's login, but not destroy it", async (agent, name) => {
    const formatLogin = (version) => JSON.stringify({ access: `token-${version}`, expires: version });
    const readLogin = () => readFileSync(join(homedir(), name), "utf8");
    const { scope } = createSandboxScope();
    writeFiles(homedir(), { [name]: formatLogin(1) });
    const script = `cat ${name}; echo {} > ${name}; rm $(readlink ${name}) ${name}`;
    expect([await runScriptAsAgent(agent, scope, script), readLogin()]).toEqual([formatLogin(1), formatLogin(1)]);
    await runScriptAsAgent(
      agent,
      scope,
      `file=$(readlink ${name}); echo '${formatLogin(2)}' > $file.new; mv $file.new $file`,
    );
    expect(readLogin()).toBe(formatLogin(2));
  });

  test.each([
    ["claude", ".claude/projects/other/memory/MEMORY.md", ".claude/paste-cache/1"],
    ["codex", ".codex/sessions/2027/rollout.jsonl", ".codex/state_5.sqlite-wal"],
    ["gemini", ".gemini/tmp/other/chats/session.jsonl", ".gemini/history/other/config"],
    ["opencode", ".local/share/opencode/opencode.db", ".local/state/opencode/prompt-history.jsonl"],
  ])("%s has neither the owner's sessions nor those of another task or repository", async (agent, ...names) => {
    writeFiles(homedir(), Object.fromEntries(names.map((name) => [name, "owner-session"])));
    const runScript = (scope, script) => runScriptAsAgent(agent, scope, script);
    const { scope } = createSandboxScope();
    const searchScript = "grep -rhs -e -session .claude .codex .gemini .local; echo searched";
    const writeScript = `for name in ${names.join(" ")}; do mkdir -p $(dirname $name); echo task-session > $name; done`;
    expect(await runScript(scope, `${searchScript}; ${writeScript}`)).toBe("searched\n");
    expect(await runScript(scope, `cat ${names[0]}`)).toBe("task-session\n");
    expect(await runScript({ ...scope, sessionGroup: "TK0002-b" }, searchScript)).toBe("searched\n");
    expect(await runScript(createSandboxScope().scope, searchScript)).toBe("searched\n");
    for (const name of names) expect(readFileSync(join(homedir(), name), "utf8")).toBe("owner-session");
  });

  testAsRoot("root cannot change the mode of a device node", async () => {
    const { scope } = createSandboxScope();
    const script = "echo x > /dev/null && echo wrote; chmod 600 /dev/null /proc/self/fd/0 /proc/1/fd/0";
    const { argv, env, dispose } = await wrapInSandbox(["sh", "-c", script], process.env, scope);
    // The sandbox starts in a mount namespace whose /dev has scratch nodes. `set -e` stops before it if that fails.
    const namespaceScript = `set -e; PATH=$PATH:/usr/bin:/bin; mount -t tmpfs scratch $0
      for name in null zero full random urandom tty; do mknod -m 666 $0/$name c 1 3; done
      touch $0/is-scratch; mount --bind $0 /dev; test -e /dev/is-scratch
      "$@" < /dev/null || true; stat -c %a /dev/null`;
    const args = ["--mount", "/bin/sh", "-c", namespaceScript, createTempDirectory("dev"), ...argv];
    const { stdout, stderr } = spawnSync("/usr/bin/unshare", args, { env, encoding: "utf8" });
    dispose();
    expect(stdout, stderr).toBe("wrote\n666\n");
  });

  test("push credentials are removed from the environment, and commits are unsigned", async () => {
    const { repo, scope } = createSandboxScope();
    runGitCommand(repo.root, "config", "commit.gpgSign", "true");
    setEnv({
      ...{ GH_TOKEN: "secret", ARC_FLEET_SECRET: "secret", SSH_AUTH_SOCK: "secret", ANTHROPIC_API_KEY: "login" },
      ...{ GIT_CONFIG_COUNT: "2", GIT_CONFIG_KEY_0: "http.extraHeader", GIT_CONFIG_VALUE_0: "secret" },
      ...{ GIT_CONFIG_KEY_1: "user.name", GIT_CONFIG_VALUE_1: "Kept" },
    });
    const { scriptOutput } = await runInSandbox(scope, "env; git commit -q --allow-empty -m unsigned");
    expect(scriptOutput).toContain("ANTHROPIC_API_KEY=login");
    expect(scriptOutput).not.toContain("secret");
    await importSandboxWork(scope);
    expect(runGitCommand(scope.worktree, "log", "-1", "--format=%an %s")).toBe("Kept unsigned");
  });

  test("the agent's launcher script has the model's key, and its shell commands do not", async () => {
    const { scope } = createSandboxScope();
    setEnv({ ANTHROPIC_API_KEY: "model-key" });
    writeFiles(scope.worktree, { "print-key": 'echo "key=$ANTHROPIC_API_KEY"' });
    const commands = [
      "bash print-key",
      "bash -c '. ./print-key'",
      `bash -c "ANTHROPIC_API_KEY=own bash -c '. ./print-key'"`,
    ];
    const { scriptOutput } = await runInSandbox(scope, commands.join("\n"));
    expect(scriptOutput).toBe("key=model-key\nkey=\nkey=own\n");
  });

  test("git's credential store stays hidden when it is rewritten outside the sandbox", async () => {
    const { scope } = createSandboxScope({ readable: ["~"] });
    const storeCredentials = () =>
      execFileSync("git", ["credential-store", "store"], { input: "url=https://owner:secret@example.invalid\n" });
    storeCredentials();
    const script =
      "touch started; until [ -e go ]; do sleep 0.02; done; cat ~/.git-credentials ~/.gitconfig; touch ~/x";
    const pendingRun = runInSandbox(scope, script);
    await waitUntil(() => existsSync(join(scope.worktree, "started")));
    storeCredentials();
    writeFiles(scope.worktree, { go: "" });
    const { scriptOutput } = await pendingRun;
    expect(scriptOutput).toMatch(/No such file.*\[user\].*Read-only/s);
    expect(scriptOutput).not.toContain("secret");
  });

  test("a commit works after the owner's git gc", async () => {
    const { repo, scope } = createSandboxScope();
    const pendingRun = runInSandbox(
      scope,
      "touch started; until [ -e go ]; do sleep 0.02; done; git commit --allow-empty -m late",
    );
    await waitUntil(() => existsSync(join(scope.worktree, "started")));
    runGitCommand(repo.root, "gc", "-q");
    writeFiles(scope.worktree, { go: "" });
    await pendingRun;
    await importSandboxWork(scope);
    expect(runGitCommand(scope.worktree, "log", "-1", "--format=%s")).toBe("late");
    expect(runGitCommand(repo.root, "fsck", "--no-dangling")).toBe("");
  });

  test.each([
    ["uses its grace period", "trap 'sleep 0.2; echo cleaned-up; exit' INT TERM", 30, "cleaned-up"],
    ["is killed after it", "trap '' INT TERM", 0.2, ""],
  ])("a stopped agent %s", async (_, trapCommand, graceSecs, scriptOutput) => {
    const { scope } = createSandboxScope();
    const abortController = new AbortController();
    const script = `${trapCommand}; touch started; sleep 60 & wait`;
    const pendingRun = runInSandbox(scope, script, { signal: abortController.signal, graceSecs });
    await waitUntil(() => existsSync(join(scope.worktree, "started")));
    abortController.abort();
    const programRun = await pendingRun;
    expect([programRun.exit.stopReason, programRun.scriptOutput.trim()]).toEqual(["aborted", scriptOutput]);
  });
});

test("filterWritablePaths follows the policy, and returns every path without a sandbox", () => {
  const { repo, scope } = createSandboxScope({ writable: ["/"] });
  const commonDirPaths = ["config", "hooks/pre-commit", "refs/heads/main", "objects/ab"].map((name) =>
    join(scope.commonDir, name),
  );
  const readOnlyPaths = [
    ...commonDirPaths,
    ...["commondir", "config.worktree", "HEAD"].map((name) => join(scope.gitDir, name)),
    join(repo.root, "README.md"),
    join(scope.store, "x"),
  ];
  const writablePaths = [
    join(getPrivateGitPaths(scope.commonDir, scope.gitDir).gitDir, "config"),
    join(scope.gitDir, "modules/a/config"),
  ];
  expect(filterWritablePaths(scope, [...readOnlyPaths, ...writablePaths])).toEqual(writablePaths);
  expect(filterWritablePaths(null, readOnlyPaths)).toEqual(readOnlyPaths);
});

test("the Docker socket is denied unless it is listed as writable", () => {
  const socket = join(createTempDirectory(), "docker.sock");
  setEnv({ DOCKER_HOST: `unix://${socket}` });
  const listDenied = (writablePaths) =>
    listDeniedPaths("/repo/.radian/arc", { writable: writablePaths, deny_read: [] });
  expect(listDenied([])).toEqual(
    expect.arrayContaining(["/repo/.radian/arc", join(homedir(), ".radian/credentials"), socket]),
  );
  expect(listDenied([socket])).not.toContain(socket);
});

test("the macOS profile has the same rules, innermost last, with paths quoted", async () => {
  const { scope } = createSandboxScope({ deny_read: ['/no "such" path'] });
  const [allowedServer, deniedServer] = await Promise.all(["", ""].map(startServer));
  const proxy = { port: 1234, socketPath: null, hostPorts: [allowedServer.port] };
  const runDirectory = createTempDirectory();
  const policy = {
    rules: [...buildAccessRules(scope, {}), { path: "/repo/.git/objects", access: "write", isAppendOnly: true }],
    env: {},
    proxy,
    runDirectory,
  };
  const { argv, env } = seatbeltBackend.wrapCommand(["claude"], policy);
  const findLineIndex = (line) => argv[2].split("\n").indexOf(line);
  const lineIndexes = [
    "(deny file-write*)",
    `(deny file-read* file-write* (subpath "${scope.commonDir}"))`,
    `(allow file-read* file-write* (subpath "${getPrivateGitPaths(scope.commonDir, scope.gitDir).gitDir}"))`,
  ].map(findLineIndex);
  expect([-1, ...lineIndexes]).toEqual([...new Set([-1, ...lineIndexes])].sort((a, b) => a - b));
  expect(argv[2]).toContain(`(deny file-read* file-write* (subpath "${scope.store}"))`);
  expect(argv[2]).toContain('(subpath "/no \\"such\\" path")');
  for (const path of ["/", homedir()]) expect(argv[2]).toContain(`(deny file-read* file-write* (subpath "${path}"))`);
  expect(argv[2]).toContain('(deny file-write-unlink file-write-data (require-all (subpath "/repo/.git/objects")');
  expect(argv[2]).toContain("(deny network-outbound)");
  expect(argv[2]).toContain(`(deny network-outbound (remote ip "localhost:${deniedServer.port}"))`);
  expect(argv[2]).not.toContain(`localhost:${allowedServer.port}`);
  expect(env.TMPDIR).toBe(join(runDirectory, "tmp"));
});
