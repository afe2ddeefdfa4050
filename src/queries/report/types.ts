// The shape of `report --json`.

import type { UnsavedPath } from "../../checkouts/unsaved-files.ts";
import type { AlternativeCommand } from "../../model/block-reason-format.ts";
import type { PlanFields } from "../plan-fields.ts";
import type { PullRequestView } from "../pull-request-view.ts";
import type { RemovalView } from "../removal-view.ts";
import type { RevertView } from "../revert-view.ts";
import type { SandboxDenialView } from "../sandbox-denials.ts";
import type { TestChangeView } from "../test-changes.ts";
import type { AgentOutage } from "./agent-outages.ts";
import type { ReportAttempt } from "./attempts.ts";
import type { FlakyCommand, FlakyPass, IneffectiveCheck } from "./command-runs.ts";
import type { ConflictingPath } from "./conflicts.ts";
import type { CostByPurpose, WorkerCost } from "./costs.ts";
import type { CostPurpose } from "./format.ts";
import type { ReportOutage } from "./outages.ts";
import type { PhaseSeconds, TaskTimeline, TimeSummary } from "./timeline.ts";

/** `cost_usd` is `null` if the cost of any run is unknown. `known_cost_usd` is the sum of the known costs. */
export interface ReportCost {
  cost_usd: number | null;
  known_cost_usd: number;
  cost_estimated: boolean;
}

export interface ReportItem extends ReportCost {
  id: string;
  title: string;
}

export interface ReportTask extends ReportItem, TaskTimeline {
  state: string;
  /** The `after` tasks on whose unmerged work the task was built. */
  stacked_on: string[];
  pull_request_url: string | null;
  pull_request: PullRequestView | null;
  /** From the start of the first attempt to the last activity, or `null` if no activity is recorded. */
  duration_secs: number | null;
  phase_secs: PhaseSeconds;
  cost_by_purpose: CostByPurpose;
  /** The final report of the latest worker that wrote one, truncated. */
  summary: string | null;
  /** The ignored files of its attempts that were not copied from the worktree. */
  unsaved_paths: UnsavedPath[];
}

/** The totals that both a plan and the whole report have. */
export interface ReportBreakdown {
  time: TimeSummary | null;
  cost_by_purpose: CostByPurpose;
  /** The keys of `cost_by_purpose` whose amount was partly computed from token counts. */
  estimated_purposes: CostPurpose[];
  cost_by_worker: WorkerCost[];
}

export interface PlanReport extends PlanFields, ReportCost, ReportBreakdown {
  /** Every task that `landed`, `waiting` or `cancelled` lists. */
  tasks: ReportTask[];
  landed: (ReportItem & {
    base_sha: string | null;
    head_sha: string | null;
    merged_sha: string;
    merged_at: string;
    attempts: number;
    waits: number;
    revert: RevertView | null;
    removal: RemovalView | null;
  })[];
  attempts: ReportAttempt[];
  /** The open tasks. A task with a `next_command` requires an action from the owner. */
  waiting: (ReportItem & {
    state: string;
    waiting_on: string | null;
    next_command: string | null;
    /** The command that `waiting_on` ends with. */
    alternative_command: AlternativeCommand | null;
    failure_excerpt: string | null;
    question: string | null;
    /** The reviewer's answer about the task's changes to tests, or the reason that there is none. */
    test_review: string | null;
    /** The task that this one depends on, directly or not, and that does not advance by itself. */
    blocked_by: string | null;
  })[];
  cancelled: ReportItem[];
  conflicts: ConflictingPath[];
  flaky: FlakyPass[];
  flaky_commands: FlakyCommand[];
  /** The acceptance checks that already pass on main. */
  ineffective_checks: IneffectiveCheck[];
  test_changes: TestChangeView[];
  sandbox_denials: (SandboxDenialView & { task: string })[];
  /** The ids of the tasks that were verified without the test integrity check. */
  tests_unchecked: string[];
}

export interface ProjectReport extends ReportCost, ReportBreakdown {
  generated_at: string;
  /** Tasks that finished before this timestamp are omitted. */
  since: string | null;
  loop_outages: ReportOutage[];
  agent_outages: AgentOutage[];
  plans: PlanReport[];
  damaged: { id: string; reason: string }[];
}
