// Usage: npm run bench -- [--seed N] [--runs N] [--keep] [--peers] [--repository PATH]
//   [--suite COMMAND] [--setup COMMAND]... [--program NAME]... [NAME...]
import { execFileSync } from "node:child_process";
import { availableParallelism } from "node:os";
import { resolve } from "node:path";
import { parseArgs } from "node:util";
import { runHeadlineBenchmark } from "./headline.mjs";
import { runLandingBenchmark } from "./landing.mjs";
import { installPeers, PEERS } from "./peers.mjs";
import { runReadingBenchmark } from "./reading.mjs";
import { runSandboxBenchmark } from "./sandbox.mjs";
import { runTuiBenchmark } from "./tui.mjs";
import { runUntunedBenchmark } from "./untuned.mjs";

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    seed: { type: "string", default: "1" },
    runs: { type: "string", default: "3" },
    keep: { type: "boolean", default: false },
    peers: { type: "boolean", default: false },
    repository: { type: "string" },
    suite: { type: "string" },
    setup: { type: "string", multiple: true, default: [] },
    program: { type: "string", multiple: true, default: [] },
  },
});
const knownNames = new Set(["all"]);
const selection = positionals.length > 0 ? positionals : ["headline"];
const options = {
  seed: Number(values.seed),
  runs: Number(values.runs),
  repository: values.repository && resolve(values.repository),
  suite: values.suite,
  setup: values.setup,
  programs: values.program,
  keepsScratch: values.keep,
  isSelected: (...names) => {
    for (const name of names) knownNames.add(name);
    return ["all", ...names].some((name) => selection.includes(name));
  },
};

if (!Number.isInteger(options.runs) || options.runs < 1)
  exitWithUsageError(`--runs is ${values.runs}, expected a positive integer`);
if (values.peers) installPeers();
const gitVersion = execFileSync("git", ["--version"], { encoding: "utf8" }).trim();
console.log(
  `Node ${process.version}, ${gitVersion}, ${availableParallelism()} cores, seed ${options.seed}, medians of ${options.runs} runs`,
);
for (const runBenchmark of [
  runHeadlineBenchmark,
  runUntunedBenchmark,
  runLandingBenchmark,
  runReadingBenchmark,
  runSandboxBenchmark,
  runTuiBenchmark,
]) {
  const results = await runBenchmark(options, values.peers ? PEERS : {});
  if (results) console.log(`\n${results}`);
}
const unknownNames = selection.filter((name) => !knownNames.has(name));
if (unknownNames.length > 0)
  exitWithUsageError(`unknown benchmark ${unknownNames.join(", ")}; expected one of ${[...knownNames].join(", ")}`);

function exitWithUsageError(message) {
  console.error(message);
  process.exit(2);
}
