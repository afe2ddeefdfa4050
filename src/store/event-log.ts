import { appendFileSync } from "node:fs";
import * as z from "zod/mini";
import type { TaskTransition } from "../model/events.ts";
import { taskStatusSchema } from "../model/task-status.ts";
import { parseJson } from "../system/files.ts";
import { LineReader } from "../system/line-reader.ts";
import type { StorePaths } from "./paths.ts";

/**
 * Appends `transitions` to `events.jsonl` with the timestamp `timestamp`. The records that they describe are already
 * written, so a write error is ignored: no decision depends on this log.
 */
export function appendTransitions(paths: StorePaths, timestamp: string, transitions: TaskTransition[]): void {
  if (transitions.length === 0) return;
  try {
    appendFileSync(
      paths.eventLog,
      transitions.map((transition) => `${JSON.stringify({ at: timestamp, ...transition })}\n`).join(""),
    );
  } catch {}
}

export type LoggedTransition = Omit<TaskTransition, "from"> & { at: string };

/** Returns the logged transitions of each of `taskIds`, oldest first. Skips invalid lines, which a crash may leave. */
export function readTransitionsByTask(paths: StorePaths, taskIds: Set<string>): Map<string, LoggedTransition[]> {
  const transitionSchema = z.object({
    at: z.iso.datetime(),
    task: z.string(),
    to: z.enum(taskStatusSchema.def.options.flatMap(({ shape }) => shape.name.def.values)),
    cause: z.string(),
  });
  const transitionsByTask = new Map<string, LoggedTransition[]>();
  const reader = new LineReader(paths.eventLog);
  for (let lines = reader.readLines(); lines.length > 0; lines = reader.readLines()) {
    for (const line of lines) {
      const transition = transitionSchema.safeParse(parseJson(line)).data;
      if (transition && taskIds.has(transition.task))
        transitionsByTask.getOrInsert(transition.task, []).push(transition);
    }
  }
  return transitionsByTask;
}
