import { getAttemptPath, tryReadJobRecord } from "../../jobs/job-directory.ts";
import type { PredecessorReport } from "../../model/brief.ts";
import { isArcError } from "../../model/errors.ts";
import type { Task } from "../../model/task.ts";
import type { Project } from "../../store/project.ts";

/** Yields the final report of each task in `taskIds`. Skips one whose records are damaged or were removed by `gc`. */
export function* readPredecessorReports(project: Project, taskIds: string[]): Generator<PredecessorReport> {
  for (const id of taskIds) {
    try {
      const predecessor = project.store.records.readTask(id);
      const report = findLatestReport(project, predecessor);
      if (report) yield { id, title: predecessor.settings.title, report };
    } catch (error) {
      if (!isArcError(error)) throw error;
    }
  }
}

export function findLatestReport(project: Project, task: Task): string | null {
  for (let attemptNumber = task.attempt; attemptNumber >= 1; attemptNumber--) {
    const report = tryReadJobRecord(getAttemptPath(project, task, attemptNumber), "finished")?.report?.trim();
    if (report) return report;
  }
  return null;
}
