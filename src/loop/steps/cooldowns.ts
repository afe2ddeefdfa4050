import { addCooldown, formatWorkerId, indexCooldowns, listCandidateWorkers } from "../../model/workers.ts";
import type { DecisionBuilder } from "../decision-builder.ts";

/**
 * Copies each shared cooldown to the record of the first task that it affects, unless the store has one that lasts as
 * long. The scheduling rules, and therefore `list` in any environment, then depend only on the store. Returns `false` if
 * there is no shared cooldown.
 */
export function importSharedCooldowns(builder: DecisionBuilder): boolean {
  const { snapshot } = builder;
  if (!snapshot.sharedCooldowns?.size) return false;
  const index = indexCooldowns(snapshot);
  for (let task of builder.listEligibleTasks("todo.ready", "todo.retry_wait")) {
    for (const worker of listCandidateWorkers(snapshot.config, task)) {
      const workerId = formatWorkerId(worker);
      const delay = snapshot.sharedCooldowns.get(workerId);
      if (!delay || delay.until <= (index.get(workerId)?.delay.until ?? "")) continue;
      task = builder.putTask(addCooldown(task, { worker, delay }) as typeof task);
      index.set(workerId, { task, delay });
    }
  }
  return true;
}
