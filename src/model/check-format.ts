import type { Task } from "./task.ts";
import { escapeControlCharacters } from "./text.ts";

export const INEFFECTIVE_CHECK_NOTE = "already passes on main, so it proves nothing";

/**
 * Returns the lines that show the owner each of a task's `checks`. The commands are never truncated,
 * and a continuation line is marked, so that it cannot be mistaken for arc's own output.
 */
export const formatCheckLines = ({ checks = [] }: Pick<Task["settings"], "checks">): string[] =>
  checks.flatMap((checkCommand) =>
    escapeControlCharacters(checkCommand)
      .split("\n")
      .map((line, lineIndex) => `  ${lineIndex === 0 ? "check:" : "     >"} ${line}`),
  );
