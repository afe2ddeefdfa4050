import { getAttemptPath, getJobLocation } from "../jobs/job-directory.ts";
import { readTrainSuites } from "../jobs/suite-log.ts";
import { deduplicateDenials, isSameDenial, type SandboxDenial } from "../model/sandbox-denial.ts";
import type { Task } from "../model/task.ts";
import { readSandboxDenials } from "../sandbox/denial-log.ts";
import type { Project } from "../store/project.ts";
import { isTrainJob, readTrainView } from "./train-view.ts";

export interface SandboxDenialView extends SandboxDenial {
  /** Set if the denial occurred in a run of several tasks, any of which may have caused it: their ids. */
  batch?: string[];
}

/** Returns the distinct denials of the latest attempt of `task`, and of the train's run that judged it. */
export function listSandboxDenials(project: Project, task: Task): SandboxDenialView[] {
  const job = task.gate?.job;
  return deduplicateDenials([
    ...(task.attempt > 0 ? readSandboxDenials(getAttemptPath(project, task)) : []),
    ...(job && isTrainJob(job) ? listTrainDenials(getJobLocation(project, job).dir, task.id) : []),
  ]);
}

function listTrainDenials(trainDirectory: string, taskId: string): SandboxDenialView[] {
  const allDenials = readSandboxDenials(trainDirectory);
  // A train that only tests a merge commit has one member, and logs no suite.
  if (allDenials.length === 0 || readTrainSuites(trainDirectory).length === 0) return allDenials;
  const { suites, decidingSuite } = readTrainView(trainDirectory, taskId);
  if (!decidingSuite?.tasks.includes(taskId)) return [];
  const { tasks, passed, denials } = decidingSuite;
  // The preceding members of a failed suite have passed without the task, so a new denial is the task's own.
  const otherDenials = passed ? denials : suites.flatMap((suite) => (suite.passed ? suite.denials : []));
  return denials.map((denial) =>
    tasks.length > 1 && otherDenials.some((other) => isSameDenial(other, denial))
      ? { ...denial, batch: tasks }
      : denial,
  );
}
