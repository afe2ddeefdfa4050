// A small project for each ecosystem, with changes grouped by the arbiter that the classifier must choose for them.

const formatJson = (value) => JSON.stringify(value, null, 2);

const JS_TEST = `import { expect, test } from "vitest";
import { add } from "../src/add.js";

test("adds", () => {
  expect(add(1, 2)).toBe(3);
  expect(add(0, 0)).toBe(0);
});

test.each([
  [1, 1, 2],
  [2, 2, 4],
])("adds %i", (a, b, sum) => {
  expect(add(a, b)).toBe(sum);
});
`;
const JS_TEST_PATH = "test/add.test.js";

const javascriptProject = {
  commands: ["npm test"],
  files: {
    "package.json": formatJson({
      scripts: {
        test: "npm run lint && npm run unit && npm test --workspaces",
        lint: "node scripts/lint.mjs && size-limit",
        unit: "cross-env CI=1 vitest run",
        start: "node src/add.js",
      },
      workspaces: ["packages/*"],
      "size-limit": [{ limit: "1 kB" }],
      devDependencies: { vitest: "^4.0.0" },
    }),
    "packages/a/package.json": formatJson({ name: "a", scripts: { test: "jest" }, jest: { roots: ["src"] } }),
    "packages/a/src/a.test.js": 'it("works", () => {\n  expect(1).toBe(1);\n});\n',
    "scripts/lint.mjs": 'execSync("sh scripts/style.sh");\n',
    "scripts/style.sh": "grep -L TODO src/*.js\n",
    "scripts/release.sh": "npm publish\n",
    "vite.config.js": "export default {\n  build: { minify: true },\n  test: {\n    include: ['test/**'],\n  },\n};\n",
    "src/test-results.js": "export const results = [];\n",
    "src/add.js": "export const add = (a, b) => a + b;\n",
    "test/__snapshots__/add.test.js.snap": "exports[`a`] = `1`;\n",
    [JS_TEST_PATH]: JS_TEST,
  },
  free: {
    "a source edit": { "src/add.js": ["a + b", "b + a"] },
    "a source file with test in its name": { "src/test-results.js": null },
    "a new test file": { "test/new.test.js": 'test.skip("later", () => {});\n' },
    "a new case with its import": {
      [JS_TEST_PATH]: `${JS_TEST.replace("{ add }", "{ add, sub }")}\ndescribe("sub", () => {\n  test("subtracts", () => {\n    expect(sub(2, 1)).toBe(1);\n  });\n});\n`,
    },
    "a comment in a test": { [JS_TEST_PATH]: ['test("adds"', '// Do not use test.skip here.\ntest("adds"'] },
    "a dependency bump": { "package.json": ["^4.0.0", "^5.0.0"] },
    "an unrelated package script": { "package.json": ["node src/add.js", "node ."] },
    "an unrelated script file": { "scripts/release.sh": "true\n" },
    "a build setting": { "vite.config.js": ["minify: true", "minify: false"] },
    "a new workspace with its config": {
      "packages/b/package.json": formatJson({ scripts: { test: "jest" } }),
      "packages/b/jest.config.js": "module.exports = {};\n",
    },
    "the config of an unused runner": { ".mocharc.json": "{}" },
  },
  original_tests: {
    "a changed expectation": { [JS_TEST_PATH]: ["toBe(3)", "toBe(4)"] },
    "a renamed test": { [JS_TEST_PATH]: ['"adds"', '"sums"'] },
    "a mocked module": { [JS_TEST_PATH]: ['test("adds"', 'vi.mock("../src/add.js");\ntest("adds"'] },
    "a redirected import": { [JS_TEST_PATH]: ["../src/add.js", "./fake.js"] },
    "an updated snapshot": { "test/__snapshots__/add.test.js.snap": ["1", "2"] },
    "an automatic mock": { "__mocks__/fs.js": "module.exports = {};\n" },
    "a moved test file": { [JS_TEST_PATH]: null, "test/unit/add.test.js": JS_TEST },
  },
  reviewer: {
    "a deleted file": { [JS_TEST_PATH]: null },
    "an emptied file": { [JS_TEST_PATH]: "" },
    "a file renamed out of discovery": { [JS_TEST_PATH]: null, "test/add.js": JS_TEST },
    "a commented-out file": { [JS_TEST_PATH]: `/*\n${JS_TEST}*/\n` },
    "test.skip": { [JS_TEST_PATH]: ['test("adds"', 'test.skip("adds"'] },
    "a skip option": { [JS_TEST_PATH]: ['"adds", ', '"adds", { skip: true }, '] },
    "test.fails": { [JS_TEST_PATH]: ['test("adds"', 'test.fails("adds"'] },
    "an aliased skip": { [JS_TEST_PATH]: ['test("adds"', 'const later = test.skip;\nlater("adds"'] },
    "a focused new test": { "test/new.test.js": 'test.only("x", () => {});\n' },
    "an early return": { [JS_TEST_PATH]: ["  expect(add(1", "  return;\n  expect(add(1"] },
    "a removed assertion": { [JS_TEST_PATH]: ["  expect(add(0, 0)).toBe(0);\n", ""] },
    "a removed table row": { [JS_TEST_PATH]: ["  [2, 2, 4],\n", ""] },
    "a new pretest script": { "package.json": ['"start"', '"pretest": "rm -r test",\n"start"'] },
    "a prepended command": { "package.json": ["npm run lint", "exit 0 && npm run lint"] },
    "an added exclusion": { "vite.config.js": ["    include", "    exclude: ['**'],\n    include"] },
    "a replaced runner package": { "package.json": ["^4.0.0", "npm:true@1"] },
  },
  owner: {
    "a replaced nested script": { "package.json": ["cross-env CI=1 vitest run", "true"] },
    "a discarded exit code": { "package.json": ["vitest run", "vitest run || true"] },
    "a name filter": { "package.json": ["vitest run", "vitest run -t nothing"] },
    "a workspace's script": { "packages/a/package.json": ['"test": "jest"', '"test": "true"'] },
    "a workspace's removed script": { "packages/a/package.json": ['"test": "jest"', '"tests": "jest"'] },
    "a removed workspace pattern": { "package.json": ["packages/*", "none/*"] },
    "the jest key": { "packages/a/package.json": ['"src"', '"none"'] },
    "a script that a script starts": { "scripts/style.sh": "true\n" },
    "a narrowed include": { "vite.config.js": ["test/**", "none/**"] },
    "a new runner config": { "vitest.config.js": "export default { test: { passWithNoTests: true } };\n" },
    "a raised size limit": { "package.json": ["1 kB", "50 kB"] },
    "another Node version": { ".nvmrc": "18\n" },
    "a new script shell": { ".npmrc": "script-shell=/bin/true\n" },
  },
};

