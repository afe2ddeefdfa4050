// Handlers of the keys that inspect and annotate a task's work.

import type { ShellResult } from "../../../actions/tasks/shell.ts";
import { formatCheckLines, INEFFECTIVE_CHECK_NOTE } from "../../../model/check-format.ts";
import { formatLocation } from "../../../model/owner-review.ts";
import type { TaskDetail } from "../../../queries/show.ts";
import type { Backend, DiffScope } from "../../backend/backend.ts";
import type { UiStore } from "../../state/ui-store.ts";
import { createDimSpan, createSpan, type Line, truncateStart } from "../../text/line.ts";
import { abbreviateIds } from "../../text/status-format.ts";
import { openConfirmation, openMenu, openNotePrompt } from "../dialogs.ts";
import { requestReverification } from "./decisions.ts";
import { getSelectedItem, getSelectedTask, type KeyHandler } from "./run-action.ts";

const MAX_LOCATION_WIDTH = 46;

export const handleCommentKey: KeyHandler = (store) => {
  const { id } = getSelectedTask(store);
  const diffCursor = store.getDiffCursor?.();
  if (!diffCursor) return store.setState({ message: { text: "comment: the diff has no line", kind: "refused" } });
  const { comment } = diffCursor;
  const location = comment ?? diffCursor.location;
  const options = {
    title: `Comment on ${abbreviateIds(id)} ${truncateStart(formatLocation(location), MAX_LOCATION_WIDTH)}`,
    text: [location.diff_line, comment && "Empty text deletes the comment."].filter(Boolean).join("\n"),
    isOptional: !!comment,
    initialValue: comment?.text,
    submitLabel: "save",
  };
  openNotePrompt(store, options, (text) =>
    store.runAction(`saving the comment on ${formatLocation(location)}`, async (backend) => {
      await backend.setDiffComment(id, { ...location, text });
      return text.trim() ? "comment saved; b sends all comments as one rework" : "comment deleted";
    }),
  );
};

/** Returns a handler that shows the selected task's diff in `scope`, or all of it if `scope` is already shown. */
export const createDiffScopeHandler =
  (scope: DiffScope): KeyHandler =>
  (store) => {
    const { page, diffScope: currentScope } = store.state;
    const diffScope = currentScope === scope ? "all" : scope;
    store.setState(page === "Merge" ? { mergeTab: "Diff", diffScope } : { page: "Task", taskTab: "Diff", diffScope });
  };

export const handleShellKey: KeyHandler = (store) =>
  runInCheckout(store, "the shell", (backend, id) => backend.openShell(id));

export const handleEditorKey: KeyHandler = (store) => {
  const location = store.getDiffCursor?.().location ?? null;
  runInCheckout(store, "the editor", (backend, id) => backend.openInEditor(id, location));
};

export const handleChecksKey: KeyHandler = (store) => {
  const { id } = getSelectedTask(store);
  void store.runAction(`reading the checks of ${abbreviateIds(id)}`, async (backend) => {
    const lines = renderCheckResults(await backend.getTaskDetail(id));
    store.setState({ dialog: { kind: "pager", title: `Checks of ${abbreviateIds(id)}`, lines } });
    return "";
  });
};

export const handleStackKey: KeyHandler = (store) => {
  const { id, stacked_on } = getSelectedTask(store);
  const choices = stacked_on.map((selectedId, index) => ({
    key: String(index + 1),
    label: selectedId,
    onSelect: () => store.setState({ page: "Task", taskTab: "Diff", selectedId }),
  }));
  if (choices.length === 1) choices[0]?.onSelect();
  else openMenu(store, `${abbreviateIds(id)} is stacked on`, "", choices);
};

export const handleBrowserKey: KeyHandler = (store) => {
  const url = getSelectedItem(store).pull_request_url ?? "";
  void store.runAction("starting the browser", async (backend) =>
    (await backend.openInBrowser(url)) ? url : `${url} (no browser started; set BROWSER)`,
  );
};

/** Suspends the TUI while `runProgram` runs, and offers to verify the commits that it adds to the selected task. */
function runInCheckout(
  store: UiStore,
  programName: string,
  runProgram: (backend: Backend, id: string) => Promise<ShellResult>,
): void {
  const { id } = getSelectedTask(store);
  void store.runAction(`waiting for ${programName}`, async (backend) => {
    const { changeNotice, canReverify } = await store.terminal.suspendTerminal(() => runProgram(backend, id));
    if (changeNotice) store.setState({ checkoutEditCount: store.state.checkoutEditCount + 1 });
    if (canReverify)
      openConfirmation(store, `Verify ${abbreviateIds(id)} again?`, "Your commits land only after that.", () =>
        requestReverification(store, id),
      );
    return changeNotice ?? "nothing changed";
  });
}

/** Returns the lines of each of `checks`, followed by its result in the latest attempt. */
function renderCheckResults({ checks, attempts }: TaskDetail): Line[] {
  const verdict = attempts.at(-1)?.verdicts.find((candidate) => candidate.stage === "acceptance");
  return checks.flatMap((checkCommand) => {
    const commandRun = verdict?.commands.find(({ line }) => line === checkCommand);
    const isIneffective = verdict?.passing_on_main.includes(checkCommand);
    const passResult = isIneffective
      ? createSpan(`✓ ${INEFFECTIVE_CHECK_NOTE}`, "yellow")
      : createSpan("✓ passed", "green");
    const result = commandRun && (commandRun.passed ? passResult : createSpan(`✗ ${commandRun.ending}`, "red"));
    return [
      ...formatCheckLines({ checks: [checkCommand] }).map((line) => [createSpan(line)]),
      [createSpan("    "), result ?? createDimSpan("○ not run")],
    ];
  });
}
