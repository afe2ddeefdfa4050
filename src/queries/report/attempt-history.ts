// Formats the attempts of one task as a row of the text report.
import { formatCount, toSingleLine } from "../../model/text.ts";
import { formatWorkerLabel } from "../attempts.ts";
import { findWaitCause } from "./agent-outages.ts";
import type { ReportAttempt } from "./attempts.ts";
import { formatWaitCause } from "./format.ts";

const MAX_REASON_LENGTH = 200;

function formatFailureClause({ delivery_failure, failed_stage, gate_failure }: ReportAttempt): string | null {
  if (delivery_failure) return `but failed to deliver (${toSingleLine(delivery_failure, MAX_REASON_LENGTH)})`;
  if (failed_stage) return `but failed the ${failed_stage} stage`;
  return gate_failure && `but did not land (${gate_failure})`;
}

const formatAttempt = (attempt: ReportAttempt): string =>
  [formatWorkerLabel(attempt), attempt.outcome, formatFailureClause(attempt)].filter(Boolean).join(" ");

/** Formats `attempts` in order. Consecutive attempts with the same text are printed once, with their count. */
function formatAttemptSequence(attempts: ReportAttempt[]): string {
  const runs: { text: string; count: number }[] = [];
  for (const text of attempts.map(formatAttempt)) {
    const lastRun = runs.at(-1);
    if (lastRun?.text === text) lastRun.count++;
    else runs.push({ text, count: 1 });
  }
  return runs.map(({ text, count }) => (count > 1 ? `${text} ${count} times` : text)).join(", then ");
}

/** Omits the model, which an agent does not report in every wait. */
function formatWaitReason(wait: ReportAttempt): string {
  const cause = findWaitCause(wait);
  return cause ? formatWaitCause({ ...wait, cause }) : formatAttempt(wait);
}

/** Formats the `attempts` of one task in order, followed by its waits, which are grouped by worker and cause. */
export function formatAttemptHistory(attempts: ReportAttempt[]): string {
  const waitTexts = Array.from(
    Map.groupBy(
      attempts.filter(({ is_wait }) => is_wait),
      formatWaitReason,
    ),
    ([reason, { length }]) => `${length === 1 ? "once" : formatCount(length, "time")} because ${reason}`,
  );
  return [
    formatAttemptSequence(attempts.filter(({ is_wait }) => !is_wait)),
    waitTexts.length > 0 && `waited ${waitTexts.join(", and ")}`,
  ]
    .filter(Boolean)
    .join("; ");
}
