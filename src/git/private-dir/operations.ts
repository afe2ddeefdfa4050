import { type GitContext, removeAbortSignal } from "../context.ts";
import { createPrivateGitDir } from "./create.ts";
import { importPrivateGitDir } from "./import.ts";
import type { GitPrivateDirs } from "./interface.ts";
import { discardPrivateGitDir } from "./layout.ts";
import { listObjectDirectories } from "./objects.ts";
import { openStandaloneGitDir } from "./standalone.ts";

export function createPrivateDirOperations(context: GitContext): GitPrivateDirs {
  // The commits of a cancelled attempt must still be imported.
  const unabortableContext = removeAbortSignal(context);
  return {
    listObjectDirectories: () => listObjectDirectories(context),
    createPrivateGitDir: (worktree, options) => createPrivateGitDir(context, worktree, options),
    importPrivateGitDir: (worktree, options) => importPrivateGitDir(unabortableContext, worktree, options),
    openStandaloneGitDir: (worktree, options) => openStandaloneGitDir(unabortableContext, worktree, options),
    discardPrivateGitDir: (worktree) => discardPrivateGitDir(context.repository.commonDir, worktree),
  };
}
