import { Box } from "ink";
import { type ReactNode, useLayoutEffect, useMemo, useReducer, useRef } from "react";
import { formatCount } from "../../model/text.ts";
import type { TaskSummary } from "../../queries/overview.ts";
import type { TaskDetail } from "../../queries/show.ts";
import { formatTestChangeView } from "../../queries/test-changes.ts";
import type { DiffScope, ScopedPatch, Versioned } from "../backend/backend.ts";
import { clamp } from "../state/selection.ts";
import { type CursorView, moveCursor, START_POSITION, type VirtualDocument } from "../text/document.ts";
import {
  addStyle,
  createDimSpan,
  createSpan,
  joinSpans,
  justifyLine,
  measureWidth,
  padOrTruncate,
  truncateStart,
  wrapLine,
} from "../text/line.ts";
import { createPatchDocument, type FileNote, findFileIndex, renderLineCounts } from "../text/patch-document.ts";
import { getTaskState } from "../text/status-format.ts";
import {
  type QueryResult,
  useBackendQuery,
  useMotionHandler,
  useScrollOffset,
  useUiState,
  useUiStore,
} from "./hooks.ts";
import { DocumentPane } from "./pager.tsx";
import { getContentSize, Notice, Pane, type PaneProps, renderTitle } from "./pane.tsx";

const PATCH_POLL_INTERVAL_MS = 1500;
const MIN_WIDTH_FOR_FILE_LIST = 130;
const FILE_LIST_WIDTH = 40;
const CONFLICT_NOTE = "includes what you reviewed, because that conflicted with the target";
const EMPTY_DIFF_TEXTS: Record<DiffScope, string> = {
  all: "No file has changed.",
  since_review: "Nothing has changed since your review.",
  test_changes: "The diff has no test change.",
};

type DiffProps = PaneProps & { task: TaskSummary; detail: TaskDetail | null };

/** Loads the diff of `task` in the current scope, and polls it every `PATCH_POLL_INTERVAL_MS` while its worker runs. */
export function usePatch(task: TaskSummary): QueryResult<Versioned<ScopedPatch>> {
  const { diffScope, checkoutEditCount } = useUiState();
  return useBackendQuery<Versioned<ScopedPatch>>(
    `${task.id}:${task.updatedAtMs}:${diffScope}:${checkoutEditCount}`,
    (backend, previousResult) => backend.getPatch(task.id, diffScope, previousResult?.version),
    getTaskState(task) === "doing" ? PATCH_POLL_INTERVAL_MS : null,
  );
}

export function DiffPane({
  patch: { value, error },
  task,
  detail,
  ...paneProps
}: DiffProps & { patch: QueryResult<ScopedPatch> }): ReactNode {
  if (value?.files.length)
    return <PatchViewer key={value.scope} {...paneProps} task={task} detail={detail} patch={value} />;
  const text = error ?? (value ? EMPTY_DIFF_TEXTS[value.scope] : "Reading the diff…");
  return (
    <Notice
      borderColor="cyan"
      {...paneProps}
      lines={wrapLine([createDimSpan(text)], getContentSize(paneProps).width)}
    />
  );
}

const listFileNotes = ({ conflicts }: ScopedPatch, detail: TaskDetail | null): FileNote[] => [
  ...(detail?.test_changes ?? []).map((change) => ({ path: change.path, text: formatTestChangeView(change) })),
  ...conflicts.map((path) => ({ path, text: CONFLICT_NOTE })),
];

function PatchViewer({
  patch,
  task: { comments, status, head_sha },
  detail,
  ...paneProps
}: DiffProps & { patch: ScopedPatch }): ReactNode {
  const { files, scope } = patch;
  const store = useUiStore();
  const showsFileList = files.length > 1 && paneProps.width >= MIN_WIDTH_FOR_FILE_LIST;
  const size = { width: paneProps.width - (showsFileList ? FILE_LIST_WIDTH : 0), height: paneProps.height };
  const { width, height } = getContentSize(size);
  const document = useMemo(() => {
    const visibleComments = comments.filter(({ path }) => scope === "all" || files.some((file) => file.path === path));
    return createPatchDocument(patch, visibleComments, listFileNotes(patch, detail), width);
  }, [patch, comments, detail, width]);

  // The view is in a ref, so that each key of one input chunk reads the cursor that the previous key moved.
  const viewRef = useRef<CursorView>({ cursor: START_POSITION, top: START_POSITION });
  const [, requestRender] = useReducer((renderCount) => renderCount + 1, 0);
  const updateView = (view: CursorView, delta: number): void => {
    viewRef.current = moveCursor(document, view, delta, height);
    requestRender();
  };
  viewRef.current = moveCursor(document, viewRef.current, 0, height);
  useMotionHandler("scroll", (delta) => updateView(viewRef.current, delta));
  useMotionHandler("step", (delta) => {
    const fileIndex = clamp(findFileIndex(files, viewRef.current.cursor.index) + delta, 0, files.length - 1);
    const heading = { index: files[fileIndex]?.headingLineIndex ?? 0, lineOffset: 0 };
    updateView({ cursor: heading, top: heading }, 0);
  });
  useLayoutEffect(() => {
    store.getDiffCursor = () => document.getCursor(viewRef.current.cursor.index);
    return () => {
      store.getDiffCursor = null;
    };
  }, [store, document]);
  const { cursor, top } = viewRef.current;
  const highlightedDocument: VirtualDocument = {
    length: document.length,
    renderItem: (index) =>
      document
        .renderItem(index)
        .map((line, lineOffset) =>
          index === cursor.index && lineOffset === cursor.lineOffset
            ? addStyle(padOrTruncate(line, width), "selected")
            : line,
        ),
  };

  const currentFileIndex = findFileIndex(files, cursor.index);
  const firstIndex = useScrollOffset(currentFileIndex, files.length, height);
  const sumLineCounts = (key: "addedLineCount" | "removedLineCount"): number =>
    files.reduce((total, file) => total + file[key], 0);
  const totals = renderLineCounts({
    addedLineCount: sumLineCounts("addedLineCount"),
    removedLineCount: sumLineCounts("removedLineCount"),
  });
  const notes = [
    !!patch.reviewed_sha && createSpan("only since your review", "yellow", "bold"),
    scope === "test_changes" && createSpan("only test changes", "yellow", "bold"),
    patch.uncommitted && createSpan("with uncommitted edits", "yellow"),
    status === "review.awaiting_human" &&
      patch.head_sha !== head_sha &&
      createSpan("with unverified commits", "yellow"),
    patch.cut && createSpan("cut short: arc diff has all of it", "red"),
    createDimSpan(`${currentFileIndex + 1}/${files.length} ${files[currentFileIndex]?.path}`),
  ];
  const rows = files.slice(firstIndex, firstIndex + height).map((file, row) => {
    const [counts, rowWidth] = [renderLineCounts(file), FILE_LIST_WIDTH - 4];
    const line = justifyLine(
      [createSpan(truncateStart(file.path, rowWidth - measureWidth(counts) - 1))],
      counts,
      rowWidth,
    );
    return firstIndex + row === currentFileIndex ? addStyle(line, "selected") : line;
  });
  return (
    <Box>
      <DocumentPane
        {...paneProps}
        {...size}
        topLabel={totals}
        bottomLabel={joinSpans(notes, createDimSpan(" · "))}
        document={highlightedDocument}
        position={top}
      />
      {showsFileList && (
        <Pane
          title={renderTitle(formatCount(files.length, "file"))}
          width={FILE_LIST_WIDTH}
          height={paneProps.height}
          lines={rows}
        />
      )}
    </Box>
  );
}
