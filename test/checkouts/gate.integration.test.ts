import { existsSync, readdirSync, readFileSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { withGateCheckout } from "../../src/checkouts/index.ts";
import { createGitFromConfig } from "../../src/git/index.ts";
import { createBaseJob } from "../support/jobs.ts";
import { describeWithPrograms } from "../support/prerequisites.ts";
import { createTestRepo, runGitCommand, writeFiles } from "../support/repo.ts";
import { createTempDirectory, waitUntil } from "../support/scratch.ts";

function createGateFixture(config = {}, repo = createTestRepo()) {
  const job = createBaseJob(repo, "gate", { sandbox: { enabled: false }, ...config });
  const logPath = join(job.dir, "logs/run.log");
  return {
    repo,
    logPath,
    readLog: () => readFileSync(logPath, "utf8"),
    commit(files) {
      writeFiles(repo.root, files);
      runGitCommand(repo.root, "add", "-f", ...Object.keys(files));
      runGitCommand(repo.root, "commit", "-qm", "Change");
      return runGitCommand(repo.root, "rev-parse", "HEAD");
    },
    withCheckout: (callback, commit = repo.getRemoteTip(), signal = new AbortController().signal) =>
      withGateCheckout(job, createGitFromConfig(job.host_paths, job.config), signal, async (checkout) => {
        await checkout.loadCommit(commit);
        return callback(checkout, (command, timeoutSecs = 0) =>
          checkout.runShellCommand(command, { logPath, timeoutSecs }),
        );
      }),
  };
}

describe("a gate's checkout", () => {
  test.each([
    ["ignored and untracked files", "echo junk > .gitignore; touch junk; git init -q nested"],
    ["an edit that the index hides", "git update-index --skip-worktree README.md; echo x > README.md"],
    ["an operation in progress", "git bisect start"],
    ["a stale lock", 'touch "$(git rev-parse --git-dir)/index.lock"'],
    ["a corrupt index", 'echo x > "$(git rev-parse --git-dir)/index"'],
    ["no files at all", 'rm -rf "$PWD"'],
  ])("is exactly the commit's tree after a client left %s", async (_, command) => {
    const gate = createGateFixture();
    await gate.withCheckout((_checkout, runCommand) => runCommand(command));
    await gate.withCheckout(async ({ worktree }) => {
      expect(worktree.path).toMatch(/gate\/1$/);
      expect(readdirSync(worktree.path).sort()).toEqual(readdirSync(gate.repo.root).sort());
      expect(readFileSync(join(worktree.path, "README.md"))).toEqual(readFileSync(join(gate.repo.root, "README.md")));
      expect(existsSync(join(worktree.gitDir, "BISECT_START"))).toBe(false);
    });
  });

  test("has its own directory and slot if a job leases two", async () => {
    const gate = createGateFixture();
    const actual = await gate.withCheckout((outerCheckout) =>
      gate.withCheckout(async (innerCheckout) =>
        [outerCheckout, innerCheckout].map((checkout) => [checkout.worktree.path.at(-1), checkout.env.ARC_SLOT]),
      ),
    );
    expect(actual).toEqual([
      ["1", "1"],
      ["2", "2"],
    ]);
  });

  test("never copies through a symlink in the commit", async () => {
    const gate = createGateFixture({ checkouts: { copy: ["conf/secret"] } });
    const externalDirectory = createTempDirectory();
    symlinkSync(externalDirectory, join(gate.repo.root, "conf"));
    runGitCommand(gate.repo.root, "add", "conf");
    const commit = gate.commit({ other: "x" });
    runGitCommand(gate.repo.root, "rm", "-q", "conf");
    writeFiles(gate.repo.root, { "conf/secret": "x" });
    await gate.withCheckout(async () => undefined, commit);
    expect(readdirSync(externalDirectory)).toEqual([]);
  });

  test("copies a kept path again, and reruns the setup", async () => {
    const gate = createGateFixture({ checkouts: { copy: [".env"], keep: [".env*"], setup: ["echo port >> .env"] } });
    const setUpWithEnvFile = (text) => {
      writeFiles(gate.repo.root, { ".env": text });
      return gate.withCheckout(async (checkout, runCommand) => {
        await checkout.runSetup(gate.logPath);
        const actual = readFileSync(join(checkout.worktree.path, ".env"), "utf8");
        await runCommand("echo modified >> .env");
        return actual;
      });
    };
    expect([await setUpWithEnvFile("old\n"), await setUpWithEnvFile("new\n")]).toEqual(["old\nport\n", "new\nport\n"]);
  });

  test("refuses to copy from outside the repository", async () => {
    const gate = createGateFixture({ checkouts: { copy: ["../remote.git"] } });
    await expect(gate.withCheckout(async () => undefined)).rejects.toThrow(
      "checkouts.copy names ../remote.git, outside",
    );
  });
});

describe("the setup", () => {
  const countSetupRuns = (gate) => gate.readLog().match(/^installed$/gm).length;
  const runSetup = (gate, commit) => gate.withCheckout((checkout) => checkout.runSetup(gate.logPath), commit);
  const checkouts = {
    setup: ["mkdir -p deps; cp lock deps; echo installed"],
    setup_inputs: ["**/lock"],
    keep: ["deps"],
  };

  test("runs again only if its inputs or commands change", async () => {
    const gate = createGateFixture({ checkouts });
    await runSetup(gate, gate.commit({ lock: "1" }));
    await runSetup(gate, gate.commit({ other: "x" }));
    expect(countSetupRuns(gate)).toBe(1);
    const commit = gate.commit({ lock: "2" });
    await runSetup(gate, commit);
    expect(countSetupRuns(gate)).toBe(2);
    await runSetup(createGateFixture({ checkouts: { ...checkouts, setup: ["echo installed"] } }, gate.repo), commit);
    expect(countSetupRuns(gate)).toBe(3);
  });

  test("runs again after a client changed its inputs and installed from them", async () => {
    const gate = createGateFixture({ checkouts });
    const commit = gate.commit({ lock: "1" });
    await runSetup(gate, commit);
    await gate.withCheckout((_checkout, runCommand) => runCommand("echo 2 > lock; cp lock deps"), commit);
    await runSetup(gate, commit);
    expect(countSetupRuns(gate)).toBe(2);
  });

  test.each(["deps", "web/deps"])("runs again after a client removed its output %s", async (outputPath) => {
    const setup = [`mkdir -p ${outputPath}/inner; echo installed`];
    const gate = createGateFixture({ checkouts: { ...checkouts, setup } });
    const commit = gate.commit({ lock: "1", "web/page": "x" });
    await runSetup(gate, commit);
    await gate.withCheckout((_checkout, runCommand) => runCommand(`touch ${outputPath}/cache`), commit);
    await runSetup(gate, commit);
    expect(countSetupRuns(gate)).toBe(1);
    await gate.withCheckout((_checkout, runCommand) => runCommand("git clean -qxfd"), commit);
    await runSetup(gate, commit);
    expect(countSetupRuns(gate)).toBe(2);
  });

  test("runs for every lease if its output is not in keep", async () => {
    const gate = createGateFixture({ checkouts: { ...checkouts, keep: [] } });
    const commit = gate.commit({ lock: "1" });
    for (const _ of [1, 2]) await runSetup(gate, commit);
    expect(countSetupRuns(gate)).toBe(2);
  });

  test("stops at a failing command, returns it, and is not cached", async () => {
    const gate = createGateFixture({
      checkouts: { ...checkouts, setup: ["echo installed", "exit 3", "echo installed"] },
    });
    for (const _ of [1, 2]) expect(await runSetup(gate)).toMatchObject({ line: "exit 3", ending: "exited with 3" });
    expect(countSetupRuns(gate)).toBe(2);
  });
});

describe("a shell command", () => {
  test("appends its output to the log, and fails at its timeout even if it then exits with 0", async () => {
    const gate = createGateFixture();
    await gate.withCheckout(async (_checkout, runCommand) => {
      expect(await runCommand("echo out; echo err >&2")).toMatchObject({ passed: true, ending: "exited with 0" });
      const timedOutResult = await runCommand("trap 'exit 0' TERM; sleep 600 & wait", 0.3);
      expect(timedOutResult).toMatchObject({ passed: false, ending: "timed out after 0.3 s" });
    });
    expect(gate.readLog()).toMatch(/^out\nerr\n/);
  });

  test("fails if it exceeds max_output_mb, and the log is truncated to that size", async () => {
    const gate = createGateFixture({ limits: { max_output_mb: 1 } });
    const result = await gate.withCheckout((_checkout, runCommand) => runCommand("head -c 3000000 /dev/zero"));
    expect(result).toMatchObject({ passed: false, ending: "wrote more than 1 MB of output" });
    expect(statSync(gate.logPath).size).toBeLessThan(2 ** 20 + 100);
  });

  test("that is aborted throws, after the control-file check and the teardown", async () => {
    const gate = createGateFixture({ checkouts: { teardown: ["touch ../torn-down"] } });
    const abortController = new AbortController();
    const command = "git config core.fsmonitor evil; touch ../reached; sleep 600";
    const pendingLease = gate.withCheckout(
      (checkout, runCommand) => checkout.withControlFileGuard(() => runCommand(command)),
      undefined,
      abortController.signal,
    );
    const pool = join(gate.repo.dir, "checkouts/repo/gate");
    await waitUntil(() => existsSync(join(pool, "reached")));
    abortController.abort();
    await expect(pendingLease).rejects.toThrow("stopped while running");
    expect(runGitCommand(gate.repo.root, "config", "-l")).not.toContain("evil");
    expect(existsSync(join(pool, "torn-down"))).toBe(true);
  });
});

describeWithPrograms(["bwrap"], "in the sandbox", () => {
  const createConfigEditor = (gate) => async () => runGitCommand(gate.repo.root, "config", "owner.setting", "mine");

  test("the owner's edit to a shared file is preserved, and is not reported as tampering", async () => {
    const gate = createGateFixture({ sandbox: { enabled: true } });
    const { tampering } = await gate.withCheckout((checkout) =>
      checkout.withControlFileGuard(createConfigEditor(gate)),
    );
    expect([tampering, runGitCommand(gate.repo.root, "config", "owner.setting")]).toEqual([null, "mine"]);
  });

  test("a change is not attributed to a run whose sandbox cannot write the file", async () => {
    const sandboxedGate = createGateFixture({ sandbox: { enabled: true } });
    const unsandboxedGate = createGateFixture({}, sandboxedGate.repo);
    const outerResult = await sandboxedGate.withCheckout((outerCheckout) =>
      outerCheckout.withControlFileGuard(() =>
        unsandboxedGate.withCheckout((innerCheckout) =>
          innerCheckout.withControlFileGuard(createConfigEditor(unsandboxedGate)),
        ),
      ),
    );
    expect([outerResult.tampering, outerResult.value.tampering.reason]).toEqual([
      null,
      expect.stringMatching(/\.git\/config$/),
    ]);
  });

  test("if only the hooks are writable, the owner's config edit is added to the baseline for later runs", async () => {
    const repo = createTestRepo();
    const hooksOnlyGate = createGateFixture(
      { sandbox: { enabled: true, writable: [join(repo.commonDir, "hooks")] } },
      repo,
    );
    const runSecondGuard = () =>
      createConfigEditor(hooksOnlyGate)().then(() =>
        createGateFixture({}, repo).withCheckout((innerCheckout) => innerCheckout.withControlFileGuard(async () => 0)),
      );
    const outerResult = await hooksOnlyGate.withCheckout((outerCheckout) =>
      outerCheckout.withControlFileGuard(runSecondGuard),
    );
    expect([outerResult.tampering, outerResult.value.tampering]).toEqual([null, null]);
    expect(runGitCommand(repo.root, "config", "owner.setting")).toBe("mine");
  });
});
