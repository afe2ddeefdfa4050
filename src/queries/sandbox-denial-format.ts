// The browser loads this module too.
import { formatSandboxDenials } from "../model/sandbox-denial.ts";
import type { SandboxDenialView } from "./sandbox-denials.ts";

/** Returns the lines of `formatSandboxDenials`. A line for the denials of a batch names its members. */
export const formatDenialViews = (denials: SandboxDenialView[]): string[] =>
  [...Map.groupBy(denials, ({ batch }) => batch?.join(", "))].flatMap(([memberIds, group]) =>
    formatSandboxDenials(group).map((line) =>
      memberIds ? `in a run shared by ${memberIds}, any of which may be the cause, ${line}` : line,
    ),
  );

/** Returns the lines of `formatDenialViews` for each task. A batch's line is listed once, for its first task. */
export function listDenialRows(denials: (SandboxDenialView & { task: string })[]): { task: string; text: string }[] {
  const firstDenials = Map.groupBy(denials, ({ task, batch, kind, name }) => `${batch ?? task} ${kind} ${name}`)
    .values()
    .flatMap((group) => group.slice(0, 1));
  return [...Map.groupBy(firstDenials, ({ task }) => task)].flatMap(([task, group]) =>
    formatDenialViews(group).map((text) => ({ task, text })),
  );
}
