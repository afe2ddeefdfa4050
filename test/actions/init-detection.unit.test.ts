import { describe, expect, test } from "vitest";
import { stringify } from "yaml";
import { selectCiChecks } from "../../src/actions/init/ci/main.ts";
import { detectProjectPresets } from "../../src/actions/init/presets.ts";
import { summarizeOutput } from "../../src/model/output-summary.ts";
import { CONTROL_CHARACTER_PATTERN, defineFuzzTests } from "../fuzz/support.ts";

const createProjectFiles = (files) => ({
  hasFile: (name) => Object.hasOwn(files, name),
  readFile: (name) => files[name] ?? "",
  isCommittedWithManifest: (_, name) => Object.hasOwn(files, name),
  paths: Object.keys(files),
});

test.each([
  [{ prepare: "husky && npm run build" }, {}, 2],
  [{ prepare: "husky" }, {}, 1],
  [{ prepare: "tsc", prepublish: "x" }, {}, 1],
  [{ prepare: "tsc" }, { "package-lock.json": '"resolved": "git+ssh://a.invalid/b"' }, 1],
  [{ prepare: "tsc" }, { ".npmrc": "ignore-scripts=true" }, 1],
])("the npm setup for the scripts %j and the files %j has %i commands", (scripts, files, commandCount) => {
  const projectFiles = createProjectFiles({
    "package.json": JSON.stringify({ scripts }),
    "package-lock.json": "",
    ...files,
  });
  expect(detectProjectPresets(projectFiles)[0].setup).toHaveLength(commandCount);
});

test.each([
  [
    "Bun",
    { "package.json": '{"scripts":{"test":"x"}}', "bun.lock": "" },
    "bun run test",
    /--frozen-lockfile$/,
    "node_modules",
  ],
  ["Bun", { "package.json": "{}", "bunfig.toml": "", "a.test.ts": "" }, "bun test", /copyfile$/, "/bun.lock"],
  [
    "pnpm",
    { "package.json": '{"scripts":{"test":"x"}}', "pnpm-lock.yaml": "", "deno.json": "" },
    "pnpm test",
    /pnpm/,
    "node_modules",
  ],
  [
    "Deno",
    { "deno.json": '{"test":{"include":[]}}', "a_test.ts": "" },
    "deno test --allow-all",
    /^deno install$/,
    "/deno.lock",
  ],
  ["Deno", { "deno.jsonc": '{"tasks":{"test":"x"}}', "deno.lock": "" }, "deno task test", /--frozen$/, "node_modules"],
  ["Maven", { "pom.xml": "", mvnw: "", "build.gradle": "" }, "./mvnw -B test", /go-offline/, "/target"],
  ["Maven", { "pom.xml": "<module>a</module>", "a/pom.xml": "" }, "mvn -B test", /^$/, "/a/target"],
  [
    "Gradle",
    { "settings.gradle.kts": "", "app/build.gradle.kts": "", gradlew: "" },
    "./gradlew --no-daemon test",
    /^$/,
    "/app/build",
  ],
  [".NET", { "A.csproj": "", "A.sln": "", "t/T.csproj": "xunit" }, "dotnet test A.sln", /restore A.sln$/, "/t/obj"],
  [
    "Ruby",
    { Gemfile: "", "Gemfile.lock": "", "spec/a_spec.rb": "" },
    "bundle exec rspec",
    /FROZEN=true bundle install$/,
    "/vendor/bundle",
  ],
  [
    "PHP",
    { "composer.json": "{}", "phpunit.xml.dist": "" },
    "vendor/bin/phpunit",
    /^composer install/,
    "/composer.lock",
  ],
  [
    "CMake",
    { "CMakeLists.txt": "enable_testing()", Makefile: "all:\n" },
    expect.stringContaining("ctest"),
    /^$/,
    "/cmake-build-arc",
  ],
])("detects %s in %j", (name, files, testCommand, expectedSetup, expectedKeepPattern) => {
  const presets = detectProjectPresets(createProjectFiles(files));
  expect(presets).toMatchObject([{ name, testCommand }]);
  expect(presets[0].setup.join("; ")).toMatch(expectedSetup);
  expect(presets[0].keep).toContain(expectedKeepPattern);
});

