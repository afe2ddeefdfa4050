// Checks of the worker and reviewer programs, their logins and the sandbox.

import { isAbsolute, resolve } from "node:path";
import { parseExecArgs, resolveAgent } from "../../agents/exec-arguments.ts";
import { checkLogin, type LoginStatus } from "../../agents/login.ts";
import { getProgramName } from "../../agents/program-runner.ts";
import { getLoginHint, validateProgram } from "../../agents/program-validation.ts";
import { formatPriceInstruction } from "../../model/budget.ts";
import type { Config } from "../../model/config.ts";
import { listFlowNames, resolveFlow, resolvePlanner, type WorkerProgram } from "../../model/flow.ts";
import { toSingleLine } from "../../model/text.ts";
import { assertSandboxAvailable } from "../../sandbox/index.ts";
import { findProgram } from "../../system/programs.ts";
import {
  type CheckFinding,
  createFailureFinding,
  createOkFinding,
  createWarningFinding,
  type DoctorCheck,
} from "./check.ts";
import { checkSandboxPolicy } from "./sandbox-policy-check.ts";

export const agentCheck: DoctorCheck = {
  name: "agent",
  run: ({ project, config }) =>
    Promise.all(
      listConfiguredPrograms(config).map(async ({ program, table }) => {
        if (program.kind === "exec") {
          await validateProgram(program, false, `${table}.exec_args`);
          return createOkFinding(`${getProgramName(program)} (${table})`);
        }
        const [name = ""] = program.argv;
        const path = name.includes("/") && !isAbsolute(name) ? resolve(project.repository.root, name) : name;
        return findProgram(path)
          ? createOkFinding(`${name} (${table}.command)`)
          : createFailureFinding(
              `${table}.command names ${name}, which cannot be run`,
              "correct the path, or make the file executable",
            );
      }),
    ),
};

export const sandboxCheck: DoctorCheck = {
  name: "sandbox",
  async run({ project, config }) {
    if (listConfiguredPrograms(config).every(({ program }) => program.kind === "command")) return [];
    if (!config.sandbox.enabled)
      return [
        createWarningFinding(
          "it is off, so agents have all of your file permissions",
          "remove sandbox.enabled = false",
        ),
      ];
    await assertSandboxAvailable();
    const findings = await checkSandboxPolicy(project.store.paths.root, config.sandbox);
    return findings.length > 0 ? findings : [createOkFinding("it starts")];
  },
};

export const loginCheck: DoctorCheck = {
  name: "login",
  dependsOn: ["agent", "sandbox"],
  async run({ project, config, allowModelCalls }) {
    const findings: CheckFinding[] = [];
    for (const { program } of listConfiguredPrograms(config)) {
      if (program.kind === "command") continue;
      const loginStatus = await checkLogin(
        parseExecArgs(program.args),
        project.store.paths.root,
        config,
        allowModelCalls,
      );
      findings.push(createLoginFinding(program, loginStatus, config.sandbox.enabled ? " in the sandbox" : ""));
    }
    // Flows that differ only in their model have equal findings.
    return [...new Map(findings.map((finding) => [finding.detail, finding])).values()];
  },
};

export const priceCheck: DoctorCheck = {
  name: "price",
  dependsOn: ["agent"],
  async run({ project, config }) {
    const { findModelWithoutPrice } = await import("../../agents/unpriced-model.ts");
    const findings: CheckFinding[] = [];
    for (const { program, table } of listConfiguredPrograms(config)) {
      const execArgs = program.kind === "exec" ? parseExecArgs(program.args) : null;
      if (!execArgs || execArgs.acp) continue;
      const sources = { ...execArgs, env: process.env, cwd: project.repository.root };
      const model = await findModelWithoutPrice(resolveAgent(execArgs), sources, config.prices);
      if (model === null) continue;
      const detail = `${getProgramName(program)} (${table}) uses ${toSingleLine(model)}, which has no price, so it cannot run a task that has a budget`;
      findings.push(createWarningFinding(detail, formatPriceInstruction(model)));
    }
    return findings;
  },
};

function createLoginFinding(
  program: WorkerProgram,
  { state, output }: LoginStatus,
  locationSuffix: string,
): CheckFinding {
  const name = getProgramName(program);
  switch (state) {
    case "works":
      return createOkFinding(`${name} got a response from its model${locationSuffix}`);
    case "found":
      return createOkFinding(`${name} has credentials${locationSuffix}`);
    case "unknown":
      return createWarningFinding(
        `${name} cannot report whether it is logged in`,
        "radian arc doctor --live sends it one short prompt",
      );
    case "missing":
      return createFailureFinding(`${name} is not logged in${locationSuffix}`, getLoginHint(program));
    case "broken":
      return createFailureFinding(
        `${name} failed${locationSuffix}: ${toSingleLine(output.slice(-300))}`,
        `check that ${name} works in your shell; if it needs to write another path, add that path to sandbox.writable`,
      );
  }
}

/** Returns each distinct program in `config` with the first table that specifies it, or `[]` if runners execute them. */
function listConfiguredPrograms(config: Config): { program: WorkerProgram; table: string }[] {
  if (config.fleet.url) return [];
  const entries = listFlowNames(config).flatMap((name) => {
    const { program, reviewer, profile } = resolveFlow(config, name);
    const reviewerEntries = profile.stages.includes("review") ? [{ program: reviewer, table: "gate.review" }] : [];
    return [{ program, table: name === null ? "worker" : `flows.${name}` }, ...reviewerEntries];
  });
  entries.push(resolvePlanner(config));
  const keys = entries.map(({ program }) => JSON.stringify(program));
  return entries.filter((_, index) => keys.indexOf(keys[index] ?? "") === index);
}
