import { cpSync, existsSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Queue } from "bullmq";
import { describe, expect, it } from "vitest";
import * as z from "zod/mini";
import { version } from "../../package.json";
import { FLEET_VERSION, MessageAuthenticator, parseRepositoryName } from "../../src/fleet/authentication.ts";
import { findIncompatibility } from "../../src/fleet/presence.ts";
import { isMirroredPath } from "../../src/fleet/protocol.ts";
import { describeWithPrograms, testLong } from "../support/prerequisites.ts";
import { createTestProject, getDistPath } from "../support/project.ts";
import { createTestRepo } from "../support/repo.ts";
import { createTempDirectory, waitUntil } from "../support/scratch.ts";
import { createTestFleet, findFilesContaining, TEST_FLEET_SECRET, TEST_REDIS_PASSWORD } from "./support.ts";

describe("MessageAuthenticator", () => {
  const authenticator = new MessageAuthenticator("secret", "team/app", "1.0.0");
  const payload = authenticator.signMessage(["job", "a"], "text");

  it("verifies only messages signed with the same secret, repository, version and purpose", () => {
    expect(authenticator.verifyMessage(["job", "a"], payload, z.string())).toBe("text");
    expect(authenticator.verifyMessage(["job", "b"], payload, z.string())).toBeNull();
    for (const invalidPayload of [payload.replace("text", "next"), payload.slice(1), "é".repeat(80), "", null, {}]) {
      expect(authenticator.verifyMessage(["job", "a"], invalidPayload, z.string())).toBeNull();
    }
    for (const otherAuthenticator of [
      new MessageAuthenticator("other", "team/app", "1.0.0"),
      new MessageAuthenticator("secret", "fork/app", "1.0.0"),
      new MessageAuthenticator("secret", "team/app", "1.0.1"),
    ]) {
      expect(otherAuthenticator.verifyMessage(["job", "a"], payload, z.string())).toBeNull();
      expect(otherAuthenticator.keyPrefix).not.toBe(authenticator.keyPrefix);
    }
  });

  it("reports a peer that has the same package version but no protocol version as incompatible", () => {
    const connection = { authenticator: new MessageAuthenticator("secret", "team/app", FLEET_VERSION) };
    expect(findIncompatibility(connection, { repository: "team/app", version })).toBe(
      `it runs arc ${version}, not ${version}+protocol.2`,
    );
  });

  it.each([
    "git@example.com:Team/app.git",
    "https://me:token@example.com/team/app/",
    "ssh://example.com:22/srv/team/app.git",
    "/srv/team/app/.git",
    "../app.git",
  ])("parses %s as team/app", (url) => expect(parseRepositoryName(url, "/srv/team/clone")).toBe("team/app"));
});

it("mirrors only the output files of a job", () => {
  expect([isMirroredPath("attempt", "result.jsonl"), isMirroredPath("verify", "logs/a.log")]).toEqual([true, true]);
  const forbiddenPaths = [
    "verdicts/human.json",
    "gate.json",
    "attempt_finished.json",
    "jobs/a.stop",
    "logs/../../a",
    "/a",
    "logs",
  ];
  for (const path of forbiddenPaths)
    expect([isMirroredPath("attempt", path), isMirroredPath("verify", path)]).toEqual([false, false]);
  expect(isMirroredPath("attempt", "verdicts/commands.json")).toBe(false);
});

it("rejects a missing secret or an invalid url, and never prints the url", () => {
  const project = createTestProject({ fleet: { url: "redis://:hidden@127.0.0.1:1" } });
  const noSecret = { env: { ARC_FLEET_SECRET: "" } };
  for (const command of ["run", "runner"]) {
    expect(project.runArc([command], noSecret)).toMatchObject({
      code: 3,
      stderr: expect.stringContaining("ARC_FLEET_SECRET"),
    });
  }
  expect(project.runArc(["runner"], { env: { ARC_FLEET_SECRET: "short" } }).stderr).toContain(
    "fewer than 16 characters",
  );
  project.configure({ fleet: { url: "http://:hidden@127.0.0.1:1" } });
  const { code, stderr } = project.runArc(["run"], noSecret);
  expect([code, stderr.includes("fleet.url must be like redis://"), stderr.includes("hidden")]).toEqual([
    3,
    true,
    false,
  ]);
});

