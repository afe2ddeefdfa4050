import type { Command } from "@commander-js/extra-typings";
import type { DoctorCheckResult } from "../../actions/doctor/run-checks.ts";
import { ArcError } from "../../model/errors.ts";
import { formatCount, toSingleLine } from "../../model/text.ts";
import { locateProject, type Project } from "../../store/project.ts";
import { withProgress } from "../progress.ts";
import { JSON_OPTION } from "../shared-options.ts";
import { colorizeText } from "../style.ts";
import { createInterruptSignal, printJson, writeStdout } from "../terminal.ts";

const STATUS_COLORS = { ok: "green", warn: "yellow", fail: "red" } as const;
const CHECK_NAME_WIDTH = 8;

export function registerDoctorCommand(program: Command): void {
  program
    .command("doctor")
    .summary("check that arc can work here, and show how to fix what fails")
    .description(
      "Checks git, the config, the remote, the agent and its login, the tests and the disk. Changes nothing in your checkout, and exits 3 if a check fails.",
    )
    .option("--live", "test the login with one short prompt, which costs tokens")
    .option("--test", "run the setup and the gate's commands on main, in a checkout like a gate's")
    .option(...JSON_OPTION)
    .action(async (options) => {
      const results = await runAndPrintChecks(locateProject(process.cwd()), options);
      const failedChecks = [...new Set(results.filter(({ status }) => status === "fail").map(({ check }) => check))];
      if (options.json) printJson({ ok: failedChecks.length === 0, checks: results });
      if (failedChecks.length > 0)
        throw new ArcError(
          "refused",
          `${formatCount(failedChecks.length, "check")} failed: ${failedChecks.join(", ")}`,
        );
    });
}

/** Runs the doctor checks and returns their results. Prints each result when it completes, unless `json` is set. */
export async function runAndPrintChecks(
  project: Project,
  { json = false, live = false, test = false } = {},
): Promise<DoctorCheckResult[]> {
  const { runDoctorChecks } = await import("../../actions/doctor/run-checks.ts");
  const testSignal = test ? createInterruptSignal() : undefined;
  const collectResults = async (): Promise<DoctorCheckResult[]> => {
    const results: DoctorCheckResult[] = [];
    for await (const result of runDoctorChecks(project, { live, testSignal })) {
      results.push(result);
      if (!json) writeStdout(formatCheckResult(result));
    }
    return results;
  };
  return withProgress(() => "checking", collectResults);
}

function formatCheckResult({ check, status, detail, fix, output = [] }: DoctorCheckResult): string[] {
  const line = `${colorizeText(STATUS_COLORS[status], status.padEnd(4))}  ${check.padEnd(CHECK_NAME_WIDTH)}  ${toSingleLine(detail)}`;
  const detailLines = [...output.map((outputLine) => `| ${outputLine}`), ...(fix ? [`fix: ${toSingleLine(fix)}`] : [])];
  return [line, ...detailLines.map((detailLine) => `${" ".repeat(CHECK_NAME_WIDTH + 8)}${detailLine}`)];
}
