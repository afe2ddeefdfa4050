import { createContext, useContext, useEffect, useLayoutEffect, useRef, useState, useSyncExternalStore } from "react";
import type { TaskSummary } from "../../queries/overview.ts";
import type { TaskDetailWithLogs } from "../../queries/task-detail.ts";
import type { Backend } from "../backend/backend.ts";
import { clamp } from "../state/selection.ts";
import type { UiState } from "../state/ui-state.ts";
import { formatErrorWithHint, type Motion, type UiStore } from "../state/ui-store.ts";

export const UiStoreContext = createContext<UiStore | null>(null);

export const useUiStore = (): UiStore => useContext(UiStoreContext) as UiStore;

export function useUiState(): UiState {
  const store = useUiStore();
  return useSyncExternalStore(store.subscribe, () => store.state);
}

/** Registers `handler` for the keys of `motion`. Only the most recently mounted handler is called. */
export function useMotionHandler(motion: Motion, handler: (delta: number) => void): void {
  const { motionHandlers } = useUiStore();
  const handlerRef = useRef(handler);
  handlerRef.current = handler;
  useLayoutEffect(() => {
    const handleMotion = (delta: number): void => handlerRef.current(delta);
    motionHandlers[motion].push(handleMotion);
    return () => void motionHandlers[motion].splice(motionHandlers[motion].indexOf(handleMotion), 1);
  }, [motionHandlers, motion]);
}

/** Returns an index below `count` that `[` and `]` change. It is `defaultIndex` until one of them is pressed. */
export function useSteppedIndex(count: number, defaultIndex: number): number {
  const [selectedIndex, setSelectedIndex] = useState<number | null>(null);
  useMotionHandler("step", (delta) =>
    setSelectedIndex((previousIndex) => clamp((previousIndex ?? defaultIndex) + delta, 0, count - 1)),
  );
  return clamp(selectedIndex ?? defaultIndex, 0, count - 1);
}

export interface QueryResult<T> {
  value: T | null;
  error: string | null;
}

/**
 * Calls `query` when `queryKey` changes, and then every `pollIntervalMs` unless that is `null`. A `null` result keeps
 * the previous value.
 */
export function useBackendQuery<T>(
  queryKey: string,
  query: (backend: Backend, previousValue: T | null) => Promise<T | null>,
  pollIntervalMs: number | null = null,
): QueryResult<T> {
  const { backend } = useUiStore();
  const [result, setResult] = useState<QueryResult<T>>({ value: null, error: null });
  useEffect(() => {
    let [isMounted, previousValue, timer]: [boolean, T | null, NodeJS.Timeout?] = [true, result.value];
    const runQuery = async (): Promise<void> => {
      const startedAtMs = performance.now();
      const nextResult = await query(backend, previousValue).then(
        (value) => value !== null && { value, error: null },
        (error) => ({ value: null, error: formatErrorWithHint(error) }),
      );
      if (!isMounted) return;
      if (nextResult) {
        previousValue = nextResult.value;
        setResult(nextResult);
      }
      // Poll a slow query less often: wait at least four times its duration.
      if (pollIntervalMs !== null)
        timer = setTimeout(runQuery, Math.max(pollIntervalMs, 4 * (performance.now() - startedAtMs)));
    };
    void runQuery();
    return () => {
      isMounted = false;
      clearTimeout(timer);
    };
  }, [backend, queryKey, pollIntervalMs]);
  return result;
}

/**
 * Loads the details of `task`. Reloads when its record changes, when its worker writes output, and every second while
 * its gate runs.
 */
export function useTaskDetail(task: TaskSummary): QueryResult<TaskDetailWithLogs> {
  const lastOutputAtMs = useUiState().liveStatus.activityByTask[task.id]?.lastOutputAtMs;
  return useBackendQuery(
    `${task.id}:${task.updatedAtMs}:${lastOutputAtMs}`,
    (backend) => backend.getTaskDetail(task.id),
    task.isGateRunning ? 1000 : null,
  );
}

/** Returns `Date.now()`. Re-renders the component every second while any task is active, and otherwise every minute. */
export function useNow(): number {
  const hasActiveTask = useUiState().viewModel?.hasActiveTask;
  const [, setLastTickMs] = useState(0);
  useEffect(() => {
    const timer = setInterval(() => setLastTickMs(Date.now()), hasActiveTask ? 1000 : 60_000);
    return () => clearInterval(timer);
  }, [hasActiveTask]);
  return Date.now();
}

/**
 * Returns the index of the first of `height` visible rows. It changes only as needed to keep `selectedIndex` visible,
 * with `margin` rows on each side.
 */
export function useScrollOffset(selectedIndex: number, rowCount: number, height: number, margin = 2): number {
  const offsetRef = useRef(0);
  const effectiveMargin = Math.min(margin, Math.floor((height - 1) / 2));
  const unclampedOffset =
    selectedIndex < 0
      ? offsetRef.current
      : clamp(offsetRef.current, selectedIndex + effectiveMargin - height + 1, selectedIndex - effectiveMargin);
  offsetRef.current = clamp(unclampedOffset, 0, rowCount - height);
  return offsetRef.current;
}
