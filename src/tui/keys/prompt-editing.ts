// The text editing of a prompt. `value` has one element for each code point, and `cursor` is an index into it.
import { clamp } from "../state/selection.ts";
import type { PromptDialog } from "../state/ui-state.ts";

type PromptInput = Pick<PromptDialog, "value" | "cursor">;

export function insertText({ value, cursor }: PromptInput, text: string): PromptInput {
  const characters = [...text];
  return {
    value: [...value.slice(0, cursor), ...characters, ...value.slice(cursor)],
    cursor: cursor + characters.length,
  };
}

export function applyEditingKey({ value, cursor }: PromptInput, key: string): PromptInput {
  if (key === "ctrl-j") return insertText({ value, cursor }, "\n");
  if (key === "delete") return { value: value.toSpliced(cursor, 1), cursor };
  const findLineStart = (index: number): number => (index > 0 ? value.lastIndexOf("\n", index - 1) + 1 : 0);
  const findLineEnd = (index: number): number =>
    value.includes("\n", index) ? value.indexOf("\n", index) : value.length;
  const isSpace = (index: number): boolean => /\s/.test(value[index] ?? "");
  const [lineStart, lineEnd] = [findLineStart(cursor), findLineEnd(cursor)];
  const wordStart = value.findLastIndex((_, index) => index < cursor - 1 && isSpace(index) && !isSpace(index + 1)) + 1;
  const deletionStart = { backspace: Math.max(0, cursor - 1), "ctrl-w": wordStart, "ctrl-u": lineStart }[key];
  if (deletionStart !== undefined)
    return { value: value.toSpliced(deletionStart, cursor - deletionStart), cursor: deletionStart };
  const column = cursor - lineStart;
  const nextCursor = {
    left: cursor - 1,
    right: cursor + 1,
    up: Math.min(findLineStart(lineStart - 1) + column, lineStart - 1),
    down: Math.min(lineEnd + 1 + column, findLineEnd(lineEnd + 1)),
    home: 0,
    end: value.length,
    "ctrl-a": lineStart,
    "ctrl-e": lineEnd,
  }[key];
  return { value, cursor: clamp(nextCursor ?? cursor, 0, value.length) };
}
