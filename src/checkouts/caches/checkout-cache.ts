// The cache that the sandboxed programs of one checkout write to: a private copy of the repository's published layers.
import { chmodSync, lstatSync, readlinkSync, rmSync } from "node:fs";
import { basename, dirname, isAbsolute, join } from "node:path";
import * as z from "zod/mini";
import type { HostPaths } from "../../model/jobs.ts";
import {
  CACHE_STORES,
  type CacheStore,
  getCacheLocation,
  isPublishable,
  listLocalBuildDirectories,
} from "../../sandbox/index.ts";
import {
  hasOnlyDirectoryParents,
  listIntermediateDirectories,
  removeRecursively,
  tryLstat,
} from "../../system/directories.ts";
import { listDirectory, tryReadRecord, writeAtomicWithoutFsync } from "../../system/files.ts";
import { isWithinDirectory } from "../../system/paths.ts";
import { type FileManifest, getFingerprint, manifestEntriesSchema, walkPaths } from "../file-tree.ts";
import { copyCacheFile, createLayer, type LayerOrigin, listPublishedLayers } from "./layers.ts";

const cacheRecordSchema = z.object({
  /** The names of the layers that have been copied. */
  layers: z.array(z.string()),
  /** The fingerprints of the copies. */
  files: manifestEntriesSchema,
});

export class CheckoutCache {
  readonly directory: string;
  readonly #visibleDirectory: string;
  readonly #recordPath: string;

  constructor(
    private readonly hostPaths: HostPaths,
    checkoutPath: string,
  ) {
    const location = getCacheLocation(checkoutPath);
    this.directory = location.directory;
    this.#visibleDirectory = location.visibleDirectory;
    this.#recordPath = `${this.directory}.json`;
  }

  /** Makes the cache equal the published layers, plus the files of `setupFiles` that are unchanged. */
  restore(setupFiles: FileManifest): void {
    const { layers, files } = this.readRecord();
    const intactFiles = this.removeUnknownFiles(files, setupFiles);
    const layerPaths = listPublishedLayers(this.hostPaths);
    const layerNames = layerPaths.map((path) => basename(path));
    const isComplete = intactFiles.size === files.size;
    if (isComplete && layerNames.join() === layers.join()) return;
    const sourceLayers = new Map<string, string>();
    for (const layerPath of layerPaths) {
      const isNew = !layers.includes(basename(layerPath));
      if (isComplete && !isNew) continue;
      walkPaths(layerPath, listDirectory(layerPath), (path, stat) => {
        if (!stat.isDirectory() && (isNew || !intactFiles.has(path))) sourceLayers.set(path, layerPath);
        return true;
      });
    }
    for (const [path, layerPath] of sourceLayers) {
      const destinationPath = join(this.directory, path);
      this.removeNonDirectoryParent(path);
      removeRecursively(destinationPath);
      copyCacheFile(join(layerPath, path), destinationPath);
      intactFiles.set(path, getFingerprint(lstatSync(destinationPath)));
    }
    this.writeRecord(layerNames, intactFiles);
  }

  /** Returns the files in `stores` that a program created or modified, except those that are never shared. */
  listChangedFiles(stores: CacheStore[] = CACHE_STORES): FileManifest {
    const { files } = this.readRecord();
    const changedFiles: FileManifest = new Map();
    const storePaths = stores
      .map(({ path }) => path)
      .filter((path) => hasOnlyDirectoryParents(this.directory, join(this.directory, path)));
    walkPaths(this.directory, storePaths, (path, stat) => {
      if (!isPublishable(path)) return false;
      const isShareable = stat.isFile() || (stat.isSymbolicLink() && !this.isExternalLink(path));
      if (isShareable && files.get(path) !== getFingerprint(stat)) changedFiles.set(path, getFingerprint(stat));
      return true;
    });
    const localDirectories = listLocalBuildDirectories([...changedFiles.keys()]);
    return new Map(
      [...changedFiles].filter(([path]) => !localDirectories.some((parent) => isWithinDirectory(path, parent))),
    );
  }