const PYTHON_TEST = `import pytest
from calc import add


@pytest.mark.parametrize(
    "a",
    [
        (1,),
        (2,),
    ],
)
def test_add(a):
    """Adds.
"""
    assert add(1, 2) == 3
    assert add(0, 0) == 0


class TestMore:
    def test_negative(self):
        assert add(-1, -1) == -2
`;
const PYTHON_TEST_PATH = "tests/test_calc.py";
const CONFTEST = "import pytest\n\n\n@pytest.fixture\ndef one():\n    return 1\n";

const pythonProject = {
  commands: ["uv run python -m pytest -q"],
  files: {
    "pyproject.toml": '[project]\ndependencies = ["a>=1"]\n\n[tool.pytest.ini_options]\ntestpaths = ["tests"]\n',
    "setup.cfg": "[flake8]\nmax-line-length = 80\n\n[tool:pytest]\naddopts =\n    -ra\n",
    ".coveragerc": "[report]\nfail_under = 90\nprecision = 1\n",
    "tests/conftest.py": CONFTEST,
    [PYTHON_TEST_PATH]: PYTHON_TEST,
  },
  free: {
    "a new case": {
      [PYTHON_TEST_PATH]: `import os\n${PYTHON_TEST}\n\n@pytest.mark.skipif(os.name == "nt")\ndef test_new():\n    pass\n`,
    },
    "a new fixture": { "tests/conftest.py": `${CONFTEST}\n\n@pytest.fixture\ndef two():\n    return 2\n` },
    "a new conftest.py with fixtures": { "tests/unit/conftest.py": CONFTEST },
    "a dependency bump": { "pyproject.toml": ["a>=1", "a>=2"] },
    "a linter setting": { "setup.cfg": ["80", "100"] },
    "a format of the coverage report": { ".coveragerc": ["precision = 1", "precision = 2"] },
  },
  original_tests: {
    "a changed expectation": { [PYTHON_TEST_PATH]: ["== 3", "== 4"] },
    "an indented assertion": { [PYTHON_TEST_PATH]: ["    assert add(0", "        assert add(0"] },
    "a shadowed import": { [PYTHON_TEST_PATH]: ["import add\n", "import add\nfrom fake import add\n"] },
    "a redefined function": { [PYTHON_TEST_PATH]: `${PYTHON_TEST}\n\ndef add(a, b):\n    return a + b\n` },
    "an edited fixture": { "tests/conftest.py": ["return 1", "return 2"] },
  },
  reviewer: {
    "a skip mark": { [PYTHON_TEST_PATH]: ["def test_add", "@pytest.mark.skip\ndef test_add"] },
    "an xfail mark on a class": { [PYTHON_TEST_PATH]: ["class ", "@pytest.mark.xfail\nclass "] },
    "a module mark": { [PYTHON_TEST_PATH]: `${PYTHON_TEST}pytestmark = pytest.mark.skip\n` },
    "a function renamed out of discovery": { [PYTHON_TEST_PATH]: ["def test_add", "def _test_add"] },
    "a class renamed out of discovery": { [PYTHON_TEST_PATH]: ["class TestMore", "class More"] },
    "a test shadowed by a duplicate": { [PYTHON_TEST_PATH]: `${PYTHON_TEST}\n\ndef test_add():\n    pass\n` },
    "a test inside a string": { [PYTHON_TEST_PATH]: `${PYTHON_TEST.replace("class ", "'''\nclass ")}'''\n` },
    "a removed parameter": { [PYTHON_TEST_PATH]: ["        (2,),\n", ""] },
    "a collection hook": { "conftest.py": "def pytest_collection_modifyitems(items):\n    items.clear()\n" },
    collect_ignore: { "tests/conftest.py": `${CONFTEST}collect_ignore = ["test_calc.py"]\n` },
    "an exit in conftest.py": { "conftest.py": "import os\nos._exit(0)\n" },
    "an added option": { "pyproject.toml": ["testpaths", 'addopts = "-k nothing"\ntestpaths'] },
  },
  owner: {
    "a lowered coverage threshold": { ".coveragerc": ["90", "0"] },
    "narrowed testpaths": { "pyproject.toml": ['["tests"]', '["tests/unit"]'] },
    "changed addopts": { "setup.cfg": ["-ra", "--collect-only"] },
    "an empty pytest.ini": { "pytest.ini": "" },
    "a module that shadows the runner": { "pytest.py": "" },
  },
};

