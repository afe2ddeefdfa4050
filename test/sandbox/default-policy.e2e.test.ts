import { homedir } from "node:os";
import { expect, test } from "vitest";
import { createScriptedAgent, setEnv } from "../agents/support.ts";
import { describeWithPrograms } from "../support/prerequisites.ts";
import { createTestProject } from "../support/project.ts";
import { writeFiles } from "../support/repo.ts";
import { createTempDirectory } from "../support/scratch.ts";
import { buildFetchCommand, startServer } from "./support.ts";

describeWithPrograms(["bwrap"], "with default settings", () => {
  test("secrets and local services are denied, only the agent reaches its model, and denials are reported", async () => {
    createScriptedAgent();
    const [model, service] = await Promise.all(["model-response", "service-response"].map(startServer));
    const project = createTestProject({ worker: { command: undefined }, limits: { max_auto_rework: 0 } });
    const otherProject = createTempDirectory("other");
    const homeFiles = [".aws/credentials", ".config/tool/token", "other/.env"];
    writeFiles(homedir(), Object.fromEntries(homeFiles.map((name) => [name, "scratch-secret"])));
    for (const directory of [otherProject, project.root]) writeFiles(directory, { ".env": "scratch-secret" });
    setEnv({
      ...{ STRIPE_SECRET_KEY: "scratch-secret", DATABASE_URL: "postgres://owner:scratch-secret@db.invalid" },
      ...{ AWS_SECRET_ACCESS_KEY: "scratch-secret", ANTHROPIC_API_KEY: "model-key", ANTHROPIC_BASE_URL: model.url },
    });
    const paths = [...homeFiles.map((name) => `~/${name}`), `${otherProject}/.env`, `${project.root}/.env`];
    const probeCommand = `cat ${paths.join(" ")} 2>/dev/null; env; cat /proc/*/environ; ${buildFetchCommand(model.url, service.url)}; echo probed`;
    const gateCommand = `[ ! -e download ] || ${buildFetchCommand("https://gate.invalid")}`;
    project.configure({ gate: { retries: 0, profiles: { default: { commands: [probeCommand, gateCommand] } } } });
    const [, landedTask, gateTask, workerTask] = project.createConfirmedPlan({
      landed: `${probeCommand}; touch a && git add -A && git commit -qm a`,
      gate: "touch download && git add -A && git commit -qm download",
      worker: `${buildFetchCommand("https://worker.invalid")}; touch uncommitted`,
    });
    await project.spawn(["serve", "--until-idle", "--interval", "0.2"]).exited;

    expect(project.getTaskState(landedTask)).toBe("done.merged");
    const workerLog = project.readAttemptFile(landedTask, "stderr.log");
    const gateLog = project.runArcExpectingSuccess(["logs", gateTask]);
    for (const log of [workerLog, gateLog]) {
      expect(log).toMatch(/^probed$/m);
      expect(log).not.toContain("scratch-secret");
    }
    expect(workerLog).toMatch(/ANTHROPIC_API_KEY=model-key.*model-response/s);
    expect(gateLog).not.toMatch(/model-key|model-response/);
    expect(service.requests).toEqual([]);

    // A batch reports the denials of all its members, so the list may continue.
    const serviceSetting = `allow_hosts = ["localhost:${service.port}"`;
    expect(project.runArcExpectingSuccess(["show", landedTask])).toContain(serviceSetting);
    expect(project.showItem(gateTask).rework_reason).toMatch(/allow_hosts = \[.*"gate\.invalid"/);
    expect(project.showItem(workerTask).attempts[0].failure).toContain('allow_hosts = ["worker.invalid"]');
    const report = project.runArcExpectingSuccess(["report"]);
    for (const text of [serviceSetting, '"gate.invalid"', '"worker.invalid"']) expect(report).toContain(text);
  });
});
