import { expect, test } from "vitest";
import { computeVerdictDigest, getVerdictPath } from "../../src/jobs/verdict-files.ts";
import { writeAtomicWithoutFsync } from "../../src/system/files.ts";
import { computeSha256 } from "../../src/system/hash.ts";
import { createTempDirectory } from "../support/scratch.ts";

// Task records store this digest, so a change of format would invalidate every pending approval.
test.each([
  [{}, "\0"],
  [{ commands: "c" }, "c\0"],
  [{ review: "r" }, "\0r"],
  [{ commands: "c", review: "r", human: "h" }, "c\0r"],
])("the digest of the verdicts %j is the SHA-256 of %j", (verdicts, expectedInput) => {
  const attemptDirectory = createTempDirectory();
  for (const [stage, text] of Object.entries(verdicts)) {
    writeAtomicWithoutFsync(getVerdictPath(attemptDirectory, stage), text);
  }
  expect(computeVerdictDigest(attemptDirectory)).toBe(computeSha256(expectedInput));
});
