import { statSync } from "node:fs";
import { join } from "node:path";
import * as git from "isomorphic-git";
import { listDirectory } from "../../system/files.ts";
import type { GitObject } from "../objects/formats.ts";
import { createFileSystem, createFilteredReader, isSmallFile, writeObjectFile } from "./file-system.ts";

/** isomorphic-git inflates a loose object without a size limit, so the compressed size bounds its memory use. */
const MAX_LOOSE_OBJECT_BYTES = 32 * 1024;
/** isomorphic-git loads a whole pack and its index. Above these limits that costs more than starting `git cat-file`. */
const MAX_PACK_BYTES = 256 * 1024;
const MAX_PACK_INDEX_BYTES = 32 * 1024;
const MAX_PACK_COUNT = 4;

/** Reads the loose objects and the small packs of a SHA-1 repository. Create a new reader when the packs change. */
export class IsomorphicObjectReader {
  private readonly packIndexNames: string[];
  private readonly baseOptions: { fs: git.PromiseFsClient; gitdir: string; cache: object };

  constructor(private readonly commonDir: string) {
    const packDirectory = join(commonDir, "objects", "pack");
    this.packIndexNames = listDirectory(packDirectory)
      .filter((name) => name.endsWith(".idx") && isSmallPack(join(packDirectory, name)))
      .slice(0, MAX_PACK_COUNT);
    const fs = createFileSystem({
      readFile: createFilteredReader((path) =>
        isSmallFile(path, path.startsWith(packDirectory) ? MAX_PACK_BYTES : MAX_LOOSE_OBJECT_BYTES),
      ),
      readdir: async (path: string) => (path === packDirectory ? [...this.packIndexNames] : listDirectory(path)),
      stat: async (path: string) => statSync(path),
    });
    this.baseOptions = { fs, gitdir: commonDir, cache: {} };
  }

  /** Returns `null` if the object is missing, corrupt or in a location that this reader does not search. */
  async readObject(id: string): Promise<GitObject | null> {
    try {
      const loosePath = join(this.commonDir, "objects", id.slice(0, 2), id.slice(2));
      if (this.packIndexNames.length === 0 && !isSmallFile(loosePath, MAX_LOOSE_OBJECT_BYTES)) return null;
      const { type, object } = await git.readObject({ ...this.baseOptions, oid: id, format: "content" });
      return { type, body: Buffer.from(object as Uint8Array) };
    } catch {
      return null;
    }
  }
}

const isSmallPack = (indexPath: string): boolean =>
  isSmallFile(indexPath, MAX_PACK_INDEX_BYTES) && isSmallFile(indexPath.replace(/idx$/, "pack"), MAX_PACK_BYTES);

/** Reports every object as missing, so an existing one is rewritten. Its new mtime protects it from `git gc`. */
const objectWritingFileSystem = createFileSystem({
  writeFile: async (path: string, content: Uint8Array) => writeObjectFile(path, content, { flush: false }),
});

/** Writes a loose SHA-1 tree and returns its id. */
export const writeTree = (commonDir: string, tree: git.TreeObject): Promise<string> =>
  git.writeTree({ fs: objectWritingFileSystem, gitdir: commonDir, tree });

/** Writes a loose SHA-1 commit and returns its id. */
export const writeCommit = (commonDir: string, commit: git.CommitObject): Promise<string> =>
  git.writeCommit({ fs: objectWritingFileSystem, gitdir: commonDir, commit });
