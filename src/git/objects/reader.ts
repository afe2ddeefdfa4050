import { createHash } from "node:crypto";
import { join } from "node:path";
import type { GitContext } from "../context.ts";
import { getFileVersion } from "../file-version.ts";
import { FALL_BACK_TO_GIT, loadIsomorphicModule } from "../in-process.ts";
import type { IsomorphicObjectReader } from "../isomorphic/objects.ts";
import { getObjectFormat, isObjectId } from "../ref-names.ts";
import { CatFileProcess } from "./cat-file.ts";
import { type Commit, type GitObject, parseCommit, parseTree, type TreeEntry } from "./formats.ts";

/** An unused reader is closed after this time, which ends its `git cat-file` process and frees its cache. */
const IDLE_TIMEOUT_MS = 2000;
const MAX_CACHED_BYTES = 2 * 1024 * 1024;

/** The open readers by common directory. All jobs of a process share them. */
const openReaders = new Map<string, ObjectReader>();

/** Returns the reader of `context.repository`. It is replaced when the packs change, as after `git gc`. */
export function getObjectReader(context: GitContext): ObjectReader {
  const { commonDir } = context.repository;
  const packVersion = getFileVersion(join(commonDir, "objects", "pack"));
  const reader = openReaders.get(commonDir);
  if (reader && reader.packVersion !== packVersion) reader.close();
  return openReaders.getOrInsertComputed(commonDir, () => new ObjectReader(context, packVersion));
}

/**
 * Reads objects with isomorphic-git where that is cheap, and otherwise from `git cat-file`. Every method
 * throws `FALL_BACK_TO_GIT` if the object is missing, has another type, is malformed or does not match its id.
 */
export class ObjectReader {
  private readonly cachedObjects = new Map<string, GitObject>();
  private cachedBytes = 0;
  private isomorphicReader: IsomorphicObjectReader | undefined;
  private catFile: Promise<CatFileProcess | null> | undefined;
  private isClosed = false;
  private readonly idleTimer = setTimeout(() => this.close(), IDLE_TIMEOUT_MS).unref();

  constructor(
    private readonly context: GitContext,
    readonly packVersion: string,
  ) {}

  async readCommit(id: string): Promise<Commit> {
    return parseCommit(id, await this.readBody(id, "commit")) ?? Promise.reject(FALL_BACK_TO_GIT);
  }

  async readTree(id: string): Promise<TreeEntry[]> {
    return parseTree(id, await this.readBody(id, "tree")) ?? Promise.reject(FALL_BACK_TO_GIT);
  }

  readBlob(id: string): Promise<Buffer> {
    return this.readBody(id, "blob");
  }

  /** Checks the repository and not the cache, because the object may have been pruned since it was read. */
  async assertObjectExists(id: string, type: "commit" | "tree"): Promise<void> {
    this.cachedObjects.delete(id);
    await this.readBody(id, type);
  }

  close(): void {
    if (this.isClosed) return;
    this.isClosed = true;
    openReaders.delete(this.context.repository.commonDir);
    clearTimeout(this.idleTimer);
    void this.catFile?.then((catFile) => catFile?.close());
  }

  private async readBody(id: string, type: "commit" | "tree" | "blob"): Promise<Buffer> {
    if (!this.isClosed) this.idleTimer.refresh();
    const object = this.cachedObjects.get(id) ?? (await this.loadObject(id));
    if (object?.type !== type) throw FALL_BACK_TO_GIT;
    return object.body;
  }

  private async loadObject(id: string): Promise<GitObject | null> {
    if (!isObjectId(id)) return null;
    const object = (await this.readWithIsomorphicGit(id)) ?? (await this.readWithCatFile(id));
    if (!object || !matchesId(object, id)) return null;
    this.cachedBytes += object.body.length;
    if (this.cachedBytes > MAX_CACHED_BYTES) {
      this.cachedObjects.clear();
      this.cachedBytes = object.body.length;
    }
    this.cachedObjects.set(id, object);
    return object;
  }

  private async readWithIsomorphicGit(id: string): Promise<GitObject | null> {
    if (getObjectFormat(id) !== "sha1") return null;
    const { IsomorphicObjectReader } = await loadIsomorphicModule();
    try {
      this.isomorphicReader ??= new IsomorphicObjectReader(this.context.repository.commonDir);
    } catch {
      // The pack directory is unreadable.
      return null;
    }
    return this.isomorphicReader.readObject(id);
  }

  private async readWithCatFile(id: string): Promise<GitObject | null> {
    if (this.isClosed) return null;
    this.catFile ??= CatFileProcess.start(this.context, id).catch(() => null);
    const catFile = await this.catFile;
    const object = (await catFile?.readObject(id)) ?? null;
    // The next operation gets a new reader, and so a new process.
    if (catFile?.isClosed) this.close();
    return object;
  }
}

/** Neither isomorphic-git nor `git cat-file` verifies the id of a packed object. */
const matchesId = ({ type, body }: GitObject, id: string): boolean =>
  createHash(getObjectFormat(id)).update(`${type} ${body.length}\0`).update(body).digest("hex") === id;
