import { existsSync } from "node:fs";
import { join } from "node:path";
import { ArcError } from "../../model/errors.ts";
import type { DiffLocation } from "../../model/owner-review.ts";
import type { Project } from "../../store/project.ts";
import { buildEditorArgv, getEditorCommand } from "../editor.ts";
import { runTaskShell, type ShellResult } from "./shell.ts";

type FileLocation = Pick<DiffLocation, "path" | "line_number">;

/** These match an editor command whose program accepts `+LINE FILE`, or `--goto FILE:LINE`. */
const PLUS_LINE_EDITOR_PATTERN = /(^|[\s/])([gmn]?vim?|nano|emacs(client)?|micro|kak|hx|joe)(\s|$)/;
const GOTO_EDITOR_PATTERN = /(^|[\s/])(code(-insiders)?|codium|cursor)(\s|$)/;

/**
 * Opens a checkout of the task's work in the owner's editor, at `location` if that file exists. Commits the saved edits,
 * which then go where the commits of `shell` go.
 */
export async function openTaskInEditor(
  project: Project,
  reference: string,
  location: FileLocation | null,
  onNotice: (text: string) => void,
): Promise<ShellResult> {
  const editorCommand = getEditorCommand();
  const buildArgv = (checkoutPath: string): string[] =>
    buildEditorArgv(
      location && existsSync(join(checkoutPath, location.path)) ? listFileArguments(editorCommand, location) : ["."],
    );
  const result = await runTaskShell(project, reference, { buildArgv, onNotice, commitMessage: "Apply review edits" });
  if (result.exitCode === 0) return result;
  throw new ArcError(
    "io",
    `the editor (${editorCommand}) exited with ${result.exitCode}${result.changeNotice ? `. ${result.changeNotice}` : ""}`,
    "set EDITOR to an editor that waits, such as nano",
  );
}

/**
 * Returns the arguments with which `editorCommand` opens the file `path`, at `line_number` if it is known to support
 * that.
 */
export function listFileArguments(editorCommand: string, { path, line_number }: FileLocation): string[] {
  // A worker chooses the file names. The prefix keeps an editor from reading one as an option or a `+` command.
  const relativePath = `./${path}`;
  const lineNumber = Math.max(1, line_number);
  if (GOTO_EDITOR_PATTERN.test(editorCommand)) return [".", "--goto", `${relativePath}:${lineNumber}`];
  return PLUS_LINE_EDITOR_PATTERN.test(editorCommand) ? [`+${lineNumber}`, relativePath] : [relativePath];
}