describeWithPrograms(["redis-server"], "fleet authentication", () => {
  it("hides the secret and the password from workers, gates, records and logs", async () => {
    const fleet = await createTestFleet();
    const runner = await fleet.startReadyRunner("one");
    const dumpEnvironmentCommand = `{ env; cat /proc/$PPID/environ /proc/${runner.pid}/environ /proc/${runner.pid}/cmdline; } >&2 || true`;
    fleet.configure({
      gate: { profiles: { default: { commands: [dumpEnvironmentCommand] } } },
      hooks: { after_merge: [dumpEnvironmentCommand] },
    });
    const [, id] = fleet.createConfirmedPlan({
      a: `${dumpEnvironmentCommand}; cat ${runner.root}/.radian/arc/fleet/runner/*/jobs/*.json >&2; echo a > a`,
    });
    const output = (await fleet.runUntilIdle()) + runner.output;

    expect(fleet.readAttemptFile(id, "stderr.log")).toMatch(/MACHINE=one[\s\S]*"kind":"attempt"/);
    expect(findFilesContaining(fleet.dir, TEST_FLEET_SECRET)).toEqual([]);
    expect(findFilesContaining(fleet.dir, TEST_REDIS_PASSWORD)).toEqual([join(fleet.store, "config.toml")]);
    expect(output).not.toContain(TEST_REDIS_PASSWORD);
  });

  it("runs no unsigned job, and applies no unsigned result", async () => {
    const fleet = await createTestFleet();
    const [, id] = fleet.createConfirmedPlan({ a: undefined });
    fleet.runArcExpectingSuccess(["run"]);
    const redis = fleet.redis.createClient();
    const { keyPrefix: prefix } = new MessageAuthenticator(
      TEST_FLEET_SECRET,
      parseRepositoryName(fleet.remote, ""),
      FLEET_VERSION,
    );
    const queue = new Queue("default.attempts", { connection: redis, prefix });
    const queuedJob = await waitUntil(async () => (await queue.getWaiting())[0]);
    const foreignAuthenticator = new MessageAuthenticator(
      "another secret",
      parseRepositoryName(fleet.remote, ""),
      FLEET_VERSION,
    );
    const request = JSON.parse(queuedJob.data.slice(64));
    const { token } = request.job;
    await queue.add("attempt", foreignAuthenticator.signMessage(["job", queue.name, "job-1"], request), {
      jobId: "job-1",
    });
    await queue.add("attempt", queuedJob.data, { jobId: "job-2" });
    const message = { type: "file", path: "logs/unsigned.log", offset: 0, base64: "" };
    await redis.xadd(
      `${prefix}:output:${token}`,
      "*",
      "payload",
      foreignAuthenticator.signMessage(["output", token], { sequence_number: 0, message }),
    );

    const runner = await fleet.startReadyRunner("one");
    await fleet.runUntilIdle();
    expect(runner.output.match(/refused a job in default.attempts: it is not signed/g)).toHaveLength(2);
    expect(fleet.showItem(id)).toMatchObject({ phase: "merged", attempt: 1 });
    expect(existsSync(join(fleet.getAttemptDirectory(id), "logs/unsigned.log"))).toBe(false);
  });

  it("refuses a runner of another version, on both sides", async () => {
    const fleet = await createTestFleet();
    const otherVersionDirectory = createTempDirectory("other-version");
    cpSync(getDistPath(""), join(otherVersionDirectory, "dist"), { recursive: true });
    symlinkSync(getDistPath("../node_modules"), join(otherVersionDirectory, "node_modules"));
    writeFileSync(
      join(otherVersionDirectory, "dist/fleet.cjs"),
      readFileSync(getDistPath("fleet.cjs"), "utf8").replaceAll(`"${version}"`, '"99.0.0"'),
    );
    const runner = await fleet.startReadyRunner("newer", {
      bin: join(otherVersionDirectory, "dist/arc.cjs"),
      flags: ["--lease", "4"],
    });
    fleet.createConfirmedPlan({ a: undefined });
    const [ownerVersion, runnerVersion] = [FLEET_VERSION, FLEET_VERSION.replace(version, "99.0.0")].map(RegExp.escape);
    await fleet.startLoop().waitForOutput(`newer takes no job: it runs arc ${runnerVersion}, not ${ownerVersion}`);
    await runner.waitForOutput(
      `refusing the jobs of the owner on .*: it runs arc ${ownerVersion}, not ${runnerVersion}`,
    );
    expect(runner.output).not.toContain("started");
    expect(fleet.runArcExpectingSuccess(["list"])).toContain("sent to the queue default");
    fleet.runArcExpectingSuccess(["stop"]);
    expect(fleet.runArc(["gc", "--all"]).stderr).toContain("a job is active on the fleet");
  });

  testLong("reports on both sides why no runner accepts the jobs of a queue", async () => {
    const fleet = await createTestFleet({ worker: { command: undefined, exec_args: ["--agent", "codex"] } });
    const [, id] = fleet.createConfirmedPlan({ a: undefined });
    expect(fleet.runArcExpectingSuccess(["run"])).toContain("fleet: the queue default has no runner");
    const loop = fleet.startLoop();
    await loop.waitForOutput("fleet: the queue default has no runner; run in a clone: radian arc runner");
    expect(fleet.runArcExpectingSuccess(["show", id])).toContain("none has taken it (queue default)");

    const [secret, remote] = await Promise.all([
      fleet.startReadyRunner("a", { env: { ARC_FLEET_SECRET: "another-secret-just-as-long" } }),
      fleet.startReadyRunner("b", { remote: createTestRepo().remote }),
      fleet.startReadyRunner("c"),
    ]);
    await loop.waitForOutput(
      /a takes no job: it has another ARC_FLEET_SECRET; b takes no job: its remote is .*; c takes no job: .*codex/,
    );
    await secret.waitForOutput("refusing the jobs of the owner on .*: it has another ARC_FLEET_SECRET");
    await remote.waitForOutput("refusing the jobs of the owner on .*: its remote is");
    expect(fleet.showItem(id).retry_count).toBe(0);
    await fleet.startReadyRunner("spare", { flags: ["--queue", "spare"] });
    expect(fleet.runArc(["doctor"]).stdout).toMatch(
      /runner a takes no job[\s\S]*runner spare serves spare, 3 at a time[\s\S]*the queue default has no runner/,
    );
    expect(readFileSync(join(fleet.store, "loop.log"), "utf8")).not.toContain(TEST_REDIS_PASSWORD);

    const wrongPasswordRunner = fleet.startRunner("d", {
      flags: ["--url", fleet.redis.url.replace(TEST_REDIS_PASSWORD, "wrong")],
    });
    expect([await fleet.startRunner("c").exited, await wrongPasswordRunner.exited]).toEqual([4, 3]);
    expect(wrongPasswordRunner.output).toContain("refuses the login");
  });
});
