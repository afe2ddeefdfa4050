import { appendFileSync, existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { initializeProject } from "../../src/actions/init/initialize.ts";
import { detectProjectPresets } from "../../src/actions/init/presets.ts";
import { parseConfig } from "../../src/store/config-file.ts";
import { runArcInDirectory } from "../support/project.ts";
import { createTestRepo, runGitCommand, writeFiles } from "../support/repo.ts";
import { createTempDirectory } from "../support/scratch.ts";

const getConfigPath = (root) => join(root, ".radian/arc/config.toml");
const initializeAndGetTarget = async (root) => {
  const { remote, main_branch } = (await initializeProject(root, {})).config.repository;
  return `${remote}/${main_branch}`;
};

function createRepoWithoutRemote(branch = "main", files = { "a.txt": "a" }) {
  const root = createTempDirectory("no-remote");
  runGitCommand(root, "init", "-q", "-b", branch);
  writeFiles(root, files);
  runGitCommand(root, "add", "-A");
  runGitCommand(root, "commit", "-qm", "Start");
  return root;
}

describe("the remote", () => {
  test("is created if there is none, and init prints how to use it", () => {
    const root = createRepoWithoutRemote("master");
    const { code, stdout } = runArcInDirectory(root, ["init"]);
    expect(code).toBe(0);
    expect(stdout).toContain("git pull arc master");
    expect(stdout).toContain("none found, so no tests will check a task");
    expect(stdout).toMatch(/fail {2}agent .*no agent is installed.*\n +fix: npm install/);
    expect(stdout).toContain("claude mcp add arc -- radian arc mcp");
    expect(runGitCommand(root, "ls-remote", "arc", "master")).toContain(runGitCommand(root, "rev-parse", "HEAD"));
    expect(runGitCommand(root, "status", "--porcelain")).toBe("");
  });

  test("never reuses the directory of an earlier local remote", async () => {
    const root = createRepoWithoutRemote();
    const firstResult = await initializeProject(root, {});
    runGitCommand(root, "remote", "remove", "arc");
    const secondResult = await initializeProject(root, {});
    expect(secondResult.localRemotePath).not.toBe(firstResult.localRemotePath);
    expect(existsSync(firstResult.localRemotePath)).toBe(true);
  });

  test("gets main when init runs on a feature branch or a detached HEAD", async () => {
    for (const switchArguments of [["-c", "feature"], ["--detach"]]) {
      const root = createRepoWithoutRemote();
      runGitCommand(root, "switch", "-q", ...switchArguments);
      expect(await initializeAndGetTarget(root)).toBe("arc/main");
    }
  });

  test("is not created, nor is the store, in a repository without commits", async () => {
    const root = createTempDirectory();
    runGitCommand(root, "init", "-q");
    await expect(initializeProject(root, {})).rejects.toMatchObject({
      kind: "refused",
      hint: expect.stringContaining("git commit"),
    });
    expect(existsSync(join(root, ".radian"))).toBe(false);
  });

  test("is origin if it exists, otherwise the remote that the current branch tracks", async () => {
    const { root, remote } = createTestRepo();
    runGitCommand(root, "remote", "add", "aaa", remote);
    expect((await initializeProject(root, {})).otherRemotes).toEqual(["aaa"]);
    rmSync(getConfigPath(root));
    runGitCommand(root, "remote", "rename", "origin", "work-server");
    expect(await initializeAndGetTarget(root)).toBe("work-server/main");
  });

  test("determines the main branch, with local branches as the fallback if it is empty or unreachable", async () => {
    const { root, remote } = createTestRepo();
    runGitCommand(remote, "branch", "-m", "main", "trunk");
    expect(await initializeAndGetTarget(root)).toBe("origin/trunk");

    const emptyRemote = createTempDirectory();
    runGitCommand(emptyRemote, "init", "-q", "--bare");
    for (const [url, fix] of [
      [emptyRemote, "git push -u origin master"],
      [join(emptyRemote, "missing"), "git ls-remote origin"],
    ]) {
      const otherRoot = createRepoWithoutRemote("master");
      runGitCommand(otherRoot, "remote", "add", "origin", url);
      const { code, stdout } = runArcInDirectory(otherRoot, ["init"]);
      expect([code, stdout]).toEqual([0, expect.stringContaining(fix)]);
      expect(stdout).toContain("master of origin");
    }
  });
});

describe("the config", () => {
  test("is written to the main checkout when init runs in a subdirectory of a linked worktree", async () => {
    const { root, dir } = createTestRepo("ledger");
    runGitCommand(root, "worktree", "add", "-q", join(dir, "linked"));
    const { config, project } = await initializeProject(join(dir, "linked/src"), {});
    expect(project.store.paths.config).toBe(getConfigPath(root));
    expect(config.gate.profiles.default.commands).toEqual(["npm test"]);
  });

  test("stores --test commands verbatim, and stays valid when tables are appended", async () => {
    const root = createRepoWithoutRemote();
    const testCommands = ['grep -q "a ]" \\n $(x) # é', "one\n[ two ]"];
    await initializeProject(root, { test: testCommands });
    appendFileSync(getConfigPath(root), '[worker]\ncommand = ["x"]\n[limits]\nconcurrency = 1\n[gate]\nretries = 1\n');
    expect(parseConfig(readFileSync(getConfigPath(root), "utf8"), "").gate.profiles.default.commands).toEqual(
      testCommands,
    );
  });

  test("is never rewritten, and ignored flags are reported", async () => {
    const root = createRepoWithoutRemote();
    await initializeProject(root, { agent: "codex" });
    const originalConfig = readFileSync(getConfigPath(root), "utf8");
    const { stdout } = runArcInDirectory(root, ["init", "--agent", "gemini", "--test", "true"]);
    expect(stdout).toMatch(/--agent is ignored.*\n--test is ignored/);
    expect(stdout).toContain("codex mcp add");
    expect(readFileSync(getConfigPath(root), "utf8")).toBe(originalConfig);
  });

  test("is accepted if it is committed in the repository, and its commands are printed", () => {
    const root = createRepoWithoutRemote("main", {
      ".radian/arc/config.toml": '[checkouts]\nsetup = ["sh fetch.sh"]\n',
    });
    expect(runArcInDirectory(root, ["list"]).code).toBe(3);
    expect(runArcInDirectory(root, ["init"]).stdout).toMatch(/^accepted .*setup +sh fetch.sh/s);
    expect(runArcInDirectory(root, ["list"]).code).toBe(0);
  });

  test("refers to the schema that the schema command prints", async () => {
    const root = createRepoWithoutRemote();
    await initializeProject(root, {});
    const [, file] = /^#:schema (.+)/.exec(readFileSync(getConfigPath(root), "utf8"));
    const schema = JSON.parse(readFileSync(join(root, ".radian/arc", file), "utf8"));
    expect(JSON.parse(runArcInDirectory(root, ["schema"]).stdout)).toEqual(schema);
    expect(schema.required).toBeUndefined();
    expect(schema.properties.limits).toMatchObject({
      additionalProperties: false,
      properties: {
        concurrency: { type: "integer", minimum: 1, default: 3, description: expect.stringContaining("attempts") },
      },
    });
  });

  test("does not depend on a lock file that git ignores", async () => {
    const files = {
      "package.json": '\ufeff{\r\n"scripts": {"test": "x"}}',
      "package-lock.json": "{}",
      ".gitignore": "*-lock.json",
    };
    const { config } = await initializeProject(createRepoWithoutRemote("main", files), {});
    expect(config.checkouts.setup[0]).toContain("npm install --no-package-lock");
    expect(config.gate.profiles.default.commands).toEqual(["npm test"]);
  });
});

const NPM_PROJECT_FILES = { "package.json": '{"scripts":{"test":"vitest"}}' };

test.each([
  ["npm", { ...NPM_PROJECT_FILES, "package-lock.json": "" }, "npm test", /^npm ci/],
  [
    "npm's placeholder",
    { "package.json": '{"scripts":{"test":"echo \\"Error: no test specified\\" && exit 1"}}' },
    "",
    /^npm install/,
  ],
  ["a broken package.json", { "package.json": "{" }, "", /^npm install/],
  ["pnpm", { ...NPM_PROJECT_FILES, "pnpm-lock.yaml": "" }, "pnpm test", /pnpm install --frozen-lockfile/],
  [
    "a declared pnpm",
    { "package.json": '{"packageManager":"pnpm@9.0.0"}', "package-lock.json": "" },
    "",
    /pnpm install --no-lockfile/,
  ],
  ["yarn 1", { ...NPM_PROJECT_FILES, "yarn.lock": "" }, "yarn test", /--frozen-lockfile/],
  ["yarn 4", { ...NPM_PROJECT_FILES, "yarn.lock": "__metadata:" }, "yarn test", /--immutable/],
  ["Cargo", { "Cargo.toml": "[workspace]\n", "Cargo.lock": "" }, "cargo test --workspace", /--locked/],
  ["Go", { "go.mod": "", Makefile: "test:\n" }, "go test ./...", /go mod download/],
  [
    "uv",
    { "pyproject.toml": '[dependency-groups]\ndev = ["pytest"]', "uv.lock": "" },
    "uv run python -B -m pytest",
    /uv sync --locked/,
  ],
  [
    "uv without pytest",
    { "pyproject.toml": "[tool.uv]", "tests/test_a.py": "" },
    "uv run --with pytest python -B -m pytest",
    /^uv sync$/,
  ],
  ["pytest", { "tests/test_a.py": "", "src/a.py": "" }, "PYTHONPATH=src python3 -B -m pytest", /^$/],
  [
    "unittest",
    { "tests/__init__.py": "", "tests/test_a.py": "class A(unittest.TestCase): pass" },
    "python3 -B -m unittest",
    /^$/,
  ],
  [
    "pytest with requirements",
    { "test_a.py": "", "requirements.txt": "" },
    ".venv/bin/python -B -m pytest",
    /-r requirements.txt/,
  ],
  ["Make", { Makefile: "test := 1\nall check: a\n\ttrue\n" }, "make check", /^$/],
  ["Make for a package with no script", { "package.json": "{}", Makefile: "test:\n" }, "make test", /^npm/],
  [
    "two languages",
    { ...NPM_PROJECT_FILES, "Cargo.toml": "", "vendor/x/test_a.py": "" },
    "npm test; cargo test",
    /npm.*cargo/,
  ],
])("detects %s", (_, files, expectedTests, expectedSetup) => {
  const hasFile = (name) => name in files;
  const presets = detectProjectPresets({
    hasFile,
    readFile: (name) => files[name] ?? "",
    isCommittedWithManifest: (_, name) => hasFile(name),
    paths: Object.keys(files),
  });
  expect(presets.flatMap((preset) => preset.testCommand ?? []).join("; ")).toBe(expectedTests);
  expect(presets.flatMap((preset) => preset.setup).join("; ")).toMatch(expectedSetup);
});
