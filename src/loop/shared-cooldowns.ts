import { findSharedCooldown, hasSharedCooldowns } from "../agents/cooldowns.ts";
import type { Backlog } from "../model/backlog.ts";
import { resolveWorkerProgram } from "../model/flow.ts";
import type { RetryDelay } from "../model/retry-delay.ts";
import { isTaskOpen } from "../model/task.ts";
import { formatWorkerId, listCandidateWorkers } from "../model/workers.ts";

/**
 * Returns the user's shared cooldowns of the workers that open tasks may use, by worker id. Returns none for a fleet,
 * whose runners have their own credentials.
 */
export function readSharedCooldowns({ config, tasks, now }: Backlog): Map<string, RetryDelay> {
  if (config.fleet.url || !hasSharedCooldowns(now)) return new Map();
  const workers = [...tasks.values()].filter(isTaskOpen).flatMap((task) => listCandidateWorkers(config, task));
  const workersById = new Map(workers.map((worker) => [formatWorkerId(worker), worker]));
  return new Map(
    workersById.entries().flatMap(([workerId, worker]) => {
      const delay = findSharedCooldown(resolveWorkerProgram(config, worker), now);
      return delay ? [[workerId, delay] as const] : [];
    }),
  );
}
