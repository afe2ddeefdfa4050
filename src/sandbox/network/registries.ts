// The package registries that every sandbox can reach.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { splitWords } from "../../model/text.ts";
import { readOptionalText } from "../config-redaction.ts";
import { listUrlHosts } from "./url-hosts.ts";

const PUBLIC_REGISTRY_HOSTS = splitWords(`
  registry.npmjs.org registry.yarnpkg.com repo.yarnpkg.com nodejs.org jsr.io npm.jsr.io
  pypi.org pypi.python.org files.pythonhosted.org conda.anaconda.org repo.anaconda.com
  crates.io index.crates.io static.crates.io static.rust-lang.org proxy.golang.org sum.golang.org
  repo.maven.apache.org repo1.maven.org maven.google.com dl.google.com
  plugins.gradle.org plugins-artifacts.gradle.org services.gradle.org downloads.gradle.org
  rubygems.org index.rubygems.org api.nuget.org globalcdn.nuget.org packagist.org
  repo.packagist.org repo.hex.pm builds.hex.pm pub.dev
  hackage.haskell.org`);

const GITHUB_DOWNLOAD_HOSTS = ["github.com", "codeload.github.com", "*.githubusercontent.com"];
const DENO_HOSTS = ["deno.land", "dl.deno.land", "esm.sh"];

/** General-purpose hosts that a tool downloads from. Each is allowed only if the project has the tool's file. */
const HOSTS_BY_PROJECT_FILE: Record<string, string[]> = {
  "go.mod": ["storage.googleapis.com"],
  "deno.json": DENO_HOSTS,
  "deno.jsonc": DENO_HOSTS,
  gradlew: GITHUB_DOWNLOAD_HOSTS,
  "composer.json": ["api.github.com", ...GITHUB_DOWNLOAD_HOSTS],
  ".pre-commit-config.yaml": GITHUB_DOWNLOAD_HOSTS,
};

const PROJECT_CONFIG_FILES = splitWords(`
  .npmrc .yarnrc .yarnrc.yml pnpm-workspace.yaml bunfig.toml requirements.txt pyproject.toml uv.toml Pipfile Gemfile
  .cargo/config.toml pom.xml .mvn/wrapper/maven-wrapper.properties gradle/wrapper/gradle-wrapper.properties
  build.gradle build.gradle.kts settings.gradle settings.gradle.kts nuget.config NuGet.config NuGet.Config`);

/** Matches a Maven repository element, a NuGet source list, or a line up to its end from a key that introduces a registry's URL. */
const REGISTRY_SETTING_PATTERN =
  /<(?:pluginR|r)epository>[\s\S]{0,2000}?<\/url>|<packageSources>[\s\S]{0,2000}?<\/packageSources>|^(?![ \t]*[#;])(?:.{0,200}?(?:registry|index|mirror|distributionUrl|maven\W)|[ \t]*(?:url|source) ).*/gim;

const REGISTRY_VARIABLE_PATTERN = /REGISTRY|INDEX|MIRROR|FIND_LINKS|REPOURL|^GO(PROXY|SUMDB)$|^RUSTUP_/i;

/**
 * Returns the public registries, and those in `env` and in the project's files. The files are read from the owner's
 * checkout at `checkoutRoot`, because a task can edit those in its worktree.
 */
export function listRegistryHosts(env: NodeJS.ProcessEnv, checkoutRoot: string): string[] {
  const settings = [
    ...PROJECT_CONFIG_FILES.flatMap(
      (name) => readOptionalText(join(checkoutRoot, name))?.match(REGISTRY_SETTING_PATTERN) ?? [],
    ),
    ...Object.keys(env).flatMap((name) => (REGISTRY_VARIABLE_PATTERN.test(name) ? [env[name]] : [])),
  ];
  return [
    ...PUBLIC_REGISTRY_HOSTS,
    ...Object.entries(HOSTS_BY_PROJECT_FILE).flatMap(([name, hosts]) =>
      existsSync(join(checkoutRoot, name)) ? hosts : [],
    ),
    // A Java properties file escapes the colon in a URL.
    ...listUrlHosts(settings.join("\n").replaceAll("\\:", ":")),
  ];
}
