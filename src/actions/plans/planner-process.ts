// Runs `radian arc plan` as a child process on the terminal, which gives the TUI its progress line and its Ctrl-C.
import { spawnSync } from "node:child_process";
import { mkdtempDisposableSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { buildArcCommand } from "../../installation.ts";
import { ArcError } from "../../model/errors.ts";
import type { Plan } from "../../model/plan.ts";
import type { Project } from "../../store/project.ts";
import { getErrorReportPath, readProcessError } from "../../system/detached-process.ts";
import { ERROR_REPORT_VARIABLE } from "../../system/error-report.ts";

/** Plans the goal `text`, or revises the draft `draftId` with the note `text`. Returns the draft, or throws the error. */
export function runPlannerProcess({ repository, store }: Project, text: string, draftId?: string): Plan | undefined {
  const previousPlanIds = new Set(store.readBacklog().plans.keys());
  using temporaryDirectory = mkdtempDisposableSync(join(tmpdir(), "arc-plan-"));
  const errorPath = join(temporaryDirectory.path, "plan");
  const [program = "", ...args] = buildArcCommand("plan", ...(draftId ? ["--revise", draftId] : []), "-");
  const { status } = spawnSync(program, args, {
    cwd: repository.root,
    env: { ...process.env, [ERROR_REPORT_VARIABLE]: getErrorReportPath(errorPath) },
    input: text,
    stdio: ["pipe", "inherit", "inherit"],
  });
  if (status !== 0) {
    const { message, hint } = readProcessError(errorPath);
    throw new ArcError("refused", message, hint);
  }
  if (draftId) return store.records.readPlan(draftId);
  return [...store.readBacklog().plans.values()].find((plan) => plan.planner_usage && !previousPlanIds.has(plan.id));
}
