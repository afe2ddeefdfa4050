import { mkdirSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { readPrivateRefs } from "../../src/git/private-dir/refs.ts";
import { isObjectId } from "../../src/git/ref-names.ts";
import { createTempDirectory } from "../support/scratch.ts";
import { assertProperty, createMutatedTextArbitrary, recreateFile } from "./support.ts";

const ID = "1".repeat(40);
const SAMPLES = [`${ID}\n`, "ref: refs/heads/a\n", `${ID} refs/heads/a\n^${ID}\n`, `${ID} ${ID} A <a> 1 +0000\tWIP\n`];

test("any ref file of a private git directory gives only well-formed object ids", async () => {
  const gitDir = createTempDirectory();
  for (const name of ["refs/heads", "logs/refs"]) mkdirSync(join(gitDir, name), { recursive: true });
  await assertProperty(
    fc.property(createMutatedTextArbitrary(SAMPLES), (text) => {
      for (const name of ["HEAD", "MERGE_HEAD", "packed-refs", "refs/heads/b", "logs/refs/stash"]) {
        recreateFile(join(gitDir, name), text);
      }
      const { headCommit, branches, stashCommits, operationCommits } = readPrivateRefs(gitDir);
      expect([headCommit ?? ID, ...branches.values(), ...stashCommits, ...operationCommits].every(isObjectId)).toBe(
        true,
      );
    }),
  );
});
