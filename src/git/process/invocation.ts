import { getEnvironmentWithoutFleetSecrets } from "../../system/fleet-secrets.ts";
import type { GitContext } from "../context.ts";
import type { Worktree } from "../types.ts";

export interface InvocationOptions {
  /** The working directory. The default is the main checkout, and `null` runs git outside any repository. */
  worktree?: (Worktree & { commonDir?: string }) | null;
  /** Additional `key=value` settings. */
  settings?: string[];
  /** Omits arc's settings, for a command that lists the owner's. */
  omitSettings?: boolean;
  env?: Record<string, string>;
}

export interface GitInvocation {
  cwd: string;
  env: Record<string, string>;
  settings: string[];
}

/**
 * Returns the directory, environment and settings of a git process. Git passes none of the settings to the receiving
 * side of a push, so the hooks of a remote still run.
 */
export function buildInvocation(
  { repository, options }: GitContext,
  invocationOptions: InvocationOptions,
): GitInvocation {
  const { root, commonDir } = repository;
  const { worktree = { path: root, gitDir: commonDir }, settings = [], omitSettings, env } = invocationOptions;
  const inheritedVariables = Object.entries({ ...getEnvironmentWithoutFleetSecrets(), ...options.env }).filter(
    (entry): entry is [string, string] => entry[1] !== undefined && isInheritedVariable(entry[0]),
  );
  const locationVariables = worktree
    ? {
        GIT_DIR: worktree.gitDir,
        GIT_COMMON_DIR: worktree.commonDir ?? commonDir,
        ...(worktree.path === commonDir ? {} : { GIT_WORK_TREE: worktree.path }),
      }
    : { GIT_DIR: "/dev/null" };
  return {
    cwd: worktree?.path ?? "/",
    env: { ...Object.fromEntries(inheritedVariables), ...FIXED_ENVIRONMENT, ...locationVariables, ...env },
    settings: omitSettings ? [] : [...FIXED_SETTINGS, ...settings],
  };
}

/** The `GIT_*` variables for identity, configuration, transport and git's installation. All others are dropped. */
const INHERITED_VARIABLE_PATTERN =
  /^GIT_(AUTHOR_|COMMITTER_|CONFIG_|SSH|SSL_|HTTP_|PROXY_|LFS_|EXEC_PATH$|ALLOW_PROTOCOL$)/;
const isInheritedVariable = (name: string): boolean =>
  !name.startsWith("GIT_") || INHERITED_VARIABLE_PATTERN.test(name);

const FIXED_ENVIRONMENT = {
  // Disable prompts. The process also has no controlling terminal, which keeps ssh from prompting.
  GIT_TERMINAL_PROMPT: "0",
  GIT_ASKPASS: "",
  SSH_ASKPASS_REQUIRE: "never",
  GCM_INTERACTIVE: "never",
  // A read must not take a lock that the owner or a worker needs.
  GIT_OPTIONAL_LOCKS: "0",
  // A replace ref or a graft could substitute any commit for another.
  GIT_NO_REPLACE_OBJECTS: "1",
  GIT_GRAFT_FILE: "/dev/null/none",
  // Failures are classified by git's English messages.
  LC_ALL: "C",
};

/** Keeps a partial clone from fetching an object that it lacks. */
export const NO_LAZY_FETCH_ENVIRONMENT = { GIT_NO_LAZY_FETCH: "1" };

/** Disables the owner's global attributes file, which would change diffs and merges. */
export const NO_GLOBAL_ATTRIBUTES_SETTING = "core.attributesFile=/dev/null";

/** The hook events that arc's commands trigger. A hook that is defined in the config ignores `core.hooksPath`. */
const HOOK_EVENTS = [
  "reference-transaction",
  "post-index-change",
  "post-checkout",
  "pre-merge-commit",
  "prepare-commit-msg",
  "commit-msg",
  "post-merge",
];

const FIXED_SETTINGS = [
  // Run no program that the repository configures. Stdout is always a pipe, so no pager runs either.
  "core.hooksPath=/dev/null",
  ...HOOK_EVENTS.map((event) => `hook.${event}.enabled=false`),
  "core.fsmonitor=false",
  "core.alternateRefsCommand=true",
  // Start no background maintenance.
  "gc.auto=0",
  "maintenance.auto=false",
  "fetch.writeCommitGraph=false",
  // A bundle list would write refs and the config.
  "fetch.bundleURI=",
  // Never recurse into a submodule, because a worker can write its config.
  "submodule.recurse=false",
  "diff.ignoreSubmodules=dirty",
  "status.submoduleSummary=false",
  // Check out every file, and use no index feature that can hide an edit.
  "core.sparseCheckout=false",
  "core.ignoreStat=false",
  "core.untrackedCache=false",
  "core.splitIndex=false",
  // Stage files regardless of their line endings.
  "core.safecrlf=false",
  // Make merge results independent of the owner's preferences.
  "rerere.enabled=false",
  "merge.renames=true",
  "merge.renameLimit=7000",
  "merge.directoryRenames=conflict",
  "merge.renormalize=false",
  "merge.default=text",
  "merge.conflictStyle=merge",
  // Make the output format independent of the owner's preferences.
  "color.ui=false",
  "core.quotePath=false",
  "diff.suppressBlankEmpty=false",
  "log.showSignature=false",
  "i18n.commitEncoding=UTF-8",
  "i18n.logOutputEncoding=UTF-8",
  // Wait up to a second for a ref lock that another process holds.
  "core.filesRefLockTimeout=1000",
];
