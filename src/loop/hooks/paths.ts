import type { StorePaths } from "../../store/paths.ts";

/** Returns the paths of the files shared by the hook process and the processes that start it. */
export const getHookPaths = ({ root }: StorePaths): Record<"lock" | "current" | "warnings" | "log", string> => ({
  lock: `${root}/state/hooks/lock`,
  /** Identifies the event whose commands are running, for crash recovery. */
  current: `${root}/state/hooks/current.json`,
  /** Holds one file for each warning that has been written to `loop.log` but not yet printed. */
  warnings: `${root}/state/hooks/warnings`,
  log: `${root}/hooks.log`,
});
