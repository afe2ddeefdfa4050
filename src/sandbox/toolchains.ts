// Finds the installed toolchains that a sandbox must be able to read.
import { existsSync, readdirSync, readlinkSync } from "node:fs";
import { homedir } from "node:os";
import { basename, delimiter, dirname, isAbsolute, join, resolve } from "node:path";
import { splitWords } from "../model/text.ts";
import { ignoreNotFound } from "../system/files.ts";
import { isWithinDirectory } from "../system/paths.ts";
import { isExecutable } from "../system/programs.ts";
import { type AccessRule, createRules, resolveRealPath } from "./policy.ts";

/** The installations of version managers and similar tools, relative to the home directory. None holds a login. */
const HOME_TOOLCHAIN_PATHS = splitWords(`
  .nvm .volta .fnm .nodenv .asdf .asdfrc .tool-versions .proto .rustup .cargo/bin .cargo/env .pyenv .rbenv .rvm .goenv
  .sdkman .jenv .jdks .gradle/jdks .m2/toolchains.xml .bun/bin .bun/install/global .deno/bin .ghcup .opam .nix-profile
  .local/lib .local/pipx`);
const DATA_HOME_TOOLCHAIN_PATHS = splitWords("mise fnm pipx uv/python uv/tools pnpm/global pnpm/.tools pnpm/nodejs");
const CONFIG_HOME_PATHS = ["git/ignore", "git/attributes"];

/** The variables whose value is a list of toolchain or certificate paths. */
export const TOOLCHAIN_PATH_VARIABLES = splitWords(`
  NVM_DIR VOLTA_HOME FNM_DIR N_PREFIX NODENV_ROOT ASDF_DIR ASDF_DATA_DIR MISE_DATA_DIR RUSTUP_HOME PYENV_ROOT RBENV_ROOT
  GEM_HOME GEM_PATH SDKMAN_DIR JAVA_HOME MAVEN_HOME M2_HOME GRADLE_HOME GOROOT ANDROID_HOME ANDROID_SDK_ROOT DOTNET_ROOT
  VIRTUAL_ENV CONDA_PREFIX UV_PYTHON_INSTALL_DIR UV_TOOL_DIR PLAYWRIGHT_BROWSERS_PATH NODE_PATH LD_LIBRARY_PATH
  LIBRARY_PATH CPATH PKG_CONFIG_PATH GIT_EXEC_PATH SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE
  CURL_CA_BUNDLE GIT_SSL_CAINFO PIP_CERT CARGO_HTTP_CAINFO AWS_CA_BUNDLE npm_config_cafile NPM_CONFIG_CAFILE`);

/** Matches directories with thousands of entries, whose symlinks lead only to other system directories. */
const SYSTEM_PROGRAM_DIRECTORY_PATTERN = /^(\/usr)?\/s?bin\/?$/;

/** Matches the names that mark a directory as a project, and not an installation. */
const PROJECT_ENTRY_PATTERN = /^\.(git|env(\..*|rc)?)$/;

/**
 * Returns the rules for the toolchains that `env` leads to. A path that contains one of `privateDirectories` is
 * omitted, and so is a `PATH` entry inside `worktree`, whose symlinks a task controls.
 */
export function listToolchainRules(
  env: NodeJS.ProcessEnv,
  worktree: string,
  privateDirectories: string[],
): AccessRule[] {
  const home = homedir();
  const dataHome = env.XDG_DATA_HOME || join(home, ".local/share");
  const configHome = env.XDG_CONFIG_HOME || join(home, ".config");
  const realPrivateDirectories = [home, dataHome, configHome, "/tmp", ...privateDirectories].map(resolveRealPath);
  const createReadRules = (paths: string[]): AccessRule[] =>
    createRules(
      "read",
      [...new Set(paths)].filter((path) => isAbsolute(path) && existsSync(path)),
    ).filter(
      ({ path }) =>
        !isWithinDirectory(path, worktree) &&
        !realPrivateDirectories.some((directory) => isWithinDirectory(directory, path)),
    );
  const splitPathList = (name: string): string[] => env[name]?.split(delimiter) ?? [];
  const directoryRules = createReadRules(
    splitPathList("PATH").filter((path) => !SYSTEM_PROGRAM_DIRECTORY_PATTERN.test(path)),
  );
  const entries = directoryRules.flatMap(({ path }) => listProgramDirectory(path));
  const linkedPrograms = entries
    .filter(({ path, isSymlink }) => isSymlink && !isSystemSymlink(path) && isExecutable(path))
    .map(({ path }) => path);
  const programRules = createReadRules([process.execPath, ...linkedPrograms]);
  const installedDirectories = [
    ...directoryRules.map(({ path }) => path),
    ...programRules.map(({ path }) => dirname(path)),
  ];
  const paths = [
    ...[...new Set(installedDirectories)].filter((path) => !path.startsWith("/usr/")).flatMap(findInstallationRoot),
    ...HOME_TOOLCHAIN_PATHS.map((name) => join(home, name)),
    ...DATA_HOME_TOOLCHAIN_PATHS.map((name) => join(dataHome, name)),
    ...CONFIG_HOME_PATHS.map((name) => join(configHome, name)),
    ...TOOLCHAIN_PATH_VARIABLES.flatMap(splitPathList),
  ];
  const projectEntries = entries.map(({ path }) => path).filter((path) => PROJECT_ENTRY_PATTERN.test(basename(path)));
  return [...directoryRules, ...programRules, ...createReadRules(paths), ...createRules("hidden", projectEntries)];
}

/** Returns true if the symlink at `path` points into `/usr`, which is always readable. */
const isSystemSymlink = (path: string): boolean =>
  resolve(dirname(path), ignoreNotFound(() => readlinkSync(path)) ?? "").startsWith("/usr/");

function listProgramDirectory(directory: string): { path: string; isSymlink: boolean }[] {
  try {
    return readdirSync(directory, { withFileTypes: true }).map((entry) => ({
      path: join(directory, entry.name),
      isSymlink: entry.isSymbolicLink(),
    }));
  } catch {
    // The shell also skips a PATH entry that it cannot search.
    return [];
  }
}

/**
 * Returns the directory that holds the libraries of the programs in `directory`: the outermost `node_modules`, or else
 * `directory` or its parent if that is an installation prefix. Returns no path if there is none.
 */
function findInstallationRoot(directory: string): string[] {
  const packageRoot = /^.*?\/node_modules(?=\/|$)/.exec(directory)?.[0];
  if (packageRoot) return [packageRoot];
  const prefix = /^(s?bin|shims|condabin|libexec)$/.test(basename(directory)) ? dirname(directory) : directory;
  const names = listProgramDirectory(prefix).map(({ path }) => basename(path));
  const hasLibraries = names.some((name) => /^(lib(64|exec)?|pyvenv\.cfg)$/.test(name));
  return hasLibraries && !names.some((name) => PROJECT_ENTRY_PATTERN.test(name)) ? [prefix] : [];
}
