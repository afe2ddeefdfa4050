// The log of the stacks on which a train ran the gate's commands, with one JSON object on each line.
import { appendFileSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import * as z from "zod/mini";
import { JOB_FILES } from "../model/jobs.ts";
import { sandboxDenialSchema } from "../model/sandbox-denial.ts";
import { readJsonLines } from "../system/files.ts";

/** Relative to a train's job directory. A fleet runner mirrors `logs/` to the owner. */
const SUITE_LOG_PATH = join(JOB_FILES.logs, "suites.ndjson");
const MAX_LOG_BYTES = 2 ** 20;

const trainSuiteSchema = z.object({
  /** The prefix of the names of the suite's log files. */
  log_prefix: z.string(),
  commit: z.string(),
  /** The ids of the members in `commit`. Empty for the target branch alone. */
  tasks: z.array(z.string()),
  /** `null` until the suite has finished. */
  passed: z.nullable(z.boolean()),
  denials: z.array(sandboxDenialSchema),
});
export type TrainSuite = z.output<typeof trainSuiteSchema>;

/** Appends `suite` to the log in `trainDirectory`. It supersedes an earlier entry with the same `log_prefix`. */
export function appendTrainSuite(trainDirectory: string, suite: TrainSuite): void {
  try {
    mkdirSync(join(trainDirectory, JOB_FILES.logs), { recursive: true });
    appendFileSync(join(trainDirectory, SUITE_LOG_PATH), `${JSON.stringify(suite)}\n`);
  } catch {
    // No decision reads this log, so a write error must not fail the train.
  }
}

/** Returns the suites of the train in `trainDirectory`, in the order in which they started. */
export function readTrainSuites(trainDirectory: string): TrainSuite[] {
  const entries = readJsonLines(join(trainDirectory, SUITE_LOG_PATH), trainSuiteSchema, MAX_LOG_BYTES);
  return [...new Map(entries.map((suite) => [suite.log_prefix, suite])).values()];
}
