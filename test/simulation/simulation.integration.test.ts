import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { expect, test } from "vitest";
import { testLong } from "../support/prerequisites.ts";
import { createTempDirectory } from "../support/scratch.ts";

const FIRST_SEED = Number(process.env.ARC_TEST_SEED ?? 1);
const SEEDS = Array.from({ length: Number(process.env.ARC_TEST_RUNS ?? 1000) }, (_, index) => FIRST_SEED + index);

/**
 * Bundles the simulation, which then runs several times faster. `mutation`, if given, replaces one line of the source.
 */
async function loadSimulation(mutation) {
  const outfile = join(createTempDirectory(), "simulate.cjs");
  const applyMutation = (bundler) =>
    bundler.onLoad({ filter: new RegExp(`src/${mutation.file}$`) }, ({ path }) => {
      const source = readFileSync(path, "utf8");
      expect(source).toMatch(mutation.from);
      return { contents: source.replace(mutation.from, mutation.to), loader: "ts" };
    });
  const entryPoints = [fileURLToPath(new URL("simulate.ts", import.meta.url))];
  await build({
    entryPoints,
    outfile,
    bundle: true,
    platform: "node",
    plugins: mutation ? [{ name: "mutation", setup: applyMutation }] : [],
  });
  return createRequire(import.meta.url)(outfile).simulate;
}

test("the invariants hold at every step of every seeded run, and each run becomes quiescent", async () => {
  const runSimulation = await loadSimulation();
  const states = new Set(SEEDS.flatMap((seed) => runSimulation(seed).map((task) => task.status.name)));
  const expectedStates = [
    "done.merged",
    "failed.cancelled",
    "failed.irrecoverable",
    "review.rework_pending",
    "todo.needs_input",
    "todo.paused_budget",
  ];
  expect([...states]).toEqual(expect.arrayContaining(SEEDS.length < 1000 ? [] : expectedStates));
}, 600_000);

test("the invariants also hold when tasks land by pull request, and people act on the forge", async () => {
  const runSimulation = await loadSimulation();
  const tasks = SEEDS.slice(0, Math.ceil(SEEDS.length / 4)).flatMap((seed) => runSimulation(seed, "pull_request"));
  const outcomes = new Set(tasks.map(({ pull_request, status }) => pull_request?.merge?.test ?? status.cause));
  expect([...outcomes]).toEqual(expect.arrayContaining(SEEDS.length < 1000 ? [] : ["passed", "failed", "closed"]));
}, 600_000);

testLong.each([
  {
    name: "a train lands although one of its members was cancelled",
    file: "loop/steps/train-result.ts",
    from: /const isResultValid = .*/,
    to: "const isResultValid = true;",
    expectedError: /landed while it was|without an approval|on a protected path/,
  },
  {
    name: "a task starts before its dependency is merged",
    file: "model/dependencies.ts",
    from: /merged: \(\) => false/,
    to: "merged: () => true",
    expectedError: /started without the work of/,
  },
  {
    name: "a stacked task lands without its predecessor",
    file: "model/dependencies.ts",
    from: /task.stacked_on \? findDirectBlock\(backlog, index, task, landsEarlier\) : null/,
    to: "null",
    expectedError: /landed without its predecessor|landed through another task/,
  },
  {
    name: "a batch lands a task on a protected path",
    file: "loop/steps/train-result.ts",
    from: /if \(!hasHeldChange && !result.protected_paths\?.length\) return task;/,
    to: "return { ...task, status: { ...task.status, verified: { ...task.status.verified, protected_paths: result.protected_paths ?? [] } } };",
    expectedError: /is landed on a protected path/,
  },
  {
    name: "two conflicts on one path are reworked at once",
    file: "model/block-reasons.ts",
    from: /if \(reservation\) return reservation;/,
    to: "",
    expectedError: /reworked on a reserved path/,
  },
  {
    name: "a dead wrapper's worker is not killed before the retry",
    file: "loop/steps/reconcile.ts",
    from: /builder.addEffect\(\{ kind: "recover".*/,
    to: ";",
    expectedError: /two workers at once|never killed/,
  },
  {
    name: "an attempt that a message interrupted is treated like any other",
    file: "loop/steps/reconcile.ts",
    from: /hasUndeliveredMessage\(task\) && canContinueAfter\(job.attempt\)/,
    to: "false",
    expectedError: /had not read every message|charged a retry/,
  },
  {
    name: "a claim ignores the cooldowns when it selects the worker",
    file: "model/workers.ts",
    from: /findAvailableWorker\(config, index, task\) \?\? /,
    to: "",
    expectedError: /during its cooldown/,
  },
  {
    name: "a gate is not sandboxed after a fallback to a built-in agent",
    file: "model/workers.ts",
    from: /has_builtin_attempt: task.has_builtin_attempt/,
    to: "has_builtin_attempt: false",
    expectedError: /is not sandboxed/,
  },
  {
    name: "a plan is cancelled while its landing is unresolved",
    file: "loop/steps/reconcile.ts",
    from: /, "review.ready_to_merge"\)/,
    to: ")",
    expectedError: /is on main but has the status failed.cancelled|landed while it was failed.cancelled/,
  },
  {
    name: "a train has several pull requests",
    method: "pull_request",
    file: "loop/steps/train-start.ts",
    from: /usesPullRequests\(backlog.config\) \? 1 : /,
    to: "",
    expectedError: /several pull requests/,
  },
  {
    name: "a stacked task opens its pull request before its predecessor has merged",
    method: "pull_request",
    file: "loop/steps/pull-requests.ts",
    from: /!\(task.stacked_on && /,
    to: "!(false && ",
    expectedError: /opened before its predecessor/,
  },
])(
  "the invariants detect that $name",
  async (mutation) => {
    const runSimulation = await loadSimulation(mutation);
    expect(() => {
      for (let seed = 1; seed <= 5000; seed++) runSimulation(seed, mutation.method);
    }).toThrow(mutation.expectedError);
  },
  300_000,
);
