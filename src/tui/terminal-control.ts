import { setImmediate } from "node:timers/promises";
import { useApp } from "ink";
import { useEffect, useMemo, useRef } from "react";
import { sleep } from "../system/clock.ts";
import type { TerminalControl } from "./state/ui-store.ts";

const EXIT_SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"] as const;
/** Time for SIGTSTP to stop every thread before Ink resumes drawing. */
const STOP_DELAY_MS = 50;

/**
 * Sets the terminal's auto-wrap mode. Ink moves the cursor by relative rows, so one wrapped row would misplace all later
 * updates; and a row wraps if the terminal draws an emoji wider than `string-width` measures it.
 */
const setAutoWrap = (isEnabled: boolean): void => void process.stdout.write(isEnabled ? "\x1b[?7h" : "\x1b[?7l");

/** Implements `TerminalControl` with Ink, and exits the app on a signal or an uncaught exception. */
export function useTerminalControl(): TerminalControl {
  const { exit, suspendTerminal } = useApp();
  const status = useRef({ isMounted: true, isSuspended: false }).current;

  useEffect(() => {
    // While the editor runs, SIGINT and SIGQUIT from the keyboard are addressed to it.
    const handleSignal = (signal: string): void => {
      if (!status.isSuspended || signal === "SIGTERM" || signal === "SIGHUP") exit();
    };
    for (const signal of EXIT_SIGNALS) process.on(signal, handleSignal);
    process.on("uncaughtException", exit);
    setAutoWrap(false);
    return () => {
      status.isMounted = false;
      setAutoWrap(true);
      for (const signal of EXIT_SIGNALS) process.off(signal, handleSignal);
      process.off("uncaughtException", exit);
    };
  }, [exit, status]);

  return useMemo(() => {
    const terminal: TerminalControl = {
      quit: () => exit(),
      isSuspended: () => status.isSuspended,
      suspendProcess: () =>
        void terminal.suspendTerminal(async () => process.kill(0, "SIGTSTP") && sleep(STOP_DELAY_MS)),
      async suspendTerminal(callback) {
        status.isSuspended = true;
        await using _suspension = await suspendTerminal();
        setAutoWrap(true);
        // Ink only removes its `readable` listener, after which Node would still consume the editor's first input.
        // `pause()` stops the read, but has no effect until the removal is processed on the next tick.
        await setImmediate();
        process.stdin.pause();
        try {
          return await callback();
        } finally {
          status.isSuspended = false;
          if (status.isMounted) setAutoWrap(false);
        }
      },
    };
    return terminal;
  }, [exit, suspendTerminal, status]);
}
