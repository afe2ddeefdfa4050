// The project presets of `init`: the test command, setup commands and persistent build output of each toolchain.
import * as z from "zod/mini";
import { parseJson } from "../../system/files.ts";
import type { ProjectFiles, ProjectPreset } from "./preset-types.ts";
import {
  BUN_TOOLCHAIN,
  CMAKE_TOOLCHAIN,
  DENO_TOOLCHAIN,
  detectToolchainPreset,
  JUST_TOOLCHAIN,
  LANGUAGE_TOOLCHAINS,
  type Toolchain,
} from "./toolchains.ts";

/** Returns the presets that match `files`. Includes a build tool only if no language preset has a test command. */
export function detectProjectPresets(files: ProjectFiles): ProjectPreset[] {
  const detectPreset = (toolchain: Toolchain): ProjectPreset | null => detectToolchainPreset(toolchain, files);
  const languagePresets = [
    detectJavaScriptPreset(files),
    detectCargoPreset(files),
    detectGoPreset(files),
    detectPythonPreset(files),
    ...LANGUAGE_TOOLCHAINS.map(detectPreset),
  ].filter((preset) => preset !== null);
  if (languagePresets.some(({ testCommand }) => testCommand)) return languagePresets;
  const buildToolPresets = [
    detectMakePreset(files),
    detectPreset(JUST_TOOLCHAIN),
    detectPreset(CMAKE_TOOLCHAIN),
  ].filter((preset) => preset !== null);
  const fallback = buildToolPresets.find(({ testCommand }) => testCommand) ?? buildToolPresets[0];
  return fallback ? [...languagePresets, fallback] : languagePresets;
}

/** Returns one preset at most, because each would install into the same `node_modules`. */
function detectJavaScriptPreset(files: ProjectFiles): ProjectPreset | null {
  const declaredManager = /"packageManager":\s*"(\w+)@/.exec(files.readFile("package.json"))?.[1];
  const usesNodeManager = declaredManager
    ? declaredManager !== "bun"
    : Object.keys(PACKAGE_MANAGER_BY_LOCK_FILE).some((name) => files.isCommittedWithManifest("package.json", name));
  const nodePreset = detectNodePreset(files);
  if (nodePreset && usesNodeManager) return nodePreset;
  return detectToolchainPreset(BUN_TOOLCHAIN, files) ?? detectToolchainPreset(DENO_TOOLCHAIN, files) ?? nodePreset;
}

const packageSchema = z.object({
  packageManager: z.catch(z.string(), ""),
  scripts: z.catch(z.record(z.string(), z.catch(z.string(), "")), {}),
});
const PACKAGE_MANAGER_BY_LOCK_FILE = {
  "pnpm-lock.yaml": "pnpm",
  "yarn.lock": "yarn",
  "npm-shrinkwrap.json": "npm",
  "package-lock.json": "npm",
};

function detectNodePreset(files: ProjectFiles): ProjectPreset | null {
  if (!files.hasFile("package.json")) return null;
  const manifest = packageSchema.safeParse(parseJson(files.readFile("package.json"))).data;
  const declaredManager = /^(npm|pnpm|yarn)@(\d+)/.exec(manifest?.packageManager ?? "");
  const lockFiles = Object.entries(PACKAGE_MANAGER_BY_LOCK_FILE).filter(([file]) => files.hasFile(file));
  const committedLockFiles = lockFiles.filter(([file]) => files.isCommittedWithManifest("package.json", file));
  const name =
    declaredManager?.[1] ??
    (committedLockFiles[0] ?? lockFiles[0])?.[1] ??
    (files.hasFile("pnpm-workspace.yaml") ? "pnpm" : "npm");
  const lockFile = committedLockFiles.find(([, manager]) => manager === name)?.[0];
  const testScript = manifest?.scripts.test?.trim();
  const createPreset = (installCommand: string, ...keepPatterns: string[]): ProjectPreset => ({
    name,
    testCommand: testScript && !testScript.includes("no test specified") ? `${name} test` : null,
    setup: [installCommand],
    setup_inputs: ["**/package.json", ...(lockFile ? [lockFile] : [])],
    keep: ["node_modules", ...keepPatterns],
  });
  if (name === "npm") {
    const installCommand = `npm ${lockFile ? "ci" : "install --no-package-lock"} --no-audit --no-fund`;
    const preset = createPreset(installCommand);
    if (!shouldSeparatePrepareScript(files, manifest?.scripts ?? {}, lockFile)) return preset;
    // `npm rebuild` runs every install script except the root's `prepare`.
    return { ...preset, setup: [`${installCommand} --ignore-scripts && npm rebuild`, "npm run --if-present prepare"] };
  }
  if (name === "pnpm")
    return createPreset(`CI=true pnpm install ${lockFile ? "--frozen-lockfile" : "--no-lockfile"}`, "/.pnpm-store");
  const isModernYarn =
    Number(declaredManager?.[2]) > 1 ||
    files.hasFile(".yarnrc.yml") ||
    files.readFile("yarn.lock").includes("__metadata:");
  if (!isModernYarn) return createPreset(`yarn install ${lockFile ? "--frozen-lockfile" : "--no-lockfile"}`);
  const generatedPaths = ["/.pnp.*", "/.yarn/install-state.gz", "/.yarn/unplugged"];
  // If the project commits `.yarn/cache`, git must not ignore new files in it.
  if (!files.paths.some((path) => path.startsWith(".yarn/cache/"))) generatedPaths.push("/.yarn/cache");
  return lockFile
    ? createPreset("yarn install --immutable", ...generatedPaths)
    : createPreset("yarn install --no-immutable", ...generatedPaths, "/yarn.lock");
}

