import { ArcError } from "../../model/errors.ts";
import type { Project } from "../../store/project.ts";
import { openCurrentProject } from "../current-project.ts";

export const isInteractiveTerminal = (): boolean =>
  !!process.stdin.isTTY && !!process.stdout.isTTY && process.env.TERM !== "dumb";

export const openTui = async (project: Project): Promise<void> => (await import("../../tui/main.tsx")).main(project);

/** Handles `radian arc` with no arguments. */
export async function handleTuiCommand(): Promise<void> {
  if (!isInteractiveTerminal())
    throw new ArcError("usage", "the TUI needs a terminal", "radian arc list, or radian arc --help");
  await openTui(openCurrentProject());
}
