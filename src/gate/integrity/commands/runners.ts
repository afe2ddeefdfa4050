// The files from which each test runner reads its configuration.
import { SYNTAXES } from "../source-lines.ts";
import { createBlockReader, createKeyReader, createMatchReader, type SettingsReader } from "./config-readers.ts";

export interface RunnerConfigFile {
  /** Matches the end of the path, starting at a directory boundary. */
  name: RegExp;
  /** By default, the whole file is configuration. */
  readSettings?: SettingsReader;
  /** True if an added line can only run more tests. */
  allowsAdditions?: boolean;
  /** True if the file also holds test code, so that creating it does not replace other configuration. */
  isTestCode?: boolean;
}

interface TestRunner {
  /** Matches the programs that read `configFiles`, directly or through the runner that they start. */
  program: RegExp;
  configFiles: RunnerConfigFile[];
}

const defineManifestKeys = (keyPattern: RegExp, valuePattern?: RegExp): RunnerConfigFile => ({
  name: /package\.json/,
  readSettings: createKeyReader("json", keyPattern, valuePattern),
});

/** Describes a JavaScript runner that reads `<name>.config.*`, `.<name>rc*` and the package.json key `<name>`. */
const defineJavaScriptRunner = (name: string, program: RegExp, ...otherFiles: RunnerConfigFile[]): TestRunner => ({
  program,
  configFiles: [
    { name: new RegExp(`${name}\\.(config|conf|workspace|projects)\\.\\w+|\\.${name}rc(\\.\\w+)?`) },
    defineManifestKeys(new RegExp(`^${name}(\\.|$)`)),
    // A specifier that is not a version replaces the runner with another package.
    defineManifestKeys(new RegExp(`(ependencies|overrides|resolutions)\\.${name}$`), /^(npm|file|link|git.*|https?):/),
    ...otherFiles,
  ],
});