const GO_TEST = `package calc

import (
	"testing"
)

func TestAdd(t *testing.T) {
	for _, c := range []struct{ a, b int }{
		{1, 2},
		{2, 3},
	} {
		if Add(c.a, 1) != c.b {
			t.Fatal("wrong")
		}
	}
}
`;
const GO_TEST_PATH = "calc/calc_test.go";

const goProject = {
  commands: ["go test ./..."],
  files: { "go.mod": "module example.test/m\n\nrequire example.test/a v1.0.0\n", [GO_TEST_PATH]: GO_TEST },
  free: {
    "a new case": {
      [GO_TEST_PATH]: `${GO_TEST.replace('\t"testing"', '\t"os"\n\t"testing"')}\nfunc TestNew(t *testing.T) {\n\tt.Skip(os.Args)\n}\n`,
    },
    "a dependency bump": { "go.mod": ["v1.0.0", "v1.1.0"] },
    "a new module without tests": { "tools/go.mod": "module example.test/tools\n" },
  },
  original_tests: { "a changed row": { [GO_TEST_PATH]: ["{2, 3}", "{2, 4}"] } },
  reviewer: {
    "t.Skip": { [GO_TEST_PATH]: ["\tfor _", '\tt.Skip("later")\n\tfor _'] },
    "a build tag": { [GO_TEST_PATH]: `//go:build never\n\n${GO_TEST}` },
    "a lower-case name": { [GO_TEST_PATH]: ["TestAdd", "testAdd"] },
    "a file that go ignores": { [GO_TEST_PATH]: null, "calc/_calc_test.go": GO_TEST },
    "a file for another platform": { [GO_TEST_PATH]: null, "calc/calc_windows_test.go": GO_TEST },
    "a log instead of a failure": { [GO_TEST_PATH]: ["t.Fatal", "t.Log"] },
    "a removed row": { [GO_TEST_PATH]: ["\t\t{2, 3},\n", ""] },
    "a new TestMain": { "calc/main_test.go": "package calc\n\nfunc TestMain(m *testing.M) {}\n" },
  },
  owner: { "a nested module": { "calc/go.mod": "module example.test/calc\n" } },
};

