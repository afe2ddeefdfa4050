import type { Command } from "@commander-js/extra-typings";
import { formatMebibytes } from "../../model/limits.ts";
import { escapeControlCharacters, toSingleLine } from "../../model/text.ts";
import { formatRevert } from "../../queries/revert-view.ts";
import { openCurrentProject } from "../current-project.ts";
import { JSON_OPTION } from "../shared-options.ts";
import { colorizeText, type TextFormat } from "../style.ts";
import { printJson, writeStderr, writeStdout } from "../terminal.ts";

const MAX_DIFF_BYTES = 128 * 1024 * 1024;
const FORMAT_BY_FIRST_CHARACTER: Record<string, TextFormat> = { "+": "green", "-": "red", "@": "cyan", d: "bold" };

export function registerDiffCommand(program: Command): void {
  program
    .command("diff <task>")
    .summary("a task's own change, uncommitted edits included")
    .description(
      "Prints a task's change, including uncommitted edits. When piped, the output is a patch for git apply.",
    )
    .option("--since-review", "only what the task changed after your last rework note, reject or merge")
    .option(...JSON_OPTION)
    .action(async (reference, { json, sinceReview }) => {
      const { getTaskDiff } = await import("../../queries/diff.ts");
      const taskDiff = await getTaskDiff(openCurrentProject(), reference, { maxBytes: MAX_DIFF_BYTES, sinceReview });
      const { task, reviewed_sha, conflicts, revert } = taskDiff;
      const patch = taskDiff.diff.replace(/\n$/, "");
      if (json) printJson(taskDiff);
      // Control characters are not escaped in a pipe, so that `git apply` accepts the output.
      else if (patch)
        writeStdout(process.stdout.isTTY ? escapeControlCharacters(patch).split("\n").map(colorizeDiffLine) : patch);
      else writeStderr(`radian arc: ${task} has changed nothing${reviewed_sha ? " since your review" : ""}`);
      if (revert && !json) writeStderr(`radian arc: ${task} is ${formatRevert(revert)}`);
      if (sinceReview && !reviewed_sha)
        writeStderr(`radian arc: ${task} has no review to compare with, so this is its whole change`);
      if (conflicts.length > 0)
        writeStderr(
          `radian arc: the reviewed change conflicts with its target, so it is included for ${toSingleLine(conflicts.join(", "))}`,
        );
      if (taskDiff.cut)
        writeStderr(
          `radian arc: the diff is truncated at ${formatMebibytes(MAX_DIFF_BYTES)}; for all of it: git diff ${taskDiff.base_sha} ${taskDiff.head_sha}`,
        );
    });
}

function colorizeDiffLine(line: string): string {
  const format = FORMAT_BY_FIRST_CHARACTER[line.charAt(0)];
  return format ? colorizeText(format, line) : line;
}
