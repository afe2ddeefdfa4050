// The messages of the commits that arc creates from a task's commits.
import { toSingleLine } from "./text.ts";

const TASK_TRAILER_KEY = "Arc-Task";
const STACK_TRAILER_KEY = "Arc-Stack";
const TRAILER_PATTERN = /^[A-Za-z][\w-]*: +\S/;
/** The Conventional Commits footer. Its key contains a space, so git does not parse it as a trailer. */
const BREAKING_CHANGE_PATTERN = /^BREAKING CHANGE: /;
/** These trailers make a paragraph a trailer block even if it has other lines. */
const WELL_KNOWN_TRAILER_PATTERN = /^(signed-off-by|co-authored-by): /i;

export interface CommitMessageParts {
  subject: string;
  paragraphs: string[];
  breakingChanges: string[];
  trailers: string[];
}

export const formatTaskSubject = (taskId: string, title: string): string => `${taskId}: ${toSingleLine(title)}`;

/** Returns the trailer that identifies the landing commit of the task `taskId`. */
export const formatTaskTrailer = (taskId: string): string => `${TASK_TRAILER_KEY}: ${taskId}`;

/** Returns the message of the commit that merges the predecessors of the task `taskId`. */
export const formatStackBaseMessage = (taskId: string): string =>
  `Merge the predecessors of ${taskId}\n\n${STACK_TRAILER_KEY}: ${taskId}`;

export const isStackBaseMessage = (message: string): boolean =>
  parseCommitMessage(message).trailers.some((trailer) => trailer.startsWith(`${STACK_TRAILER_KEY}: `));

export function parseCommitMessage(message: string): CommitMessageParts {
  const [subject = "", ...body] = message
    .replaceAll("\r\n", "\n")
    .trim()
    .split(/\n(?:[ \t]*\n)+/);
  // An indented line continues the previous entry.
  const entries = body.pop()?.split(/\n(?![ \t])/) ?? [];
  const isTrailer = (entry: string): boolean => TRAILER_PATTERN.test(entry);
  const isTrailerBlock =
    entries.every(isTrailer) ||
    entries.some((entry) => WELL_KNOWN_TRAILER_PATTERN.test(entry) || BREAKING_CHANGE_PATTERN.test(entry));
  const remainder = entries.filter((entry) => !(isTrailerBlock && isTrailer(entry))).join("\n");
  const paragraphs = [...body, remainder].flatMap((text) => text.split(/\n(?=BREAKING CHANGE: )/)).filter(Boolean);
  return {
    subject: toSingleLine(subject),
    paragraphs: paragraphs.filter((text) => !BREAKING_CHANGE_PATTERN.test(text)),
    breakingChanges: paragraphs.filter((text) => BREAKING_CHANGE_PATTERN.test(text)),
    trailers: isTrailerBlock ? entries.filter(isTrailer) : [],
  };
}

/**
 * Returns the message of a commit that replaces `commits`, oldest first: `subject`, each commit's subject and body, and
 * then their distinct footers and `addedTrailers`. Omits the commits' own `Arc-Task` trailers.
 */
export function composeSquashMessage(
  subject: string,
  commits: CommitMessageParts[],
  addedTrailers: string[] = [],
): string {
  const entries = commits.map(({ subject, paragraphs }) =>
    paragraphs.length > 0 ? `* ${[subject, ...paragraphs].join("\n\n")}\n` : `* ${subject}`,
  );
  const trailers = commits
    .flatMap((commit) => commit.trailers)
    .filter((trailer) => !trailer.toLowerCase().startsWith(`${TASK_TRAILER_KEY.toLowerCase()}:`));
  return [
    subject,
    entries.join("\n").trimEnd(),
    ...new Set(commits.flatMap((commit) => commit.breakingChanges)),
    [...new Set([...trailers, ...addedTrailers])].join("\n"),
  ]
    .filter(Boolean)
    .join("\n\n");
}

/** Returns true if `subject` starts like that of the commit that lands `taskId`, in either `integration.style`. */
export const isLandingSubject = (subject: string, taskId: string): boolean =>
  subject.startsWith(`${taskId}: `) || subject.startsWith(`Merge ${taskId}: `);
