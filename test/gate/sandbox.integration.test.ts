import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { configSchema } from "../../src/model/config.ts";
import { describeWithPrograms } from "../support/prerequisites.ts";
import { createGateProject, runGateAndReadRecord } from "./support.ts";

describeWithPrograms(["bwrap"], "the gate and the sandbox", () => {
  test("commands use the worker's sandbox, and an unsandboxed pass is not reused for a sandboxed run", async () => {
    const project = createGateProject({
      profile: { commands: ['test ! -e a || touch "$(git rev-parse --git-common-dir)/../stray"'] },
    });
    const task = project.createSubmission({ a: "a" });
    const sandboxOverrides = { config: configSchema.parse({ ...project.config, worker: {} }) };
    expect((await project.runVerification({ ...task, attempt_id: "first" }, sandboxOverrides)).fault.cause).toBe(
      "commands",
    );
    expect(existsSync(join(project.root, "stray"))).toBe(false);
    expect((await project.runVerification(task)).fault).toBeNull();
    expect((await project.runTrain([task], sandboxOverrides)).top_sha).toBeNull();
  });

  test("a built-in reviewer runs read-only in the sandbox, even if the worker was not sandboxed", async () => {
    const agentScript = `#!/bin/sh
      cat > /dev/null
      touch stray 2> /dev/null && summary=wrote || summary="only read $(cat a)"
      printf '{"type":"result","subtype":"success","total_cost_usd":0.25,"structured_output":
        {"summary":"s","blocking":[],"suggestions":[{"text":"%s"}]}}' "$summary" | tr -d '\\n'
      echo`;
    writeFileSync(join(process.env.PATH, "claude"), agentScript, { mode: 0o755 });
    const project = createGateProject({
      profile: { stages: ["review"] },
      gate: { review: { exec_args: ["--agent", "claude"] } },
    });
    expect(await runGateAndReadRecord(project.createVerifyJob(project.createSubmission({ a: "this" })))).toMatchObject({
      result: { fault: null, suggestions: [{ text: "only read this" }] },
      spend: { micros: 250_000 },
    });
  });
});
