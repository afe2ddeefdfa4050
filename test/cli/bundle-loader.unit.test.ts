import { readdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { BundleLoader } from "../../src/cli/bin/bundle-loader.ts";
import { createTempDirectory } from "../support/scratch.ts";

test("a valid cache is not rewritten, and the cache of a replaced bundle of the same length is not used", () => {
  const [bundleDirectory, cacheDirectory] = [createTempDirectory(), createTempDirectory()];
  const replaceBundle = (name, source) => {
    writeFileSync(join(bundleDirectory, "new"), source);
    renameSync(join(bundleDirectory, "new"), join(bundleDirectory, name));
  };
  const runBundle = (cachePathPrefix = join(cacheDirectory, "work-")) => {
    const loader = new BundleLoader(bundleDirectory, cachePathPrefix);
    const value = loader.loadBundle("main.cjs").getValue();
    loader.saveCaches();
    return value;
  };
  const readCaches = () => readdirSync(cacheDirectory).map((name) => readFileSync(join(cacheDirectory, name), "hex"));
  replaceBundle("main.cjs", 'exports.getValue = () => require("./lazy.cjs").getValue() + require("node:path").sep;');
  replaceBundle("lazy.cjs", 'exports.getValue = () => "old";');

  expect(runBundle()).toBe("old/");
  const caches = readCaches();
  expect(caches).toHaveLength(2);
  expect(runBundle()).toBe("old/");
  expect(readCaches()).toEqual(caches);
  replaceBundle("lazy.cjs", 'exports.getValue = () => "new";');
  expect(runBundle()).toBe("new/");
  expect(runBundle(join(cacheDirectory, "missing", "work-"))).toBe("new/");
});
