import type { Worktree } from "../types.ts";

export type ControlFileEntry = { kind: "file"; mode: number; base64: string } | { kind: "symlink"; target: string };

/** The control files at one time, by absolute path. It is plain JSON, so that it can be stored. */
export interface ControlFileSnapshot {
  /** `null` for the files that all worktrees share. */
  worktree: Worktree | null;
  files: Record<string, ControlFileEntry>;
}

export interface RestoreControlFilesOptions {
  branchPrefix: string;
  backupDirectory: string;
}

export interface PinControlFilesOptions {
  /** Disables commit signing. Set for a sandbox, which has no signing key. */
  disableSigning: boolean;
  ignoredPaths?: string[];
  keepPatterns?: string[];
}

/** The files that can make git run a program. No method lets git load them. */
export interface GitControlFiles {
  /**
   * If `worktree` is `null`, records these paths of the common directory: `config`, `config.worktree`, `hooks/`, `info/`
   * except `info/refs`, and the configs and hooks under `modules/`. Otherwise records the worktree's `.git` file and
   * these paths of its git directory: `config.worktree`, `commondir`, `gitdir`, `arc/`, and the configs and hooks under
   * `modules/`. Throws for a file over 1 MiB.
   */
  snapshotControlFiles(worktree: Worktree | null): ControlFileSnapshot;
  /**
   * Returns the absolute paths that were created, removed or changed since `snapshot`, or are unreadable. Ignores the
   * `branch.*` settings of branches outside `branchPrefix`, except merge options and a remote that is not configured.
   */
  listChangedControlFiles(snapshot: ControlFileSnapshot, branchPrefix: string): Promise<string[]>;
  /** Copies `paths` to `backupDirectory`, then restores them from `snapshot`. Keeps the owner's `branch.*` settings. */
  restoreControlFiles(
    snapshot: ControlFileSnapshot,
    paths: string[],
    options: RestoreControlFilesOptions,
  ): Promise<void>;
  /**
   * Returns the environment for the git commands of a worker or a gate command. In `worktree` only, they run a private
   * copy of the hooks in `sharedSnapshot`, never one that another worker installs, and start no background maintenance.
   * They and arc's own commands also ignore `ignoredPaths` and `keepPatterns`. Call it before the worktree's snapshot.
   */
  pinControlFiles(
    worktree: Worktree,
    sharedSnapshot: ControlFileSnapshot,
    options: PinControlFilesOptions,
  ): Promise<Record<string, string>>;
}