/**
 * Returns true if the `prepare` script builds the project, and has the same effect as a command of its own. An edit of a
 * source file then repeats only that command, and not the install.
 */
function shouldSeparatePrepareScript(files: ProjectFiles, scripts: Record<string, string>, lockFile?: string): boolean {
  const isBuild = /\b(build|compile|bundle|tsc|tsup|tshy|tsdown|unbuild|rollup|babel)\b/.test(scripts.prepare ?? "");
  // `--ignore-scripts` would also skip the build of a git dependency.
  const hasGitDependency = /"git\+|"github:/.test(files.readFile(lockFile ?? "package.json"));
  return isBuild && !scripts.prepublish && !hasGitDependency && !files.readFile(".npmrc").includes("ignore-scripts");
}

function detectCargoPreset(files: ProjectFiles): ProjectPreset | null {
  if (!files.hasFile("Cargo.toml")) return null;
  const hasLockFile = files.isCommittedWithManifest("Cargo.toml", "Cargo.lock");
  return {
    name: "Cargo",
    testCommand: /^[ \t]*\[workspace[\].]/m.test(files.readFile("Cargo.toml"))
      ? "cargo test --workspace"
      : "cargo test",
    setup: [hasLockFile ? "cargo fetch --locked" : "cargo fetch"],
    setup_inputs: ["**/Cargo.toml", ...(hasLockFile ? ["Cargo.lock"] : [])],
    keep: ["/target", ...(hasLockFile ? [] : ["/Cargo.lock"])],
  };
}

function detectGoPreset(files: ProjectFiles): ProjectPreset | null {
  if (!files.hasFile("go.mod")) return null;
  return {
    name: "Go",
    testCommand: "go test ./...",
    setup: ["go mod download"],
    setup_inputs: ["go.mod", "go.sum"],
    keep: [],
  };
}

const PYTHON_MANIFESTS = ["pyproject.toml", "setup.py", "setup.cfg", "tox.ini", "pytest.ini"];
const PYTHON_KEEP_PATTERNS = ["/.venv", "__pycache__", ".pytest_cache", "*.egg-info"];
/** `-B` disables bytecode files, which Python validates by size and mtime in seconds. Two commits can match in both. */
const buildModuleArguments = (moduleName: string): string => `-B -m ${moduleName}`;

