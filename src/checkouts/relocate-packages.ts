// Rewrites the references to the owner's checkout in installed packages that `checkouts.copy` copied from it.
import { existsSync, readFileSync, readlinkSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { relocatePath } from "./build-directories.ts";
import { walkPaths } from "./file-tree.ts";

const MAX_LAUNCHER_BYTES = 2 ** 18;

/** Matches launcher scripts and the records of editable installs, which contain absolute paths. */
const LAUNCHER_PATH_PATTERN = /(^|\/)(\.?bin\/[^/]+|[^/]+\.(pth|egg-link)|__editable__[^/]*\.py)$/;

/** Makes the symlinks and launchers of each `node_modules` or virtual environment in `paths` refer to `checkoutPath`. */
export function relocateInstalledPackages(ownerRoot: string, checkoutPath: string, paths: string[]): void {
  const rootPattern = new RegExp(`${RegExp.escape(toLatin1(ownerRoot))}(?![\\w.-])`, "g");
  const installPaths: string[] = [];
  walkPaths(checkoutPath, paths, (path, stat) => {
    if (!stat.isDirectory()) return false;
    const isInstall = path.split("/").includes("node_modules") || existsSync(join(checkoutPath, path, "pyvenv.cfg"));
    if (isInstall) installPaths.push(path);
    return !isInstall;
  });
  walkPaths(checkoutPath, installPaths, (path, stat) => {
    const filePath = join(checkoutPath, path);
    if (stat.isSymbolicLink()) {
      const target = readlinkSync(filePath);
      const newTarget = relocatePath(target, ownerRoot, checkoutPath);
      if (newTarget !== target) {
        rmSync(filePath);
        symlinkSync(newTarget, filePath);
      }
    } else if (stat.isFile() && stat.size <= MAX_LAUNCHER_BYTES && LAUNCHER_PATH_PATTERN.test(path)) {
      const text = readFileSync(filePath, "latin1");
      const newText = text.replace(rootPattern, () => toLatin1(checkoutPath));
      if (newText !== text && !text.includes("\0")) {
        rmSync(filePath);
        writeFileSync(filePath, newText, { encoding: "latin1", mode: stat.mode });
      }
    }
    return true;
  });
}

/** Returns the UTF-8 bytes of `text` as Latin-1 characters, in which a file of any encoding can be edited. */
const toLatin1 = (text: string): string => Buffer.from(text).toString("latin1");