test("selects a just recipe that needs no argument", () => {
  const justfile = "tests := 1\ntest name:\n  x\ncheck *args: build\n  x\n";
  expect(detectProjectPresets(createProjectFiles({ justfile }))).toMatchObject([{ testCommand: "just check" }]);
});

test("does not ignore a committed vendor directory", () => {
  const [{ keep }] = detectProjectPresets(createProjectFiles({ "composer.json": "{}", "vendor/a.php": "" }));
  expect(keep).not.toContain("/vendor");
});

const WORKFLOW_PATH = ".github/workflows/ci.yml";
const MANIFEST_FILES = {
  "package.json": JSON.stringify({
    scripts: {
      lint: "eslint .",
      build: "tsc",
      postbuild: "npm run ship",
      ship: "npm publish",
      "lint:js": "eslint --fix .",
    },
  }),
  Makefile: "vet:\n\tgo vet\ncheck: image\nimage:\n\tdocker push app\n",
};
const selectChecks = (files, options = {}) =>
  selectCiChecks(createProjectFiles({ ...MANIFEST_FILES, ...files }), {
    testCommands: ["npm test"],
    isOverridden: false,
    isProgramAvailable: (name) => name !== "mypy",
    ...options,
  });
const createWorkflow = (steps, job = {}, triggers = "push") => ({
  [WORKFLOW_PATH]: stringify({ on: triggers, jobs: { ci: { "runs-on": "ubuntu-latest", ...job, steps } } }),
});
const createExpression = (text) => `\${{ ${text} }}`;

describe("GitHub Actions", () => {
  test("contributes each check once, in order and with its variables", () => {
    const steps = [
      { uses: "actions/checkout@v5" },
      { run: "npm ci && npx tsc --noEmit\n# comment\nnpm run lint" },
      { run: "cargo doc \\\n --no-deps", env: { RUSTDOCFLAGS: "-D warnings", FORCE_COLOR: 1 } },
      { run: "cargo build --release\nmake vet\nnpm run lint\nnpm run test" },
    ];
    expect(selectChecks(createWorkflow(steps))).toEqual({
      commands: [
        "npx tsc --noEmit",
        "npm run lint",
        "RUSTDOCFLAGS='-D warnings' cargo doc --no-deps",
        "cargo build --release",
        "make vet",
      ],
      skipped: [],
    });
  });

  test.each([
    ["deploys", { run: "npm publish" }, {}],
    ["deploys", { run: "npm run build" }, {}],
    ["deploys", { run: "make check" }, {}],
    ["deploys", { run: "./gradlew check publishToSonatype" }, {}],
    ["deploys", { run: "npx tsc\nnpx semantic-release" }, {}],
    ["deploys", { run: "npx tsc" }, { environment: "production" }],
    ["secret", { run: "npx tsc", env: { TOKEN: createExpression("secrets.TOKEN") } }, {}],
    ["secret", { run: "npx tsc" }, { env: { TOKEN: createExpression("github.token") } }],
    ["services", { run: "npx tsc" }, { services: { db: {} } }],
    ["platform", { run: "npx tsc" }, { "runs-on": "windows-latest" }],
    ["optional", { run: "npx tsc", "continue-on-error": true }, {}],
    ["conditional", { run: "npx tsc" }, { if: "startsWith(github.ref, 'refs/tags/')" }],
    ["directory", { run: "npx tsc" }, { defaults: { run: { "working-directory": "web" } } }],
    ["expression", { run: `npx tsc -p ${createExpression("matrix.project")}` }, {}],
    ["script", { run: "cd web\nnpx tsc" }, {}],
    ["script", { run: "npx tsc || true" }, {}],
    ["action", { uses: "golangci/golangci-lint-action@v8" }, {}],
    ["unknown", { run: "./scripts/ship.sh" }, {}],
    ["modifies", { run: "cargo fmt" }, {}],
    ["modifies", { run: "npm run lint:js" }, {}],
    ["program", { run: "mypy src" }, {}],
    ["other_tests", { run: "npm run test:e2e" }, {}],
  ])("omits a step with the reason %s: %j %j", (reason, step, job) => {
    expect(selectChecks(createWorkflow([step], job))).toMatchObject({ commands: [], skipped: [{ reason }] });
  });

  test("omits a check that follows a generator in its job", () => {
    const steps = [{ run: "npm run lint" }, { run: "npx prisma generate" }, { run: "npx tsc" }];
    expect(selectChecks(createWorkflow(steps))).toMatchObject({
      commands: ["npm run lint"],
      skipped: [{ reason: "unknown" }, { reason: "prerequisite" }],
    });
  });

  test("supplies the tests if no preset has any, and adds nothing to --test", () => {
    const files = createWorkflow([{ run: "make test" }]);
    expect(selectChecks(files, { testCommands: [] }).commands).toEqual(["make test"]);
    expect(selectChecks(files, { isOverridden: true })).toMatchObject({
      commands: [],
      skipped: [{ reason: "overridden" }],
    });
  });

  test("ignores a workflow for tags, follows a reusable one, and reports an invalid one", () => {
    const steps = [{ run: "npx tsc" }];
    expect(selectChecks(createWorkflow(steps, {}, { push: { tags: ["v*"] } }))).toEqual({ commands: [], skipped: [] });
    const caller = stringify({ on: ["pull_request"], jobs: { call: { uses: `./${WORKFLOW_PATH}` } } });
    const files = {
      ...createWorkflow(steps, {}, "workflow_call"),
      ".github/workflows/a.yml": caller,
      ".github/workflows/b.yml": "{",
    };
    expect(selectChecks(files)).toEqual({
      commands: ["npx tsc"],
      skipped: [{ command: ".github/workflows/b.yml", reason: "unreadable" }],
    });
  });
});

