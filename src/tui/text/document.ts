// Virtual scrolling: only the visible items of a document are wrapped into lines.
import type { Line } from "./line.ts";

export interface VirtualDocument {
  length: number;
  /** Returns the wrapped lines of the item at `index`; never an empty array. */
  renderItem(index: number): Line[];
}

/** The first visible line: line `lineOffset` of the item at `index`. */
export interface ScrollPosition {
  index: number;
  lineOffset: number;
}

const CURSOR_MARGIN = 2;

export const START_POSITION: ScrollPosition = { index: 0, lineOffset: 0 };

export const createDocument = (lines: Line[]): VirtualDocument => ({
  length: lines.length,
  renderItem: (index) => [lines[index] ?? []],
});

export function renderVisibleLines(
  document: VirtualDocument,
  { index, lineOffset }: ScrollPosition,
  height: number,
): Line[] {
  const lines: Line[] = [];
  for (let itemIndex = index; itemIndex < document.length && lines.length < lineOffset + height; itemIndex++)
    for (const line of document.renderItem(itemIndex)) lines.push(line);
  return lines.slice(lineOffset, lineOffset + height);
}

/** Returns the position at which the last line of `document` is the last of `height` rows. */
export const getEndPosition = (document: VirtualDocument, height: number): ScrollPosition =>
  advancePosition(document, { index: document.length, lineOffset: 0 }, -height);

/**
 * Moves `start` by `delta` lines, clamped to the document. `delta` may be infinite. `isAtEnd` is true if the last line
 * is visible.
 */
export function computeScrollPosition(
  document: VirtualDocument,
  start: ScrollPosition,
  delta: number,
  height: number,
): ScrollPosition & { isAtEnd: boolean } {
  const end = getEndPosition(document, height);
  const isAtOrPastEnd = (position: ScrollPosition): boolean => comparePositions(position, end) >= 0;
  const target = Number.isFinite(delta)
    ? advancePosition(document, isAtOrPastEnd(start) ? end : start, delta)
    : delta < 0
      ? START_POSITION
      : end;
  return isAtOrPastEnd(target) ? { ...end, isAtEnd: true } : { ...target, isAtEnd: false };
}

/** The line under the cursor, and the first visible line. */
export interface CursorView {
  cursor: ScrollPosition;
  top: ScrollPosition;
}

/**
 * Moves the cursor by `delta` lines, and scrolls as needed to show it and the `CURSOR_MARGIN` lines after it. A move by
 * more than one line also scrolls by `delta`.
 */
export function moveCursor(document: VirtualDocument, view: CursorView, delta: number, height: number): CursorView {
  const cursor = computeScrollPosition(document, view.cursor, delta, 1);
  const minTop = advancePosition(document, cursor, Math.min(0, CURSOR_MARGIN + 1 - height));
  let top: ScrollPosition = computeScrollPosition(document, view.top, Math.abs(delta) > 1 ? delta : 0, height);
  if (comparePositions(top, minTop) < 0) top = minTop;
  if (comparePositions(top, cursor) > 0) top = cursor;
  return { cursor, top: computeScrollPosition(document, top, 0, height) };
}

const comparePositions = (left: ScrollPosition, right: ScrollPosition): number =>
  left.index - right.index || left.lineOffset - right.lineOffset;

function advancePosition(document: VirtualDocument, start: ScrollPosition, delta: number): ScrollPosition {
  let [index, lineOffset] = [start.index, start.lineOffset + delta];
  while (lineOffset < 0 && index > 0) lineOffset += document.renderItem(--index).length;
  while (index < document.length && lineOffset > 0) {
    const { length } = document.renderItem(index);
    if (lineOffset < length) break;
    [index, lineOffset] = [index + 1, lineOffset - length];
  }
  return { index, lineOffset: Math.max(0, lineOffset) };
}
