import { formatCount } from "../../../model/text.ts";
import type { TaskSummary } from "../../../queries/overview.ts";
import type { UiStore } from "../../state/ui-store.ts";
import { listUnapprovedPredecessors } from "../../state/view-model.ts";
import { createSpan } from "../../text/line.ts";
import { abbreviateIds } from "../../text/status-format.ts";
import { openConfirmation, openNotePrompt } from "../dialogs.ts";
import { getSelectedPlan, getSelectedTask, type KeyHandler, runReviewAction } from "./run-action.ts";

const MIN_DISPLAY_MS = 500;

export const handleMergeKey: KeyHandler = (store) => {
  const task = getSelectedTask(store);
  const { target, usesPullRequests } = getSelectedPlan(store);
  const predecessors = store.state.viewModel ? listUnapprovedPredecessors(store.state.viewModel, task) : [];
  const successText = usesPullRequests
    ? `approved: it lands on ${target} by pull request`
    : `approved: it takes the next train to ${target}`;
  const onSelect = (): void =>
    void runReviewAction(store, task.id, successText, (backend) => backend.mergeTasks([...predecessors, task]));
  // Skip the confirmation only if the task has been displayed for `MIN_DISPLAY_MS`, so that key repeat cannot merge the
  // whole queue.
  const wasDisplayed =
    store.state.page === "Merge" && performance.now() - store.mergeSelectionChangedAtMs > MIN_DISPLAY_MS;
  const warnings = [
    ...listMergeWarnings(task),
    ...predecessors.flatMap((predecessor) => [
      `This also approves ${abbreviateIds(predecessor.id)} "${predecessor.title}", which it is stacked on.`,
      ...listMergeWarnings(predecessor).map((warning) => `${abbreviateIds(predecessor.id)}: ${warning}`),
    ]),
  ];
  const effect = usesPullRequests
    ? `lands on ${target} through a pull request`
    : `is tested on the newest ${target}, and pushed if it passes`;
  if (wasDisplayed && warnings.length === 0) return onSelect();
  const title = `Merge ${abbreviateIds(task.id)}?`;
  const paragraphs = [`"${task.title}" ${effect}.`, ...warnings];
  // The warnings of a stack have no length limit, so they need a dialog that scrolls.
  if (predecessors.length === 0) openConfirmation(store, title, paragraphs.join("\n"), onSelect);
  else
    store.setState({
      dialog: { kind: "pager", title, lines: paragraphs.map((text) => [createSpan(text)]), onConfirm: onSelect },
    });
};

const listMergeWarnings = ({ isHeldForTestChanges, blockSummary, comments }: TaskSummary): string[] => [
  ...(isHeldForTestChanges ? [`This accepts its changes to tests: ${blockSummary}`] : []),
  ...(comments.length > 0 ? [`No worker has received your ${formatCount(comments.length, "comment")}.`] : []),
];

export const handleReworkKey: KeyHandler = (store) => {
  const { id, status, comments } = getSelectedTask(store);
  const attachments = [
    comments.length > 0 && `your ${formatCount(comments.length, "comment")}`,
    status === "review.rework_pending" && "what the task is held for",
  ].filter(Boolean);
  const isOptional = attachments.length > 0;
  const text = `What should the next worker change?${isOptional ? ` It also gets ${attachments.join(" and ")}.` : ""}`;
  openNotePrompt(store, { title: `Send ${abbreviateIds(id)} back`, text, isOptional }, (note) =>
    runReviewAction(store, id, "sent back", (backend) => backend.reworkTask(id, note)),
  );
};

export const handleRejectKey: KeyHandler = (store) => {
  const { id } = getSelectedTask(store);
  const text = "Why? It is held until you send it back, reverify or cancel it.";
  openNotePrompt(store, { title: `Reject ${abbreviateIds(id)}`, text }, (note) =>
    runReviewAction(store, id, "rejected", (backend) => backend.rejectTask(id, note)),
  );
};

export const requestReverification = (store: UiStore, id: string): void =>
  void runReviewAction(store, id, "is being verified again", (backend) => backend.reverifyTask(id));

export const handleReverifyKey: KeyHandler = (store) => requestReverification(store, getSelectedTask(store).id);
