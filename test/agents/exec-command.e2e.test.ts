import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { describeWithPrograms } from "../support/prerequisites.ts";
import { getDistPath, runArcInDirectory } from "../support/project.ts";
import { createTestRepo, getFixturePath, runGitCommand, writeFiles } from "../support/repo.ts";
import { createTempDirectory, waitUntil } from "../support/scratch.ts";
import { createScriptedAgent, createStubProgram } from "./support.ts";

const runRadianExec = (cwd, args, input = "run: true\n") =>
  runArcInDirectory(cwd, ["exec", ...args], { input, bin: getDistPath("radian.cjs") });
const parseLastLine = (stdout) => JSON.parse(stdout.trimEnd().split("\n").at(-1));

test.each([
  [["--help"], 0, "Usage: radian exec"],
  [["--agnet", "codex"], 2, "did you mean --agent?"],
  [["--resume"], 2, "--resume needs a session"],
  [["--max-cost-usd", "-1"], 2, "is not an amount"],
  [["--workspace", "missing"], 2, "the workspace missing is not a directory"],
  [["--deny-read", "x", "--no-sandbox"], 2, "--deny-read needs the sandbox"],
  [["--", "--help"], 3, "no agent is installed"],
])("radian exec %j exits %i", (args, code, expectedOutput) => {
  const result = runRadianExec(createTempDirectory(), args);
  expect([result.code, result.stdout + result.stderr]).toEqual([code, expect.stringContaining(expectedOutput)]);
});

test("an empty prompt starts no agent, and a failure exits 1", () => {
  createStubProgram("claude", "printf '\\033[2J' >&2; exit 4");
  expect(runRadianExec(createTempDirectory(), ["--no-sandbox"], " \n")).toMatchObject({ code: 2, stdout: "" });
  const { code, stdout, stderr } = runRadianExec(createTempDirectory(), ["--no-sandbox"]);
  expect([code, parseLastLine(stdout).outcome, stderr]).toEqual([1, "error", "␛[2J\n"]);
});

test("a budget uses the prices of the repository's config", () => {
  const { root } = createTestRepo();
  createStubProgram("codex", `cat ${getFixturePath("streams/codex-completed.jsonl")}`);
  const args = ["--no-sandbox", "--agent", "codex", "--model", "custom", "--max-cost-usd", "1"];
  expect(parseLastLine(runRadianExec(root, args).stdout).outcome).toBe("no_price");
  writeFiles(root, {
    ".radian/arc/config.toml": "[prices.custom]\ninput_usd_per_mtok = 4\noutput_usd_per_mtok = 20\n",
  });
  expect(parseLastLine(runRadianExec(root, args).stdout)).toMatchObject({
    outcome: "completed",
    cost: { micros: 10_000 },
  });
});

test("an ACP agent resumes the session given by --session-id", () => {
  const cwd = createTempDirectory();
  const args = [
    "--no-sandbox",
    "--acp",
    `node "${getFixturePath("workers/speaks-acp.mjs")}"`,
    "--session-id",
    "../mine",
  ];
  expect(runRadianExec(cwd, args).stdout).toContain('"resumed":false');
  expect(runRadianExec(cwd, [...args, "--resume"]).stdout).toContain('"resumed":true');
});

