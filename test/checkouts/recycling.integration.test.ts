import { execFileSync } from "node:child_process";
import { existsSync, globSync, mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { describeWithPrograms, findHostProgram } from "../support/prerequisites.ts";
import { writeFiles } from "../support/repo.ts";
import { createTempDirectory } from "../support/scratch.ts";
import {
  addHostPrograms,
  createFailureMatcher,
  createProject,
  NPM_CHECKOUTS,
  PASSED,
  setVariables,
} from "./support.ts";

const createShellProject = (files, command) =>
  createProject({ lock: "1", ...files }, { setup: [command], setup_inputs: ["lock"], keep: ["deps", "/target"] });

describeWithPrograms(["npm"], "a postinstall script that generates code from a tracked schema", () => {
  test("runs again when the schema changes, and not for other changes", async () => {
    addHostPrograms("npm");
    const project = createProject(
      {
        "package.json": JSON.stringify({ name: "app", scripts: { postinstall: "node generate.cjs" } }),
        "package-lock.json": JSON.stringify({ name: "app", lockfileVersion: 3, packages: { "": { name: "app" } } }),
        "generate.cjs": `const fs = require("fs"); fs.mkdirSync("node_modules", { recursive: true });
          fs.writeFileSync("node_modules/model.json", JSON.stringify(JSON.parse(fs.readFileSync("schema.json"))));`,
        "schema.json": "{}",
      },
      NPM_CHECKOUTS,
    );
    const command = "test -f node_modules/model.json";
    expect(await project.verify(command)).toEqual(PASSED);
    const unrelatedCommit = project.commit({ "README.md": "edited", "feature.js": "", "lib/new.js": "" });
    expect(await project.verify(command, unrelatedCommit)).toEqual(PASSED);
    expect(project.setupCount).toBe(1);
    expect(await project.verify(command, project.commit({ "schema.json": "{" }))).toEqual(
      createFailureMatcher("SyntaxError"),
    );
  });
});

describe("a setup runs again if a task", () => {
  test.each([
    ["edits the script that it runs", "sh tool/build.sh", { "tool/build.sh": "echo broken > deps/out" }],
    ["adds a file to a directory that it lists", "cat parts/* > deps/out", { "parts/b": "broken" }],
    ["adds a root file that its glob selects", "cat *.proto > deps/out || true", { "a.proto": "broken" }],
    ["adds a file whose existence it tests", "test ! -e tool/flag || echo broken > deps/out", { "tool/flag": "" }],
    ["deletes a file that it reads", "cat parts/a || echo broken > deps/out", { "parts/a": null }],
    ["edits a file that it reads through git", "git show HEAD:parts/a > deps/out", { "parts/a": "broken" }],
    [
      "adds a file that it lists through git",
      "git ls-files 'tool/*' > deps/list; grep -o broken deps/list > deps/out; rm deps/list",
      { "tool/broken": "" },
    ],
    ["edits the source of a tracked file that it rewrites", "cat parts/a > README.md", { "parts/a": "broken" }],
  ])("%s", async (_, command, changes) => {
    const project = createShellProject({ "tool/build.sh": "true", "parts/a": "a\n" }, `mkdir deps; ${command}`);
    const check = "! grep -r broken deps README.md";
    expect(await project.verify(check)).toEqual(PASSED);
    expect(await project.verify(check, project.commit(changes))).toEqual(createFailureMatcher(":broken"));
  });
});

describe("a setup that installs and then builds", () => {
  const createBuildProject = (buildCommand) =>
    createProject(
      { "tool/list": "a", "lib/a": "1" },
      { setup: ["mkdir deps; cat tool/list > deps/list", buildCommand], setup_inputs: [], keep: ["deps", "/target"] },
    );

  test("repeats only the build after an edit of a source, without the outputs of the last build", async () => {
    const project = createBuildProject(
      "mkdir dist target; name=$(cat lib/a); touch dist/$name deps/$name target/$name",
    );
    const listOutputs = async (changes) =>
      (await project.verify("echo deps/* dist/* target/* $(cat deps/list)", project.commit(changes))).log;
    expect(await listOutputs({ other: "" })).toContain("deps/1 deps/list dist/1 target/1 a\n");
    for (const name of ["2", "3"]) {
      const log = await listOutputs({ "lib/a": name });
      expect(log).toContain('the last command of the setup runs again, because "lib/a" changed');
      expect(log).toContain(`deps/${name} deps/list dist/${name} target/${name} a\n`);
    }
    expect(await listOutputs({ "lib/a": "3", other: "" })).toBe("deps/3 deps/list dist/3 target/3 a\n");
    expect(project.setupCount).toBe(1);
    expect(await listOutputs({ "lib/a": "3", "tool/list": "b" })).toContain("deps/3 deps/list dist/3 target/3 b\n");
    expect(project.setupCount).toBe(2);
  });

  test("repeats the install if the build modified its result", async () => {
    const project = createBuildProject("cat lib/a >> deps/list");
    expect(await project.verify("grep -x a1 deps/list")).toEqual(PASSED);
    expect(await project.verify("grep -x a2 deps/list", project.commit({ "lib/a": "2" }))).toEqual(PASSED);
    expect(project.setupCount).toBe(2);
  });
});

describe("a reused setup", () => {
  test("depends on the sources of cp, which a reflink does not access", async () => {
    const project = createShellProject({ "parts/a": "1" }, "mkdir deps; true || cp -r ./parts/ deps");
    await project.verify("true");
    await project.verify("true", project.commit({ "lib/other": "" }));
    expect(project.setupCount).toBe(1);
    await project.verify("true", project.commit({ "parts/a": "2" }));
    expect(project.setupCount).toBe(2);
  });

  test("keeps its outputs outside keep, and loses what the commands added", async () => {
    const project = createShellProject({}, "mkdir deps generated; touch deps/a generated/a");
    expect(await project.verify("mkdir target; touch deps/b generated/b target/b")).toEqual(PASSED);
    expect((await project.verify("echo deps/* generated/* target*")).log).toBe("deps/a generated/a target*\n");
    expect(project.setupCount).toBe(1);
  });

  test.each([
    ["overwrote an output and restored its mtime", "cp -p deps/a old; echo 2 > deps/a; touch -r old deps/a"],
    ["deleted an output", "rm deps/a"],
    ["replaced an output directory with a symlink", "mv deps ../moved; ln -s ../moved deps; echo 2 > deps/a"],
  ])("is discarded if a command %s", async (_, command) => {
    const project = createShellProject({}, "mkdir deps; echo 1 > deps/a");
    expect(await project.verify(command)).toEqual(PASSED);
    expect(await project.verify("grep 1 deps/a && test ! -L deps")).toEqual(PASSED);
    expect(project.setupCount).toBe(2);
  });

  test("gets back its outputs outside keep after a command built them again, unless the commit tracks one", async () => {
    const project = createShellProject(
      {},
      "mkdir -p deps dist/lib; echo 1 > dist/lib/a; touch -t 200001010000 dist/lib/a",
    );
    const assertion = "grep -x 1 dist/lib/a && test ! -L dist -a ! -e dist/b -a dist/lib/a -ot lock";
    for (const change of ["echo 2 > dist/lib/a; touch dist/b", "mv dist moved; ln -s moved dist", "true", "rm -r dist"])
      expect(await project.verify(`${assertion} && { ${change}; }`)).toEqual(PASSED);
    expect(project.setupCount).toBe(1);
    expect(await project.verify("ls dist/lib/a dist/c", project.commit({ "dist/c": "" }))).toEqual(PASSED);
    expect(project.setupCount).toBe(2);
  });

  test("never removes a file that the next commit tracks among its outputs", async () => {
    const project = createShellProject({}, "mkdir -p deps; touch deps/a");
    await project.verify("true");
    expect(await project.verify("ls deps/a deps/b", project.commit({ "deps/b": "" }))).toEqual(PASSED);
  });

  test("leaves no directory that the next commit deletes", async () => {
    const project = createShellProject({ "pkg/sub/a": "" }, "for p in pkg/s*; do test ! -d $p || mkdir $p/deps; done");
    await project.verify("true");
    expect(await project.verify("test ! -e pkg", project.commit({ "pkg/sub/a": null }))).toEqual(PASSED);
  });
});

describe("a removed dependency is gone", () => {
  test("if the installer only adds packages", async () => {
    const project = createShellProject({ lock: "a b" }, "mkdir -p deps; cd deps; touch $(cat ../lock)");
    expect(await project.verify("ls deps/b")).toEqual(PASSED);
    expect(await project.verify("ls deps/b", project.commit({ lock: "a" }))).toEqual(createFailureMatcher("deps/b"));
  });

  test("if the gate's commands install it into a kept path", async () => {
    const project = createProject({ lock: "a b" }, { keep: ["deps"] });
    const command = "mkdir -p deps; cd deps; touch $(cat ../lock); ls b";
    expect(await project.verify(command)).toEqual(PASSED);
    expect(await project.verify(command, project.commit({ lock: "a" }))).toMatchObject({ passed: false });
  });
});

describeWithPrograms(["python3"], "a removed Python requirement", () => {
  const WHEEL_BUILDER = `import sys, zipfile
for name in sys.argv[1:]:
    with zipfile.ZipFile(f"{name}-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr(f"{name}.py", "")
        wheel.writestr(f"{name}-1.dist-info/METADATA", f"Metadata-Version: 2.1\\nName: {name}\\nVersion: 1\\n")
        wheel.writestr(f"{name}-1.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n")
        wheel.writestr(f"{name}-1.dist-info/RECORD", "")`;

  test("can no longer be imported", { timeout: 180_000 }, async () => {
    addHostPrograms("python3");
    const wheelDirectory = createTempDirectory("wheels");
    execFileSync("python3", ["-c", WHEEL_BUILDER, "arc_first", "arc_second"], { cwd: wheelDirectory });
    setVariables({ PIP_NO_INDEX: "1", PIP_FIND_LINKS: wheelDirectory, PIP_NO_COMPILE: "0" });
    const project = createProject(
      { "requirements.txt": "arc_first\narc_second\n" },
      {
        setup: [
          "python3 -m venv --system-site-packages .venv",
          ".venv/bin/python -m pip install -q -r requirements.txt",
        ],
        setup_inputs: ["requirements.txt"],
        keep: ["/.venv", "__pycache__", ".pytest_cache", "*.egg-info"],
      },
    );
    const command = ".venv/bin/python -B -c 'import arc_second'";
    expect(await project.verify(command)).toEqual(PASSED);
    expect(await project.verify(command, project.commit({ "app.py": "" }))).toEqual(PASSED);
    expect(project.setupCount).toBe(1);
    expect(await project.verify(command, project.commit({ "requirements.txt": "arc_first\n" }))).toEqual(
      createFailureMatcher("No module named 'arc_second'"),
    );
  });
});

describeWithPrograms(["cargo", "cc"], "a shared Cargo target directory", () => {
  test.each(["CARGO_TARGET_DIR", "config.toml"])("from %s is replaced with one for each checkout", async (source) => {
    addHostPrograms("cargo", "cc");
    const [cargoHome, sharedDirectory] = [createTempDirectory("cargo"), createTempDirectory("target")];
    setVariables({ CARGO_HOME: cargoHome, RUSTUP_HOME: join(findHostProgram("cargo"), "../../../.rustup") });
    if (source === "config.toml") writeFiles(cargoHome, { [source]: `[build]\ntarget-dir = "${sharedDirectory}"\n` });
    else setVariables({ [source]: sharedDirectory });
    const createSource = (value) => `#[test] fn is_one() { assert_eq!(${value}, 1); }`;
    const project = createProject(
      { "Cargo.toml": '[package]\nname = "app"\nversion = "0.1.0"\nedition = "2021"\n', "src/lib.rs": createSource(1) },
      { setup: ["cargo fetch"], setup_inputs: ["**/Cargo.toml"], keep: ["/target", "/Cargo.lock"] },
    );
    const breakingCommit = project.commit({ "src/lib.rs": createSource(2) });
    expect(await project.withNextCheckout(() => project.verify("cargo test --lib"))).toEqual(PASSED);
    // The old mtime simulates a checkout that was loaded before the other checkout was built.
    expect(await project.verify("touch -t 200001010000 src/lib.rs; cargo test --lib", breakingCommit)).toEqual(
      createFailureMatcher("is_one ... FAILED"),
    );
    expect(existsSync(join(sharedDirectory, "debug"))).toBe(false);
  });
});

describe("no path leads into the owner's checkout", () => {
  test("from a module search path or a shared virtual environment", async () => {
    const project = createProject({ "lib/value": "main" }, {});
    const commit = project.commit({ "lib/value": "task" });
    writeFiles(project.repo.root, { "lib/value": "owner" });
    setVariables({ PYTHONPATH: join(project.repo.root, "lib"), UV_PROJECT_ENVIRONMENT: "/shared/venv" });
    expect((await project.verify("cat $PYTHONPATH/value; echo , $UV_PROJECT_ENVIRONMENT", commit)).log).toBe(
      "task, .venv\n",
    );
  });

  test("from a directory on PATH, unless only the owner has the program", async () => {
    const project = createProject(
      { a: "" },
      { setup: ["mkdir tools; echo 'echo task' > tools/first; chmod +x tools/first"] },
    );
    const directory = join(project.repo.root, "tools");
    mkdirSync(directory);
    for (const name of ["first", "second"]) writeFileSync(join(directory, name), "echo owner", { mode: 0o755 });
    setVariables({ PATH: `${directory}:${process.env.PATH}` });
    expect((await project.verify("first; second")).log).toMatch(/\ntask\nowner\n$/);
  });

  test("from copied packages", async () => {
    const project = createProject({ "lib/value": "main" }, { copy: ["node_modules", ".venv"] });
    const { root } = project.repo;
    writeFiles(root, { "lib/value": "owner", ".venv/pyvenv.cfg": "", ".venv/site/app.pth": `${root}/lib\n` });
    mkdirSync(join(root, "node_modules"));
    symlinkSync(join(root, "lib"), join(root, "node_modules/lib"));
    expect((await project.verify("cat node_modules/lib/value $(cat .venv/site/app.pth)/value")).log).toBe("mainmain");
  });
});

describeWithPrograms(
  ["python3"],
  "an activated virtual environment with an editable install of the owner's checkout",
  () => {
    test("imports the tested commit, and is not the target of installers", async () => {
      const project = createProject({ "src/first.py": "value = 0", "lib/second.py": "value = 0" }, {});
      const commit = project.commit({ "src/first.py": "value = 1", "lib/second.py": "value = 2" });
      const { root } = project.repo;
      writeFiles(root, { "src/first.py": "value = 'owner'" });
      const environmentPath = createTempDirectory("venv");
      execFileSync(findHostProgram("python3"), ["-m", "venv", "--without-pip", environmentPath]);
      const [sitePackages] = globSync(`${environmentPath}/lib/*/site-packages`);
      writeFiles(sitePackages, {
        "first.pth": `${root}/src\n`,
        "__editable___second_finder.py": `MAPPING: dict[str, str] = {'second': '${root}/lib/second'}\n`,
      });
      setVariables({ PATH: `${environmentPath}/bin:${process.env.PATH}`, VIRTUAL_ENV: environmentPath });
      const command = "python -c 'import first, second; print(first.value, second.value)'; echo $VIRTUAL_ENV";
      expect((await project.verify(command, commit)).log).toBe("1 2\n\n");
    });
  },
);
