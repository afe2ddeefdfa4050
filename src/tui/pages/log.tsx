import type { ReactNode } from "react";
import type { LeveledLogEntry } from "../backend/loop-log-window.ts";
import { FilePager } from "../components/file-pager.tsx";
import { useUiState } from "../components/hooks.ts";
import { renderTitle, type Size } from "../components/pane.tsx";
import { createDimSpan, type Line, wrapLine } from "../text/line.ts";
import { renderLoopLogLine } from "../text/log-format.ts";

export function LogPage(size: Size): ReactNode {
  const { logPath, showsLoopSummaries } = useUiState();
  return (
    <FilePager
      {...size}
      title={renderTitle("loop.log")}
      topLabel={[createDimSpan(showsLoopSummaries ? "events and summaries" : "events only")]}
      path={logPath}
      isLive
      emptyText="No loop has logged an event yet."
      renderEntry={renderEntry}
    />
  );
}

function renderEntry({ text, level }: LeveledLogEntry, width: number): Line[] {
  const { time, message } = renderLoopLogLine(text, level);
  return wrapLine(message, width, time);
}