function detectPythonPreset(files: ProjectFiles): ProjectPreset | null {
  const requirements = files.paths.filter((path) => /^requirements([-_](dev|tests?))?\.txt$/.test(path));
  const manifests = PYTHON_MANIFESTS.filter(files.hasFile);
  const testFiles = files.paths.filter((path) => /(^|\/)(test_[^/]*|[^/]*_test)\.py$/.test(path));
  // Without a manifest, a test file outside the root, `test` and `tests` directories may be a fixture or vendored code.
  if (manifests.length + requirements.length === 0 && !testFiles.some((path) => /^(tests?\/)?[^/]+$/.test(path)))
    return null;
  const hasTests =
    testFiles.length > 0 ||
    files.hasFile("pytest.ini") ||
    manifests.some((name) => /pytest/.test(files.readFile(name)));
  const pyproject = files.readFile("pyproject.toml");
  if (files.hasFile("uv.lock") || /^\[tool\.uv[\].]/m.test(pyproject)) return createUvPreset(files, hasTests);
  if (!hasTests) return null;
  const dependencyPattern = /^[ \t]*dependencies\s*=\s*\[\s*["'#]|^\[tool\.poetry\.dependencies\]|install_requires/m;
  const installArguments = [
    ...requirements.map((name) => `-r ${name}`),
    ...(manifests.some((name) => dependencyPattern.test(files.readFile(name))) ? ["-e ."] : []),
  ];
  // Without PYTHONPATH, the tests could import an editable install of the owner's checkout.
  const environmentPrefix = files.paths.some((path) => /^src\/.*\.py$/.test(path)) ? "PYTHONPATH=src " : "";
  const needsVirtualEnv = installArguments.length > 0;
  const mentionsPytest = [...manifests, ...requirements].some((name) => /pytest/.test(name + files.readFile(name)));
  const runner = !mentionsPytest && isUnittestSuite(files, testFiles) ? "unittest" : "pytest";
  return {
    name: runner,
    testCommand: `${environmentPrefix}${needsVirtualEnv ? ".venv/bin/python" : "python3"} ${buildModuleArguments(runner)}`,
    setup: needsVirtualEnv
      ? [
          "python3 -m venv --system-site-packages .venv",
          `.venv/bin/python -m pip install -q ${installArguments.join(" ")}${runner === "pytest" ? " pytest" : ""}`,
        ]
      : [],
    setup_inputs: needsVirtualEnv ? [...requirements, ...manifests] : [],
    keep: PYTHON_KEEP_PATTERNS,
  };
}

/**
 * Returns true if unittest finds every test in `testFiles`. It skips plain functions, and directories that are no
 * package.
 */
const isUnittestSuite = (files: ProjectFiles, testFiles: string[]): boolean =>
  !files.paths.some((path) => /(^|\/)conftest\.py$/.test(path)) &&
  testFiles.every((path) => {
    const [, directory] = /^(tests?\/|)test_[^/]*$/.exec(path) ?? [];
    if (directory === undefined || (directory && !files.paths.includes(`${directory}__init__.py`))) return false;
    const source = files.readFile(path);
    return /\bTestCase\b/.test(source) && !/\bpytest\b|^(async )?def test|^class Test\w*:/m.test(source);
  });

function createUvPreset(files: ProjectFiles, hasTests: boolean): ProjectPreset {
  const hasLockFile = files.isCommittedWithManifest("pyproject.toml", "uv.lock");
  const hasPytestDevDependency =
    /^(dev-dependencies|\[dependency-groups\][^[]*dev)\s*=\s*\[[^\]]{0,2000}["']pytest/m.test(
      files.readFile("pyproject.toml"),
    );
  return {
    name: "uv",
    testCommand: hasTests
      ? `uv run ${hasPytestDevDependency ? "" : "--with pytest "}python ${buildModuleArguments("pytest")}`
      : null,
    setup: [hasLockFile ? "uv sync --locked" : "uv sync"],
    setup_inputs: ["**/pyproject.toml", ...(hasLockFile ? ["uv.lock"] : [])],
    keep: [...PYTHON_KEEP_PATTERNS, ...(hasLockFile ? [] : ["/uv.lock"])],
  };
}

/** `keep` is empty: most Makefiles list dependencies incompletely, so a stale object file could pass the tests. */
function detectMakePreset(files: ProjectFiles): ProjectPreset | null {
  const file = ["GNUmakefile", "makefile", "Makefile"].find(files.hasFile);
  if (!file) return null;
  const rules = [...files.readFile(file).matchAll(/^([^\s#:=][^#:=\n\r\u2028\u2029]*)::?(?![:=])/gm)];
  const targets = rules.flatMap(([, names = ""]) => names.split(/\s+/));
  const target = ["test", "check", "tests"].find((name) => targets.includes(name));
  return { name: "Make", testCommand: target ? `make ${target}` : null, setup: [], setup_inputs: [], keep: [] };
}
