import type { Git } from "../git/index.ts";
import type { AttemptJob } from "../model/jobs.ts";
import type { AttemptFinished } from "../model/records.ts";
import { truncateList } from "../model/text.ts";

/** The inputs of every operation that reads or moves a task's branch. */
export interface BranchContext {
  job: AttemptJob;
  git: Git;
}

/** The inputs of the checks and rewrites that precede a push, which `reverify` also runs, without a job. */
export interface RewriteContext {
  job: Pick<AttemptJob, "task" | "title" | "attempt" | "attempt_id" | "branch" | "target" | "config" | "host_paths">;
  git: Git;
}

/** Joins the first `maxCount` of `paths` with `separator`, followed by the number of omitted paths. */
export const formatPathList = (paths: string[], maxCount = 20, separator = ", "): string =>
  truncateList(paths, maxCount).join(separator);

/** Fails an attempt with a specific `ending`, which selects the retry rule that the loop applies. */
export class AttemptError extends Error {
  constructor(
    readonly ending: AttemptFinished["ending"],
    reason: string,
  ) {
    super(reason);
  }
}
