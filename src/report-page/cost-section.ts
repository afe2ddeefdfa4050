import { formatUsd } from "../model/budget.ts";
import type { CostByPurpose } from "../queries/report/costs.ts";
import {
  COST_PURPOSES,
  formatCost,
  formatShortCost,
  formatUnknownCostCause,
  formatWorkerName,
  PURPOSE_LABELS,
} from "../queries/report/format.ts";
import type { ProjectReport } from "../queries/report/types.ts";
import { type BarRow, createBarChart } from "./charts.ts";
import { abbreviateId, type Child, createCard, createElement, createNote } from "./elements.ts";
import type { PageTask } from "./page-model.ts";

const MAX_TASK_ROWS = 12;

export function renderCosts(tasks: PageTask[], report: ProjectReport): Child[] {
  const { known_cost_usd, cost_by_purpose, cost_by_worker, cost_estimated } = report;
  const unknownCostNotes = cost_by_worker
    .filter(({ cost_usd }) => cost_usd === null)
    .map((worker) => createNote(`${formatWorkerName(worker)}: ${formatUnknownCostCause(worker)}.`));
  if (known_cost_usd === 0) return [createNote("No worker reported a cost."), ...unknownCostNotes];
  const costliestTasks = tasks
    .filter((task) => task.known_cost_usd > 0)
    .sort((a, b) => b.known_cost_usd - a.known_cost_usd);
  const taskRows = costliestTasks.slice(0, MAX_TASK_ROWS).map((task) => ({
    label: `${abbreviateId(task.id)}  ${task.title}`,
    taskId: task.id,
    valueLabel: formatShortCost(task),
    segments: listSegments(task.cost_by_purpose),
  }));
  const purposeRows = listSegments(cost_by_purpose).map((segment) => ({
    label: PURPOSE_LABELS[segment.colorName],
    valueLabel: formatUsd(segment.value, report.estimated_purposes.includes(segment.colorName)),
    segments: [segment],
  }));
  const workerRows = cost_by_worker.map(
    (worker): BarRow => ({
      label: formatWorkerName(worker),
      valueLabel: formatShortCost(worker),
      segments: [{ colorName: "muted", value: worker.known_cost_usd }],
    }),
  );
  return [
    createElement(
      "div.columns",
      createElement(
        "div.list",
        createCard("By purpose", createBarChart(purposeRows)),
        workerRows.length > 0 && createCard("By agent", createBarChart(workerRows)),
      ),
      taskRows.length > 0 &&
        createCard(
          "By task",
          createBarChart(taskRows),
          costliestTasks.length > MAX_TASK_ROWS &&
            createNote(`The ${MAX_TASK_ROWS} highest of ${costliestTasks.length}.`),
        ),
    ),
    createNote(
      `Total: ${formatCost(report)}.${cost_estimated ? " ~ marks a cost that was computed from token counts." : ""}`,
    ),
    ...unknownCostNotes,
  ];
}

const listSegments = (costs: CostByPurpose): { colorName: keyof CostByPurpose; value: number }[] =>
  COST_PURPOSES.filter((purpose) => costs[purpose] > 0).map((purpose) => ({
    colorName: purpose,
    value: costs[purpose],
  }));
