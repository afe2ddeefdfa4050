// Runs the owner's editor.

import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { ArcError, toArcError } from "../model/errors.ts";
import { readDocument } from "../store/documents.ts";

export const getEditorCommand = (): string => process.env.VISUAL || process.env.EDITOR || "vi";

/** As in git, the editor variable is a shell command. `args` are passed as arguments, never interpolated. */
export const buildEditorArgv = (args: string[]): [string, ...string[]] => [
  "/bin/sh",
  "-c",
  `${getEditorCommand()} "$@"`,
  "sh",
  ...args,
];

/**
 * Runs the editor on a temporary file that contains `initialText`, and passes the saved text to `acceptText`. On error
 * the file is not deleted, and the hint contains its path.
 */
export async function editTextInEditor<T>(
  fileName: string,
  initialText: string,
  acceptText: (text: string, path: string) => Promise<T>,
): Promise<T> {
  const temporaryDirectory = mkdtempSync(join(tmpdir(), "arc-edit-"));
  const path = join(temporaryDirectory, fileName);
  writeFileSync(path, initialText);
  const [program, ...args] = buildEditorArgv([path]);
  const { status } = spawnSync(program, args, { stdio: "inherit" });
  try {
    if (status !== 0)
      throw new ArcError(
        "io",
        `the editor (${getEditorCommand()}) failed, so nothing was changed`,
        "set EDITOR to an editor that waits, such as nano",
      );
    const result = await acceptText(readDocument(path) ?? "", path);
    rmSync(temporaryDirectory, { recursive: true, force: true });
    return result;
  } catch (error) {
    const { kind, message, hint } = toArcError(error);
    throw new ArcError(kind, message, `${hint ? `${hint}; ` : ""}your text is kept in ${path}`);
  }
}
