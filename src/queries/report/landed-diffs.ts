import { type CommitRange, createGitFromConfig, type Diff, type Git } from "../../git/index.ts";
import type { Project } from "../../store/project.ts";
import type { PlanReport, ProjectReport } from "./types.ts";

/** The diffs of a page share `MAX_TOTAL_BYTES` equally, up to `MAX_DIFF_BYTES` each. */
const MAX_TOTAL_BYTES = 8 * 1024 * 1024;
const MAX_DIFF_BYTES = 128 * 1024;

/** Returns the diff of each landed task by id. Omits a task whose commits are not in the repository. Uses no network. */
export async function readLandedDiffs(project: Project, report: ProjectReport): Promise<Record<string, Diff>> {
  const git = createGitFromConfig(project.repository, project.store.readConfig().config);
  const ranges: (CommitRange & { id: string })[] = [];
  for (const task of report.plans.flatMap(({ landed }) => landed)) {
    const range = await findLandedRange(git, task);
    if (range) ranges.push({ ...range, id: task.id });
  }
  const maxBytes = Math.min(MAX_DIFF_BYTES, Math.floor(MAX_TOTAL_BYTES / ranges.length));
  const diffs = await git.history.listDiffs(ranges, maxBytes);
  return Object.fromEntries(diffs.map((diff, index) => [ranges[index]?.id, diff]));
}

/** After a squash, git may prune `head_sha`. The landed commit has the same change, unless that was empty. */
async function findLandedRange({ history }: Git, task: PlanReport["landed"][number]): Promise<CommitRange | null> {
  const { id, base_sha, head_sha, merged_sha } = task;
  if (base_sha && head_sha && (await history.hasCommit(base_sha)) && (await history.hasCommit(head_sha)))
    return { fromCommit: base_sha, toCommit: head_sha };
  if (!(await history.hasCommit(merged_sha))) return null;
  const { parents, message } = await history.getCommitDetails(merged_sha);
  const [fromCommit] = parents;
  return fromCommit && message.includes(id) && (await history.hasCommit(fromCommit))
    ? { fromCommit, toCommit: merged_sha }
    : null;
}
