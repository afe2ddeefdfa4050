import { Box, useInput, usePaste, useWindowSize } from "ink";
import { type ReactNode, useLayoutEffect } from "react";
import { renderFooter, renderHeader, renderStatusLine } from "./components/bars.ts";
import { Dialog } from "./components/dialog.tsx";
import { UiStoreContext, useUiState } from "./components/hooks.ts";
import { Lines } from "./components/lines.tsx";
import { Notice, renderTitle } from "./components/pane.tsx";
import { handleKey, handlePaste } from "./keys/dispatch.ts";
import { listKeyNames } from "./keys/key-names.ts";
import { BoardPage } from "./pages/board.tsx";
import { LogPage } from "./pages/log.tsx";
import { MergePage } from "./pages/merge.tsx";
import { PlansPage } from "./pages/plans.tsx";
import { TaskPage } from "./pages/task.tsx";
import type { UiStore } from "./state/ui-store.ts";
import { createDimSpan, createSpan, wrapLine } from "./text/line.ts";

const MIN_WINDOW_SIZE = { columns: 60, rows: 16 };
const PAGE_COMPONENTS = { Plans: PlansPage, Board: BoardPage, Task: TaskPage, Merge: MergePage, Log: LogPage };

/** Draws the state of `store`, and passes it the keys, the pasted text and the window size that Ink reports. */
export function App({ store }: { store: UiStore }): ReactNode {
  const { columns, rows } = useWindowSize();
  useLayoutEffect(() => store.setState({ columns, rows }), [store, columns, rows]);
  useInput((input, key) => {
    // The rest of a chunk is dropped once one of its keys has started the editor.
    for (const keyName of listKeyNames(input, key)) if (!store.terminal.isSuspended()) handleKey(store, keyName);
  });
  usePaste((text) => handlePaste(store, text));
  return (
    <UiStoreContext value={store}>
      <Layout />
    </UiStoreContext>
  );
}

function Layout(): ReactNode {
  const state = useUiState();
  const { columns, rows, viewModel, page } = state;
  if (columns < MIN_WINDOW_SIZE.columns || rows < MIN_WINDOW_SIZE.rows) {
    const text = `arc needs a window of ${MIN_WINDOW_SIZE.columns}x${MIN_WINDOW_SIZE.rows} or more. q quits.`;
    return <Lines width={columns} lines={wrapLine([createSpan(text)], columns)} />;
  }
  const [headerLines, bottomLines] = [renderHeader(state), [...renderStatusLine(state), renderFooter(state)]];
  const size = { width: columns, height: rows - headerLines.length - bottomLines.length };
  const Page = PAGE_COMPONENTS[page];
  return (
    <Box flexDirection="column" width={columns}>
      <Lines width={columns} lines={headerLines} />
      <Box {...size}>
        {viewModel || page === "Log" ? (
          <Page {...size} />
        ) : (
          <Notice
            {...size}
            title={renderTitle(page)}
            lines={[[createDimSpan(state.readError ? "" : "Reading the plans…")]]}
          />
        )}
        <Dialog {...size} />
      </Box>
      <Lines width={columns} lines={bottomLines} />
    </Box>
  );
}
