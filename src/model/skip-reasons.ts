import { type Backlog, getPlan } from "./backlog.ts";
import { hasFlow } from "./flow.ts";
import type { Task } from "./task.ts";
import { getFlowName } from "./task.ts";

export type TaskSkipReason =
  { kind: "plan_cancelled" } | { kind: "edited_externally"; id: string } | { kind: "flow_missing"; flow: string };

/** Returns what prevents `task` from being claimed, verified or merged in any state. */
export function getSkipReason(backlog: Backlog, task: Task): TaskSkipReason | null {
  if (getPlan(backlog, task).status === "cancelled") return { kind: "plan_cancelled" };
  const editedId = [task.id, task.plan].find((id) => backlog.externallyEditedIds.has(id));
  if (editedId) return { kind: "edited_externally", id: editedId };
  const flowName = getFlowName(task);
  return flowName === null || hasFlow(backlog.config, flowName) ? null : { kind: "flow_missing", flow: flowName };
}
