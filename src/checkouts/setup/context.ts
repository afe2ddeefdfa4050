import type { Git, Worktree } from "../../git/index.ts";
import type { SandboxGrant } from "../../sandbox/index.ts";
import type { CheckoutClient } from "../client.ts";
import type { ShellCommandResult } from "../shell-command.ts";

export interface SetupContext {
  client: CheckoutClient;
  git: Git;
  worktree: Worktree;
  /** The paths from `checkouts.copy`. */
  copiedPaths: string[];
  /** False if the checkout holds the files of a task's earlier attempt, which must not be discarded. */
  isPristine: boolean;
  isSandboxed: boolean;
  getMainSha(): Promise<string>;
  runCommand(command: string, grants: SandboxGrant[]): Promise<ShellCommandResult>;
  writeLogLine(line: string): void;
}
