// A train as one of its members sees it: which suite judged that member, and what happened to the others.

import { tryReadJobRecord } from "../jobs/job-directory.ts";
import { readTrainSuites, type TrainSuite } from "../jobs/suite-log.ts";
import { TRAINS_DIRECTORY } from "../model/jobs.ts";
import { appendOutputSummary } from "../model/output-summary.ts";
import type { JobRef } from "../model/record-fields.ts";
import type { TrainMemberResult, TrainResult } from "../model/records.ts";
import { abbreviateSha, toSingleLine } from "../model/text.ts";

export interface TrainView {
  taskId: string;
  /** `null` until the train has finished. */
  result: TrainResult | null;
  suites: TrainSuite[];
  /** The suite on which the task passed or failed. Unset if the train has not judged it by running commands. */
  decidingSuite: TrainSuite | undefined;
}

export const isTrainJob = ({ directory }: JobRef): boolean => directory.startsWith(`${TRAINS_DIRECTORY}/`);

export function readTrainView(trainDirectory: string, taskId: string): TrainView {
  const record = tryReadJobRecord(trainDirectory, "gate");
  const result = record?.status === "done" && record.result.kind === "train" ? record.result : null;
  const suites = readTrainSuites(trainDirectory);
  const member = result?.members.find(({ task }) => task === taskId);
  const commit = member?.outcome === "passed" ? result?.top_sha : member?.outcome === "fault" && member.suite?.commit;
  return { taskId, result, suites, decidingSuite: suites.findLast((suite) => suite.commit === commit) };
}

/** Returns one line for each member of a finished train, starting with the task itself. */
export function formatTrainResult({ taskId, result }: TrainView): string[] {
  return (result?.members ?? [])
    .toSorted((a, b) => Number(b.task === taskId) - Number(a.task === taskId))
    .map((member) =>
      toSingleLine(`${member.task}${member.task === taskId ? " (this task)" : ""} ${formatOutcome(member)}`),
    );
}

function formatOutcome(member: TrainMemberResult): string {
  if (member.outcome === "passed") return "passed";
  if (member.outcome === "moved") return "was left out, because its branch moved";
  if (member.outcome === "deferred") return "was not judged, and was left to the next train";
  const { cause, reason, output_summary } = member.fault;
  return `${cause === "red_main" ? "was not at fault" : "was at fault"}: ${appendOutputSummary(reason, output_summary)}`;
}

/**
 * Describes which members `suite` contained, how it ended, and what that means for the task.
 * `wasRetried` is true for the log of a run that a later one replaced.
 */
export function formatTrainSuite(
  { taskId, result, decidingSuite }: TrainView,
  suite: TrainSuite,
  wasRetried: boolean,
): string {
  const { tasks, passed } = suite;
  const base = `the target branch${result ? ` (${abbreviateSha(result.base_sha)})` : ""}`;
  const faultyIds = (result?.members ?? [])
    .filter((member) => member.outcome === "fault" && member.fault.cause !== "red_main" && tasks.includes(member.task))
    .map(({ task }) => task);
  const failure = faultyIds.length > 0 ? `failed because of ${faultyIds.join(", ")}` : "failed";
  const role =
    suite === decidingSuite ? "this task's result" : tasks.includes(taskId) ? "shared run" : "run without this task";
  const subject = tasks.length > 0 ? `${base} with ${tasks.join(", ")}` : `${base} alone`;
  const outcome = passed === null ? "not finished" : passed ? "passed" : failure;
  return `${role}: ${subject}, ${wasRetried ? `retried, and finally ${outcome}` : outcome}`;
}
