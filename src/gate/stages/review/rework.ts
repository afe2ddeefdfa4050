// For a review after a rework: computes the rework's diff, and determines which findings may still block.
import { posix } from "node:path";
import type { VerifyJob } from "../../../model/jobs.ts";
import type { ReviewFinding } from "../../../model/records.ts";
import type { MergeCandidate } from "../../candidate.ts";
import type { GateContext } from "../../context.ts";
import type { ReviewResponse } from "./response.ts";

const MAX_HUNK_BYTES = 4 * 2 ** 20;

interface Hunk {
  oldStart: number;
  oldCount: number;
  newStart: number;
  newCount: number;
}

export interface ReworkDiff {
  /**
   * The previously reviewed head merged with the current main, so that new commits of main are excluded from the diff.
   */
  baseCommit: string;
  /** The hunks of each changed file. `null` means that every line counts as changed. */
  files: Map<string, Hunk[] | null>;
}

/** Returns `null` for a first review, or if the previously reviewed head is missing or unrelated to main. */
export async function findReworkDiff(
  { job, git }: GateContext<VerifyJob>,
  { mainSha, commit }: MergeCandidate,
): Promise<ReworkDiff | null> {
  const previousHeadSha = job.earlier_review?.head_sha;
  if (
    !previousHeadSha ||
    !(await git.history.hasCommit(previousHeadSha)) ||
    !(await git.history.findMergeBase(mainSha, previousHeadSha))
  )
    return null;
  const merge = await git.history.mergeTrees(mainSha, previousHeadSha);
  const baseCommit = merge.clean
    ? await git.history.createCommit({
        tree: merge.tree,
        parents: [mainSha],
        message: "Before the rework",
        temporary: true,
      })
    : previousHeadSha;
  const [changes, diff] = await Promise.all([
    git.history.listChangedPaths(baseCommit, commit),
    git.history.getDiff(baseCommit, commit, { context: 0, maxBytes: MAX_HUNK_BYTES }),
  ]);
  const hunksByPath = parseHunksByPath(diff);
  return {
    baseCommit,
    files: new Map(changes.map(({ path, kind }) => [path, (kind === "modified" && hunksByPath.get(path)) || null])),
  };
}

/**
 * Moves a blocking finding to `suggestions` if it is not `critical`, is not in `previousFindings`, and is outside the
 * changed lines.
 */
export function demoteFindingsOutsideRework(
  response: ReviewResponse,
  previousFindings: ReviewFinding[],
  { files }: Pick<ReworkDiff, "files">,
): ReviewResponse {
  const findHunks = (file: string): Hunk[] | null => {
    const changedFile = [...files].find(([path]) => isSameFile(path, file));
    return changedFile ? changedFile[1] : [];
  };
  const mayBlock = ({ text, level, file, line }: ReviewFinding): boolean => {
    if (level === "critical" || file === undefined) return true;
    const hunks = findHunks(file);
    if (hunks === null || hunks.some((hunk) => line === undefined || isLineInHunk(hunk, line))) return true;
    // The reviewer may rephrase a finding, so one at the location of a previous finding is treated as the same finding.
    const isAtSameLocation = (previousFinding: ReviewFinding): boolean =>
      previousFinding.file !== undefined &&
      isSameFile(previousFinding.file, file) &&
      (previousFinding.line === undefined ||
        line === undefined ||
        [previousFinding.line, mapLineNumber(previousFinding.line, hunks)].includes(line));
    return previousFindings.some(
      (previousFinding) =>
        normalizeText(text).includes(normalizeText(previousFinding.text)) || isAtSameLocation(previousFinding),
    );
  };
  const blockingFindings = response.blocking.filter(mayBlock);
  const demotedFindings = response.blocking.filter((finding) => !blockingFindings.includes(finding));
  return { ...response, blocking: blockingFindings, suggestions: [...response.suggestions, ...demotedFindings] };
}

/** Parses a unified diff. Omits binary files, files with a quoted name, and the last file if `truncated` is true. */
function parseHunksByPath({ text, truncated }: { text: string; truncated: boolean }): Map<string, Hunk[]> {
  const files = new Map<string, Hunk[]>();
  for (const section of text.split("\ndiff --git ").slice(0, truncated ? -1 : undefined)) {
    const path = /\n\+\+\+ b\/([^\t\n]+)/.exec(section)?.[1];
    const hunks = [...section.matchAll(/\n@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@/g)].map((match) => ({
      oldStart: Number(match[1]),
      oldCount: Number(match[2] ?? 1),
      newStart: Number(match[3]),
      newCount: Number(match[4] ?? 1),
    }));
    if (path) files.set(path, hunks);
  }
  return files;
}

/** Returns true if `lineNumber` is in the hunk. A pure deletion includes the lines before and after it. */
const isLineInHunk = ({ newStart, newCount }: Hunk, lineNumber: number): boolean =>
  lineNumber >= newStart && lineNumber < newStart + (newCount || 2);

/** Maps the old number of an unchanged `lineNumber` to its number after `hunks` are applied. */
const mapLineNumber = (lineNumber: number, hunks: Hunk[]): number =>
  hunks.reduce(
    (mappedLine, { oldStart, oldCount, newCount }) =>
      oldStart < lineNumber ? mappedLine + newCount - oldCount : mappedLine,
    lineNumber,
  );

/**
 * Compares by path suffix, because a reviewer may report an absolute path, a base name or a path with a diff prefix.
 */
function isSameFile(a: string, b: string): boolean {
  const [pathA, pathB] = [posix.join("/", a), posix.join("/", b)];
  return pathA.endsWith(pathB) || pathB.endsWith(pathA);
}

const normalizeText = (text: string): string => text.toLowerCase().replace(/\s+/g, " ");
