// Describes a merged task whose commit is no longer on its target branch. The browser loads this module too.

export interface RemovalView {
  target: string;
  /** The shell command that applies the commit to `target` again, or `null` if the task has no commit of its own. */
  restore_command: string | null;
}

export const REMOVAL_TITLE = "Landed, and removed since";

/** If the removal has a `restore_command`, the result ends with the words that introduce it. */
export const formatRemoval = ({ target, restore_command }: RemovalView): string =>
  `its commit is no longer on ${target}${restore_command ? "; to land it again, without the gate, run:" : ""}`;