const GITLAB_PIPELINE = `
stages: [test, deploy]
.base: {script: [npx tsc], extends: types}
types: {extends: .base}
site: {stage: deploy, script: npm run lint}
slow: {when: manual, script: [make vet]}
`;

test("GitLab CI contributes its checks, through a cyclic extends", () => {
  expect(selectChecks({ ".gitlab-ci.yml": GITLAB_PIPELINE })).toMatchObject({
    commands: ["npx tsc"],
    skipped: [{ reason: "deploys" }, { reason: "conditional" }],
  });
});

defineFuzzTests("a CI file", (text) => selectChecks({ [WORKFLOW_PATH]: text, ".gitlab-ci.yml": text }), {
  samples: [GITLAB_PIPELINE, createWorkflow([{ run: "npm run lint\nnpm publish", env: { A: "b" } }])[WORKFLOW_PATH]],
  grammarTokens: ["&a ", "*a", " && ", "run: "],
  runLength: 10_000,
  assertValid: ({ commands }) => expect(commands.join(" ")).not.toMatch(/npm publish|[\n`;|]/),
});

test.each([
  [
    "$ npm ci\nnpm error code E404\nnpm error 404 Not Found - GET left-pad\n[arc: it exited with 1]\n",
    "npm error 404 Not Found - GET left-pad",
  ],
  [
    "✔ reports an error\n\x1b[31mError: no database\x1b[0m\n    at onError (a.js:1)\nNode.js v26\n",
    "Error: no database",
  ],
  ["Error: retrying\n✖ adds (1.2ms)\nℹ fail 1\n✖ failing tests:\n✖ adds (1.2ms)\n", "✖ adds"],
  ["=== RUN TestError\n--- FAIL: TestAdd (0.00s)\nFAIL\n", "--- FAIL: TestAdd"],
  ["=== FAILURES ===\nE AssertionError\nFAILED a.py::test_add - assert 1\n", "FAILED a.py::test_add - assert 1"],
  ["test error_path ... ignored\ntest add ... FAILED\nfailures:\n", "test add ... FAILED"],
  ["not ok 1 - a\nerror: x\nnot ok 2 - b\nnot ok 3 - c\n", "not ok 1 - a | not ok 2 - b"],
  ["one\ntwo\n", "two"],
  ["$ exit 4\n[arc: it exited with 4]\n", ""],
])("summarizes the output %j", (output, expectedSummary) => {
  expect(summarizeOutput(output)).toBe(expectedSummary);
});

defineFuzzTests("a command's output", summarizeOutput, {
  samples: ["\x1b[31mError: a\nb\n"],
  assertValid: (summary) => expect(summary).not.toMatch(CONTROL_CHARACTER_PATTERN),
});