const TEST_RUNNERS: TestRunner[] = [
  defineJavaScriptRunner("vitest", /^vitest$/, {
    name: /vite\.config\.\w+/,
    readSettings: createBlockReader(SYNTAXES.javascript, /\btest["']?\s*[:,]/),
  }),
  defineJavaScriptRunner("jest", /^(jest|react-scripts)$/),
  defineJavaScriptRunner("mocha", /^_?mocha$/, { name: /mocha\.opts/ }),
  defineJavaScriptRunner("ava", /^ava$/),
  defineJavaScriptRunner("tap", /^tap$/),
  defineJavaScriptRunner("karma", /^karma$/),
  defineJavaScriptRunner("playwright", /^playwright$/),
  defineJavaScriptRunner("cypress", /^cypress$/),
  defineJavaScriptRunner("jasmine", /^jasmine$/, { name: /support\/jasmine\.\w+/ }),
  // These fail a run on a threshold of coverage or size.
  defineJavaScriptRunner("c8", /^c8$/),
  defineJavaScriptRunner("nyc", /^(nyc|c8)$/),
  defineJavaScriptRunner("size-limit", /^size-limit$/, { name: /\.size-limit(\.\w+)?/ }),
  {
    program: /^(coverage|pytest|py\.test|tox|nox|hatch)$/,
    configFiles: [
      { name: /\.coveragerc|setup\.cfg|tox\.ini/, readSettings: createKeyReader("ini", /\breport\.fail_under$/) },
      { name: /pyproject\.toml/, readSettings: createKeyReader("toml", /^tool\.coverage\.report\.fail_under$/) },
    ],
  },
  { program: /^bun$/, configFiles: [{ name: /bunfig\.toml/, readSettings: createKeyReader("toml", /^(test|run)\./) }] },
  {
    program: /^deno$/,
    configFiles: [{ name: /deno\.json/, readSettings: createKeyReader("json", /^(test|exclude|tasks\.test)/) }],
  },
  {
    program: /^turbo$/,
    configFiles: [{ name: /turbo\.json/, readSettings: createKeyReader("json", /^(tasks|pipeline)\..*test/) }],
  },
  {
    program: /^(npm|pnpm|yarn)$/,
    configFiles: [
      {
        name: /\.npmrc/,
        readSettings: createKeyReader("ini", /^(script-shell|node-options|if-present|workspaces?)\b/),
      },
      { name: /pnpm-workspace\.yaml/, readSettings: createMatchReader(/^(scriptShell|nodeOptions):.*/gm) },
    ],
  },
  // nvm and fnm apply this file only in an interactive shell, so the gate cannot test the Node version that it selects.
  { program: /^(node|npm|npx|pnpm|yarn)$/, configFiles: [{ name: /\.nvmrc|\.node-version/ }] },
  {
    program: /^(pytest|py\.test|tox|nox|hatch)$/,
    configFiles: [
      { name: /\.?pytest\.(ini|toml)|(pytest|sitecustomize)\.py|pytest\/__main__\.py/ },
      { name: /pyproject\.toml/, readSettings: createKeyReader("toml", /^tool\.pytest\.|\.pytest11\./) },
      { name: /setup\.cfg|tox\.ini/, readSettings: createKeyReader("ini", /^(tool:)?pytest\./) },
      {
        // Hooks, automatic fixtures and top-level statements affect tests that do not refer to them.
        name: /conftest\.py/,
        readSettings: createBlockReader(
          SYNTAXES.python,
          /autouse|\n(def pytest_|collect_ignore|pytest_plugins|(if|for|try|with|del)\b(?! (t\.|typing\.)?TYPE_CHECKING)|\w+[.([])[^\n]*$/,
        ),
        isTestCode: true,
      },
    ],
  },
  { program: /^unittest$/, configFiles: [{ name: /(unittest|sitecustomize)\.py|unittest\/__main__\.py/ }] },
  {
    program: /^tox$/,
    configFiles: [
      {
        name: /tox\.ini|setup\.cfg/,
        readSettings: createKeyReader("ini", /^testenv\.(commands|set_?env|change_?dir|ignore_|platform)/),
      },
      {
        name: /(pyproject|tox)\.toml/,
        readSettings: createKeyReader("toml", /env_run_base\.(commands|set_env|change_dir|ignore_|platform)/),
      },
    ],
  },
  { program: /^nox$/, configFiles: [{ name: /noxfile\.py/ }] },
  {
    program: /^(hatch|pdm|poe)$/,
    configFiles: [
      {
        name: /pyproject\.toml/,
        readSettings: createKeyReader("toml", /^tool\.(hatch|pdm|poe)\.(.*\.)?(scripts|tasks)\.(test|check)/),
      },
    ],
  },
  {
    program: /^(go|gotestsum|ginkgo)$/,
    configFiles: [
      // A nested module removes its packages from `./...`.
      { name: /go\.mod/, readSettings: createMatchReader(/^module\b|^ignore\b.*/gm) },
      { name: /go\.work/, readSettings: createMatchReader(/(?<=\s)\.\S*/g), allowsAdditions: true },
    ],
  },
  {
    program: /^(cargo|cross)$/,
    configFiles: [
      {
        name: /Cargo\.toml/,
        readSettings: createKeyReader(
          "toml",
          /^(package\.autotests|workspace\.(exclude|default-members)|(lib|bin|test)\.(test|doctest|harness|required-features)|profile\.(test|dev)\.(debug-assertions|overflow-checks))$/,
        ),
      },
      {
        name: /Cargo\.toml/,
        readSettings: createKeyReader("toml", /^(workspace\.members|test\.path)$/),
        allowsAdditions: true,
      },
      {
        name: /\.cargo\/config(\.toml)?/,
        readSettings: createKeyReader("toml", /^(alias|env)\.|\.(runner|rustc(-.*)?)$/),
      },
      { name: /\.config\/nextest\.toml/ },
    ],
  },
  {
    program: /^mvnw?$/,
    configFiles: [
      {
        name: /pom\.xml/,
        readSettings: createKeyReader(
          "xml",
          /(surefire|failsafe)-plugin\.(configuration|executions)\.|(^|\.)properties\.(skip(Tests|ITs)|maven\.test\..*|test|groups|excludedGroups|surefire\.(?!.*version).*)$|\btestSourceDirectory$|\.(testExcludes|testIncludes)\./,
        ),
      },
      { name: /pom\.xml/, readSettings: createKeyReader("xml", /^modules\.module$/), allowsAdditions: true },
      {
        name: /\.mvn\/(maven|jvm)\.config/,
        readSettings: createMatchReader(/-(D\S*(test|skip|groups)\S*|-fail-never|fn\b|pl \S+)/gi),
      },
    ],
  },
  {
    program: /^gradlew?$/,
    configFiles: [
      {
        name: /[^/]*\.gradle(\.kts)?/,
        readSettings: createBlockReader(
          SYNTAXES.jvm,
          /\n\s*((tasks\.)?(test|check|testing)\s*[{.]|sourceSets\.test)|\b(withType|named|getByName|getting)\b.{0,12}\b([Tt]est|check)\b|\bexcludedTaskNames\b|\btaskGraph\b/,
        ),
      },
      {
        name: /settings\.gradle(\.kts)?/,
        readSettings: createMatchReader(/(?<=^\s{0,8}include\b.{0,500})(["'])[\w:.-]+\1/gm),
        allowsAdditions: true,
      },
    ],
  },
  { program: /^(mvnw?|gradlew?)$/, configFiles: [{ name: /junit-platform\.properties|testng\.xml/ }] },
  { program: /^just$/, configFiles: [{ name: /\.?[Jj]ustfile/ }] },
  { program: /^task$/, configFiles: [{ name: /[Tt]askfile\.ya?ml/ }] },
];

export const isTestRunner = (name: string): boolean => TEST_RUNNERS.some(({ program }) => program.test(name));

/** Returns the config files that any of `programs` reads. */
export const listRunnerConfigFiles = (programs: Set<string>): RunnerConfigFile[] =>
  TEST_RUNNERS.filter(({ program }) => programs.values().some((name) => program.test(name))).flatMap(
    ({ configFiles }) => configFiles,
  );
