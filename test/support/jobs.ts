import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { configSchema } from "../../src/model/config.ts";
import { generateToken } from "../../src/system/hash.ts";

/** Returns the fields that all jobs share, for a `repo` from `createTestRepo`, and creates the job directory. */
export function createBaseJob(repo, directoryName, config = {}) {
  const store = join(repo.dir, "store");
  const dir = join(store, "runs", directoryName);
  mkdirSync(dir, { recursive: true });
  return {
    token: generateToken(),
    dir,
    host_paths: { root: repo.root, commonDir: repo.commonDir, store, checkouts: join(repo.dir, "checkouts", "repo") },
    config: configSchema.parse(config),
    flow: null,
    target: "main",
  };
}
