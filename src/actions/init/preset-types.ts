/** Read access to a project's root directory. */
export interface ProjectFiles {
  /** Returns an empty string if the file `name` does not exist. */
  readFile(name: string): string;
  hasFile(name: string): boolean;
  /** Returns whether a fresh checkout that contains `manifest` also contains the file `name`. */
  isCommittedWithManifest(manifest: string, name: string): boolean;
  /** Every committed path, plus the uncommitted entries of the root, `test` and `tests` directories. */
  paths: string[];
}

export interface ProjectPreset {
  name: string;
  testCommand: string | null;
  setup: string[];
  setup_inputs: string[];
  /** Git also ignores these patterns in a checkout, so running the tests leaves the worktree clean. */
  keep: string[];
}
