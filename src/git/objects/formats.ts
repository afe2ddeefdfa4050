// Decodes the body of a commit or a tree, in either object format. isomorphic-git's decoders assume SHA-1.

export interface GitObject {
  type: string;
  body: Buffer;
}

export interface Commit {
  id: string;
  tree: string;
  parents: string[];
  committerTimestamp: number;
  /** The text before the message. */
  headers: string;
}

export interface TreeEntry {
  mode: string;
  /** Decoded as Latin-1, which preserves a name that is not valid UTF-8. */
  name: string;
  id: string;
}

export const DIRECTORY_MODE = "40000";

/** The canonical entry modes, with the type of object that each refers to. */
export const OBJECT_TYPES_BY_MODE = new Map<string, "tree" | "blob" | "commit">([
  [DIRECTORY_MODE, "tree"],
  ["100644", "blob"],
  ["100755", "blob"],
  ["120000", "blob"],
  ["160000", "commit"],
]);

/** Returns `null` if `body` is malformed. */
export function parseCommit(id: string, body: Buffer): Commit | null {
  const headers = body.toString("utf8", 0, body.indexOf("\n\n") + 1);
  const [, tree, parentLines = ""] = /^tree (\w+)\n((?:parent \w+\n)*)/.exec(headers) ?? [];
  if (!tree) return null;
  const committerTimestamp = Number(/^committer .*> (\d+)/m.exec(headers)?.[1] ?? 0);
  return { id, tree, parents: parentLines.match(/\w{40,}/g) ?? [], committerTimestamp, headers };
}

/** Returns `null` if `body` is malformed or has a non-canonical mode. The length of `id` gives the object format. */
export function parseTree(id: string, body: Buffer): TreeEntry[] | null {
  const text = body.toString("latin1");
  const entries: TreeEntry[] = [];
  for (let offset = 0; offset < text.length;) {
    const [modeEnd, nameEnd] = [text.indexOf(" ", offset), text.indexOf("\0", offset)];
    const mode = text.slice(offset, modeEnd);
    offset = nameEnd + 1 + id.length / 2;
    if (nameEnd < 0 || offset > text.length || !OBJECT_TYPES_BY_MODE.has(mode)) return null;
    entries.push({ mode, name: text.slice(modeEnd + 1, nameEnd), id: body.toString("hex", nameEnd + 1, offset) });
  }
  return entries;
}
