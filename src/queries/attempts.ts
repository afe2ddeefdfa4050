import { getAttemptPath, tryReadJobRecord } from "../jobs/job-directory.ts";
import { listVerdicts } from "../jobs/verdict-files.ts";
import { convertMicrosToUsd } from "../model/budget.ts";
import { appendOutputSummary } from "../model/output-summary.ts";
import { type AttemptFinished, type ExecutionRecord, isWaitResult, type Verdict } from "../model/records.ts";
import { formatAttemptId, isTaskInProgress, type Task } from "../model/task.ts";
import type { Project } from "../store/project.ts";

export interface AttemptWorker {
  /** The name of the agent or the command worker, or `null` if no worker ran. */
  program: string | null;
  /** `null` if neither arc nor the agent named the model. */
  model: string | null;
  /** The flow of the worker, which differs from the task's after a fallback or an escalation. */
  flow: string | null;
  /** True if an agent outage, a missing price or conflicting predecessors ended the attempt, which uses no retry. */
  is_wait: boolean;
}

export const getAttemptWorker = (execution: ExecutionRecord | null, record: AttemptFinished | null): AttemptWorker => ({
  program: execution?.program ?? null,
  model: record?.model ?? execution?.model ?? null,
  flow: execution?.flow ?? null,
  is_wait: record !== null && isWaitResult(record),
});

/** Returns a label such as `codex (model gpt-5, flow backup)`, or `null` if no worker ran. */
export function formatWorkerLabel({ program, model, flow }: AttemptWorker): string | null {
  const details = [model && `model ${model}`, flow && `flow ${flow}`].filter(Boolean);
  return program && (details.length > 0 ? `${program} (${details.join(", ")})` : program);
}

export interface AttemptView extends AttemptWorker {
  id: string;
  /** The directory that contains the attempt's records and logs. */
  dir: string;
  session_id: string | null;
  /** True while the wrapper is running, including before the worker starts. */
  live: boolean;
  /** The fleet queue that the attempt was sent to, or `null` if it ran on the owner's machine. */
  queue: string | null;
  runner: string | null;
  started_at: string | null;
  finished_at: string | null;
  outcome: string | null;
  failure: string | null;
  /** The reason why a verification or a train rejected the attempt's change, with the failing test. */
  gate_failure: string | null;
  report: string | null;
  /** The worker's cost, or `null` if it is unknown. */
  cost_usd: number | null;
  cost_estimated: boolean;
  verdicts: Verdict[];
}

/** Treats an invalid record as missing. The loop is responsible for reporting invalid records. */
export function buildAttemptView(project: Project, task: Task, attemptNumber: number): AttemptView {
  const dir = getAttemptPath(project, task, attemptNumber);
  const execution = tryReadJobRecord(dir, "execution");
  const finishedRecord = tryReadJobRecord(dir, "finished");
  const placement = tryReadJobRecord(dir, "attemptRunner");
  const sessionIds = (["start", "identity"] as const).map((name) => tryReadJobRecord(dir, name)?.session_id);
  const costMicros = finishedRecord?.spend.micros ?? null;
  // An answer, which has a `question`, is sent after its attempt has ended.
  const wasStoppedForMessage =
    finishedRecord?.outcome === "terminated" &&
    task.messages.some(({ attempt, question }) => attempt === attemptNumber && question === null);
  const gateFailure = task.gate_failures?.find(({ attempt }) => attempt === attemptNumber);
  return {
    id: formatAttemptId(task, attemptNumber),
    dir,
    session_id: sessionIds.find(Boolean) ?? execution?.session_id ?? null,
    ...getAttemptWorker(execution, finishedRecord),
    live: isTaskInProgress(task) && attemptNumber === task.attempt && !finishedRecord,
    queue: placement?.queue ?? null,
    runner: placement?.runner ?? null,
    started_at: execution?.started_at ?? null,
    finished_at: finishedRecord?.finished_at ?? null,
    outcome: finishedRecord?.outcome ?? null,
    failure: wasStoppedForMessage ? "stopped, to continue with a message" : (finishedRecord?.reason ?? null),
    gate_failure: gateFailure ? appendOutputSummary(gateFailure.reason, gateFailure.output_summary) : null,
    report: finishedRecord?.report ?? null,
    cost_usd: costMicros === null ? null : convertMicrosToUsd(costMicros),
    cost_estimated: finishedRecord?.spend.estimated ?? false,
    verdicts: listVerdicts(dir),
  };
}

/** A claim for a worker records a session, and a reverification does not. */
export const formatMissingWorkerLabel = ({ live, finished_at, session_id }: AttemptView): string =>
  live ? "starting" : finished_at || session_id ? "no worker" : "verified again, no worker";

export const listAttemptViews = (project: Project, task: Task): AttemptView[] =>
  Array.from({ length: task.attempt }, (_, index) => buildAttemptView(project, task, index + 1));

export const findLatestExecution = (project: Project, task: Task): ExecutionRecord | null =>
  tryReadJobRecord(getAttemptPath(project, task), "execution");
