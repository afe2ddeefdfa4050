// Makes `npm install -g <git URL>` work without `--install-links`.
//
// npm prepares a git dependency by running `npm install` in a temporary clone. That process inherits `--global`, so it
// replaces the package's global directory with a symlink to the clone. npm would then extract the package through the
// symlink and delete the clone. This script runs before the extraction, and turns the symlink back into a directory.
import { existsSync, lstatSync, mkdirSync, realpathSync, unlinkSync } from "node:fs";
import { join, resolve } from "node:path";

const { npm_config_global_prefix = "", npm_package_name = "", _PACOTE_NO_PREPARE_ } = process.env;
const rootDirectory = resolve(import.meta.dirname, "..");
const globalPath = join(npm_config_global_prefix, "lib/node_modules", npm_package_name);

// `npm link` and `npm install -g .` create the same symlink on purpose, but not to a temporary clone.
const isTemporaryClone = /\/_cacache\/tmp\/git-clone[^/]*$/.test(rootDirectory);
// The nested `npm install` also runs `prepare`, and needs its symlink until it exits.
const isNestedInstall = _PACOTE_NO_PREPARE_ !== undefined;
const isLinkedToRoot =
  existsSync(globalPath) && lstatSync(globalPath).isSymbolicLink() && realpathSync(globalPath) === rootDirectory;

if (isTemporaryClone && !isNestedInstall && isLinkedToRoot) {
  unlinkSync(globalPath);
  mkdirSync(globalPath);
}
