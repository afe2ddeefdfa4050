import { existsSync, readFileSync, renameSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { initializeProject } from "../../src/actions/init/initialize.ts";
import { isStorePath } from "../../src/model/jobs.ts";
import { describeWithPrograms } from "../support/prerequisites.ts";
import { createTestProject, runArcInDirectory } from "../support/project.ts";
import { createTestRepo, runGitCommand, writeFiles } from "../support/repo.ts";
import { createTempDirectory } from "../support/scratch.ts";

function pushFiles({ root }, files) {
  writeFiles(root, files);
  runGitCommand(root, "add", "-A");
  runGitCommand(root, "commit", "-qm", "Add files");
  runGitCommand(root, "push", "-q", "origin", "main");
}

test("init finds the tests in a worktree of a bare clone", async () => {
  const repo = createTestRepo();
  pushFiles(repo, { Makefile: "test:\n\ttrue\n" });
  const directory = createTempDirectory();
  runGitCommand(directory, "clone", "-q", "--bare", repo.remote, "project.git");
  runGitCommand(join(directory, "project.git"), "worktree", "add", "-q", "../main", "main");
  const { config } = await initializeProject(join(directory, "main"), {});
  expect(config.gate.profiles.default.commands).toEqual(["make test"]);
});

test("init puts the CI's checks in the gate, explains an omission, and names doctor --test", () => {
  const repo = createTestRepo();
  pushFiles(repo, {
    "package.json": '{"scripts":{"test":"true","lint":"true","typecheck":"true"}}',
    ".github/workflows/ci.yml":
      "on: push\njobs:\n  ci:\n    steps:\n      - run: npm run typecheck\n      - run: npm run lint\n      - run: npm publish\n",
  });
  const { stdout } = runArcInDirectory(repo.root, ["init"]);
  expect(stdout).toMatch(/tests +npm run typecheck\n +tests +npm run lint\n +tests +npm test\n/);
  expect(stdout).toContain("npm publish (its step or job deploys or publishes)");
  expect(stdout).toContain("radian arc doctor --test");
});

test("init --track reports that it moved an existing config, and only once", async () => {
  const { root } = createTestRepo();
  await initializeProject(root, {});
  expect(runArcInDirectory(root, ["init", "--track"]).stdout).toMatch(/^moved \S+config\.toml to \S+arc\.toml/);
  expect((await initializeProject(root, { track: true })).outcome).toBe("kept");
});

test("init --track shares a config, which runs nothing in another clone until init accepts it", async () => {
  const repo = createTestRepo();
  const cloneRepo = () => {
    const root = join(createTempDirectory(), "clone");
    runGitCommand(repo.dir, "clone", "-q", repo.remote, root);
    return root;
  };
  const earlierRoot = cloneRepo();
  await initializeProject(earlierRoot, { test: ["private-test"] });
  const owner = await initializeProject(repo.root, { test: ["shared-test"], track: true });
  expect(runGitCommand(repo.root, "status", "--porcelain", "-uall")).toBe("?? .radian/arc.toml");
  pushFiles(repo, {});
  runGitCommand(repo.root, "clean", "-xfdq");
  expect(existsSync(join(repo.root, ".radian/arc/plans"))).toBe(true);
  expect(isStorePath(".radian/arc.toml")).toBe(true);

  const root = cloneRepo();
  expect(runArcInDirectory(root, ["doctor", "--test"])).toMatchObject({
    code: 3,
    stdout: expect.stringContaining("arc.toml, which names"),
  });
  const { outcome, config } = await initializeProject(root, {});
  expect([outcome, config.gate.profiles.default.commands]).toEqual(["accepted", ["shared-test"]]);
  expect(owner.config.repository.branch_prefix).toBe("work/");
  expect(config.repository.branch_prefix).toMatch(/^work-\w{6}\/$/);
  renameSync(join(root, ".radian/arc.toml"), join(root, "moved.toml"));
  await expect(initializeProject(root, {})).rejects.toThrow("which does not exist");

  runGitCommand(earlierRoot, "pull", "-q");
  const unchangedResult = await initializeProject(earlierRoot, {});
  expect([unchangedResult.sharedConfigState, unchangedResult.config.gate.profiles.default.commands]).toEqual([
    "unused",
    ["private-test"],
  ]);
  const switchedResult = await initializeProject(earlierRoot, { track: true });
  expect(switchedResult.config.gate.profiles.default.commands).toEqual(["shared-test"]);
  expect(readFileSync(switchedResult.configBackupPath, "utf8")).toContain("private-test");
});

test("a worker gets the ignored files in .worktreeinclude, and a change to that list needs approval", () => {
  const project = createTestProject();
  pushFiles(project, {
    ".gitignore": "*.local.md\n.env\nnotes/\ncerts/\nnode_modules\n*.pem\n",
    ".worktreeinclude": "*.local.md\n!private.local.md\ndraft.txt\ncerts/\nkeys/\n",
  });
  const includedPaths = ["CLAUDE.local.md", "notes/a b.local.md", "certs/key", "keys/a.pem"];
  const excludedPaths = [
    "private.local.md",
    ".env",
    "draft.txt",
    "notes/other",
    "keys/b.txt",
    "node_modules/a/b.local.md",
  ];
  writeFiles(project.root, Object.fromEntries([...includedPaths, ...excludedPaths].map((path) => [path, "text"])));
  const assertions = [
    ...includedPaths.map((path) => `test -e '${path}'`),
    ...excludedPaths.map((path) => `test ! -e '${path}'`),
  ];
  const [, taskId] = project.createConfirmedPlan({ a: `${assertions.join(" && ")} && echo .env >> .worktreeinclude` });
  project.runUntilIdle();
  expect(project.showItem(taskId).waiting_on).toContain("protected paths (.worktreeinclude)");
});

test("doctor --test reports a file that only the owner's checkout has, and passes once it is copied", () => {
  const project = createTestProject({
    checkouts: { setup: ["true"] },
    gate: { profiles: { default: { commands: ["cat .env"] } } },
  });
  pushFiles(project, { ".gitignore": ".env\n" });
  writeFiles(project.root, { ".env": "A=1\n" });
  const { code, stdout } = project.runArc(["doctor", "--test"]);
  expect(code).toBe(3);
  expect(stdout).toMatch(/fail {2}main .*`cat .env` exited with 1; it printed: cat: .env: No such file/);
  expect(stdout).toContain('copy = [".env"] under [checkouts]');
  project.configure({ checkouts: { copy: [".env"] } });
  expect(project.runArcExpectingSuccess(["doctor", "--test"])).toMatch(
    /ok +copy +agents can read \.env,.*`cat \.env` passed/s,
  );
});

describeWithPrograms(["bwrap"], "in the sandbox", () => {
  test("doctor --test reports a denial with the line that allows it", () => {
    const project = createTestProject({
      worker: { command: undefined, exec_args: ["--agent", "claude"] },
      checkouts: { setup: ['test -n "$APP_MODE" || { echo APP_MODE is not set; exit 1; }'] },
    });
    const { checks } = JSON.parse(project.runArc(["doctor", "--test", "--json"], { env: { APP_MODE: "test" } }).stdout);
    expect(checks.at(-1)).toMatchObject({
      check: "main",
      status: "fail",
      detail: expect.stringMatching(/^the setup command .*env = \["APP_MODE"\] under \[sandbox\]/),
      output: expect.arrayContaining(["APP_MODE is not set"]),
    });
  });
});

test.each([
  ["a red main", { gate: { profiles: { default: { commands: ["sh broken.sh"] } } } }],
  ["a failed setup", { checkouts: { setup: ["sh broken.sh"] }, limits: { max_attempts: 1 } }],
])("list, show and report give the cause of %s", (_, config) => {
  const project = createTestProject(config);
  pushFiles(project, { "broken.sh": "echo 'Error: no database'; echo done; exit 1\n" });
  const [, taskId] = project.createConfirmedPlan({ a: null }, "run");
  project.runUntilIdle();
  for (const args of [["list"], ["show", taskId], ["report"]])
    expect(project.runArcExpectingSuccess(args)).toContain("it printed: Error: no database");
});
