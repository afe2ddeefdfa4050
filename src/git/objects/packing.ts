import { join } from "node:path";
import { listDirectory } from "../../system/files.ts";
import type { GitContext } from "../context.ts";
import { runGit } from "../process/run-git.ts";
import { isObjectId } from "../ref-names.ts";

export function listLooseObjects({ repository }: GitContext): string[] {
  const objectsDirectory = join(repository.commonDir, "objects");
  return listDirectory(objectsDirectory)
    .filter((prefix) => /^[0-9a-f]{2}$/.test(prefix))
    .flatMap((prefix) => listDirectory(join(objectsDirectory, prefix)).map((suffix) => prefix + suffix))
    .filter(isObjectId);
}

/** `git repack` would skip the unreachable objects, such as the candidate commits of gates. */
export async function packLooseObjects(context: GitContext, objectIds: string[]): Promise<void> {
  const packPrefix = join(context.repository.commonDir, "objects", "pack", "pack");
  await runGit(context, ["pack-objects", "--quiet", "--delta-base-offset", "--non-empty", packPrefix], {
    input: objectIds.map((id) => `${id}\n`).join(""),
  });
  await runGit(context, ["prune-packed", "--quiet"]);
}
