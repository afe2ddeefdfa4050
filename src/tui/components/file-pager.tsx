import { type ReactNode, useMemo, useState } from "react";
import type { LogEntry } from "../../agents/log-entries.ts";
import type { LogWindow, LogWindowEntry } from "../../queries/log-window.ts";
import type { Versioned } from "../backend/backend.ts";
import {
  computeScrollPosition,
  getEndPosition,
  renderVisibleLines,
  type ScrollPosition,
  type VirtualDocument,
} from "../text/document.ts";
import { createDimSpan, createSpan, type Line } from "../text/line.ts";
import { useBackendQuery, useMotionHandler, useUiState } from "./hooks.ts";
import { getContentSize, Notice, Pane, type PaneProps } from "./pane.tsx";

const FOLLOW_POLL_INTERVAL_MS = 300;
/** A new window is read when the top entry is this many entries from the centre of the loaded window. */
const RELOAD_THRESHOLD_ENTRIES = 60;
const NO_ENTRIES: LogWindowEntry[] = [];

interface FilePagerProps extends PaneProps {
  path: string;
  /** Whether the file may still grow, and must be polled. */
  isLive: boolean;
  emptyText: string;
  renderEntry(entry: LogEntry, width: number): Line[];
}

/**
 * A scroll position that stays valid when another window is loaded. `offset` is the byte offset of the top entry, and
 * `centerOffset` the byte offset that the window is centred on.
 */
interface ScrollAnchor {
  offset: number;
  lineOffset: number;
  centerOffset: number;
}

/**
 * Scrolls through the log at `path`, one window of entries at a time. Follows the end of the file until the user
 * scrolls up.
 */
export function FilePager({ path, isLive, emptyText, renderEntry, ...paneProps }: FilePagerProps): ReactNode {
  const { width, height } = getContentSize(paneProps);
  const [anchor, setAnchor] = useState<ScrollAnchor | null>(null);
  const { showsLoopSummaries } = useUiState();
  const centerOffset = anchor?.centerOffset ?? null;
  const { value: logWindow, error } = useBackendQuery<Versioned<LogWindow>>(
    `${path}:${centerOffset}:${showsLoopSummaries}`,
    (backend, previousResult) => backend.readLogWindow(path, centerOffset, showsLoopSummaries, previousResult?.version),
    isLive && !anchor ? FOLLOW_POLL_INTERVAL_MS : null,
  );
  const entries = logWindow?.entries ?? NO_ENTRIES;
  const document = useMemo((): VirtualDocument => {
    const linesByIndex: Line[][] = [];
    const wrapEntry = (index: number): Line[] =>
      entries[index]?.logEntries.flatMap((entry) => renderEntry(entry, width)) ?? [[]];
    return { length: entries.length, renderItem: (index) => (linesByIndex[index] ??= wrapEntry(index)) };
  }, [entries, renderEntry, width]);
  const findEntryIndex = (offset: number): number => entries.findLastIndex((entry) => entry.offset <= offset);
  const resolveAnchor = (scrollAnchor: ScrollAnchor | null): ScrollPosition =>
    scrollAnchor
      ? computeScrollPosition(
          document,
          { index: Math.max(0, findEntryIndex(scrollAnchor.offset)), lineOffset: scrollAnchor.lineOffset },
          0,
          height,
        )
      : getEndPosition(document, height);

  useMotionHandler("scroll", (delta) =>
    setAnchor((previousAnchor) => {
      if (!Number.isFinite(delta)) return delta < 0 ? { offset: 0, lineOffset: 0, centerOffset: 0 } : null;
      const { index, lineOffset, isAtEnd } = computeScrollPosition(
        document,
        resolveAnchor(previousAnchor),
        delta,
        height,
      );
      if (isAtEnd && logWindow?.isAtEnd) return null;
      const offset = entries[index]?.offset ?? 0;
      return {
        offset,
        lineOffset,
        centerOffset:
          previousAnchor && Math.abs(index - findEntryIndex(previousAnchor.centerOffset)) < RELOAD_THRESHOLD_ENTRIES
            ? previousAnchor.centerOffset
            : offset,
      };
    }),
  );

  if (!logWindow || entries.length === 0)
    return (
      <Notice borderColor="cyan" {...paneProps} lines={[[createDimSpan(error ?? (logWindow ? emptyText : ""))]]} />
    );
  const position = resolveAnchor(anchor);
  const fileFraction = anchor ? anchor.offset / logWindow.fileSize : 1;
  const bottomLabel = anchor
    ? [createDimSpan(`${Math.floor(fileFraction * 100)}% · G for the end`)]
    : isLive
      ? [createSpan("● live", "green")]
      : [];
  const scrollFraction = anchor || position.index + position.lineOffset > 0 ? fileFraction : undefined;
  return (
    <Pane
      borderColor="cyan"
      {...paneProps}
      bottomLabel={bottomLabel}
      scrollFraction={scrollFraction}
      lines={renderVisibleLines(document, position, height)}
    />
  );
}
