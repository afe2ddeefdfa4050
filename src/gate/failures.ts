// Constructors for each kind of GateFailure, with the text that the owner and the next worker read.

import { join } from "node:path";
import type { ControlFileTampering } from "../checkouts/index.ts";
import type { CommandRun } from "../model/command-run.ts";
import { STACK_CONFLICT_REASON } from "../model/dependencies.ts";
import type { Submission } from "../model/jobs.ts";
import { appendOutputSummary, OUTPUT_SUMMARY_BYTES, summarizeOutput } from "../model/output-summary.ts";
import type { GateFailure, ReviewFinding } from "../model/records.ts";
import type { StageVerdict } from "../model/stages.ts";
import { abbreviateSha, formatCodeBlock, formatCount, sanitizeProgramOutput, toSingleLine } from "../model/text.ts";
import { readTail } from "../system/files.ts";

const LOG_TAIL_BYTES = 8000;
const MAX_EXCERPT_LENGTH = 200;
const MAX_LISTED_PATHS = 200;
/** Describes the only kind of conflict for which git reports no path. */
const DIRECTORY_RENAME_CONFLICT = "a directory that was renamed or split";

export const createRewoundFailure = ({ base_sha }: Submission, main_sha: string): GateFailure => ({
  cause: "rewound",
  reason: `main no longer has ${abbreviateSha(base_sha)}, which the task builds on`,
  detail:
    `Main was rewound or rewritten, and no longer has commit ${base_sha}. Merging this branch would reintroduce ` +
    `the removed commits. Apply only the task's own commits on top of ${main_sha}.`,
  main_sha,
});

export const createEmptyChangeFailure = (main_sha: string): GateFailure => ({
  cause: "empty",
  reason: "the task's own change is empty, and allow_noop is not set",
  detail: "The branch changes no file. Make the change that the brief asks for, and commit it.",
  main_sha,
});

export const createStorePathFailure = (paths: string[], main_sha: string): GateFailure => ({
  cause: "delivery",
  reason: `the task's own change touches .radian/arc/: ${formatInlinePaths(paths)}`,
  detail: `A task may not change files under \`.radian/arc/\`. Remove these changes from the branch:\n\n${formatPathBlock(paths)}`,
  main_sha,
});

export const createConflictFailure = (paths: string[], main_sha: string): GateFailure => ({
  cause: "conflict",
  reason: `conflict with main in ${formatInlinePaths(paths) || DIRECTORY_RENAME_CONFLICT}`,
  detail: `The branch conflicts with main (${abbreviateSha(main_sha)}) in:\n\n${paths.length > 0 ? formatPathBlock(paths) : DIRECTORY_RENAME_CONFLICT}`,
  paths: paths.slice(0, MAX_LISTED_PATHS),
  main_sha,
});

export const createStackConflictFailure = (main_sha: string): GateFailure => ({
  cause: "stack_conflict",
  reason: STACK_CONFLICT_REASON,
  detail: "",
  main_sha,
});

export function createControlFilesFailure({ reason, displaced }: ControlFileTampering, main_sha: string): GateFailure {
  const backupNote = displaced ? `; the modified files are saved in ${displaced}` : "";
  return {
    cause: "control_files",
    reason: toSingleLine(`${reason}${backupNote}`),
    detail: `${reason}${backupNote}`,
    main_sha,
  };
}

/** Includes the last `LOG_TAIL_BYTES` of `log`, which is relative to `jobDirectory`. */
export function createCommandFailure(
  jobDirectory: string,
  { line, ending, log, is_setup }: CommandRun,
  main_sha: string,
): GateFailure {
  const logTail = sanitizeProgramOutput(readTail(join(jobDirectory, log), LOG_TAIL_BYTES));
  const output = logTail.trim() ? `The end of its log:\n\n${formatCodeBlock(logTail)}` : "It printed nothing.";
  const summary = summarizeOutput(readTail(join(jobDirectory, log), OUTPUT_SUMMARY_BYTES));
  const reason = formatCommandExit({ line, ending });
  return {
    cause: "commands",
    ...(is_setup ? { reason: appendOutputSummary(reason, summary) } : { reason, output_summary: summary || undefined }),
    detail: `With the branch merged into ${abbreviateSha(main_sha)}, this command ${ending}:\n\n${formatCodeBlock(line)}\n\n${output}`,
    main_sha,
  };
}

export const formatCommandExit = ({ line, ending }: Pick<CommandRun, "line" | "ending">): string =>
  `\`${toSingleLine(line, MAX_EXCERPT_LENGTH)}\` ${ending}`;

/** A failed acceptance check has the cause `commands`, so that it is reworked and reverified in the same way. */
export function createCheckFailure(jobDirectory: string, run: CommandRun, main_sha: string): GateFailure {
  const failure = createCommandFailure(jobDirectory, run, main_sha);
  return { ...failure, reason: `the acceptance check ${failure.reason}` };
}

/** Converts a command failure that occurs on main without the task's change to a `red_main` failure. */
export const createBrokenMainFailure = ({ reason, detail, output_summary, main_sha }: GateFailure): GateFailure => ({
  cause: "red_main",
  reason: `main (${abbreviateSha(main_sha)}) fails by itself: ${appendOutputSummary(reason, output_summary)}`,
  detail: `The commands fail on main alone too, so the task did not cause the failure.\n\n${detail}`,
  main_sha,
});

export function createReviewFailure(
  { unusable, summary, blocking }: Pick<StageVerdict<"review">, "unusable" | "summary" | "blocking">,
  main_sha: string,
): GateFailure {
  if (unusable) return { cause: "review_unusable", reason: toSingleLine(summary), detail: summary, main_sha };
  const firstFindingText = toSingleLine(blocking[0]?.text ?? summary, MAX_EXCERPT_LENGTH);
  return {
    cause: "review",
    reason: `the review has ${formatCount(blocking.length, "blocking item")}: ${firstFindingText}`,
    detail: [summary, "The review blocks on:", formatFindingList(blocking)].filter(Boolean).join("\n\n"),
    main_sha,
  };
}

/** Formats `findings` as a Markdown list. */
export function formatFindingList(findings: ReviewFinding[]): string {
  const formatFinding = ({ text, level, file, line }: ReviewFinding): string => {
    const location = file && `${file}${line === undefined ? "" : `:${line}`}:`;
    return ["-", level && `[${level}]`, location, text.replaceAll("\n", "\n  ")].filter(Boolean).join(" ");
  };
  return findings.map(formatFinding).join("\n");
}

export const formatInlinePaths = (paths: string[]): string =>
  toSingleLine(paths.slice(0, MAX_LISTED_PATHS).join(", "), MAX_EXCERPT_LENGTH);

export function formatPathBlock(paths: string[]): string {
  const omissionNote = paths.length > MAX_LISTED_PATHS ? `\n\nand ${paths.length - MAX_LISTED_PATHS} more.` : "";
  return `${formatCodeBlock(paths.slice(0, MAX_LISTED_PATHS).join("\n"))}${omissionNote}`;
}