describeWithPrograms(["bwrap"], "in its sandbox", () => {
  test("outside a repository, only the workspace is writable, and a denied path is hidden", () => {
    createScriptedAgent();
    const dir = createTempDirectory();
    writeFiles(dir, { "work/open": "open", "work/closed": "closed" });
    const input = "run: cat open closed > seen; touch ../beside\n";
    const { code, stdout } = runRadianExec(dir, ["--workspace", "work", "--deny-read", "work/closed"], input);
    expect([code, parseLastLine(stdout).outcome]).toEqual([0, "completed"]);
    expect([readFileSync(join(dir, "work/seen"), "utf8"), existsSync(join(dir, "beside"))]).toEqual(["open", false]);
  });

  test.each(["the main checkout", "a linked worktree"])(
    "in %s, commits, branches, tags and the index are imported, and nothing is deleted",
    (layout) => {
      createScriptedAgent();
      const { root, commonDir } = createTestRepo();
      runGitCommand(root, "commit", "-q", "--allow-empty", "-m", "unpushed");
      runGitCommand(root, "branch", "mine");
      runGitCommand(root, "tag", "v1");
      const cwd = layout === "the main checkout" ? root : join(createTempDirectory(), "linked");
      if (cwd !== root) runGitCommand(root, "worktree", "add", "-q", cwd);
      const readGit = (...args) => runGitCommand(cwd, ...args);
      const initialBranch = readGit("branch", "--show-current");
      const script = `echo a > a; git add a; git commit -qm first; git checkout -qb feature; echo b > b; git add b; git commit -qm second
      git tag -am v2 v2; git tag -f v1; git branch -D mine; echo stashed > a; git stash -q; echo c > c; git add c`;
      const { code, stderr } = runRadianExec(cwd, [], `run: ${script.replace("\n", ";")}\n`);
      expect([code, stderr]).toEqual([0, expect.stringContaining("is saved as refs/arc/saved/exec-")]);
      const readSubjects = () =>
        ["HEAD", initialBranch, "v2", "v1", "mine", "stash^"].map((ref) => readGit("log", "-1", "--format=%s", ref));
      const expectedSubjects = ["second", "first", "second", "unpushed", "unpushed", "second"];
      expect(readSubjects()).toEqual(expectedSubjects);
      expect(readGit("status", "-sb")).toBe("## feature\nA  c");

      const directories = `${commonDir} $(git rev-parse --git-dir) /tmp/.arc-git`;
      runRadianExec(cwd, [], `run: for path in ${directories}; do rm -rf $path/*; done\n`);
      expect([readGit("fsck", "--no-dangling"), ...readSubjects()]).toEqual(["", ...expectedSubjects]);
      expect(readGit("status", "-sb")).toBe("## feature\nA  c");
    },
  );

  test("the commits of a killed run are imported by the next, and do not replace the owner's newer commit", async () => {
    createScriptedAgent();
    const { root } = createTestRepo();
    const child = spawn(process.execPath, [getDistPath("radian.cjs"), "exec"], { cwd: root });
    child.stdin.end("run: git commit -q --allow-empty -m agent; touch committed; sleep 60\n");
    await waitUntil(() => existsSync(join(root, "committed")));
    child.kill("SIGKILL");
    await once(child, "exit");
    runGitCommand(root, "commit", "-q", "--allow-empty", "-m", "owner");
    const [savedRef] = runRadianExec(root, []).stderr.match(/refs\S+/);
    expect(["main", savedRef].map((ref) => runGitCommand(root, "log", "-1", "--format=%s", ref))).toEqual([
      "owner",
      "agent",
    ]);
  });

  test("a workspace in a subdirectory sees the repository's other files", () => {
    createScriptedAgent();
    const { root } = createTestRepo();
    writeFiles(root, { "work/file": "" });
    runRadianExec(join(root, "work"), [], "run: git diff --name-only > seen; echo end >> seen\n");
    expect(readFileSync(join(root, "work/seen"), "utf8")).toBe("end\n");
  });

  test("in a repository the agent can commit unless --read-only is set, and cannot write a hook", () => {
    createScriptedAgent();
    const { root } = createTestRepo();
    const buildCommitPrompt = (name) => `run: touch .git/hooks/pre-push; git commit --allow-empty -m ${name}\n`;
    runRadianExec(root, [], buildCommitPrompt("worker"));
    runRadianExec(root, ["--read-only"], buildCommitPrompt("reader"));
    expect([runGitCommand(root, "log", "-1", "--format=%s"), existsSync(join(root, ".git/hooks/pre-push"))]).toEqual([
      "worker",
      false,
    ]);
  });
});
