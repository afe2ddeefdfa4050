// The toolchains whose presets are selected from a table, by the files of the project.
import { posix } from "node:path";
import type { ProjectFiles, ProjectPreset } from "./preset-types.ts";

/** Holds if a path matches `path` and, if `content` is set, that file's text matches `content`. */
interface FileCondition {
  path: RegExp;
  content?: RegExp;
}

/** Applies if one of `when` holds, or if `when` is unset. */
interface CommandVariant {
  command: string;
  when?: FileCondition[];
}

export interface Toolchain {
  name: string;
  detectedBy: FileCondition[];
  /** Detects another toolchain that would run the same tests. */
  excludedBy?: FileCondition[];
  /** Replaces `{program}` in each command. In every list of variants, the first that applies is used. */
  program?: CommandVariant[];
  /** Replaces `{project}` in each command with the first path that matches one of these. */
  projectPatterns?: RegExp[];
  test: CommandVariant[];
  /** One list of variants for each setup command. */
  setup?: CommandVariant[][];
  /** `flag` replaces `{locked}` if one of `names` is committed. Otherwise git ignores `names`. */
  lockFile?: { manifest: string; names: string[]; flag: string };
  setupInputs?: string[];
  keep?: string[];
  /** Output directories next to each path that matches `manifest`. A bare name could also match a source directory. */
  moduleOutputs?: { manifest: RegExp; names: string[] };
}

const PACKAGE_JSON = /^package\.json$/;
const DENO_CONFIG = /^deno\.jsonc?$/;
const COMPOSER_JSON = /^composer\.json$/;
const SCRIPT_TEST_FILE = /([._](test|spec)|(^|\/)test)\.[cm]?[jt]sx?$/;
const DOTNET_PROJECT = /\.(cs|fs|vb)proj$/;
const DOTNET_ROOT_FILES = [/^[\w.-]+\.slnx?$/, /^[\w.-]+\.(cs|fs|vb)proj$/, /^src\/[\w.-]+\.slnx?$/];
const JUSTFILE = /^\.?justfile$/i;
const CMAKE_LISTS = /^CMakeLists\.txt$/;
const CMAKE_BUILD_DIRECTORY = "cmake-build-arc";

