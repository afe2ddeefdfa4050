// Compares and merges trees, reading a bounded number of entries.
import { isUtf8 } from "node:buffer";
import type { GitContext } from "../context.ts";
import type { PathChange } from "../history/interface.ts";
import { assertWritableInProcess, callIsomorphicGit, FALL_BACK_TO_GIT, runWithFallback } from "../in-process.ts";
import { readGitOutput } from "../process/run-git.ts";
import { getObjectFormat } from "../ref-names.ts";
import { DIRECTORY_MODE, OBJECT_TYPES_BY_MODE, type TreeEntry } from "./formats.ts";
import { getObjectReader, type ObjectReader } from "./reader.ts";

/** Reading more entries than this takes longer than starting git. */
const MAX_ENTRIES = 5000;

/** Maps a sort key to its entry. The key is the name, plus `/` for a directory, which gives git's sort order. */
type EntryMap = Map<string, TreeEntry>;

/** The state of one comparison or merge. An `undefined` tree id represents a directory that does not exist. */
export class TreeWalker {
  private readonly reader: ObjectReader;
  private entryCount = 0;

  constructor(private readonly context: GitContext) {
    this.reader = getObjectReader(context);
  }

  async listChanges(fromTree: string | undefined, toTree: string | undefined, pathPrefix = ""): Promise<PathChange[]> {
    const [oldEntries, newEntries] = [await this.readEntries(fromTree), await this.readEntries(toTree)];
    const changes: PathChange[] = [];
    for (const key of listChangedKeys(oldEntries, newEntries)) {
      const [oldEntry, newEntry] = [oldEntries.get(key), newEntries.get(key)];
      if (key.endsWith("/")) changes.push(...(await this.listChanges(oldEntry?.id, newEntry?.id, pathPrefix + key)));
      else {
        const path = Buffer.from(pathPrefix + key, "latin1").toString();
        changes.push({ path, kind: oldEntry && newEntry ? "modified" : oldEntry ? "deleted" : "added" });
      }
    }
    return changes;
  }

  /**
   * Writes the merged tree and returns its id. Throws `FALL_BACK_TO_GIT` if both sides changed one file, or one side
   * removed a directory that the other changed. In every other case no rename can matter, so the result equals git's.
   */
  async mergeTrees(
    baseTree: string | undefined,
    ourTree: string | undefined,
    theirTree: string | undefined,
  ): Promise<string> {
    if (!ourTree || !theirTree) throw FALL_BACK_TO_GIT;
    const baseEntries = await this.readEntries(baseTree);
    const mergedEntries = await this.readEntries(ourTree);
    const theirEntries = await this.readEntries(theirTree);
    for (const key of listChangedKeys(baseEntries, theirEntries)) {
      const [baseEntry, ourEntry, theirEntry] = [baseEntries.get(key), mergedEntries.get(key), theirEntries.get(key)];
      if (isSameEntry(ourEntry, baseEntry)) {
        if (theirEntry) mergedEntries.set(key, theirEntry);
        else mergedEntries.delete(key);
      } else if (key.endsWith("/")) {
        const id = await this.mergeTrees(baseEntry?.id, ourEntry?.id, theirEntry?.id);
        mergedEntries.set(key, { mode: DIRECTORY_MODE, name: key.slice(0, -1), id });
      } else throw FALL_BACK_TO_GIT;
    }
    const hasFileDirectoryConflict = mergedEntries.keys().some((key) => mergedEntries.has(`${key}/`));
    if (mergedEntries.size === 0 || hasFileDirectoryConflict) throw FALL_BACK_TO_GIT;
    return writeTree(this.context, [...mergedEntries.values()]);
  }

  private async readEntries(tree: string | undefined): Promise<EntryMap> {
    const entries = tree ? await this.reader.readTree(tree) : [];
    this.entryCount += entries.length;
    if (this.entryCount > MAX_ENTRIES) throw FALL_BACK_TO_GIT;
    return new Map(entries.map((entry) => [entry.mode === DIRECTORY_MODE ? `${entry.name}/` : entry.name, entry]));
  }
}

const isSameEntry = (left: TreeEntry | undefined, right: TreeEntry | undefined): boolean =>
  left?.id === right?.id && left?.mode === right?.mode;

function listChangedKeys(oldEntries: EntryMap, newEntries: EntryMap): string[] {
  const keys = new Set([...oldEntries.keys(), ...newEntries.keys()]);
  return [...keys].filter((key) => !isSameEntry(oldEntries.get(key), newEntries.get(key))).sort();
}

function writeTree(context: GitContext, entries: TreeEntry[]): Promise<string> {
  const getType = (mode: string): "tree" | "blob" | "commit" => OBJECT_TYPES_BY_MODE.get(mode) ?? "blob";
  return runWithFallback(context, {
    inProcess: async () => {
      await assertWritableInProcess(context);
      const tree = entries.map(({ mode, name, id }) => {
        const nameBytes = Buffer.from(name, "latin1");
        if (getObjectFormat(id) !== "sha1" || !isUtf8(nameBytes)) throw FALL_BACK_TO_GIT;
        return { mode, path: nameBytes.toString(), oid: id, type: getType(mode) };
      });
      return callIsomorphicGit((library) => library.writeTree(context.repository.commonDir, tree));
    },
    withCommand: () => {
      const records = entries.map(({ mode, name, id }) => `${mode} ${getType(mode)} ${id}\t${name}\0`);
      return readGitOutput(context, ["mktree", "-z", "--missing"], { input: Buffer.from(records.join(""), "latin1") });
    },
  });
}
