import { existsSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { isProcessAlive } from "../../src/system/process-table.ts";
import { describeWithPrograms } from "../support/prerequisites.ts";
import { runGitCommand } from "../support/repo.ts";
import { waitUntil } from "../support/scratch.ts";
import { createTestFleet } from "./support.ts";

/** For a runner that the test disconnects. The others keep the default lease, which does not expire under CPU load. */
const SHORT_LEASE = { flags: ["--lease", "3", "--concurrency", "1"] };

describeWithPrograms(["redis-server"], "a fleet that fails", () => {
  it("refuses a Redis server that evicts keys, and sends its jobs once the policy is fixed", async () => {
    const fleet = await createTestFleet();
    const client = fleet.redis.createClient();
    await client.config("SET", "maxmemory-policy", "volatile-lru");
    const expectedMessage = /may evict the results of jobs: its maxmemory-policy is volatile-lru.*noeviction/s;
    const refusedRunner = fleet.startRunner("runner");
    expect([await refusedRunner.exited, refusedRunner.output]).toEqual([3, expect.stringMatching(expectedMessage)]);
    expect(fleet.runArc(["doctor"])).toMatchObject({ code: 3, stdout: expect.stringMatching(expectedMessage) });
    const [, id] = fleet.createConfirmedPlan({ a: null }, "run");
    await fleet.startLoop().waitForOutput(expectedMessage);
    expect(await client.keys("*:wait")).toEqual([]);

    await client.config("SET", "maxmemory-policy", "noeviction");
    await fleet.startReadyRunner("runner");
    await fleet.waitForState(id, "review.awaiting_human");
    expect(fleet.readTaskRecord(id).attempt).toBe(1);
  });

  it("lands each task exactly once despite a killed runner, a suspended runner and a Redis restart", async () => {
    const fleet = await createTestFleet({ limits: { concurrency: 4 } });
    const [killedRunner, frozenRunner] = await Promise.all(
      ["killed", "frozen"].map((name) => fleet.startReadyRunner(name, SHORT_LEASE)),
    );
    const [resumeSignal, lateSignal] = [fleet.createSignalFile("go"), fleet.createSignalFile("late")];
    const script = `touch ${fleet.dir}/on-$MACHINE; echo $ARC_ATTEMPT > $ARC_TASK.txt
if [ $MACHINE = frozen ]; then ${lateSignal.waitCommand}; else ${resumeSignal.waitCommand}; fi`;
    const [, ...ids] = fleet.createConfirmedPlan({ a: script, b: script, c: script, d: script });
    const loop = fleet.startLoop("--until-idle");
    const waitForWorkerOn = (name) => waitUntil(() => existsSync(join(fleet.dir, `on-${name}`)));
    await Promise.all([waitForWorkerOn("killed"), waitForWorkerOn("frozen")]);

    killedRunner.signalAll("SIGKILL");
    // The worker keeps running, and finishes while its runner is suspended.
    frozenRunner.child.kill("SIGSTOP");
    lateSignal.create();
    await fleet.startReadyRunner("healthy");
    await Promise.all(["killed", "frozen"].map((name) => loop.waitForOutput(`runner ${name} exited or disconnected`)));
    await waitForWorkerOn("healthy");
    await fleet.redis.kill();
    await loop.waitForOutput(/fleet: Redis at [\d.:]+ cannot be used/);
    await fleet.redis.start();
    await loop.waitForOutput("its attempt was stopped");
    frozenRunner.child.kill("SIGCONT");
    await frozenRunner.waitForOutput(/was aborted: the lease of job \w+ expired/);
    frozenRunner.child.kill("SIGTERM");
    await frozenRunner.exited;
    resumeSignal.create();

    expect(await loop.exited).toBe(0);
    const merges = runGitCommand(fleet.remote, "log", "--first-parent", "--merges", "--format=%s", "main").split("\n");
    expect(merges.map((subject) => subject.split(/[ :]/)[1]).sort()).toEqual(ids);
    const tasks = ids.map(fleet.showItem);
    expect(ids.map((id) => fleet.readFileOnMain(`${id}.txt`))).toEqual(tasks.map((task) => task.attempt_id));
    const lostToRedis = tasks.filter(({ attempts }) =>
      attempts.some(({ failure }) => failure?.includes("is missing from queue default")),
    );
    expect(lostToRedis.length).toBeGreaterThan(0);
    for (const task of lostToRedis) expect(task.retry_count).toBeLessThan(task.attempt - 1);
    expect(runGitCommand(frozenRunner.root, "for-each-ref", "refs/arc/saved")).not.toBe("");
    await waitUntil(() => fleet.listRemoteBranches().length === 1);
  });

  it("stops the jobs of a killed runner, and saves their work when it restarts", async () => {
    const fleet = await createTestFleet({ limits: { max_attempts: 1 } });
    const [runner, startedSignal] = [await fleet.startReadyRunner("one"), fleet.createSignalFile("started")];
    const [, id] = fleet.createConfirmedPlan({ a: `echo 1 > loose.txt; ${startedSignal.touchCommand}; sleep 600` });
    fleet.runArcExpectingSuccess(["run"]);
    const identity = join(fleet.getAttemptDirectory(id), "identity.json");
    await waitUntil(() => startedSignal.exists() && existsSync(identity));

    runner.child.kill("SIGKILL");
    await waitUntil(() => !isProcessAlive(JSON.parse(readFileSync(identity, "utf8"))));
    await fleet.startReadyRunner("one");
    expect(runGitCommand(runner.root, "show", `refs/arc/saved/${id}-1:loose.txt`)).toBe("1");
    expect(runGitCommand(runner.root, "for-each-ref", "refs/heads/work")).toBe("");
  });

  it("reuses the verdict of a gate that was stopped, on another runner", async () => {
    const fleet = await createTestFleet();
    const resumeSignal = fleet.createSignalFile("go");
    const answer = JSON.stringify({ summary: "fine", blocking: [], suggestions: [] });
    const result = JSON.stringify({ type: "Result", outcome: "completed", text: answer });
    const commands = [`echo $MACHINE >> ${fleet.dir}/ran`];
    fleet.configure({
      gate: {
        profiles: { default: { stages: ["commands", "review", "human"], commands } },
        review: { command: ["sh", "-c", `${resumeSignal.waitCommand}; printf '%s\\n' '${result}'`] },
      },
    });
    const firstRunner = await fleet.startReadyRunner("first");
    const [, id] = fleet.createConfirmedPlan({ a: undefined }, "run");
    const loopOutput = fleet.runUntilIdle();
    await waitUntil(() => existsSync(join(fleet.getAttemptDirectory(id), "verdicts/commands.json")));
    firstRunner.child.kill("SIGTERM");
    await firstRunner.waitForOutput("draining");
    firstRunner.child.kill("SIGTERM");
    expect(await firstRunner.exited).toBe(0);
    resumeSignal.create();
    await fleet.startReadyRunner("second");

    expect(await loopOutput).toContain("verify will run again: its gate was interrupted");
    expect(fleet.showItem(id)).toMatchObject({ phase: "awaiting_human", gate: { deaths: 0, runner: "second" } });
    expect(readFileSync(join(fleet.dir, "ran"), "utf8")).toBe("first\n");
  });

  it("pushes checked work after a remote outage without rerunning the worker, and reports a rejected push", async () => {
    const fleet = await createTestFleet({ limits: { concurrency: 1 } });
    await fleet.startReadyRunner("one");
    const hook = join(fleet.remote, "hooks/pre-receive");
    const movedRemote = `${fleet.remote}.away`;
    const [, taskIdA, taskIdB] = fleet.createConfirmedPlan({
      a: `echo a > a.txt; mv ${fleet.remote} ${movedRemote}`,
      b: [`echo b > b.txt; chmod +x ${hook}`, "--after", "tk1"],
    });
    writeFileSync(hook, "#!/bin/sh\necho not today; exit 1\n");
    const loop = fleet.startLoop("--until-idle");
    await loop.waitForOutput("fleet: a job is blocked: one cannot reach the remote");
    renameSync(movedRemote, fleet.remote);

    expect(await loop.exited).toBe(0);
    expect(fleet.showItem(taskIdA)).toMatchObject({ phase: "merged", attempt: 1 });
    expect(fleet.showItem(taskIdB)).toMatchObject({ attempt: 1, rework_reason: expect.stringContaining("not today") });
  });

  it("does not restore commits that were removed from main when the runner changes", async () => {
    const fleet = await createTestFleet();
    const originalTip = fleet.getRemoteTip();
    fleet.pushExternalCommit({ "secret.txt": "secret" });
    const [firstRunner, resumeSignal] = [await fleet.startReadyRunner("first"), fleet.createSignalFile("go")];
    const [planId, id] = fleet.createConfirmedPlan(
      { a: `echo $ARC_ATTEMPT > a.txt; case $ARC_ATTEMPT in *-2) ${resumeSignal.waitCommand}; exit 1;; esac` },
      "run",
    );
    await fleet.runUntilIdle();
    runGitCommand(fleet.remote, "update-ref", "refs/heads/main", originalTip);
    fleet.runArcExpectingSuccess(["rework", id, "--note", "again"]);
    fleet.runArcExpectingSuccess(["auto", planId, "merge"]);
    const loopOutput = fleet.runUntilIdle();
    await firstRunner.waitForOutput(`${id}-2 started`);
    firstRunner.child.kill("SIGTERM");
    await firstRunner.waitForOutput("draining");
    resumeSignal.create();
    // This runner uses the owner's clone, which also has the task branch.
    await fleet.startReadyRunner("second", { cwd: fleet.root });

    await loopOutput;
    expect(fleet.readFileOnMain("a.txt")).toBe(`${id}-3`);
    expect(runGitCommand(fleet.remote, "log", "--format=%s", "main", "--", "secret.txt")).toBe("");
  });

  it("cancels a task while Redis is unreachable", async () => {
    const fleet = await createTestFleet();
    await fleet.redis.kill();
    const [, id] = fleet.createConfirmedPlan({ a: undefined });
    const loop = fleet.startLoop();
    await loop.waitForOutput(/fleet: Redis at [\d.:]+ cannot be used: .*ECONNREFUSED.*; jobs are blocked/);
    fleet.runArcExpectingSuccess(["cancel", id]);
    expect(fleet.getTaskState(id)).toBe("failed.cancelled");
    expect(loop.child.exitCode).toBeNull();
  });
});
