// Keeps the build directories and module search paths of a checkout from leading into another checkout.

import { readFileSync, statSync } from "node:fs";
import { dirname, isAbsolute, join, normalize, relative } from "node:path";
import { getCacheLocation, getCargoHome, usesPnpm } from "../sandbox/index.ts";
import { ignoreNotFound, listDirectory } from "../system/files.ts";
import { isWithinDirectory } from "../system/paths.ts";
import { listEditableSourceDirectories } from "./editable-installs.ts";

/** Variables that name one build directory for all checkouts, with the equivalent key in Cargo's configuration. */
const BUILD_DIRECTORY_VARIABLES: [name: string, cargoKey?: string][] = [
  ["CARGO_TARGET_DIR", "target-dir"],
  ["CARGO_BUILD_TARGET_DIR"],
  ["CARGO_BUILD_BUILD_DIR", "build-dir"],
  ["PYTHONPYCACHEPREFIX"],
  ["MIX_BUILD_ROOT"],
  ["MIX_BUILD_PATH"],
];

const SEARCH_PATH_VARIABLES = [
  "PYTHONPATH",
  "NODE_PATH",
  "CLASSPATH",
  "PERL5LIB",
  "RUBYLIB",
  "GOWORK",
  "BUNDLE_GEMFILE",
];

const BUILD_DIRECTORY_NAME = "build";

const getBuildRoot = (checkoutPath: string): string =>
  join(getCacheLocation(checkoutPath).directory, BUILD_DIRECTORY_NAME);

export const hasBuildOutput = (checkoutPath: string): boolean => listDirectory(getBuildRoot(checkoutPath)).length > 0;

/**
 * Returns the overrides of `env` for the programs in `checkoutPath`. A shared build directory is replaced with one in the
 * checkout's cache, and a search path in `ownerRoot` with the same path in the checkout.
 */
export function buildIsolationEnvironment(
  env: NodeJS.ProcessEnv,
  { checkoutPath, ownerRoot, isSandboxed }: { checkoutPath: string; ownerRoot: string; isSandboxed: boolean },
): NodeJS.ProcessEnv {
  const { directory, visibleDirectory } = getCacheLocation(checkoutPath);
  const overrides: NodeJS.ProcessEnv = {
    // A hard link would share each installed file with the store and with other checkouts.
    pnpm_config_package_import_method: "clone-or-copy",
    ...(usesPnpm(checkoutPath) && { npm_config_package_import_method: "clone-or-copy" }),
    ...(process.platform === "linux" && { UV_LINK_MODE: "copy" }),
    // An installer would modify the owner's activated virtual environment.
    VIRTUAL_ENV: undefined,
    // mise trusts a config file by its path, so it would refuse the one in each checkout.
    MISE_TRUSTED_CONFIG_PATHS: [checkoutPath, env.MISE_TRUSTED_CONFIG_PATHS].filter(Boolean).join(":"),
  };
  if (isOutsideProject(env.UV_PROJECT_ENVIRONMENT)) overrides.UV_PROJECT_ENVIRONMENT = ".venv";
  const sharedCargoKeys = listSharedCargoKeys(checkoutPath);
  for (const [name, cargoKey] of BUILD_DIRECTORY_VARIABLES) {
    if (isOutsideProject(env[name]) || (!env[name] && cargoKey && sharedCargoKeys.includes(cargoKey)))
      overrides[name] = join(isSandboxed ? visibleDirectory : directory, BUILD_DIRECTORY_NAME, name.toLowerCase());
  }
  for (const name of SEARCH_PATH_VARIABLES.filter((variable) => env[variable])) {
    overrides[name] = env[name]
      ?.split(":")
      .map((path) => relocatePath(path, ownerRoot, checkoutPath))
      .join(":");
  }
  // `PYTHONPATH` takes precedence over an editable install of the owner's checkout.
  const sourceDirectories = listEditableSourceDirectories(env.PATH ?? "")
    .filter((path) => isWithinDirectory(normalize(path), ownerRoot))
    .map((path) => relocatePath(path, ownerRoot, checkoutPath));
  if (sourceDirectories.length > 0)
    overrides.PYTHONPATH = [overrides.PYTHONPATH ?? [], sourceDirectories].flat().join(":");
  return overrides;
}

/** Returns the counterpart of `path` in `checkoutPath` if it is in `ownerRoot`, and otherwise `path`. */
export const relocatePath = (path: string, ownerRoot: string, checkoutPath: string): string =>
  isAbsolute(path) && isWithinDirectory(normalize(path), ownerRoot)
    ? join(checkoutPath, relative(ownerRoot, path))
    : path;

const isOutsideProject = (path: string | undefined): boolean =>
  path !== undefined && (isAbsolute(path) || normalize(path).split("/")[0] === "..");

/** Returns the keys by which a Cargo configuration that applies to `checkoutPath` names a directory outside it. */
function listSharedCargoKeys(checkoutPath: string): string[] {
  const projectDirectory = join(checkoutPath, ".cargo");
  const configDirectories = new Set([getCargoHome()]);
  for (let path = checkoutPath; path !== dirname(path); path = dirname(path))
    configDirectories.add(join(path, ".cargo"));
  return [...configDirectories].flatMap((directory) =>
    ["config.toml", "config"]
      .map((name) => join(directory, name))
      .filter((path) => ignoreNotFound(() => statSync(path, { throwIfNoEntry: false }))?.isFile())
      .flatMap((path) => [
        ...readFileSync(path, "utf8").matchAll(/^[^#\n]*?\b(target-dir|build-dir)\s*=\s*["']([^"'\n]*)/gm),
      ])
      .filter(
        ([, , value = ""]) =>
          directory !== projectDirectory || isOutsideProject(value) || value.includes("{cargo-cache-home}"),
      )
      .map(([, key = ""]) => key),
  );
}
