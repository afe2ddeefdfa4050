// A spinner on the last terminal line during long operations. It is erased afterwards, and never written to a pipe.

import type { Project } from "../store/project.ts";
import { writeStatusLine } from "./terminal.ts";

const SPINNER_FRAMES = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";
const FRAME_INTERVAL_MS = 125;
/** The label is refreshed once per this many frames. Nothing is drawn until then, so a fast command has no spinner. */
const FRAMES_PER_REFRESH = 4;

/** Runs `operation` while showing a spinner, the elapsed time and the result of `getLabel`. */
export async function withProgress<T>(getLabel: () => string, operation: () => Promise<T>): Promise<T> {
  if (!process.stdout.isTTY || !process.stderr.isTTY || process.env.TERM === "dumb") return operation();
  const startTime = Date.now();
  let frameCount = 0;
  let label = "";
  const timer = setInterval(() => {
    if (++frameCount % FRAMES_PER_REFRESH === 0) label = tryGetLabel(getLabel);
    const frame = SPINNER_FRAMES[frameCount % SPINNER_FRAMES.length];
    writeStatusLine(label && `${frame} ${formatElapsedTime(Date.now() - startTime)} ${label}`);
  }, FRAME_INTERVAL_MS);
  try {
    return await operation();
  } finally {
    clearInterval(timer);
    writeStatusLine("");
  }
}

/** Runs `operation` while showing the current activity of the tasks or plans in `references`. */
export async function withTaskProgress<T>(
  project: Project,
  references: string[],
  operation: () => Promise<T>,
): Promise<T> {
  const { formatCurrentActivity } = await import("../queries/activity.ts");
  const resolveIds = (): string[] => references.map((reference) => project.store.records.resolveId(reference));
  return withProgress(() => formatCurrentActivity(project, resolveIds()), operation);
}

/** Returns an empty string if `getLabel` throws, because the operation itself reports an unreadable store. */
function tryGetLabel(getLabel: () => string): string {
  try {
    return getLabel();
  } catch {
    return "";
  }
}

function formatElapsedTime(elapsedMs: number): string {
  const seconds = Math.floor(elapsedMs / 1000);
  return `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")}`;
}