export const BUN_TOOLCHAIN: Toolchain = {
  name: "Bun",
  detectedBy: [{ path: /^(bun\.lockb?|bunfig\.toml)$/ }, { path: PACKAGE_JSON, content: /"packageManager":\s*"bun@/ }],
  test: [
    { command: "bun run test", when: [{ path: PACKAGE_JSON, content: /"test":\s*"(?![^\n]{0,40}no test specified)/ }] },
    { command: "bun test", when: [{ path: SCRIPT_TEST_FILE }] },
  ],
  // The default back end creates hard links, which would share each installed file with the cache.
  setup: [[{ command: "bun install --backend=copyfile {locked}", when: [{ path: PACKAGE_JSON }] }]],
  lockFile: { manifest: "package.json", names: ["bun.lock", "bun.lockb"], flag: "--frozen-lockfile" },
  setupInputs: ["**/package.json"],
  keep: ["node_modules"],
};

export const DENO_TOOLCHAIN: Toolchain = {
  name: "Deno",
  detectedBy: [{ path: DENO_CONFIG }, { path: /^deno\.lock$/ }],
  test: [
    {
      command: "deno task test",
      when: [{ path: /^(deno\.jsonc?|package\.json)$/, content: /"test":\s*("|\{[^{}]{0,300}"command")/ }],
    },
    { command: "deno test --allow-all", when: [{ path: SCRIPT_TEST_FILE }] },
  ],
  setup: [[{ command: "deno install {locked}" }]],
  lockFile: { manifest: "deno.json", names: ["deno.lock"], flag: "--frozen" },
  setupInputs: ["**/deno.json", "**/deno.jsonc", "**/package.json"],
  keep: ["node_modules"],
};

export const LANGUAGE_TOOLCHAINS: Toolchain[] = [
  {
    name: "Maven",
    detectedBy: [{ path: /^pom\.xml$/ }],
    program: [{ command: "./mvnw", when: [{ path: /^mvnw$/ }] }, { command: "mvn" }],
    test: [{ command: "{program} -B test" }],
    // `go-offline` fails on a module that depends on an unbuilt sibling, so a multi-module build downloads on demand.
    // It also resolves plugins that the tests never use, so its failure must not fail the setup.
    setup: [
      [
        { command: "", when: [{ path: /^pom\.xml$/, content: /<module>/ }] },
        { command: "{program} -B -q --fail-never dependency:go-offline" },
      ],
    ],
    setupInputs: ["**/pom.xml"],
    moduleOutputs: { manifest: /(^|\/)pom\.xml$/, names: ["target"] },
  },
  {
    name: "Gradle",
    excludedBy: [{ path: /^pom\.xml$/ }],
    detectedBy: [{ path: /^(build|settings)\.gradle(\.kts)?$/ }],
    program: [{ command: "./gradlew", when: [{ path: /^gradlew$/ }] }, { command: "gradle" }],
    test: [{ command: "{program} --no-daemon test" }],
    keep: [".gradle", ".kotlin"],
    moduleOutputs: { manifest: /(^|\/)(build|settings)\.gradle(\.kts)?$/, names: ["build"] },
  },
  {
    name: ".NET",
    detectedBy: DOTNET_ROOT_FILES.map((path) => ({ path })),
    projectPatterns: DOTNET_ROOT_FILES,
    test: [
      // Microsoft.Testing.Platform takes no positional argument.
      { command: "dotnet test", when: [{ path: /^global\.json$/, content: /Microsoft\.Testing\.Platform/ }] },
      {
        command: "dotnet test {project}",
        when: [{ path: /\.((cs|fs|vb)proj|props)$/, content: /Test\.Sdk|xunit|nunit|mstest|tunit/i }],
      },
    ],
    setup: [[{ command: "dotnet restore {project}" }]],
    setupInputs: ["**/*.*proj", "**/*.props", "**/packages.lock.json", "global.json"],
    moduleOutputs: { manifest: DOTNET_PROJECT, names: ["bin", "obj"] },
  },
  {
    name: "Ruby",
    detectedBy: [{ path: /^Gemfile$/ }],
    test: [
      { command: "bundle exec rspec", when: [{ path: /^spec\/.*_spec\.rb$/ }] },
      { command: "bin/rails test", when: [{ path: /^bin\/rails$/ }] },
      { command: "bundle exec rake test", when: [{ path: /^Rakefile$/, content: /TestTask|task\W{1,3}test\b/ }] },
    ],
    // The sandbox cannot write to the system's gem directory. The local setting also applies to a worker's commands.
    setup: [[{ command: "bundle config set --local path vendor/bundle" }], [{ command: "{locked} bundle install" }]],
    lockFile: { manifest: "Gemfile", names: ["Gemfile.lock"], flag: "BUNDLE_FROZEN=true" },
    setupInputs: ["Gemfile", "*.gemspec"],
    keep: ["/.bundle", "/vendor/bundle"],
  },
  {
    name: "PHP",
    detectedBy: [{ path: COMPOSER_JSON }],
    test: [
      { command: "composer test", when: [{ path: COMPOSER_JSON, content: /"test":\s*["[]/ }] },
      { command: "vendor/bin/pest", when: [{ path: COMPOSER_JSON, content: /"pestphp\/pest"/ }] },
      { command: "vendor/bin/phpunit", when: [{ path: /^phpunit(\.dist)?\.xml(\.dist)?$/ }] },
    ],
    setup: [[{ command: "composer install --no-interaction --no-progress" }]],
    lockFile: { manifest: "composer.json", names: ["composer.lock"], flag: "" },
    setupInputs: ["composer.json"],
    keep: ["/vendor", "/.phpunit.cache", "/.phpunit.result.cache"],
  },
];

export const JUST_TOOLCHAIN: Toolchain = {
  name: "just",
  detectedBy: [{ path: JUSTFILE }],
  // A recipe matches only if each of its parameters is optional.
  test: ["test", "check", "tests"].map((recipe) => ({
    command: `just ${recipe}`,
    when: [
      {
        path: JUSTFILE,
        content: new RegExp(`^@?${recipe}( (\\*\\$?[\\w-]+|[+$]{0,2}[\\w-]+=[^\\s:]+)){0,9} ?:(?!=)`, "m"),
      },
    ],
  })),
};

export const CMAKE_TOOLCHAIN: Toolchain = {
  name: "CMake",
  detectedBy: [{ path: CMAKE_LISTS }],
  test: [
    {
      command: [
        `cmake -S . -B ${CMAKE_BUILD_DIRECTORY}`,
        `cmake --build ${CMAKE_BUILD_DIRECTORY}`,
        `ctest --test-dir ${CMAKE_BUILD_DIRECTORY} --output-on-failure --no-tests=error`,
      ].join(" && "),
      when: [{ path: CMAKE_LISTS, content: /enable_testing|include ?\( ?CTest/i }],
    },
  ],
  keep: [`/${CMAKE_BUILD_DIRECTORY}`],
};

/** Returns the preset of `toolchain` for `files`, or `null` if the project does not use it. */
export function detectToolchainPreset(toolchain: Toolchain, files: ProjectFiles): ProjectPreset | null {
  const isMet = ({ path, content }: FileCondition): boolean =>
    files.paths.some((name) => path.test(name) && (content?.test(files.readFile(name)) ?? true));
  if (!toolchain.detectedBy.some(isMet) || toolchain.excludedBy?.some(isMet)) return null;
  const { lockFile, moduleOutputs, projectPatterns = [], setupInputs = [] } = toolchain;
  const selectCommand = (variants: CommandVariant[] = []): string =>
    variants.find(({ when }) => when?.some(isMet) ?? true)?.command ?? "";
  const committedLockFiles =
    lockFile?.names.filter((name) => files.isCommittedWithManifest(lockFile.manifest, name)) ?? [];
  const isLocked = committedLockFiles.length > 0;
  const [projectPath = ""] = projectPatterns.flatMap((pattern) => files.paths.filter((path) => pattern.test(path)));
  const buildCommand = (variants: CommandVariant[]): string =>
    selectCommand(variants)
      .replace("{program}", selectCommand(toolchain.program))
      .replace("{project}", projectPath.replace(/^-/, "./-"))
      .replace("{locked}", (isLocked && lockFile?.flag) || "")
      .trim();
  const setup = (toolchain.setup ?? []).map(buildCommand).filter(Boolean);
  const outputPatterns = files.paths.flatMap((path) =>
    moduleOutputs?.manifest.test(path) ? moduleOutputs.names.map((name) => posix.join("/", path, "..", name)) : [],
  );
  const generatedLockFiles = isLocked ? [] : (lockFile?.names.map((name) => `/${name}`) ?? []);
  // Git must not ignore new files in a directory that the project commits, such as `vendor`.
  const isUncommitted = (pattern: string): boolean => !files.paths.some((path) => `/${path}`.startsWith(`${pattern}/`));
  return {
    name: toolchain.name,
    testCommand: buildCommand(toolchain.test) || null,
    setup,
    setup_inputs: setup.length > 0 ? [...setupInputs, ...committedLockFiles] : [],
    keep: [...new Set([...(toolchain.keep ?? []), ...outputPatterns, ...generatedLockFiles])].filter(isUncommitted),
  };
}
