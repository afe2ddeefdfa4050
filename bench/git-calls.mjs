// node bench/git-calls.mjs [FILE_COUNT]: prints the median milliseconds of each git call of a task, for each back end.
import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { buildSync } from "esbuild";

const FILE_COUNT = Number(process.argv[2] ?? 10_000);
const ROUND_COUNT = 15;
const directory = realpathSync(mkdtempSync(join(tmpdir(), "arc-bench-")));
const [root, bundlePath] = [join(directory, "repo"), join(directory, "git.cjs")];
const runGit = (cwd, ...args) => execFileSync("git", args, { cwd, encoding: "utf8", stdio: "pipe" }).trim();

buildSync({
  stdin: {
    contents: 'export * from "./git/index.ts"; export * from "./system/isolated-environment.ts";',
    resolveDir: fileURLToPath(new URL("../src", import.meta.url)),
  },
  bundle: true,
  platform: "node",
  outfile: bundlePath,
  // The same definitions as the product's isomorphic-git bundle.
  define: { CompressionStream: "undefined", DecompressionStream: "undefined", "crypto.subtle": "undefined" },
});
const { findRepository, openGit, createIsolatedEnvironment } = createRequire(import.meta.url)(bundlePath);
const environment = createIsolatedEnvironment(directory, process.env.PATH);
for (const name of Object.keys(process.env)) delete process.env[name];
Object.assign(process.env, environment);

try {
  createRepository();
  const table = {};
  for (const backend of ["shell", "isomorphic", "auto"]) {
    for (const [method, durations] of await measureBackend(backend)) {
      const medianMs = durations.sort((a, b) => a - b)[durations.length >> 1];
      table[method] = { ...table[method], [backend]: Number(medianMs.toFixed(1)) };
    }
  }
  console.table(table);
} finally {
  rmSync(directory, { recursive: true, force: true });
}

function createRepository() {
  for (let index = 0; index < FILE_COUNT; index++) {
    mkdirSync(join(root, `d${index % 100}`), { recursive: true });
    writeFileSync(join(root, `d${index % 100}`, `f${index}`), `${index}\n`);
  }
  runGit(root, "init", "-q");
  commitNewFile(root, "start");
  runGit(root, "gc", "-q");
  runGit(directory, "clone", "-q", "--bare", root, "remote.git");
  runGit(root, "remote", "add", "origin", join(directory, "remote.git"));
}

function commitNewFile(cwd, name) {
  writeFileSync(join(cwd, "d0", name), name);
  runGit(cwd, "add", "-A");
  runGit(cwd, "-c", "gc.auto=0", "commit", "-qm", name);
  return runGit(cwd, "rev-parse", "HEAD");
}

/** Returns the durations by method name. Each round opens the repository again, as each job does. */
async function measureBackend(backend) {
  const openRepository = () => openGit(findRepository(root), { backend, remote: "origin", remoteTimeoutSecs: 60 });
  const worktree = await openRepository().worktrees.addWorktree(
    join(directory, backend),
    runGit(root, "rev-parse", "HEAD"),
  );
  // Git reads every file again that was written in the same second as the index.
  await setTimeout(1100);
  const durationsByMethod = new Map();
  const measureCall = async (group, method, ...args) => {
    const startTime = performance.now();
    const result = await group[method](...args);
    durationsByMethod.getOrInsert(method, []).push(performance.now() - startTime);
    return result;
  };
  for (let round = 0; round < ROUND_COUNT; round++) {
    const { config, refs, history, remote, worktrees } = openRepository();
    const branch = `work/${backend}-${round}`;
    await measureCall(config, "getSetting", "user.name");
    const base = (await measureCall(remote, "fetchBranches", ["main", branch])).get("main");
    await measureCall(refs, "resolveRef", `refs/heads/${branch}`);
    await measureCall(worktrees, "checkoutCommit", worktree, base, { branch });
    const head = commitNewFile(worktree.path, `task-${backend}-${round}`);
    const mainTip = commitNewFile(root, `main-${backend}-${round}`);
    await measureCall(worktrees, "getStatus", worktree);
    await measureCall(history, "isAncestor", mainTip, head);
    await measureCall(history, "findMergeBase", mainTip, head);
    await measureCall(history, "listChangedPaths", base, head);
    await measureCall(remote, "pushBranches", [{ branch, to: head, expected: null }]);
    await measureCall(worktrees, "setHead", worktree, null);
    const { tree } = await measureCall(history, "mergeTrees", mainTip, head);
    await measureCall(history, "createCommit", { tree, parents: [mainTip, head], message: "Merge" });
    runGit(root, "push", "-q", "origin", "main");
  }
  return durationsByMethod;
}
