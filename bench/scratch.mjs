// Creates the generated repository, the remote and the isolated environment in which each tool is benchmarked.
import { execFileSync } from "node:child_process";
import { mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { createSeededRandom } from "../test/support/random.mjs";
import { importSource } from "./source.mjs";

const { createIsolatedEnvironment } = await importSource("src/system/isolated-environment.ts");

export const ARC_PATH = resolve(process.env.ARC_BENCH_EXECUTABLE ?? join(import.meta.dirname, "../dist/arc.cjs"));
const REMOTE_SHELL_PATH = join(import.meta.dirname, "remote-shell.sh");

/**
 * Creates a repository with `files` source files of about 1 kB and `commits` further commits that each change three
 * files. `initialFiles` maps further paths to their text. If `from` is set, clones that repository instead, with main
 * at `fromRevision`. With `latencySeconds`, the remote is reached through `remote-shell.sh`, which delays each connection.
 */
export function createBenchmarkEnvironment({
  files = 200,
  commits = 0,
  seed = 1,
  initialFiles = {},
  from = null,
  fromRevision = "HEAD",
  latencySeconds = 0,
}) {
  const dir = realpathSync(mkdtempSync(join(tmpdir(), "arc-bench-")));
  const env = { ...createIsolatedEnvironment(dir, process.env.PATH), BENCH: dir, NO_COLOR: "1", DO_NOT_TRACK: "1" };
  const [repo, remote] = [join(dir, "repo"), join(dir, "remote.git")];
  const run = (program, args, options = {}) =>
    execFileSync(program, args, {
      cwd: repo,
      env,
      encoding: "utf8",
      stdio: "pipe",
      maxBuffer: 1 << 28,
      ...options,
    }).trimEnd();
  if (from) {
    run("git", ["clone", "-q", "--bare", "--no-local", "--single-branch", from, remote], { cwd: dir });
    run("git", ["branch", "-M", "main"], { cwd: remote });
    run("git", ["update-ref", "refs/heads/main", fromRevision], { cwd: remote });
  } else {
    run("git", ["init", "-q", "--bare", remote], { cwd: dir });
    run("git", ["fast-import", "--quiet"], {
      cwd: remote,
      input: buildFastImportStream(files, commits, initialFiles, createSeededRandom(seed).next),
    });
  }
  run("git", ["clone", "-q", remote, repo], { cwd: dir });
  writeFileSync(join(repo, ".git/info/exclude"), ".ralph*\ntasks.yaml\nprd.json\n");
  if (latencySeconds > 0) {
    Object.assign(env, {
      GIT_SSH: REMOTE_SHELL_PATH,
      GIT_SSH_VARIANT: "ssh",
      BENCH_LATENCY_SECONDS: `${latencySeconds}`,
    });
    run("git", ["remote", "set-url", "origin", `ssh://remote.invalid${remote}`]);
  }
  const runArc = (args, input = "") => run(process.execPath, [ARC_PATH, ...args], { input });
  return {
    dir,
    repo,
    remote,
    env,
    runProgram: run,
    runArc,
    remove: () => rmSync(dir, { recursive: true, force: true, maxRetries: 5 }),
  };
}

function buildFastImportStream(files, commits, initialFiles, nextRandom) {
  const formatFileChange = (path, text) => `M 644 inline ${path}\ndata ${text.length}\n${text}\n`;
  const generateSourceFile = (file) => {
    const lines = Array.from(
      { length: 32 },
      (_, line) => `export const v${file}_${line} = ${Math.floor(nextRandom() * 1e5)};\n`,
    );
    return formatFileChange(`src/d${Math.floor(file / 100)}/f${file}.ts`, lines.join(""));
  };
  const formatCommit = (index, changes) =>
    `commit refs/heads/main\ncommitter arc <arc@example.invalid> ${1_700_000_000 + index * 600} +0000\ndata 6\nchange\n${changes.join("")}`;
  const initialChanges = [
    formatFileChange("out/.keep", ""),
    ...Object.entries(initialFiles).map(([path, text]) => formatFileChange(path, text)),
    ...Array.from({ length: files - 1 }, (_, file) => generateSourceFile(file)),
  ];
  const laterCommits = Array.from({ length: commits }, (_, index) =>
    formatCommit(
      index + 1,
      [1, 2, 3].map(() => generateSourceFile(Math.floor(nextRandom() * (files - 1)))),
    ),
  );
  return [formatCommit(0, initialChanges), ...laterCommits].join("");
}
