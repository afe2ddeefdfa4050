import type { Task } from "../../model/task.ts";

export interface ConflictingPath {
  path: string;
  conflict_count: number;
  tasks: string[];
}

/** Returns the paths in which `tasks` conflicted with their target branch, most frequent first. */
export function listConflictingPaths(tasks: Task[]): ConflictingPath[] {
  const conflicts = tasks.flatMap((task) => (task.conflicts ?? []).flat().map((path) => ({ path, id: task.id })));
  return Array.from(
    Map.groupBy(conflicts, ({ path }) => path),
    ([path, group]) => ({ path, conflict_count: group.length, tasks: [...new Set(group.map(({ id }) => id))] }),
  ).sort((a, b) => b.conflict_count - a.conflict_count);
}
