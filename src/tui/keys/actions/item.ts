// Handlers of the keys that apply to either a plan or a task.

import { createSpan } from "../../text/line.ts";
import { abbreviateIds, getTaskState } from "../../text/status-format.ts";
import { openConfirmation } from "../dialogs.ts";
import {
  callItemMethod,
  formatActionResult,
  getSelectedItem,
  getSelectedPlan,
  getSelectedTask,
  type KeyHandler,
} from "./run-action.ts";

export const handleConfirmKey: KeyHandler = (store) => {
  const plan = getSelectedPlan(store);
  const { id } = plan.state === "draft" ? plan : getSelectedItem(store);
  const successText = plan.auto === "off" ? "confirmed; press a to let the loop start on it" : "confirmed";
  const onConfirm = (): void => callItemMethod(store, id, "confirmItem", successText);
  void store.runAction(`working on ${abbreviateIds(id)}`, async (backend) => {
    const previewLines = await backend.previewConfirmation(id);
    if (previewLines.length === 0)
      return backend.confirmItem(id).then(() => formatActionResult(store, id, successText));
    const title = `Confirm ${abbreviateIds(id)} with these checks and permissions?`;
    const lines = [
      [createSpan("They decide what the gate runs and allows.", "yellow")],
      [],
      ...previewLines.map((line) => [createSpan(line)]),
    ];
    store.setState({ dialog: { kind: "pager", title, lines, onConfirm } });
    return "";
  });
};

export const handleAdoptKey: KeyHandler = (store) =>
  callItemMethod(
    store,
    (getSelectedTask(store)?.isChangedExternally ? getSelectedTask(store) : getSelectedPlan(store)).id,
    "adoptItem",
    "adopted",
  );

export const handleResetBudgetKey: KeyHandler = (store) => {
  const nextCommand = getSelectedTask(store)?.nextCommand;
  const { id } = nextCommand?.verb === "reset-budget" ? nextCommand : getSelectedItem(store);
  openConfirmation(
    store,
    `Reset the budget of ${abbreviateIds(id)}?`,
    "It may then spend its max_cost_usd again.",
    () => callItemMethod(store, id, "resetBudget", "has its budget again"),
  );
};

export const handleCancelKey: KeyHandler = (store) => {
  const { id, title } = getSelectedItem(store);
  const task = getSelectedTask(store);
  const taskEffect = task && getTaskState(task) === "doing" ? "ends, and its worker is stopped" : "will not land";
  const effectDescription = task ? taskEffect : "ends permanently, with all its open tasks";
  openConfirmation(
    store,
    `Cancel ${abbreviateIds(id)}?`,
    `"${title}" ${effectDescription}. Commits and uncommitted edits are kept.`,
    () => callItemMethod(store, id, "cancelItem", "cancelled"),
  );
};
