// The `--flow` and `--model` options of `retry` and `rework`.
import type { Task } from "../../model/task.ts";
import { type TaskSettings, taskSettingsSchema } from "../../model/task-settings.ts";
import { formatDocument, hashDocument } from "../../store/documents.ts";
import type { Project } from "../../store/project.ts";
import { validateSettings } from "../../store/settings.ts";
import { assertFlowExists, omitUndefinedFields } from "../plans/add.ts";
import { readAcceptedBody } from "../plans/revise.ts";

export type WorkerOptions = Pick<TaskSettings, "flow" | "model">;

/**
 * Returns `task` with the flow and model of `options`, and the document to write in the same transaction. Returns `null`
 * if `options` sets neither. A new flow discards the model, which may belong to another agent. The owner's choice also
 * ends an escalation.
 */
export function reassignTask(
  project: Project,
  task: Task,
  options: WorkerOptions,
): { task: Task; documentText: string } | null {
  if (options.flow === undefined && options.model === undefined) return null;
  const flowName = options.flow ?? task.settings.flow;
  const model = options.model ?? (flowName === task.settings.flow ? task.settings.model : undefined);
  const settings = validateSettings(
    omitUndefinedFields({ ...task.settings, flow: flowName, model }),
    taskSettingsSchema,
    "",
    "usage",
  );
  assertFlowExists(project.store.readConfig().config, settings);
  const documentText = formatDocument(settings, readAcceptedBody(project, task));
  return { task: { ...task, settings, hash: hashDocument(documentText), is_escalated: undefined }, documentText };
}
