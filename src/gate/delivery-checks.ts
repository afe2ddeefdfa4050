// The delivery checks that the owner can override with `reverify --override`.
import type { DeliveryFinding } from "../model/delivery.ts";
import type { VerifyJob } from "../model/jobs.ts";
import type { GateFailure } from "../model/records.ts";
import { abbreviateSha, formatCodeBlock } from "../model/text.ts";
import type { GateContext } from "./context.ts";
import { formatInlinePaths, formatPathBlock } from "./failures.ts";
import type { TaskChange } from "./task-change.ts";

type Violation = Required<Pick<GateFailure, "reason" | "detail" | "findings">>;

const INTENTIONAL_CHANGE_ADVICE = "If the brief requires this, change nothing and say so: the owner can accept it.";

/** Returns a failure if `change` adds conflict markers or undoes a commit of main, and otherwise `null`. */
export async function findOverridableFailure(
  gate: GateContext<VerifyJob>,
  change: TaskChange,
  main_sha: string,
): Promise<GateFailure | null> {
  if (change.isOnMain || change.paths.length === 0) return null;
  const results = await Promise.all([checkConflictMarkers(gate, change), checkUndoneCommits(gate, change)]);
  const violations = results.filter((violation) => violation !== null);
  if (violations.length === 0) return null;
  return {
    cause: "delivery",
    reason: violations.map(({ reason }) => reason).join("; also "),
    detail: [...violations.map(({ detail }) => detail), INTENTIONAL_CHANGE_ADVICE].join("\n\n"),
    findings: violations.flatMap(({ findings }) => findings),
    main_sha,
  };
}

async function checkConflictMarkers(
  { job, git }: GateContext<VerifyJob>,
  { baseSha }: TaskChange,
): Promise<Violation | null> {
  const check = "conflict_markers";
  const markedPaths = await git.history.findAddedConflictMarkers(baseSha, job.head_sha);
  const paths = markedPaths.filter((path) => !isOverridden(job, { check, path }));
  if (paths.length === 0) return null;
  return {
    reason: `the task's own change adds conflict markers to ${formatInlinePaths(paths)}`,
    detail: `Resolve the conflicts in these files, and remove their marker lines:\n\n${formatPathBlock(paths)}`,
    findings: paths.map((path) => ({ check, path })),
  };
}

async function checkUndoneCommits(
  { job, git }: GateContext<VerifyJob>,
  { baseSha }: TaskChange,
): Promise<Violation | null> {
  const check = "undone_commit";
  const sinceSha = job.initial_base_sha;
  if (!sinceSha || sinceSha === baseSha || !(await git.history.hasCommit(sinceSha))) return null;
  const undoneChanges = await git.history.findUndoneChanges(sinceSha, baseSha, job.head_sha);
  const changes = undoneChanges.filter(({ path }) => !isOverridden(job, { check, path }));
  if (changes.length === 0) return null;
  const paths = changes.map(({ path }) => path);
  const commits = [...new Set(changes.map(({ commit }) => commit))];
  const subjects = new Map(
    (await git.history.listCommits(sinceSha, baseSha)).map(({ sha, subject }) => [sha, subject]),
  );
  const labels = commits.map((commit) => `${abbreviateSha(commit)} (${subjects.get(commit)})`);
  return {
    reason: `the task's own change undoes ${formatInlinePaths(labels)}, which main gained after the task began, in ${formatInlinePaths(paths)}`,
    detail: [
      "The branch restores these paths to their content from before a commit of main, as a commit after `git reset --soft` to a newer main does, or a conflict that is resolved with `git checkout --ours`:",
      formatPathBlock(paths),
      "Reapply what main changed in them in a new commit, and keep this task's own edits. To see those changes:",
      formatCodeBlock(`git diff ${sinceSha} ${baseSha} -- <path>`),
    ].join("\n\n"),
    findings: paths.map((path) => ({ check, path })),
  };
}

const isOverridden = ({ delivery_overrides = [] }: VerifyJob, { check, path }: DeliveryFinding): boolean =>
  delivery_overrides.some((override) => override.check === check && override.path === path);