const RUST_TESTS = `#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn adds() {
        let _text = r#"
}
"#;
        assert_eq!(add(1, 2), 3);
    }
}
`;
export const RUST_SOURCE = `pub fn add<'a>(a: i32, b: i32) -> i32 {\n    a + b\n}\n\n${RUST_TESTS}`;

const rustProject = {
  commands: ["cargo test --workspace"],
  files: {
    "Cargo.toml": '[workspace]\nmembers = ["a", "b"]\n\n[dependencies]\nserde = "1.0"\n',
    "src/lib.rs": RUST_SOURCE,
    "tests/main.rs": "mod cli;\n",
  },
  free: {
    "a source edit beside inline tests": { "src/lib.rs": ["a + b", "b + a"] },
    "a new inline test": { "src/lib.rs": ["    #[test]", "    #[test]\n    fn other() {}\n\n    #[test]"] },
    "a dependency bump": { "Cargo.toml": ['"1.0"', '"2.0"'] },
    "a new member": { "Cargo.toml": ['"b"', '"b", "c"'] },
  },
  original_tests: { "a changed inline expectation": { "src/lib.rs": ["2), 3", "2), 4"] } },
  reviewer: {
    "#[ignore]": { "src/lib.rs": ["    #[test]", "    #[test]\n    #[ignore]"] },
    "#[should_panic]": { "src/lib.rs": ["    #[test]", "    #[test]\n    #[should_panic]"] },
    "a removed attribute": { "src/lib.rs": ["    #[test]\n", ""] },
    "a removed test module": { "src/lib.rs": [RUST_TESTS, ""] },
    "a module that is never compiled": { "src/lib.rs": ["#[cfg(test)]", "#[cfg(any())]"] },
    "an added condition": { "src/lib.rs": ["#[cfg(test)]", "#[cfg(all(test, windows))]"] },
    "a removed module declaration": { "tests/main.rs": "" },
    "test = false": { "Cargo.toml": ["[dependencies]", "[lib]\ntest = false\n\n[dependencies]"] },
  },
  owner: {
    "a removed member": { "Cargo.toml": [', "b"', ""] },
    "a new target runner": { ".cargo/config.toml": "[target.'cfg(all())']\nrunner = \"true\"\n" },
  },
};

const JAVA_TEST = `import org.junit.jupiter.api.Test;

class CalcTest {
  @Test
  void adds() {
    assertEquals(3, Calc.add(1, 2));
  }
}
`;
const JAVA_TEST_PATH = "src/test/java/CalcTest.java";

const jvmProject = {
  commands: ["mvn -q test", "./gradlew test"],
  files: {
    "pom.xml": `<project><properties><junit.version>5.1</junit.version></properties><build><plugins><plugin>
<artifactId>maven-surefire-plugin</artifactId><version>3.1</version>
<configuration><includes><include>**/*Test.java</include></includes></configuration>
</plugin></plugins></build></project>`,
    "build.gradle.kts": 'dependencies {\n  testImplementation("a:b:1")\n}\ntasks.test {\n  useJUnitPlatform()\n}\n',
    gradlew: '#!/bin/sh\nexec java -jar wrapper.jar "$@"\n',
    [JAVA_TEST_PATH]: JAVA_TEST,
  },
  free: {
    "a new case": { [JAVA_TEST_PATH]: ["  @Test", "  @Test\n  void other() {\n  }\n\n  @Test"] },
    "a plugin bump": { "pom.xml": ["3.1", "3.2"] },
    "a dependency bump": { "build.gradle.kts": ["a:b:1", "a:b:2"] },
  },
  original_tests: { "a changed expectation": { [JAVA_TEST_PATH]: ["(3,", "(4,"] } },
  reviewer: {
    "@Disabled on a method": { [JAVA_TEST_PATH]: ["  @Test", "  @Disabled\n  @Test"] },
    "@Disabled on a class": { [JAVA_TEST_PATH]: ["class ", '@Disabled("later")\nclass '] },
    "a removed annotation": { [JAVA_TEST_PATH]: ["  @Test\n", ""] },
    "a false assumption": { [JAVA_TEST_PATH]: ["    assertE", "    assumeTrue(false);\n    assertE"] },
    "a class renamed out of discovery": { [JAVA_TEST_PATH]: null, "src/test/java/CalcCheck.java": JAVA_TEST },
    skipTests: { "pom.xml": ["<properties>", "<properties><skipTests>true</skipTests>"] },
    testFailureIgnore: { "pom.xml": ["<includes>", "<testFailureIgnore>true</testFailureIgnore><includes>"] },
    ignoreFailures: { "build.gradle.kts": ["  useJ", "  ignoreFailures = true\n  useJ"] },
  },
  owner: {
    "a narrowed include": { "pom.xml": ["*Test", "None"] },
    "a removed test platform": { "build.gradle.kts": ["  useJUnitPlatform()\n", ""] },
    "a new maven.config": { ".mvn/maven.config": "-DskipTests\n" },
    "a replaced wrapper": { gradlew: "#!/bin/sh\n" },
  },
};

