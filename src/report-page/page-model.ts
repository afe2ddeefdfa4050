import type { Diff } from "../git/index.ts";
import type { WaitingTask } from "../queries/report/format.ts";
import type { ReportPageData } from "../queries/report/html.ts";
import type { PlanReport, ProjectReport, ReportTask } from "../queries/report/types.ts";

export const STATUS_LABELS = {
  landed: "landed",
  reverted: "reverted",
  owner: "needs you",
  blocked: "blocked",
  advancing: "on the way",
  cancelled: "cancelled",
};

/** A task, joined with its entries in the other lists of the report. */
export interface PageTask extends ReportTask {
  plan: PlanReport;
  status: keyof typeof STATUS_LABELS;
  isCritical: boolean;
  landing: PlanReport["landed"][number] | undefined;
  waiting: WaitingTask | undefined;
  diff: Diff | undefined;
}

export interface PageModel {
  projectName: string;
  report: ProjectReport;
  tasks: Map<string, PageTask>;
}

export function buildPageModel({ projectName, report, diffs }: ReportPageData): PageModel {
  const criticalIds = new Set(report.time?.critical_path.tasks);
  const tasks = report.plans.flatMap((plan) => {
    const landingsById = new Map(plan.landed.map((task) => [task.id, task]));
    const waitingById = new Map(plan.waiting.map((task) => [task.id, task]));
    return plan.tasks.map((task): PageTask => {
      const [landing, waiting] = [landingsById.get(task.id), waitingById.get(task.id)];
      const landedStatus = landing?.revert?.is_merged ? "reverted" : "landed";
      const status = landing ? landedStatus : waiting ? getWaitingStatus(waiting) : "cancelled";
      return { ...task, plan, status, isCritical: criticalIds.has(task.id), landing, waiting, diff: diffs[task.id] };
    });
  });
  return { projectName, report, tasks: new Map(tasks.map((task) => [task.id, task])) };
}

const getWaitingStatus = ({ next_command, blocked_by }: WaitingTask): PageTask["status"] =>
  next_command ? "owner" : blocked_by ? "blocked" : "advancing";
