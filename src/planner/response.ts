// Extracts the plan from a planner's final message, and removes the settings that only the owner may choose.
import { isDeepStrictEqual } from "node:util";
import { ArcError } from "../model/errors.ts";
import type { OutlineEntry, OutlineSettings, PlanOutline } from "../plan-import/outline.ts";

const PLANNER_SETTING_KEYS = new Set<string>(["checks", "allow_test_changes"] satisfies (keyof OutlineSettings)[]);
const FIRST_HEADING_PATTERN = /^##? /;
const OPENING_FENCE_PATTERN = /^(`{3,}|~{3,}) ?(markdown|md)?\s*$/i;

/** Returns `message` from its first heading on. If a code fence opens directly before it, returns only its content. */
export function extractPlanMarkdown(message: string): string {
  const lines = message.split(/\r?\n/);
  const startIndex = lines.findIndex((line) => FIRST_HEADING_PATTERN.test(line));
  if (startIndex < 0) return message;
  const fence = findOpeningFence(lines.slice(0, startIndex));
  const planLines = lines.slice(startIndex);
  // Models nest code blocks without lengthening the outer fence, so only the last fence closes it.
  const fenceLines = fence ? planLines.filter((line) => line.startsWith(fence)) : [];
  const isClosed = fenceLines.length % 2 === 1;
  const endIndex = isClosed ? planLines.lastIndexOf(fenceLines.at(-1) as string) : planLines.length;
  return `${planLines.slice(0, endIndex).join("\n").trimEnd()}\n`;
}

/** Returns the fence that the last non-blank line of `lines` opens, or `undefined`. */
function findOpeningFence(lines: string[]): string | undefined {
  const fence = OPENING_FENCE_PATTERN.exec(lines.findLast((line) => line.trim()) ?? "")?.[1];
  return fence && lines.filter((line) => line.startsWith(fence)).length % 2 === 1 ? fence : undefined;
}

/**
 * Resets every setting in `outline` that a planner may not choose to its value in `draftEntries`, the tasks before a
 * revision. Adds a note for each ignored value and for each task without a check. Throws unless all tasks are open.
 */
export function restrictPlannerSettings(outline: PlanOutline, draftEntries: OutlineEntry[] = []): void {
  if (outline.entries.length === 0 || outline.entries.some(({ isCompleted }) => isCompleted))
    throw new ArcError("refused", "it has no task, or marks one as done or optional", "write each task as `## Title`");
  outline.settings = undefined;
  const explicitIds = new Set(outline.entries.map(({ id }) => id));
  const unmatchedEntries = Map.groupBy(
    draftEntries.filter(({ id }) => !explicitIds.has(id)),
    ({ title }) => title,
  );
  for (const entry of outline.entries) {
    const draftEntry = entry.id
      ? draftEntries.find(({ id }) => id === entry.id)
      : unmatchedEntries.get(entry.title)?.shift();
    entry.id ??= draftEntry?.id;
    const ownerSettings = selectSettings(draftEntry, false);
    for (const [key, value] of Object.entries(selectSettings(entry, false)))
      if (!isDeepStrictEqual(value, ownerSettings[key]))
        outline.notes.push(`ignored the ${key} of "${entry.title}", because a planner cannot set it`);
    entry.settings = { ...ownerSettings, ...selectSettings(entry, true) };
    if (!entry.settings.checks?.length) outline.notes.push(`"${entry.title}" has no check`);
  }
}

const selectSettings = (entry: OutlineEntry | undefined, isPlannerSetting: boolean): Record<string, unknown> =>
  Object.fromEntries(
    Object.entries(entry?.settings ?? {}).filter(([key]) => PLANNER_SETTING_KEYS.has(key) === isPlannerSetting),
  );
