// Classifies the files that package managers read, by their paths.

/** Selects a registry, its credentials, a tool version or a plugin. Tools find these without listing a directory. */
const TOOL_CONFIG_PATTERN =
  /(^|\/)(\.npmrc|\.yarnrc(\.yml)?|\.pnpmfile\.[cm]?js|pnpm-workspace\.yaml|bunfig\.toml|\.corepack\.env|binding\.gyp|pip\.conf|uv\.toml|setup\.(py|cfg)|\.(python|node)-version|\.nvmrc|\.tool-versions|\.?mise(\.\w+|\/config)?\.toml|rust-toolchain(\.toml)?|\.cargo\/config(\.toml)?|go\.work|gradle(-wrapper)?\.properties|\.mvn\/[^/]+|[Nn]u[Gg]et\.[Cc]onfig|global\.json|Directory\.\w+\.(props|targets)|\.ruby-version)$/;

const LOCK_FILE_PATTERN =
  /(^|\/)(package-lock\.json|npm-shrinkwrap\.json|pnpm-lock\.yaml|(yarn|bun|uv|poetry|Cargo)\.lock|go\.sum|gradle\.lockfile)$/;

const MANIFEST_PATTERN =
  /(^|\/)(package\.json|requirements[^/]*\.txt|pyproject\.toml|Cargo\.toml|go\.mod|libs\.versions\.toml)$/;

export const isToolConfig = (path: string): boolean => TOOL_CONFIG_PATTERN.test(path);

export const isLockFile = (path: string): boolean => LOCK_FILE_PATTERN.test(path);

/** Returns true for a lock file, and for a manifest that declares dependencies as data. */
export const isDependencyFile = (path: string): boolean => isLockFile(path) || MANIFEST_PATTERN.test(path);
