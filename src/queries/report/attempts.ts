import { getAttemptPath, tryReadJobRecord } from "../../jobs/job-directory.ts";
import { readVerdict } from "../../jobs/verdict-files.ts";
import { convertMicrosToUsd } from "../../model/budget.ts";
import { type AttemptFinished, type ExecutionRecord, isAgentOutage, type Verdict } from "../../model/records.ts";
import { AUTOMATED_STAGES } from "../../model/stages.ts";
import { formatAttemptId, type Task } from "../../model/task.ts";
import { truncateMiddle } from "../../model/text.ts";
import type { Project } from "../../store/project.ts";
import { type AttemptWorker, getAttemptWorker } from "../attempts.ts";

const MAX_SUMMARY_LENGTH = 2000;

export interface ReportAttempt extends AttemptWorker {
  task: string;
  attempt_id: string;
  outcome: string | null;
  /** The reason why a worker that completed delivered no change, such as a failed delivery check. */
  delivery_failure: string | null;
  /** The first gate stage that failed on the attempt's change, or `null`. */
  failed_stage: Verdict["stage"] | null;
  /** The reason why a verification or a train rejected the change, which may be no stage, as for a conflict. */
  gate_failure: string | null;
  /** `rework` follows an attempt that delivered a change, and `retry` one that failed. */
  purpose: "initial" | "retry" | "rework";
  started_at: string;
  finished_at: string | null;
  /** The end of the cooldown that the attempt started, or `null` if it started none or that is no longer recorded. */
  cooldown_until: string | null;
  /** `null` if the cost is unknown. */
  cost_usd: number | null;
  cost_estimated: boolean;
  tokens: AttemptFinished["spend"]["tokens"];
}

/** The records of one attempt. A missing or invalid record is `null`. */
export interface AttemptRecords {
  attemptNumber: number;
  directory: string;
  execution: ExecutionRecord | null;
  finishedRecord: AttemptFinished | null;
  /** Those of the automated stages. */
  verdicts: Verdict[];
}

/** Reads the records of every attempt of `task`, oldest first. All sections of a report share the result. */
export const readAttemptRecords = (project: Project, task: Task): AttemptRecords[] =>
  Array.from({ length: task.attempt }, (_, index) => {
    const directory = getAttemptPath(project, task, index + 1);
    return {
      attemptNumber: index + 1,
      directory,
      execution: tryReadJobRecord(directory, "execution"),
      finishedRecord: tryReadJobRecord(directory, "finished"),
      verdicts: AUTOMATED_STAGES.flatMap((stage) => readVerdict(directory, stage) ?? []),
    };
  });

/** Returns the attempts of `task` that ran a worker, oldest first. */
export function listReportAttempts(task: Task, records: AttemptRecords[]): ReportAttempt[] {
  let nextPurpose: ReportAttempt["purpose"] = "initial";
  return records.flatMap(({ attemptNumber, execution, finishedRecord, verdicts }, index) => {
    if (!execution) return [];
    const worker = getAttemptWorker(execution, finishedRecord);
    const purpose = nextPurpose;
    if (finishedRecord?.ending === "delivered" || finishedRecord?.ending === "delivery") nextPurpose = "rework";
    else if (finishedRecord?.ending === "failed" && !worker.is_wait && purpose === "initial") nextPurpose = "retry";
    const costMicros = finishedRecord?.spend.micros ?? null;
    return {
      task: task.id,
      attempt_id: formatAttemptId(task, attemptNumber),
      ...worker,
      outcome: finishedRecord?.outcome ?? null,
      delivery_failure: finishedRecord?.outcome === "completed" ? finishedRecord.reason : null,
      failed_stage: verdicts.find(({ verdict }) => verdict === "fail")?.stage ?? null,
      gate_failure: task.gate_failures?.find(({ attempt }) => attempt === attemptNumber)?.reason ?? null,
      purpose,
      started_at: execution.started_at,
      finished_at: finishedRecord?.finished_at ?? null,
      cooldown_until: findCooldownEnd(task, execution, finishedRecord, records[index + 1]?.execution),
      cost_usd: costMicros === null ? null : convertMicrosToUsd(costMicros),
      cost_estimated: finishedRecord?.spend.estimated ?? false,
      tokens: finishedRecord?.spend.tokens ?? null,
    };
  });
}

/** `task` keeps only the latest cooldown of each worker, which may be that of a later attempt. */
function findCooldownEnd(
  task: Task,
  execution: ExecutionRecord,
  record: AttemptFinished | null,
  nextExecution: ExecutionRecord | null | undefined,
): string | null {
  if (!record || !isAgentOutage(record.ending)) return null;
  const cooldown = task.cooldowns?.find(
    ({ worker, delay: { cause, since = "" } }) =>
      worker.flow === (execution.flow ?? null) &&
      cause === record.ending &&
      since >= execution.started_at &&
      (!nextExecution || since <= nextExecution.started_at),
  );
  return cooldown?.delay.until ?? record.retry_at;
}

/** Returns the last final report in `records`, truncated to `MAX_SUMMARY_LENGTH`. */
export function findLatestSummary(records: AttemptRecords[]): string | null {
  const report = records.findLast(({ finishedRecord }) => finishedRecord?.report)?.finishedRecord?.report;
  return report ? truncateMiddle(report, MAX_SUMMARY_LENGTH) : null;
}
