import chalk from "chalk";
import { render, useApp, useWindowSize } from "ink";
import { type ReactNode, useEffect, useState } from "react";
import { App } from "./app.tsx";
import type { Backend } from "./backend/backend.ts";
import type { UiSettings } from "./state/ui-state.ts";
import { UiStore } from "./state/ui-store.ts";
import { useTerminalControl } from "./terminal-control.ts";

type ProjectSettings = Pick<UiSettings, "repositoryName" | "logPath">;

/** Renders the TUI on this process's terminal. Resolves, with the terminal restored, when the app exits. */
export async function runApp(backend: Backend, settings: ProjectSettings): Promise<void> {
  // Ink styles text with chalk, whose detection disables even bold and inverse under `CI` or an unknown `TERM`.
  // Level 2 is 256 colours. `NO_COLOR` is applied through `hasColor`.
  chalk.level = 2;
  const ink = render(<Root backend={backend} settings={settings} />, {
    interactive: true,
    alternateScreen: true,
    incrementalRendering: true,
    exitOnCtrlC: false,
    patchConsole: false,
    maxFps: 60,
  });
  const unmountApp = (): void => ink.unmount();
  process.stdin.on("end", unmountApp).on("error", unmountApp);
  process.stdout.on("error", unmountApp);
  await ink.waitUntilExit();
}

/** Creates the `UiStore`, subscribes it to `backend`, and starts the loop. */
function Root({ backend, settings }: { backend: Backend; settings: ProjectSettings }): ReactNode {
  const { exit } = useApp();
  const terminal = useTerminalControl();
  const windowSize = useWindowSize();
  const [store] = useState(
    () => new UiStore(backend, terminal, { ...settings, ...windowSize, hasColor: !process.env.NO_COLOR }),
  );
  useEffect(() => {
    store.consumeUpdates().catch(exit);
    void store.startLoop();
  }, [store, exit]);
  return <App store={store} />;
}
