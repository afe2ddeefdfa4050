// Lists the logs of a task in reading order.
import { statSync } from "node:fs";
import { basename, join, parse } from "node:path";
import { getAttemptPath, getJobLocation } from "../jobs/job-directory.ts";
import { JOB_FILES } from "../model/jobs.ts";
import type { Task } from "../model/task.ts";
import { formatCount } from "../model/text.ts";
import type { Project } from "../store/project.ts";
import { listDirectory } from "../system/files.ts";
import { formatTrainResult, formatTrainSuite, isTrainJob, readTrainView } from "./train-view.ts";

export interface LogSource {
  path: string;
  /** Says what the file records, if that is not simply a run of the task's own change. */
  description?: string;
  /** If set, these lines are shown instead of the content of `path`. */
  summaryLines?: string[];
}

/** By the prefix of their names, the gate logs in which a failure is not, or not only, that of the task's change. */
const DESCRIPTIONS_BY_PREFIX = {
  "main-": "the target branch without this task",
  "acceptance-main-": "the target branch without this task, on which a check is expected to fail",
  "original-tests-": "with the target branch's version of the edited tests",
  "test-review": "the reviewer, asked whether the brief requires the changes to tests",
};

const findDescription = (path: string): string | undefined =>
  Object.entries(DESCRIPTIONS_BY_PREFIX).find(([prefix]) => basename(path).startsWith(prefix))?.[1];

/**
 * Returns the logs of the attempts `firstAttempt` to `lastAttempt`. The order per attempt is conversation, worker
 * stderr, gate logs, job process logs, and then the train that rejected the attempt or last tested it.
 */
export function listLogSources(project: Project, task: Task, firstAttempt: number, lastAttempt: number): LogSource[] {
  return Array.from({ length: lastAttempt - firstAttempt + 1 }, (_, index) => firstAttempt + index).flatMap(
    (attemptNumber) => {
      const directory = getAttemptPath(project, task, attemptNumber);
      const gateJob =
        (attemptNumber === task.attempt ? task.gate?.job : undefined) ??
        task.gate_failures?.find(({ attempt }) => attempt === attemptNumber)?.job;
      const paths = [
        join(directory, JOB_FILES.output),
        join(directory, JOB_FILES.stderr),
        ...listGateLogs(join(directory, JOB_FILES.logs)),
        ...listJobProcessLogs(directory),
      ];
      return [
        ...paths.map((path) => ({ path, description: findDescription(path) })),
        ...(gateJob && isTrainJob(gateJob) ? listTrainSources(getJobLocation(project, gateJob).dir, task.id) : []),
      ];
    },
  );
}

/** Returns the result of each member, the suite that judged `taskId`, and then the other logs of the train. */
function listTrainSources(trainDirectory: string, taskId: string): LogSource[] {
  const train = readTrainView(trainDirectory, taskId);
  const { result, suites, decidingSuite } = train;
  const gateLogs = listGateLogs(join(trainDirectory, JOB_FILES.logs));
  const suiteSources = suites
    .toSorted((a, b) => Number(b === decidingSuite) - Number(a === decidingSuite))
    .flatMap((suite) =>
      gateLogs
        .filter((path) => basename(path).startsWith(`${suite.log_prefix}-`))
        .map((path) => ({ path, description: formatTrainSuite(train, suite, wasRetried(path, gateLogs)) })),
    );
  const memberCount = result?.members.length ?? 0;
  const otherSources = [...gateLogs, ...listJobProcessLogs(trainDirectory)]
    .filter((path) => !suiteSources.some((source) => source.path === path))
    .map((path) => ({
      path,
      description:
        [findDescription(path), memberCount !== 1 && "shared by the members of the train"].filter(Boolean).join(", ") ||
        undefined,
    }));
  const summary = {
    path: join(trainDirectory, JOB_FILES.gate),
    description: `the result of a train of ${formatCount(memberCount, "task")}`,
    summaryLines: formatTrainResult(train),
  };
  return [...(result ? [summary] : []), ...suiteSources, ...otherSources];
}

/** Returns true if `paths` has the log of a later run of the same command. */
function wasRetried(path: string, paths: string[]): boolean {
  const [, stem, retryCount = 0] = /^(.*?)(?:-retry-(\d+))?\.log$/.exec(path) ?? [];
  return paths.includes(`${stem}-retry-${Number(retryCount) + 1}.log`);
}

/** Sorts by name without the extension, so that the log of a command precedes those of its retries. */
const listGateLogs = (logDirectory: string): string[] =>
  listDirectory(logDirectory)
    .filter((name) => /\.(log|jsonl)$/.test(name))
    .sort((a, b) => parse(a).name.localeCompare(parse(b).name, "en", { numeric: true }))
    .map((name) => join(logDirectory, name));

/**
 * Returns the non-empty output files of the job processes in `jobDirectory`. Only these explain why a job wrote no
 * record.
 */
function listJobProcessLogs(jobDirectory: string): string[] {
  const sidecarDirectory = join(jobDirectory, JOB_FILES.jobs);
  return listDirectory(sidecarDirectory)
    .map((name) => join(sidecarDirectory, name))
    .filter((path) => path.endsWith(".log") && statSync(path, { throwIfNoEntry: false })?.size);
}
