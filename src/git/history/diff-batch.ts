// Computes many diffs with few processes, because starting git takes longer than a typical diff.
import type { GitContext } from "../context.ts";
import { NO_GLOBAL_ATTRIBUTES_SETTING } from "../process/invocation.ts";
import { runGit } from "../process/run-git.ts";
import { DIFF_TREE_ARGUMENTS, decodeDiff, RENAME_FLAGS } from "./diff.ts";
import type { CommitRange, Diff } from "./interface.ts";

/** A process is stopped at this much more output than one diff may have, and the next one does the remaining ranges. */
const MAX_EXTRA_OUTPUT_BYTES = 8 * 1024 * 1024;
/** The output may end within the commit id that follows the last patch. */
const MAX_OBJECT_ID_LENGTH = 64;

export async function listDiffs(context: GitContext, ranges: CommitRange[], maxBytes: number): Promise<Diff[]> {
  const diffs: Diff[] = [];
  const maxOutputBytes = maxBytes + MAX_EXTRA_OUTPUT_BYTES;
  const args = [...DIFF_TREE_ARGUMENTS, ...RENAME_FLAGS, "--patch", "--indent-heuristic", "--stdin", "--always"];
  while (diffs.length < ranges.length) {
    const { stdoutBytes } = await runGit(context, args, {
      input: ranges
        .slice(diffs.length)
        .map(({ fromCommit, toCommit }) => `${toCommit} ${fromCommit}\n`)
        .join(""),
      maxBytes: maxOutputBytes,
      settings: [NO_GLOBAL_ATTRIBUTES_SETTING],
    });
    // Each diff follows a line with its commit id. No line of a patch consists only of hexadecimal digits.
    const patches = stdoutBytes
      .toString("latin1")
      .split(/(?<=^|\n)[0-9a-f]{40,64}\n/)
      .slice(1);
    const isLastPatchIncomplete =
      stdoutBytes.length > maxOutputBytes && (patches.at(-1)?.length ?? 0) <= maxBytes + MAX_OBJECT_ID_LENGTH;
    if (isLastPatchIncomplete) patches.pop();
    if (patches.length === 0) throw new Error(`git diff-tree printed no diff for ${ranges[diffs.length]?.toCommit}`);
    for (const patch of patches) diffs.push(decodeDiff(Buffer.from(patch.slice(0, maxBytes + 1), "latin1"), maxBytes));
  }
  return diffs;
}
