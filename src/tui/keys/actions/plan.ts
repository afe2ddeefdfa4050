// Handlers of the keys that set a plan's options and open its pull request.

import { AUTO_LEVELS, PRIORITIES } from "../../../model/plan.ts";
import { abbreviateIds } from "../../text/status-format.ts";
import { openConfirmation, openMenu } from "../dialogs.ts";
import { getSelectedPlan, type KeyHandler, runItemAction } from "./run-action.ts";

const AUTO_LEVEL_DESCRIPTIONS = {
  off: "start nothing (pause)",
  run: "start and verify",
  merge: "start, verify and land",
};

export const handleAutoKey: KeyHandler = (store) => {
  const plan = getSelectedPlan(store);
  const choices = AUTO_LEVELS.map((level) => ({
    key: level.charAt(0),
    label: `${level.padEnd(6)} ${AUTO_LEVEL_DESCRIPTIONS[level]}`,
    onSelect: () =>
      runItemAction(store, plan.id, `is at auto ${level}`, (backend) => backend.setAutoLevel(plan.id, level)),
  }));
  openMenu(store, `Auto level of ${abbreviateIds(plan.id)}`, "", choices, AUTO_LEVELS.indexOf(plan.auto));
};

export const handlePriorityKey: KeyHandler = (store) => {
  const plan = getSelectedPlan(store);
  const choices = PRIORITIES.map((level) => ({
    key: level.charAt(1),
    label: level,
    onSelect: () => runItemAction(store, plan.id, `is at ${level}`, (backend) => backend.setPriority(plan.id, level)),
  }));
  openMenu(
    store,
    `Priority of ${abbreviateIds(plan.id)}`,
    "P0 gets a free slot first.",
    choices,
    PRIORITIES.indexOf(plan.priority),
  );
};

export const handlePullRequestKey: KeyHandler = (store) => {
  const { id, target, pull_request } = getSelectedPlan(store);
  openConfirmation(
    store,
    pull_request?.state === "open"
      ? `Update pull request #${pull_request.number} of ${abbreviateIds(id)}?`
      : `Create a pull request for ${abbreviateIds(id)}?`,
    `It proposes the branch ${target} for the main branch.`,
    () => {
      void store.runAction("opening the pull request", async (backend) => (await backend.openPullRequest(id)).url);
    },
  );
};
