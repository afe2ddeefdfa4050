import type { GitContext } from "../context.ts";
import type { InvocationOptions } from "../process/invocation.ts";
import { runGit, splitRecords } from "../process/run-git.ts";
import { BRANCH_REF_PREFIX } from "../ref-names.ts";
import { addIgnoreFileSetting } from "./ignore-patterns.ts";
import type { WorktreeStatus } from "./interface.ts";

const STATUS_FLAGS = [
  "--branch",
  "--no-ahead-behind",
  "--no-renames",
  "--untracked-files=all",
  "--ignored=matching",
  "--ignore-submodules=dirty",
];

/** The number of fields before the path, by the first character of a status entry. */
const FIELD_COUNTS: Record<string, number> = { "1": 8, u: 10, "?": 1, "!": 1 };

/** Matches an unstaged change to a regular file that kept its mode, and whose path `--stdin-paths` can read. */
const EDITED_FILE_PATTERN = /^1 \.M N\.{3} (100\d+) \1 \1 \w+ \w+ (?!")[^\r\n]+$/;

interface PorcelainStatus extends Pick<WorktreeStatus, "branch" | "head" | "dirty" | "conflicts" | "ignoredPaths"> {
  /** The `dirty` paths whose file differs from the index. */
  unstagedPaths: string[];
  /** The files that git reports as modified although their bytes equal the index. They are not in `dirty`. */
  falselyModifiedPaths: string[];
}

/** Runs `git status`, which reads a submodule's HEAD but not its files. The `latin1` encoding preserves any path. */
export async function readPorcelainStatus(
  context: GitContext,
  invocationOptions: InvocationOptions,
  encoding: "utf8" | "latin1" = "utf8",
): Promise<PorcelainStatus> {
  const args = ["status", "--porcelain=v2", "-z", ...STATUS_FLAGS];
  const { stdoutBytes } = await runGit(context, args, addIgnoreFileSetting(invocationOptions));
  const entries = splitRecords(stdoutBytes.toString(encoding));
  const getHeader = (name: string): string =>
    entries.find((entry) => entry.startsWith(`# ${name} `))?.split(" ")[2] ?? "";
  const falselyModified = await findFalselyModifiedEntries(context, invocationOptions, entries, encoding);
  const listPaths = (pattern: RegExp): string[] =>
    entries.filter((entry) => pattern.test(entry) && !falselyModified.has(entry)).map(parseEntryPath);
  const [branch, head] = [getHeader("branch.head"), getHeader("branch.oid")];
  return {
    branch: branch === "(detached)" ? null : BRANCH_REF_PREFIX + branch,
    head: head === "(initial)" ? null : head,
    dirty: listPaths(/^[1u?]/),
    conflicts: listPaths(/^u/),
    ignoredPaths: listPaths(/^!/).map((path) => path.replace(/\/$/, "")),
    unstagedPaths: listPaths(/^(1 .[^.]|[u?])/),
    falselyModifiedPaths: [...falselyModified].map(parseEntryPath),
  };
}

/** Git reports an unchanged file as modified if it was committed in violation of its `eol` or `filter` attribute. */
async function findFalselyModifiedEntries(
  context: GitContext,
  invocationOptions: InvocationOptions,
  entries: string[],
  encoding: BufferEncoding,
): Promise<Set<string>> {
  const editedEntries = entries.filter((entry) => EDITED_FILE_PATTERN.test(entry));
  if (editedEntries.length === 0) return new Set();
  const input = Buffer.from(editedEntries.map((entry) => `${parseEntryPath(entry)}\n`).join(""), encoding);
  // `git hash-object` stops at an unreadable file, so that file and the remaining ones count as modified.
  const { stdout } = await runGit(context, ["hash-object", "--no-filters", "--stdin-paths"], {
    ...invocationOptions,
    input,
    acceptedExitCodes: "any",
  });
  const blobIds = stdout.split("\n");
  return new Set(editedEntries.filter((entry, index) => entry.split(" ")[7] === blobIds[index]));
}

const parseEntryPath = (entry: string): string => entry.split(" ").slice(FIELD_COUNTS[entry.charAt(0)]).join(" ");
