import { toSingleLine } from "../../../model/text.ts";
import { abbreviateIds } from "../../text/status-format.ts";
import { openMenu, openNotePrompt } from "../dialogs.ts";
import { callItemMethod, getSelectedTask, type KeyHandler, runItemAction, runReviewAction } from "./run-action.ts";

const MAX_ID_LIST_LENGTH = 200;

export const handleStartKey: KeyHandler = (store) =>
  callItemMethod(store, getSelectedTask(store).id, "startTask", "started");

export const handleRetryKey: KeyHandler = (store) =>
  callItemMethod(store, getSelectedTask(store).id, "retryTask", "will be tried again");

export const handleAnswerKey: KeyHandler = (store) => {
  const { id, question, blockReason } = getSelectedTask(store);
  openNotePrompt(store, { title: `Answer ${abbreviateIds(id)}`, text: question ?? blockReason ?? "" }, (answer) =>
    runReviewAction(store, id, "is answered", (backend) => backend.answerTask(id, answer)),
  );
};

export const handleTellKey: KeyHandler = (store) => {
  const { id } = getSelectedTask(store);
  const text = "A running worker is stopped, and continues with your message.";
  openNotePrompt(store, { title: `Tell ${abbreviateIds(id)}`, text }, (message) =>
    runItemAction(store, id, "gets your message", (backend) => backend.tellTask(id, message)),
  );
};

export const handleRevertKey: KeyHandler = (store) => {
  const { id, title, revert } = getSelectedTask(store);
  const shortId = abbreviateIds(id);
  const revertTask = (redoNote?: string): Promise<boolean> =>
    runItemAction(store, id, revert ? "is proposed again" : "is being reverted", (backend) =>
      backend.revertTask(id, redoNote),
    );
  const promptForRedoNote = (): void =>
    openNotePrompt(
      store,
      { title: `Redo ${shortId}`, text: "What should the next worker do differently?" },
      revertTask,
    );
  if (revert) return promptForRedoNote();
  void store.runAction(`reading the history of ${shortId}`, async (backend) => {
    const laterIds = toSingleLine(abbreviateIds((await backend.listLaterTaskIds(id)).join(", ")), MAX_ID_LIST_LENGTH);
    const text = `The inverse of "${title}" lands through the gate. Tasks that came after it: ${laterIds || "none"}.`;
    openMenu(store, `Revert ${shortId}?`, text, [
      { key: "n", label: "no", onSelect: () => undefined },
      { key: "y", label: "yes", onSelect: () => revertTask() },
      { key: "r", label: "yes, and propose it again with a note", onSelect: promptForRedoNote },
    ]);
    return "";
  });
};
