import { spawn } from "node:child_process";
import { appendFileSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { deriveTaskTitle } from "../../src/actions/plans/single-task-plan.ts";
import { titleSchema } from "../../src/model/plan.ts";
import { describeWithPrograms, findHostProgram } from "../support/prerequisites.ts";
import { createTestProject, getDistPath } from "../support/project.ts";
import { createTestRepo, getFixturePath, runGitCommand, writeFiles } from "../support/repo.ts";
import { createTempDirectory, waitUntil } from "../support/scratch.ts";

const buildBrief = (script) => `Add a note\nrun: ${script}`;

test("stops at a verified change, and prints the diff and merge commands", () => {
  const project = createTestProject();
  const initialTip = project.getRemoteTip();
  runGitCommand(project.root, "commit", "-qm", "Mine", "--allow-empty");
  const { code, stdout, stderr } = project.runArc(["do", buildBrief("echo a > a.txt")]);
  expect(code).toBe(0);
  expect(stdout).toMatch(/^TK0001-add-a-note added in PL0001-add-a-note \(auto run\)\nstarted a loop/);
  expect(stdout).toMatch(/radian arc diff TK0001\n.*\n.*radian arc merge TK0001\n.*git pull origin main\n$/);
  expect(stderr).toMatch(/^radian arc: your main has 1 commit that origin lacks.*git push origin main\n$/);
  expect(project.getTaskState("TK0001-add-a-note")).toBe("review.awaiting_human");
  expect(project.getRemoteTip()).toBe(initialTip);
});

test("lands a brief from stdin with --merge and a setup command, and does not change the owner's checkout", () => {
  const project = createTestProject({
    checkouts: { setup: ["mkdir -p made"], setup_inputs: ["**/*.sh"], keep: ["made"] },
  });
  const head = runGitCommand(project.root, "rev-parse", "HEAD");
  expect(project.runArcExpectingSuccess(["do", "--merge", "-"], { input: buildBrief("echo a > a.txt") })).toContain(
    "git pull origin main",
  );
  expect(runGitCommand(project.remote, "show", "main:a.txt")).toBe("a");
  expect(runGitCommand(project.root, "rev-parse", "HEAD")).toBe(head);
});

test("exits 3 with the reason when the task needs the owner", () => {
  const project = createTestProject({ limits: { max_auto_rework: 0 } });
  const { code, stderr } = project.runArc(["do", "--merge", buildBrief("echo exit 1 > test.sh")]);
  expect([code, stderr]).toEqual([3, expect.stringMatching(/needs you: it is review.rework_pending.*\nhint: /)]);
});

test("writes nothing for a task that cannot start", () => {
  const project = createTestProject();
  const expectRefusal = (args, code, expectedMessage) => {
    const initialFiles = project.readStoreFiles();
    expect(project.runArc(["do", ...args])).toMatchObject({
      code,
      stdout: "",
      stderr: expect.stringContaining(expectedMessage),
    });
    expect(project.readStoreFiles()).toEqual(initialFiles);
  };
  expectRefusal([" \n"], 2, "text is empty");
  project.configure({ repository: { main_branch: "trunk" } });
  expectRefusal(["a"], 3, "origin has no branch trunk");
  project.configure({ worker: { command: undefined, exec_args: ["--modle", "x"] } });
  expectRefusal(["a"], 3, "did you mean --model?");
});

test("leaves the loop running on Ctrl-C, and prints its pid", async () => {
  const project = createTestProject();
  const resumeSignal = project.createSignalFile("go");
  const doProcess = project.spawn(["do", "--merge", buildBrief(`${resumeSignal.waitCommand}; echo a > a.txt`)]);
  await doProcess.waitForOutput(/doing\./);
  doProcess.child.kill("SIGINT");
  expect(await doProcess.exited).toBe(130);
  expect(doProcess.stdout).toMatch(/The loop \(pid \d+\) goes on with TK0001-add-a-note/);
  resumeSignal.create();
  await project.waitForState("TK0001-add-a-note", "done.merged");
});

describeWithPrograms(["npm"], "after init", () => {
  test("lands a change in an npm project that has no remote, no lock file and no .gitignore", () => {
    const repo = createTestRepo("ledger");
    const binDirectory = createTempDirectory("bin");
    symlinkSync(findHostProgram("npm"), join(binDirectory, "npm"));
    const env = { PATH: `${binDirectory}:${process.env.PATH}`, npm_config_offline: "true" };
    const manifest = { scripts: { test: "node -e 'require(\"near\")'" }, dependencies: { near: "file:near" } };
    writeFiles(repo.root, {
      "package.json": JSON.stringify(manifest),
      "near/package.json": '{"version":"1.0.0"}',
      "near/index.js": "",
    });
    runGitCommand(repo.root, "add", "-A");
    runGitCommand(repo.root, "commit", "-qm", "Depend on a package");
    runGitCommand(repo.root, "remote", "remove", "origin");
    const project = createTestProject({}, repo);
    rmSync(project.store, { recursive: true });
    project.runArcExpectingSuccess(["init"], { env });
    appendFileSync(
      join(project.store, "config.toml"),
      `[worker]\ncommand = ["${getFixturePath("workers/runs-brief.sh")}"]\n`,
    );

    expect(project.runArcExpectingSuccess(["do", "--merge", buildBrief("echo a > a.txt")], { env })).toContain(
      "git pull arc main",
    );
    runGitCommand(repo.root, "pull", "-q", "arc", "main");
    expect(runGitCommand(repo.root, "diff", "--name-only", "ORIG_HEAD", "HEAD")).toBe("a.txt");
  });
});

describeWithPrograms(process.platform === "linux" ? ["script"] : ["util-linux's script"], "in a terminal", () => {
  test("shows the worker's progress, and erases it before the next line", async () => {
    const project = createTestProject();
    const resumeSignal = project.createSignalFile("go");
    const event = JSON.stringify({ type: "Text", text: "reading \u001b[2Jthe code" });
    const env = {
      ...process.env,
      ARC_MARK: project.processTag,
      TERM: "xterm",
      NO_COLOR: "1",
      ARC: getDistPath("arc.cjs"),
      EVENT: event,
    };
    const outputPath = join(project.getAttemptDirectory("TK0001-add-a-note"), "result.jsonl");
    env.TEXT = buildBrief(`printf '%s\\n' "$EVENT" >> ${outputPath}; ${resumeSignal.waitCommand}; echo a > a.txt`);
    const child = spawn(findHostProgram("script"), ["-qec", 'node "$ARC" do "$TEXT"', "/dev/null"], {
      cwd: project.root,
      env,
    });
    let screen = "";
    child.stdout.on("data", (chunk) => (screen += chunk));
    const exitPromise = new Promise((resolve) => child.on("close", resolve));
    await waitUntil(() => /\d:\d\d TK0001: reading ␛\[2Jthe code/.test(screen));
    resumeSignal.create();
    expect(await exitPromise).toBe(0);
    expect(screen).toContain("\r\u001b[KTK0001-add-a-note review.");
  });
});

test("derives a title from the first line or sentence", async () => {
  expect(deriveTaskTitle("\n# Fix  the login\r\nIt fails.")).toBe("Fix the login");
  expect(deriveTaskTitle(`Reject an empty address. Then ${"more ".repeat(20)}`)).toBe("Reject an empty address");
  expect(deriveTaskTitle("word ".repeat(30))).toBe(`${"word ".repeat(14).trim()}…`);
  const hasValidTitle = (text) => titleSchema.safeParse(deriveTaskTitle(`x${text}`)).success;
  await fc.assert(fc.property(fc.string({ unit: "binary", maxLength: 2000, size: "max" }), hasValidTitle), { seed: 1 });
});
