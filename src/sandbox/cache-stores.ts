// Where each package manager keeps its downloads, and the variables that move them into the cache of a checkout.
import { homedir } from "node:os";
import { basename, dirname, join } from "node:path";

/** A directory of the cache that other checkouts get a copy of. Everything outside the stores is discarded after use. */
export interface CacheStore {
  path: string;
  /** True if the tool downloads or builds while the tests run, and not only during the setup. */
  fillsOnDemand?: boolean;
  /** True for a build cache, which grows with every change. Only its first content is shared. */
  seedOnly?: boolean;
}

export interface ToolCache {
  /** Maps a variable to a path in the cache. */
  variables: Record<string, string>;
  stores: CacheStore[];
  /** Returns the owner's paths to link into the cache, keyed by link path. A final `/*` links each entry. */
  getLinks?(): Record<string, string>;
  /** Returns the owner's JSON files whose properties override those of a file in the cache, keyed by cache path. */
  getMergedFiles?(): Record<string, string>;
}

const getToolHome = (variable: string, defaultPath: string): string =>
  process.env[variable] || join(homedir(), defaultPath);

/** Returns links from each of `names` in the cache's `directory` to the same name in `ownerDirectory`. */
const createLinks = (directory: string, ownerDirectory: string, names: string[]): Record<string, string> =>
  Object.fromEntries(names.map((name) => [join(directory, name), join(ownerDirectory, name)]));

export const getCargoHome = (): string => getToolHome("CARGO_HOME", ".cargo");
const getCorepackHome = (): string =>
  process.env.COREPACK_HOME || join(getToolHome("XDG_CACHE_HOME", ".cache"), "node/corepack");
export const getGradleHome = (): string => getToolHome("GRADLE_USER_HOME", ".gradle");

export const TOOL_CACHES: Record<string, ToolCache> = {
  xdg: { variables: { XDG_CACHE_HOME: "xdg" }, stores: [{ path: "xdg" }] },
  npm: { variables: { npm_config_cache: "npm", NPM_CONFIG_CACHE: "npm" }, stores: [{ path: "npm/_cacache" }] },
  pnpm: { variables: { PNPM_HOME: "pnpm", pnpm_config_store_dir: "pnpm/store" }, stores: [{ path: "pnpm" }] },
  yarn: { variables: { YARN_GLOBAL_FOLDER: "yarn" }, stores: [{ path: "yarn" }] },
  corepack: {
    variables: { COREPACK_HOME: "corepack" },
    stores: [{ path: "corepack", fillsOnDemand: true }],
    // The versions for a project without `packageManager`. Corepack rewrites this file, so it cannot be a link.
    getMergedFiles: () => ({ "corepack/lastKnownGood.json": join(getCorepackHome(), "lastKnownGood.json") }),
  },
  bun: { variables: { BUN_INSTALL_CACHE_DIR: "bun" }, stores: [{ path: "bun" }] },
  deno: {
    variables: { DENO_DIR: "deno" },
    stores: ["deno/remote", "deno/npm"].map((path) => ({ path, fillsOnDemand: true })),
  },
  nuget: { variables: { NUGET_PACKAGES: "nuget" }, stores: [{ path: "nuget" }] },
  composer: { variables: { COMPOSER_CACHE_DIR: "composer" }, stores: [{ path: "composer" }] },
  pip: { variables: { PIP_CACHE_DIR: "pip" }, stores: [{ path: "pip" }] },
  uv: {
    variables: { UV_CACHE_DIR: "uv/cache", UV_PYTHON_INSTALL_DIR: "uv/python" },
    stores: [{ path: "uv", fillsOnDemand: true }],
    getLinks: () => ({ "uv/python/*": join(getToolHome("UV_PYTHON_INSTALL_DIR", ".local/share/uv/python"), "*") }),
  },
  cargo: {
    variables: { CARGO_HOME: "cargo" },
    stores: ["cargo/registry", "cargo/git"].map((path) => ({ path, fillsOnDemand: true })),
    getLinks: () => createLinks("cargo", getCargoHome(), ["bin/*", "config", "config.toml", "credentials.toml"]),
  },
  rustup: {
    variables: { RUSTUP_HOME: "rustup" },
    stores: ["rustup/toolchains", "rustup/update-hashes"].map((path) => ({ path, fillsOnDemand: true })),
    getLinks: () => createLinks("rustup", getToolHome("RUSTUP_HOME", ".rustup"), ["settings.toml", "toolchains/*"]),
  },
  go: {
    variables: { GOPATH: "go", GOMODCACHE: "go/pkg/mod", GOCACHE: "go/build" },
    stores: [
      { path: "go/pkg", fillsOnDemand: true },
      { path: "go/build", fillsOnDemand: true, seedOnly: true },
    ],
  },
  maven: {
    variables: { MAVEN_USER_HOME: "maven" },
    stores: ["maven/repository", "maven/wrapper"].map((path) => ({ path, fillsOnDemand: true })),
  },
  gradle: {
    variables: { GRADLE_USER_HOME: "gradle" },
    stores: ["caches/modules-2", "wrapper", "jdks"].map((name) => ({ path: `gradle/${name}`, fillsOnDemand: true })),
    getLinks: () => createLinks("gradle", getGradleHome(), ["gradle.properties", "init.gradle", "init.d"]),
  },
  mise: {
    variables: { MISE_DATA_DIR: "mise/data", MISE_CACHE_DIR: "mise/cache", MISE_STATE_DIR: "mise/state" },
    stores: [{ path: "mise/data/installs", fillsOnDemand: true }, { path: "mise/cache" }],
    getLinks: () =>
      createLinks("mise/data", getToolHome("MISE_DATA_DIR", ".local/share/mise"), ["installs/*/*", "plugins/*"]),
  },
};

export const CACHE_STORES: CacheStore[] = Object.values(TOOL_CACHES).flatMap(({ stores }) => stores);

/** The stores that contain only a tool's downloads. Any program keeps state in the rest of `xdg`, which is `~/.cache`. */
export const DOWNLOAD_STORES: CacheStore[] = [
  ...CACHE_STORES.filter(({ path }) => path !== "xdg"),
  ...["yarn", "pnpm", "node-gyp", "ms-playwright", "pre-commit", "pypoetry", "coursier"].map((name) => ({
    path: `xdg/${name}`,
  })),
];

/** Matches mutable Maven versions, records of failed downloads, and the lock files of Gradle. */
const UNPUBLISHED_PATH_PATTERN = /^maven\/.*(-SNAPSHOT|\.lastUpdated)$|^gradle\/.*\.(lock|lck)$/;

export const isPublishable = (path: string): boolean => !UNPUBLISHED_PATH_PATTERN.test(path);

/** Returns the directories among the parents of `paths` into which `mvn install` wrote a module of the project itself. */
export const listLocalBuildDirectories = (paths: string[]): string[] =>
  paths.filter((path) => basename(path) === "maven-metadata-local.xml").map((path) => dirname(path));
