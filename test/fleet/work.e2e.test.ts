import { execSync } from "node:child_process";
import { existsSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { computeSha256 } from "../../src/system/hash.ts";
import { buildResultScript } from "../cli/support.ts";
import { describeWithPrograms, testLong } from "../support/prerequisites.ts";
import { runGitCommand } from "../support/repo.ts";
import { waitUntil } from "../support/scratch.ts";
import { createTestFleet } from "./support.ts";

describeWithPrograms(["redis-server"], "work on a fleet", () => {
  it("lands a plan, routes gates to their queue, and deletes all temporary refs and keys", async () => {
    const commands = ['echo "tested on $MACHINE"', "sh test.sh"];
    const fleet = await createTestFleet({ gate: { profiles: { default: { commands, queue: "large" } } } });
    const [smallRunner] = await Promise.all([
      fleet.startReadyRunner("small"),
      fleet.startReadyRunner("big", { flags: ["--queue", "large"] }),
    ]);
    const [, taskIdA, taskIdB] = fleet.createConfirmedPlan({
      a: "echo $MACHINE > a.txt",
      b: ["cp a.txt b.txt", "--after", "tk1", "--check", 'echo "checked on $MACHINE"; test -e b.txt'],
    });

    expect(await fleet.runUntilIdle()).toMatch(/TK0001-a-1 verify started \(pid \d+\)/);
    expect([fleet.getTaskState(taskIdA), fleet.getTaskState(taskIdB)]).toEqual(["done.merged", "done.merged"]);
    expect(fleet.readFileOnMain("b.txt")).toBe("small");
    expect(fleet.runArcExpectingSuccess(["logs", taskIdA])).toContain("tested on big");
    expect(fleet.runArcExpectingSuccess(["logs", taskIdB])).toContain("checked on big");
    expect(fleet.showItem(taskIdB).attempts[0].verdicts).toContainEqual(
      expect.objectContaining({ stage: "acceptance", verdict: "pass" }),
    );
    expect(fleet.runArcExpectingSuccess(["show", taskIdA])).toMatch(
      /runner: +small \(queue default\)\ngate: +done\ngate_runner: +big/,
    );
    expect(fleet.runArcExpectingSuccess(["diff", taskIdB])).toContain("+small");

    await waitUntil(() => fleet.listRemoteBranches().length === 1);
    expect(
      runGitCommand(smallRunner.root, "for-each-ref", "refs/heads/work", "refs/arc/saved", "refs/remotes/origin/work"),
    ).toBe("");
    expect(runGitCommand(smallRunner.root, "status", "--porcelain")).toBe("");
    expect(runGitCommand(fleet.root, "for-each-ref", "refs/heads/work", "refs/arc/saved")).toBe("");
    const redis = fleet.redis.createClient();
    await waitUntil(async () => (await redis.keys("*")).every((key) => !/job-|:output:|:stop:/.test(key)));
  });

  testLong("streams output without a running loop, and fetches the work of a cancelled attempt", async () => {
    const fleet = await createTestFleet();
    await fleet.startReadyRunner("one");
    const script = "echo 1 > kept.txt; git add -A; git commit -qm kept; echo 2 > loose.txt; echo at work; sleep 600";
    const [, id] = fleet.createConfirmedPlan({ a: script });
    fleet.runArcExpectingSuccess(["run"]);
    await fleet.spawn(["logs", id, "-f"]).waitForOutput("at work");

    fleet.runArcExpectingSuccess(["cancel", id]);
    const { phase, saved_ref } = fleet.showItem(id);
    expect(phase).toBe("cancelled");
    expect(runGitCommand(fleet.root, "show", `work/${id}:kept.txt`)).toBe("1");
    expect(runGitCommand(fleet.root, "show", `${saved_ref}:loose.txt`)).toBe("2");
    await waitUntil(() => fleet.listRemoteBranches().length === 1);
  });

  testLong("keeps a runner's work through a question and a message", async () => {
    const fleet = await createTestFleet({ limits: { max_attempts: 1 } });
    await fleet.startReadyRunner("one");
    const startedFile = fleet.createSignalFile("started");
    const blockedScript = buildResultScript({ outcome: "blocked", text: "Which?" });
    const [, id] = fleet.createConfirmedPlan({
      a: `case $ARC_ATTEMPT in *-1) echo 1 > asked.txt; ${blockedScript};; *-2) echo 2 > stopped.txt; ${startedFile.touchCommand}; sleep 600;; esac`,
    });
    await fleet.runUntilIdle();
    expect(fleet.showItem(id)).toMatchObject({ phase: "needs_input", question: "Which?" });
    fleet.runArcExpectingSuccess(["answer", id, "run: echo 3 > answer.txt"]);
    const loopOutput = fleet.runUntilIdle();
    await waitUntil(startedFile.exists);
    fleet.runArcExpectingSuccess(["tell", id, "run: echo 4 > told.txt"]);
    await loopOutput;
    expect(["asked.txt", "stopped.txt", "answer.txt", "told.txt"].map(fleet.readFileOnMain)).toEqual([..."1234"]);
    expect(fleet.showItem(id)).toMatchObject({ attempt: 3, retry_count: 0 });
  });

  it("transfers the commits and uncommitted edits of an attempt to the next attempt on another runner", async () => {
    const fleet = await createTestFleet({ worker: { rework_session: "resume" } });
    const [firstRunner, resumeSignal] = [await fleet.startReadyRunner("first"), fleet.createSignalFile("go")];
    const failingScript = `echo 1 > kept.txt; git add -A; git commit -qm kept; echo 2 > loose.txt; ${resumeSignal.waitCommand}; exit 1`;
    const [, id] = fleet.createConfirmedPlan({
      a: `if [ $MACHINE = first ]; then ${failingScript}; fi; echo $ARC_SESSION_START > start.txt`,
    });
    const loopOutput = fleet.runUntilIdle();
    await firstRunner.waitForOutput(`${id}-1 started`);
    firstRunner.child.kill("SIGTERM");
    await firstRunner.waitForOutput("draining");
    await fleet.startReadyRunner("second");
    resumeSignal.create();

    await loopOutput;
    expect(await firstRunner.exited).toBe(0);
    expect(["kept.txt", "loose.txt", "start.txt"].map(fleet.readFileOnMain)).toEqual(["1", "2", "new"]);
    expect(fleet.readAttemptFile(id, "brief.md", 2)).toMatch(/left off[\s\S]* kept\n[\s\S]*has uncommitted work/);
    expect(fleet.showItem(id).attempts.map(({ runner }) => runner)).toEqual(["first", "second"]);
  });

  testLong("preserves commits that the owner pushes to the task branch while a worker runs", async () => {
    const fleet = await createTestFleet();
    const [runner, resumeSignal] = [await fleet.startReadyRunner("one"), fleet.createSignalFile("go")];
    const [, id] = fleet.createConfirmedPlan(
      { a: `echo $ARC_ATTEMPT > a.txt; case $ARC_ATTEMPT in *-2) ${resumeSignal.waitCommand};; esac` },
      "run",
    );
    await fleet.runUntilIdle();
    fleet.runArcExpectingSuccess(["rework", id, "--note", "again"]);
    const loopOutput = fleet.runUntilIdle();
    await waitUntil(() => existsSync(join(fleet.getAttemptDirectory(id, 2), "execution.json")));
    fleet.pushExternalCommit({ "owner.txt": "mine" }, `work/${id}`);
    resumeSignal.create();
    await loopOutput;

    fleet.runArcExpectingSuccess(["merge", id]);
    expect(["a.txt", "owner.txt"].map(fleet.readFileOnMain)).toEqual([`${id}-2`, "mine"]);
    expect(runner.output).not.toContain("radian arc:");
  });

  testLong("mirrors output up to the size limit, and bounds Redis memory while the relay is down", async () => {
    const fleet = await createTestFleet({ limits: { max_output_mb: 24, max_attempts: 1 } });
    const [runner, resumeSignal] = [await fleet.startReadyRunner("one"), fleet.createSignalFile("go")];
    const [, id] = fleet.createConfirmedPlan({ a: `${resumeSignal.waitCommand}; seq 5000000; sleep 600` });
    fleet.runArcExpectingSuccess(["run"]);
    await runner.waitForOutput(`${id}-1 started`);
    process.kill(Number(readFileSync(join(fleet.store, "fleet/relay.lock"), "utf8")), "SIGKILL");
    resumeSignal.create();
    const redis = fleet.redis.createClient();
    await waitUntil(async () => (await redis.xlen((await redis.keys("*:output:*"))[0] ?? "")) > 120);

    expect(await fleet.runUntilIdle()).toContain("the worker wrote more than 24 MB");
    const path = join(fleet.getAttemptDirectory(id), "result.jsonl");
    const expected = execSync(`seq 5000000 | head -c ${24 * 2 ** 20}`, { maxBuffer: 2 ** 25 });
    expect(statSync(path).size).toBe(24 * 2 ** 20);
    expect(computeSha256(readFileSync(path))).toBe(computeSha256(expected));
    const peakBytes = Number(/used_memory_peak:(\d+)/.exec(await redis.info("memory"))?.[1]);
    expect(peakBytes).toBeLessThan(28 * 2 ** 20);
  });
});
