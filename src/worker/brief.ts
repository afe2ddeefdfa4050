import { getKeyCommands, resolveFlow } from "../model/flow.ts";
import type { AttemptJob } from "../model/jobs.ts";
import { abbreviateSha, formatCodeBlock } from "../model/text.ts";
import { formatPathList } from "../task-branch/context.ts";
import type { AttemptContext } from "./context.ts";
import type { MergeConflict, PreparedWorktree } from "./prepare.ts";

const MAX_REPORT_CHARACTERS = 8000;
const MAX_LIST_ENTRIES = 200;
const NEW_SESSION_NOTE =
  "The earlier session could not continue, and may have made further changes. Check `git status` and `git log` first.";
const CONTINUATION_NOTE =
  "That attempt did not fail: it was paused for the last answer or message below. Act on that, and continue the task " +
  "from where it stopped. Where a message contradicts the task's text, the message takes precedence.";

/**
 * Returns the worker's stdin: the conflict section, the hand-off, `job.brief`, the gate's commands and
 * `job.worker_instructions`.
 */
export async function composeAttemptBrief(
  attempt: AttemptContext,
  preparedWorktree: PreparedWorktree,
  setupNotes: string[],
): Promise<string> {
  const { job } = attempt;
  const notes = [...preparedWorktree.notes, ...setupNotes, ...(job.is_continuation ? [CONTINUATION_NOTE] : [])];
  // The session of a continuation may be missing: the agent or the machine changed, or it was stopped while starting.
  const needsHandOff = job.attempt > 1 && (!job.session.resume || job.is_continuation);
  const sections = [
    preparedWorktree.conflict && formatConflictSection(preparedWorktree.conflict),
    needsHandOff ? await composeHandOffSection(attempt, preparedWorktree, notes) : formatWorktreeSection(notes),
    job.brief,
    formatGateSection(job),
    job.worker_instructions,
  ];
  return `${joinParagraphs(sections.map((section) => section?.trimEnd()))}\n`;
}

/** Lists the commands that will judge the attempt. Returns an empty string if there are none. */
function formatGateSection({ config, flow, checks = [] }: AttemptJob): string {
  const { profile } = resolveFlow(config, flow);
  const commands = new Set([
    ...(profile.stages.includes("commands") ? profile.commands : []),
    ...getKeyCommands(profile),
  ]);
  const formatCommands = (introduction: string, lines: string[]): string[] =>
    lines.length > 0 ? [introduction, formatCodeBlock(lines.join("\n"))] : [];
  const paragraphs = [
    ...formatCommands("These commands must pass on your commits merged with main:", [...commands]),
    ...formatCommands("These acceptance checks of the task must pass:", checks),
  ];
  return paragraphs.length > 0 ? joinParagraphs(["## How the work is verified", ...paragraphs]) : "";
}

/** Returns the brief for a built-in agent that cannot resume `job.session`, or `undefined` if the session is new. */
export async function composeNewSessionBrief(
  attempt: AttemptContext,
  preparedWorktree: PreparedWorktree,
  setupNotes: string[],
): Promise<string | undefined> {
  const { job } = attempt;
  if (!job.session.resume) return undefined;
  const newSessionJob = { ...job, session: { ...job.session, resume: false } };
  return composeAttemptBrief({ ...attempt, job: newSessionJob }, preparedWorktree, [...setupNotes, NEW_SESSION_NOTE]);
}

function formatConflictSection({ sourceName, paths }: MergeConflict): string {
  const mergeState = `The worktree is in the middle of a merge of ${sourceName} into this task's branch.`;
  return joinParagraphs([
    `## A conflict with ${sourceName}`,
    paths.length > 0 ? `${mergeState} These paths conflict:` : `${mergeState} No path is still marked as conflicted.`,
    paths.length > 0 ? formatCodeBlock(formatPathList(paths, MAX_LIST_ENTRIES, "\n")) : null,
    "Resolve the conflicts, preserving the intent of both sides, and commit the merge before any other work. " +
      "Do not abort it, and do not rebase. A binary or encrypted file has no conflict markers, and contains only this " +
      "branch's version: `git diff HEAD...MERGE_HEAD -- <path>` shows the other.",
  ]);
}

async function composeHandOffSection(
  { job, git }: AttemptContext,
  { baseSha, tipSha }: PreparedWorktree,
  notes: string[],
): Promise<string> {
  const [commits, diffStat] = await Promise.all([
    git.history.listCommits(baseSha, tipSha, MAX_LIST_ENTRIES + 1),
    git.history.getDiffStat(baseSha, tipSha),
  ]);
  const logLines = commits.slice(0, MAX_LIST_ENTRIES).map(({ sha, subject }) => `${abbreviateSha(sha)} ${subject}`);
  if (commits.length > MAX_LIST_ENTRIES) logLines.push("(and older ones)");
  const statLines = diffStat.trimEnd().split("\n");
  if (statLines.length > MAX_LIST_ENTRIES + 2) {
    statLines.splice(MAX_LIST_ENTRIES, statLines.length - MAX_LIST_ENTRIES - 1, " ...");
  }
  return joinParagraphs([
    "## Where the previous attempt left off",
    ...formatPreviousReport(job.previous),
    ...(logLines.length > 0
      ? ["The task's own commits:", formatCodeBlock(logLines.join("\n"))]
      : ["The task has no commits yet."]),
    ...(diffStat.trim() ? ["The task's own change:", formatCodeBlock(statLines.join("\n"))] : []),
    ...notes,
    `The full history is on the branch ${job.branch}. Read the files rather than assume what they contain.`,
  ]);
}

function formatPreviousReport(previousAttempt: AttemptJob["previous"]): string[] {
  if (!previousAttempt) return ["No earlier attempt ran a worker, so there is no report."];
  const { attempt_id, report } = previousAttempt;
  if (!report?.trim()) return [`Attempt ${attempt_id} left no final report.`];
  // A code point is at most two UTF-16 code units, so the first slice only bounds the size of the array.
  const excerpt = [...report.slice(0, 2 * MAX_REPORT_CHARACTERS)].slice(0, MAX_REPORT_CHARACTERS).join("");
  const truncationNotes = excerpt.length < report.length ? ["(The report was cut at 8,000 characters.)"] : [];
  return [`The final report of attempt ${attempt_id}:`, formatCodeBlock(excerpt), ...truncationNotes];
}

/** Formats `notes` for a brief without a hand-off. A resumed session has no record of later changes to the worktree. */
const formatWorktreeSection = (notes: string[]): string | null =>
  notes.length > 0 ? joinParagraphs(["## The state of the worktree", ...notes]) : null;

const joinParagraphs = (paragraphs: (string | null | undefined)[]): string => paragraphs.filter(Boolean).join("\n\n");
