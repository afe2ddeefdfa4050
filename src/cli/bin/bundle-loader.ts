// Node's compile cache holds only the code that is compiled when a module loads. A command then spends about as long again
// compiling the functions that it calls, so the cache of a command is created after those functions have run.
import { readFileSync, renameSync, statSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { Script } from "node:vm";

interface UncachedBundle {
  script: Script;
  cachePath: string;
  header: Buffer;
}

/** Loads CommonJS bundles, and the bundles that they require, with a V8 code cache. */
export class BundleLoader {
  private readonly modulesByPath = new Map<string, { exports: unknown }>();
  private readonly uncachedBundles: UncachedBundle[] = [];

  /** The cache file of a bundle is `cachePathPrefix` followed by the bundle's name. */
  constructor(
    private readonly bundleDirectory: string,
    private readonly cachePathPrefix: string,
  ) {}

  /** Returns the exports of the bundle `name`, which is evaluated only once. */
  loadBundle(name: string): unknown {
    const path = join(this.bundleDirectory, name);
    const loadedModule = this.modulesByPath.get(path);
    if (loadedModule) return loadedModule.exports;
    const requireModule = createRequire(path);
    const requireBundleOrModule = (id: string): unknown =>
      id.startsWith("./") ? this.loadBundle(id.slice("./".length)) : requireModule(id);
    const bundleModule = { exports: {} };
    const evaluateBundle = this.compileBundle(path, this.cachePathPrefix + name).runInThisContext();
    evaluateBundle(bundleModule, bundleModule.exports, requireBundleOrModule, path, dirname(path));
    this.modulesByPath.set(path, bundleModule);
    return bundleModule.exports;
  }

  /** Writes the code compiled so far of each bundle that had no valid cache. Ignores write errors. */
  saveCaches(): void {
    for (const { script, cachePath, header } of this.uncachedBundles) {
      const temporaryPath = `${cachePath}.${process.pid}.tmp`;
      try {
        // V8 does not verify a checksum, so the content must be durable before it gets its name.
        writeFileSync(temporaryPath, Buffer.concat([header, script.createCachedData()]), { mode: 0o600, flush: true });
        renameSync(temporaryPath, cachePath);
      } catch {
        return;
      }
    }
  }

  private compileBundle(path: string, cachePath: string): Script {
    // V8 compares only the length of the source, so the cache starts with the identity of the bundle's file.
    const header = readFileIdentity(path);
    const source = `(function(module,exports,require,__filename,__dirname){${readFileSync(path, "utf8")}\n})`;
    if (!header.equals(readFileIdentity(path))) return this.compileBundle(path, cachePath);
    const cachedData = readCachedData(cachePath, header);
    const script = new Script(source, { filename: path, cachedData });
    if (!cachedData || script.cachedDataRejected) this.uncachedBundles.push({ script, cachePath, header });
    return script;
  }
}

function readFileIdentity(path: string): Buffer {
  const { ino, size, ctimeMs } = statSync(path);
  return Buffer.from(Float64Array.of(ino, size, ctimeMs).buffer);
}

/** Returns `undefined` if `cachePath` is unreadable or does not start with `header`. */
function readCachedData(cachePath: string, header: Buffer): Buffer | undefined {
  try {
    const content = readFileSync(cachePath);
    return header.equals(content.subarray(0, header.length)) ? content.subarray(header.length) : undefined;
  } catch {
    return undefined;
  }
}
