// Opens the menus and prompts that key handlers share.
import type { MenuChoice, PromptDialog } from "../state/ui-state.ts";
import type { UiStore } from "../state/ui-store.ts";

interface NotePromptOptions {
  title: string;
  text: string;
  isOptional?: boolean;
  /** The text to edit. Default: the draft that a prompt with the same `title` did not send. */
  initialValue?: string;
  submitLabel?: string;
}

export function openMenu(store: UiStore, title: string, text: string, choices: MenuChoice[], selectedIndex = 0): void {
  store.setState({ dialog: { kind: "menu", title, text, choices, selectedIndex } });
}

export function openConfirmation(store: UiStore, title: string, text: string, onSelect: () => void): void {
  openMenu(store, title, text, [
    { key: "n", label: "no", onSelect: () => undefined },
    { key: "y", label: "yes", onSelect },
  ]);
}

/** Prompts for a note. It is kept as a draft if the prompt is closed, or if `submitNote` resolves to `false`. */
export function openNotePrompt(
  store: UiStore,
  { title, text, isOptional = false, initialValue, submitLabel = "send" }: NotePromptOptions,
  submitNote: (note: string) => Promise<boolean>,
): void {
  const value = [...(initialValue ?? store.noteDrafts.get(title) ?? "")];
  store.noteDrafts.delete(title);
  const saveDraft = (note: string): void => {
    if (initialValue === undefined) store.noteDrafts.set(title, note);
  };
  const dialog: PromptDialog = {
    kind: "prompt",
    title,
    text,
    submitLabel,
    value,
    cursor: value.length,
    validate: (note) => (isOptional || note.trim() ? null : "a note is needed"),
    onSubmit: (note) => void submitNote(note).then((isSubmitted) => isSubmitted || saveDraft(note)),
    onClose: saveDraft,
  };
  store.setState({ dialog });
}
