// Finds the gate commands whose passes are weak evidence: flaky commands, and checks that also pass on main.

import { join } from "node:path";
import { getJobLocation, tryReadJobRecord } from "../../jobs/job-directory.ts";
import type { CommandOutcome, CommandRun } from "../../model/command-run.ts";
import { OUTPUT_SUMMARY_BYTES, summarizeOutput } from "../../model/output-summary.ts";
import { isBatchVerdict } from "../../model/records.ts";
import { formatAttemptId, type Task } from "../../model/task.ts";
import type { Project } from "../../store/project.ts";
import { readTail } from "../../system/files.ts";
import { readTrainView } from "../train-view.ts";
import type { AttemptRecords } from "./attempts.ts";

export interface FlakyPass {
  task: string;
  /** `attempt_id` and `command` are `null` if the flaky pass was in a train. */
  attempt_id: string | null;
  command: string | null;
  /** The failing test or the error of the first run, or `null` if its log is empty or removed. */
  failure_excerpt: string | null;
}

/** Counts only the runs on trees on which `command` finally passed, because any other failure may be correct. */
export interface FlakyCommand {
  command: string;
  run_count: number;
  failure_count: number;
  /** `failure_count` divided by `run_count`. */
  failure_rate: number;
}

export interface IneffectiveCheck {
  task: string;
  command: string;
}

/** Returns each flaky pass in `histories`, and the flaky commands in descending order of failure rate. */
export function collectFlakyRuns(
  project: Project,
  histories: { task: Task; records: AttemptRecords[] }[],
): { flaky: FlakyPass[]; flaky_commands: FlakyCommand[] } {
  const flakyPasses: FlakyPass[] = [];
  const runs: CommandOutcome[] = [];
  for (const { task, records } of histories) {
    for (const { attemptNumber, directory, verdicts } of records) {
      // The runs of a batch are counted once, in `train_runs`.
      const verdictRuns = verdicts.flatMap((verdict) =>
        "commands" in verdict && !isBatchVerdict(verdict) ? verdict.commands : [],
      );
      for (const run of [...verdictRuns, ...readAdditionalFlakyRuns(directory)]) {
        runs.push(run);
        if (run.flaky)
          flakyPasses.push({
            task: task.id,
            attempt_id: formatAttemptId(task, attemptNumber),
            command: run.line,
            failure_excerpt: summarizeFirstRun(directory, run),
          });
      }
    }
    runs.push(...(task.train_runs ?? []));
    if (task.flaky_train)
      flakyPasses.push({
        task: task.id,
        attempt_id: null,
        command: null,
        failure_excerpt: summarizeFlakyTrain(project, task),
      });
  }
  return { flaky: flakyPasses, flaky_commands: computeFailureRates(runs.filter(({ passed }) => passed)) };
}

/** Returns the flaky runs of the verification in `attemptDirectory` that its verdicts do not list. */
function readAdditionalFlakyRuns(attemptDirectory: string): CommandRun[] {
  const record = tryReadJobRecord(attemptDirectory, "gate");
  return (record?.status === "done" && record.result.kind === "verify" && record.result.flaky_runs) || [];
}

/** `run.log` is the log of the last retry, relative to `jobDirectory`. */
const summarizeFirstRun = (jobDirectory: string, run: CommandRun): string | null =>
  summarizeOutput(readTail(join(jobDirectory, run.log.replace(/-retry-\d+\.log$/, ".log")), OUTPUT_SUMMARY_BYTES)) ||
  null;

function summarizeFlakyTrain(project: Project, { id, gate }: Task): string | null {
  if (!gate) return null;
  const { dir } = getJobLocation(project, gate.job);
  const run = readTrainView(dir, id).result?.top_runs?.find(({ flaky }) => flaky);
  return run ? summarizeFirstRun(dir, run) : null;
}

function computeFailureRates(passedRuns: CommandOutcome[]): FlakyCommand[] {
  return [...Map.groupBy(passedRuns, ({ line }) => line)]
    .map(([command, runs]) => {
      const failure_count = runs.reduce((sum, run) => sum + (run.failure_count ?? Number(run.flaky)), 0);
      const run_count = runs.length + failure_count;
      return { command, run_count, failure_count, failure_rate: failure_count / run_count };
    })
    .filter(({ failure_count }) => failure_count > 0)
    .sort((a, b) => b.failure_rate - a.failure_rate);
}

/** Lists the checks that passed on main in the latest verification of `task`. */
export function listIneffectiveChecks(task: Task, records: AttemptRecords[]): IneffectiveCheck[] {
  if (!task.settings.checks?.length || !/^(review|done)\./.test(task.status.name)) return [];
  const verdict = records.at(-1)?.verdicts.find((candidate) => candidate.stage === "acceptance");
  return (verdict?.passing_on_main ?? []).map((command) => ({ task: task.id, command }));
}
