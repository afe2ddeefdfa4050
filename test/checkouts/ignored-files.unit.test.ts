import { globSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { saveIgnoredFiles } from "../../src/checkouts/ignored-files.ts";
import { getIgnoredFilesDirectory, readUnsavedPaths } from "../../src/checkouts/unsaved-files.ts";
import { writeFiles } from "../support/repo.ts";
import { createTempDirectory } from "../support/scratch.ts";

const MIB = 2 ** 20;

/** Saves a checkout that has a file of each size in `sizesByPath`, all ignored. */
function saveFiles(sizesByPath) {
  const hostPaths = { checkouts: createTempDirectory() };
  const checkoutPath = join(hostPaths.checkouts, "1");
  const entries = Object.entries(sizesByPath);
  writeFiles(checkoutPath, Object.fromEntries(entries.map(([path, size]) => [path, "x".repeat(size)])));
  const ignoredPaths = [...new Set(entries.map(([path]) => path.split("/")[0]))];
  const directory = getIgnoredFilesDirectory(hostPaths, "TK0001-a-1");
  saveIgnoredFiles(checkoutPath, directory, { ignoredPaths, copiedPaths: [], keepPatterns: [] });
  return {
    savedPaths: globSync("**/*.*", { cwd: directory }).sort(),
    unsavedPaths: readUnsavedPaths(hostPaths, ["TK0001-a-1"]),
  };
}

test("build output and installed packages do not take the allowance of a worker's file", () => {
  const sizes = { "dist/a.js": 2 * MIB, "tmp/node_modules/a.js": MIB, "results.csv": 3 * MIB, "coverage/a.json": 1 };
  expect(saveFiles(sizes)).toEqual({ savedPaths: ["coverage/a.json", "results.csv"], unsavedPaths: [] });
});

test("a large file is named, and does not exclude the rest of its directory", () => {
  expect(saveFiles({ "data/notes.md": 1, "data/dump.sql": 5 * MIB, "model.bin": 6 * MIB })).toEqual({
    savedPaths: ["data/notes.md"],
    unsavedPaths: [
      { path: "data", size_bytes: 5 * MIB },
      { path: "model.bin", size_bytes: 6 * MIB },
    ],
  });
});
