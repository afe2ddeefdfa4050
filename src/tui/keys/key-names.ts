// Converts the arguments of Ink's `useInput` handler to the key names that `BINDINGS` and the dialogs use.
import type { Key } from "ink";

const NAVIGATION_KEY_NAMES = {
  upArrow: "up",
  downArrow: "down",
  leftArrow: "left",
  rightArrow: "right",
  pageUp: "pageup",
  pageDown: "pagedown",
  home: "home",
  end: "end",
  delete: "delete",
} as const;
const CONTROL_KEY_NAMES = { return: "enter", escape: "esc", tab: "tab", backspace: "backspace" } as const;
const CONTROL_CHARACTER_NAMES: Record<string, string> = { "\r": "enter", "\t": "tab" };

/** Returns one name for each key press. Ink reports characters that arrive in one read as a single `input`. */
export function listKeyNames(input: string, key: Key): string[] {
  const navigationName = findKeyName(NAVIGATION_KEY_NAMES, key);
  if (navigationName) return key.ctrl || key.meta ? [] : [navigationName];
  if (key.return && (key.meta || key.shift)) return ["ctrl-j"];
  // Escape and the next key in one read are reported as that key with `meta` set.
  const prefix = key.meta ? ["esc"] : [];
  const controlName = key.tab && key.shift ? "shift-tab" : findKeyName(CONTROL_KEY_NAMES, key);
  if (controlName) return [...prefix, controlName];
  if (input === "") return [];
  return [...prefix, ...(key.ctrl ? [`ctrl-${input}`] : Array.from(input, getCharacterName))];
}

const findKeyName = (names: Partial<Record<keyof Key, string>>, key: Key): string | undefined =>
  Object.entries(names).find(([flag]) => key[flag as keyof Key])?.[1];

function getCharacterName(character: string): string {
  if (!/\p{Cc}/u.test(character)) return character;
  return CONTROL_CHARACTER_NAMES[character] ?? `ctrl-${String.fromCharCode(character.charCodeAt(0) + 0x60)}`;
}