  /** Shares the changed files with every checkout. Only the code of main may have run since `restore`. */
  publishChanges(): void {
    const changedFiles = this.listChangedFiles();
    const { layers, files } = this.readRecord();
    // Tools rewrite their indexes on each run, which alone is not worth a layer.
    if (changedFiles.keys().every((path) => files.has(path))) return;
    const layerPath = createLayer(this.hostPaths, this.directory, [...changedFiles.keys()]);
    this.writeRecord([...layers, basename(layerPath)].sort(), new Map([...files, ...changedFiles]));
  }

  /**
   * Saves the changes to `stores` in a pending layer. `getOrigin` is called only if a file was added. With
   * `protectedPaths`, the layer replaces neither those nor any published file. Returns the paths of the added files.
   */
  async stageChanges(
    stores: CacheStore[],
    getOrigin: () => Promise<LayerOrigin>,
    protectedPaths?: Set<string>,
  ): Promise<string[]> {
    if (!tryLstat(this.directory)) return [];
    const publishedPaths = new Set(this.readRecord().files.keys());
    const isSeeded = ({ path }: CacheStore): boolean =>
      publishedPaths.values().some((file) => isWithinDirectory(file, path));
    const changedPaths = [
      ...this.listChangedFiles(stores.filter((store) => !(store.seedOnly && isSeeded(store)))).keys(),
    ];
    const addedPaths = changedPaths.filter((path) => !publishedPaths.has(path) && !protectedPaths?.has(path));
    if (addedPaths.length > 0)
      createLayer(this.hostPaths, this.directory, protectedPaths ? addedPaths : changedPaths, await getOrigin());
    return addedPaths;
  }

  remove(): void {
    rmSync(this.#recordPath, { force: true });
    removeRecursively(this.directory);
  }

  /** Removes each file whose fingerprint is in neither manifest. Returns the entries of `layerFiles` that remain. */
  private removeUnknownFiles(layerFiles: FileManifest, setupFiles: FileManifest): FileManifest {
    const intactFiles: FileManifest = new Map();
    const knownDirectories = new Set<string>();
    for (const path of [...layerFiles.keys(), ...setupFiles.keys()]) {
      for (let parent = dirname(path); !knownDirectories.has(parent); parent = dirname(parent))
        knownDirectories.add(parent);
    }
    walkPaths(this.directory, listDirectory(this.directory), (path, stat) => {
      if (stat.isDirectory() && knownDirectories.has(path)) {
        // Go makes the directories of a module read-only.
        if ((stat.mode & 0o700) !== 0o700) chmodSync(join(this.directory, path), 0o755);
        return true;
      }
      const fingerprint = getFingerprint(stat);
      if (layerFiles.get(path) === fingerprint) intactFiles.set(path, fingerprint);
      else if (setupFiles.get(path) !== fingerprint) removeRecursively(join(this.directory, path));
      return false;
    });
    return intactFiles;
  }

  /** Prevents a copy to `path` from following a symlink that a program or an earlier layer put in place of a parent. */
  private removeNonDirectoryParent(path: string): void {
    const parents = listIntermediateDirectories(this.directory, join(this.directory, path));
    const parent = parents.find((directory) => !tryLstat(directory)?.isDirectory());
    if (parent) rmSync(parent, { force: true });
  }

  /**
   * Returns true if the symlink at `path` has an absolute target outside the cache, such as one of the owner's
   * toolchains. On macOS each cache is visible at its own `directory`, so every absolute target counts as external:
   * a copy of the symlink in another checkout's cache would point outside that cache.
   */
  private isExternalLink(path: string): boolean {
    const target = readlinkSync(join(this.directory, path));
    if (!isAbsolute(target)) return false;
    return this.#visibleDirectory === this.directory || !isWithinDirectory(target, this.#visibleDirectory);
  }

  private readRecord(): { layers: string[]; files: FileManifest } {
    const record = tryReadRecord(this.#recordPath, cacheRecordSchema);
    return { layers: record?.layers ?? [], files: new Map(record?.files) };
  }

  private writeRecord(layers: string[], files: FileManifest): void {
    writeAtomicWithoutFsync(this.#recordPath, JSON.stringify({ layers, files: [...files] }));
  }
}