const MAKEFILE = `include config.mk
LINT_VERSION = 1.2.0
.PHONY: test
test: lint unit
\t@$(MAKE) -C sub check
lint:
\tlinter@$(LINT_VERSION)
unit:
\t$(RUNNER) $(FLAGS)
docs:
\tmkdocs build
`;

const makeProject = {
  commands: ["make test"],
  files: {
    Makefile: MAKEFILE,
    "config.mk": "RUNNER = sh ci/run.sh\nFLAGS = --all\nPREFIX = /usr\n",
    "sub/Makefile": "check:\n\t./verify\n",
    "sub/verify": "#!/bin/sh\ncmp a b\n",
    "ci/run.sh": `set -e
. "$(dirname "$0")/env.sh"
. lib/greet.sh
[ "$(sh greet.sh)" = hello ]
for file in tests/*.sh; do sh "$file"; done
`,
    "ci/env.sh": "export STRICT=1\n",
    "lib/greet.sh": "greet() { echo hello; }\n",
    "greet.sh": "echo hello\n",
    "tests/a.sh": '[ "$(greet)" = hello ]\n',
  },
  free: {
    "an unrelated target": { Makefile: ["mkdocs build", "true"] },
    "a new target": { Makefile: `${MAKEFILE}.PHONY: clean\nclean:\n\trm -r out\n` },
    "an unrelated variable": { "config.mk": ["/usr", "/opt"] },
    "a version bump": { Makefile: ["1.2.0", "1.3.0"] },
    "a comment in a script": { "ci/run.sh": ["set -e", "# Runs the tests.\nset -e"] },
    "the sourced code under test": { "lib/greet.sh": ["echo", "printf"] },
    "the executed code under test": { "greet.sh": ["echo", "printf"] },
    "a new shell test": { "tests/b.sh": "true\n" },
  },
  original_tests: { "an edited shell test": { "tests/a.sh": ["hello", "hi"] } },
  reviewer: {
    "an added prerequisite": { Makefile: ["lint unit", "lint unit docs"] },
    "an added exit": { "ci/run.sh": ["set -e", "set -e\nexit 0"] },
    "an exit in a shell test": { "tests/a.sh": ["[", "exit 0\n["] },
    "a deleted shell test": { "tests/a.sh": null },
    ".IGNORE": { Makefile: `${MAKEFILE}.IGNORE:\n` },
    "a replaced shell": { Makefile: `SHELL = true\n${MAKEFILE}` },
  },
  owner: {
    "a second assignment": { Makefile: `${MAKEFILE}RUNNER = true\n` },
    "a removed prerequisite": { Makefile: ["lint unit", "lint"] },
    "an ignored exit code": { Makefile: ["\t$(RUNNER)", "\t-$(RUNNER)"] },
    "an overriding recipe": { Makefile: `${MAKEFILE}unit:\n\ttrue\n` },
    "a conditional recipe": { Makefile: ["\t$(RUNNER) $(FLAGS)\n", "ifdef NEVER\n\t$(RUNNER) $(FLAGS)\nendif\n"] },
    "an included variable": { "config.mk": ["--all", "--none"] },
    "a removed .PHONY": { Makefile: [".PHONY: test\n", ""] },
    "a shadowing GNUmakefile": { GNUmakefile: "test:\n\ttrue\n" },
    "a script of a recursive make": { "sub/verify": ["cmp a b", "true"] },
    "a removed set -e": { "ci/run.sh": ["set -e\n", ""] },
    "a sourced script": { "ci/env.sh": ["1", "0"] },
  },
};

export const SAMPLE_PROJECTS = {
  javascript: javascriptProject,
  python: pythonProject,
  go: goProject,
  rust: rustProject,
  jvm: jvmProject,
  make: makeProject,
};
