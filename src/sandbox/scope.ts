// The inputs from which a sandbox policy is built.

import type { Config } from "../model/config.ts";
import type { AccessRule } from "./policy.ts";

export interface CacheLocation {
  directory: string;
  /**
   * The path of `directory` inside the sandbox. On Linux it is the same for every checkout, so that an absolute path in a
   * cached file stays valid in another checkout's copy.
   */
  visibleDirectory: string;
}

/** The checkout and settings that define one sandbox. Callers pass `null` to run a program unsandboxed. */
export interface SandboxScope {
  worktree: string;
  gitDir: string;
  commonDir: string;
  /** The remote whose branches the private git directory also offers as local branches. */
  remote?: string;
  /** The task whose saved refs the private git directory offers. */
  taskId?: string;
  /** Sandboxes share an agent's sessions and memory only if this name is equal. It starts with the task's id. */
  sessionGroup?: string;
  /** Set if the private git directory `source` is mounted at `path`, the git directory of a standalone workspace. */
  standaloneGit?: { path: string; source: string; readOnlyRules: AccessRule[] };
  /** The store directory, which the sandbox hides. */
  store: string;
  settings: Config["sandbox"];
  /** The writable package and build cache. */
  cache?: CacheLocation;
  /** The job directory in which denials are recorded. */
  denialLogDirectory?: string;
}

/** A configuration directory of an agent. Entries that are not listed here are read-only inside the sandbox. */
export interface AgentDirectory {
  path: string;
  /**
   * Entries whose changes persist. A directory, which has a trailing `/`, and a `.lock` file are
   * created if missing. `./` matches every entry.
   */
  persistentEntries: string[];
  /** The writable directories of sessions; see `getSessionDirectory`. `.` is the whole directory. */
  sessionEntries?: string[];
  /** Entries that the agent recreates if they are missing. Changes are discarded if the back end supports it. */
  temporaryEntries: string[];
  /** Directories inside a persistent entry that the agent executes files from. They are empty, and changes are discarded. */
  privateEntries?: string[];
  /**
   * The login files. In a sandbox, each is a symlink to a copy that all sandboxes share; see `shareLogins`. A mount would
   * fail the rename with which an agent saves a refreshed token.
   */
  loginFiles?: string[];
  /** Environment variables to set inside the sandbox. */
  env?: NodeJS.ProcessEnv;
}
