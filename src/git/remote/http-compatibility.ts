import { join } from "node:path";
import { ArcError } from "../../model/errors.ts";
import { tryLstat } from "../../system/directories.ts";
import { listDirectory } from "../../system/files.ts";
import { findLastSettingValue, type GitSettings } from "../config/settings.ts";
import type { Repository } from "../types.ts";

const MAX_PACK_BYTES = 2 ** 31 - 1;

/** Throws for a repository in which isomorphic-git's fetch and push would miss refs or objects. */
export function assertIsomorphicCompatible(repository: Repository, settings: GitSettings): void {
  const reason = findIncompatibility(repository, settings);
  if (!reason) return;
  throw new ArcError(
    "refused",
    `isomorphic-git cannot read ${repository.root}: ${reason}`,
    'set git.backend = "auto" in config.toml',
  );
}

function findIncompatibility({ commonDir }: Repository, settings: GitSettings): string | null {
  if (findLastSettingValue(settings, "extensions.objectFormat") === "sha256") return "its object format is SHA-256";
  if (findLastSettingValue(settings, "extensions.refStorage") === "reftable") return "its refs are in a reftable";
  if (tryLstat(join(commonDir, "objects", "info", "alternates"))?.size) return "it uses objects from alternates";
  if (settings.some(({ key }) => /^(extensions\.partialclone|remote\..*\.promisor)$/.test(key))) {
    return "it is a partial clone";
  }
  const packDirectory = join(commonDir, "objects", "pack");
  const isOversized = (name: string): boolean => (tryLstat(join(packDirectory, name))?.size ?? 0) > MAX_PACK_BYTES;
  return listDirectory(packDirectory).some(isOversized) ? "it has a pack over 2 GiB" : null;
}
