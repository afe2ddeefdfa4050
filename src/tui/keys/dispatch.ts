import { clamp } from "../state/selection.ts";
import type { MenuDialog, PromptDialog } from "../state/ui-state.ts";
import type { UiStore } from "../state/ui-store.ts";
import { getDisabledReason, listActiveBindings } from "./bindings.ts";
import { applyEditingKey, insertText } from "./prompt-editing.ts";

/**
 * Dispatches a key to the open dialog, or else to its binding. `keyName` is one character, or a name such as `enter` or
 * `ctrl-d`. Outside a prompt, `ctrl-j` equals `enter`.
 */
export function handleKey(store: UiStore, keyName: string): void {
  const key = keyName === "ctrl-j" ? "enter" : keyName;
  const { dialog, message } = store.state;
  if (message) store.setState({ message: null });
  if (!dialog) runBinding(store, key);
  else if (dialog.kind === "search") handleSearchKey(store, key);
  else if (dialog.kind === "prompt") handlePromptKey(store, dialog, keyName);
  else if (key === "esc" || key === "ctrl-c") store.setState({ dialog: null });
  else if (dialog.kind === "menu") handleMenuKey(store, dialog, key);
  else if (dialog.kind === "pager" && key === "y") {
    store.setState({ dialog: null });
    dialog.onConfirm?.();
  } else if (listActiveBindings(store.state).some(({ group, keys }) => group === "Move" && keys.includes(key))) {
    if (!["h", "l", "left", "right"].includes(key)) runBinding(store, key);
  } else store.setState({ dialog: null });
}

/** Inserts `text` into the open search or prompt. Pasted text never triggers a key binding. */
export function handlePaste(store: UiStore, text: string): void {
  const { dialog, search } = store.state;
  if (dialog?.kind === "search") store.setState({ search: search + text.replace(/\s+/g, " ") });
  if (dialog?.kind === "prompt")
    store.setState({ dialog: { ...dialog, ...insertText(dialog, text.replace(/\r\n?/g, "\n")) } });
}

const isCharacter = (key: string): boolean => [...key].length === 1;

function runBinding(store: UiStore, key: string): void {
  const binding = listActiveBindings(store.state).find(({ keys }) => keys.includes(key));
  if (!binding) return;
  const reason = getDisabledReason(binding, store.state);
  if (reason) store.setState({ message: { text: `${binding.label}: ${reason}`, kind: "refused" } });
  else binding.handle(store, binding.keys.indexOf(key));
}

function handleMenuKey(store: UiStore, menu: MenuDialog, key: string): void {
  const choice =
    key === "enter" ? menu.choices[menu.selectedIndex] : menu.choices.find((candidate) => candidate.key === key);
  const delta = { j: 1, down: 1, k: -1, up: -1 }[key] ?? 0;
  const index = clamp(menu.selectedIndex + delta, 0, menu.choices.length - 1);
  store.setState({ dialog: choice || key === "q" ? null : { ...menu, selectedIndex: index } });
  choice?.onSelect();
}

function handleSearchKey(store: UiStore, key: string): void {
  const { search } = store.state;
  if (key === "esc" || key === "ctrl-c") store.setState({ dialog: null, search: "" });
  else if (key === "enter" || key === "down") store.setState({ dialog: null });
  else if (key === "backspace") store.setState({ search: [...search].slice(0, -1).join("") });
  else if (key === "ctrl-u") store.setState({ search: "" });
  else if (isCharacter(key)) store.setState({ search: search + key });
}

function handlePromptKey(store: UiStore, prompt: PromptDialog, key: string): void {
  const note = prompt.value.join("");
  if (key === "esc" || key === "ctrl-c") {
    store.setState({ dialog: null });
    prompt.onClose(note);
  } else if (key === "enter") {
    const validationError = prompt.validate(note);
    store.setState(validationError ? { message: { text: validationError, kind: "refused" } } : { dialog: null });
    if (!validationError) prompt.onSubmit(note);
  } else if (key === "ctrl-g") {
    void store.runAction("waiting for the editor", async (backend) => {
      const value = [...(await store.terminal.suspendTerminal(() => backend.editNote(note)))];
      store.setState({ dialog: { ...prompt, value, cursor: value.length } });
      return `press enter to ${prompt.submitLabel} it`;
    });
  } else {
    store.setState({ dialog: { ...prompt, ...(isCharacter(key) ? insertText : applyEditingKey)(prompt, key) } });
  }
}
