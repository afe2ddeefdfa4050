// Entry point of the chaos test. For the options, run `npm run chaos -- --help`.
import { spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Command, InvalidArgumentError, Option } from "commander";
import { createIsolatedEnvironment } from "../../src/system/isolated-environment.ts";
import { canCreateMountNamespace, wrapWithSmallDisk } from "../support/small-disk.ts";
import { runChaos } from "./run.ts";
import { getDiskDirectory } from "./scenario.ts";

const REPORT_INTERVAL_MS = 15_000;
const BASE_DISK_MB = 64;
const DISK_MB_PER_TASK = 2;

const createIntegerParser = (minimum) => (text) => {
  if (!/^\d+$/.test(text) || Number(text) < minimum)
    throw new InvalidArgumentError(`Expected an integer of at least ${minimum}.`);
  return Number(text);
};
const { keep, scratchDirectory, ...options } = new Command("npm run chaos --")
  .description("Runs a plan in a temporary repository while killing arc's processes, then checks every invariant.")
  .option("--seed <number>", "seed for the plan and the injected faults", createIntegerParser(0), 1)
  .option("--tasks <number>", "tasks in the plan", createIntegerParser(3), 40)
  .option("--concurrency <number>", "maximum number of concurrent attempts", createIntegerParser(2), 4)
  .option("--kills <number>", "processes to kill", createIntegerParser(0), 80)
  .addOption(
    new Option("--worker <kind>", "exec runs a stub agent in the sandbox, and mixed does so for a fifth of the tasks")
      .choices(["mixed", "command", "exec"])
      .default("mixed"),
  )
  .addOption(new Option("--style <style>", "integration.style").choices(["merge", "squash"]).default("merge"))
  .addOption(new Option("--backend <name>", "git.backend").choices(["auto", "shell", "isomorphic"]).default("auto"))
  .addOption(new Option("--refs <format>", "reftable needs git 2.45").choices(["files", "reftable"]).default("files"))
  .option("--keep", "keep the temporary directory of a run that passes")
  .addOption(new Option("--scratch-directory <path>").hideHelp())
  .parse()
  .opts();
if (process.platform !== "linux") throw new Error("the chaos run reads /proc, so it requires Linux");

/** Runs this script again in a mount namespace, with the repository on a tmpfs. Returns its exit code. */
function runOnSmallDisk() {
  if (!canCreateMountNamespace()) throw new Error("the chaos run requires unshare and unprivileged user namespaces");
  const directory = realpathSync(mkdtempSync(join(tmpdir(), "arc-chaos-")));
  mkdirSync(getDiskDirectory(directory));
  const [program, ...args] = wrapWithSmallDisk([...process.argv, "--scratch-directory", directory], {
    directory: getDiskDirectory(directory),
    sizeMb: BASE_DISK_MB + options.tasks * DISK_MB_PER_TASK,
  });
  const { status } = spawnSync(program, args, { stdio: "inherit" });
  if (status === 0 && !keep) rmSync(directory, { recursive: true, force: true });
  else console.log(`see chaos.log and disk/repo/.radian/arc/loop.log in ${directory}`);
  return status ?? 1;
}

const formatEntries = (entries) => entries.map(([name, value]) => `${name} ${value}`).join(", ");
const countValues = (values) =>
  [...Map.groupBy(values, (value) => value)].map(([value, { length }]) => [value, length]);
const formatPhaseCounts = (tasks) => formatEntries(countValues(tasks.map(({ phase }) => phase)));

/** Runs the test in `directory`, and prints its progress and a summary. Returns the exit code. */
async function runAndReport(directory) {
  const env = createIsolatedEnvironment(directory, process.env.PATH);
  for (const name of Object.keys(process.env)) delete process.env[name];
  Object.assign(process.env, env, { GIT_DEFAULT_REF_FORMAT: options.refs });
  console.log(`${formatEntries(Object.entries(options))}, in ${directory}`);
  const startTime = Date.now();
  let lastReportTime = startTime;
  const onProgress = ({ eventCounts, releaseCauses, tasks }, residentMb) => {
    if (Date.now() - lastReportTime < REPORT_INTERVAL_MS) return;
    lastReportTime = Date.now();
    const killCounts = Object.entries(eventCounts).filter(([event]) => event.startsWith("kill "));
    const killCount = killCounts.reduce((sum, [, count]) => sum + count, 0);
    const counts = `${killCount} kills, ${releaseCauses.length} released by hand; ${formatPhaseCounts(tasks)}`;
    console.log(`  ${Math.round((lastReportTime - startTime) / 1000)} s: ${counts}; loop ${Math.round(residentMb)} MB`);
  };
  const result = await runChaos(
    directory,
    { ...options, isDiskSmall: true },
    { signal: interruptController.signal, onProgress },
  );
  printSummary(result);
  return Number(result.violations.length > 0);
}

function printSummary({ violations, eventCounts, releaseCauses, coverage, tasks, memorySamples, seconds }) {
  const sampleStride = Math.ceil(memorySamples.length / 10);
  const printedSamples = memorySamples.filter((_, index) => (memorySamples.length - 1 - index) % sampleStride === 0);
  const attemptCount = tasks.reduce((sum, { attempt }) => sum + attempt, 0);
  const lines = [
    `after ${seconds} s: ${formatPhaseCounts(tasks)}; attempts ${attemptCount}`,
    formatEntries(Object.entries(eventCounts).sort()),
    formatEntries(Object.entries(coverage)),
    `the longest-lived loop: ${printedSamples.map((sample) => `${sample.mb} MB at ${sample.seconds} s`).join(", ")}`,
    `released by hand: ${releaseCauses.length}`,
    ...countValues(releaseCauses).map(([cause, count]) => `  ${count} × ${cause}`),
    ...violations.map((violation) => `VIOLATION: ${violation}`),
    ...(violations.length === 0 ? ["no invariant was violated"] : []),
  ];
  console.log(lines.join("\n"));
}

const interruptController = new AbortController();
for (const name of ["SIGINT", "SIGTERM"]) process.once(name, () => interruptController.abort());
process.exitCode = scratchDirectory ? await runAndReport(scratchDirectory) : runOnSmallDisk();
