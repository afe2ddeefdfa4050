// The fields of a plan that `list` and `report` share.
import { getTargetBranch } from "../model/backlog.ts";
import { formatCommand, getResumeCommand } from "../model/block-reason-format.ts";
import type { Config } from "../model/config.ts";
import type { Plan } from "../model/plan.ts";
import type { PullRequestView } from "./pull-request-view.ts";

export interface PlanFields {
  id: string;
  title: string;
  state: Plan["status"];
  auto: Plan["auto"];
  /** The branch that the plan's tasks land on. */
  target: string;
  /** The pull request that `pr` opened, as of the latest poll of the forge. */
  pull_request_url: string | null;
  pull_request: Pick<PullRequestView, "number" | "state"> | null;
  /** The reason why arc set the plan to `auto off`. */
  paused_reason: string | null;
  /** The command that resumes a paused plan. */
  next_command: string | null;
}

export function buildPlanFields(config: Config, plan: Plan): PlanFields {
  const { pull_request: record } = plan;
  const resumeCommand = getResumeCommand(plan);
  return {
    id: plan.id,
    title: plan.settings.title,
    state: plan.status,
    auto: plan.auto,
    target: getTargetBranch(config, plan),
    pull_request_url: record?.url ?? null,
    pull_request: record ? { number: record.number, state: record.state } : null,
    paused_reason: plan.paused?.reason ?? null,
    next_command: resumeCommand && formatCommand(resumeCommand),
  };
}
