// Benchmark of the overhead of landing a plan, with a local remote, optionally against other orchestrators.
import { measureLanding, prepareArc } from "./drain.mjs";
import { computeMedian, formatTable } from "./results.mjs";
import { chainTasks, createRandomTasks, createTasks } from "./tasks.mjs";

const createInstantTasks = (count) => createTasks(Array(count).fill(0));
/** Test command that fails only if the tree contains the files of both the third and the fourth task. */
const INCOMPATIBLE_TASKS_TEST = "[ ! -e out/job-3.txt ] || [ ! -e out/job-4.txt ]";

function createWorkloads({ seed, repository }) {
  const trainWorkload = { tasks: createRandomTasks(24, seed), concurrency: 8, isArcOnly: true };
  const instantWorkload = { tasks: createInstantTasks(20), concurrency: 4 };
  return {
    large: { ...instantWorkload, title: "20 instant tasks, 4 at once, 10,000 files", files: 10_000 },
    small: { ...instantWorkload, title: "The same on 200 files" },
    "large-tested": {
      ...instantWorkload,
      title: "10,000 files, with an instant test",
      files: 10_000,
      suite: "true",
      isArcOnly: true,
    },
    "small-tested": {
      ...instantWorkload,
      title: "200 files, with an instant test",
      suite: "true",
      isArcOnly: true,
    },
    history: {
      title: "45 instant tasks, 6 at once, 3,000 files, 20,000 commits",
      tasks: createInstantTasks(45),
      concurrency: 6,
      files: 3000,
      commits: 20_000,
    },
    ...(repository && {
      own: { ...instantWorkload, title: "20 instant tasks on the given repository", from: repository },
    }),
    train: { ...trainWorkload, title: "24 tasks of 1 to 3 s, 8 at once, a 2 s suite", suite: "sleep 2" },
    "train-clash": {
      ...trainWorkload,
      title: "The same, two tasks that fail only together",
      suite: `sleep 2; ${INCOMPATIBLE_TASKS_TEST}`,
      blockedCount: 1,
    },
    uneven: {
      title: "12 tasks of 1 to 4 s, 4 at once (ideal: 9 s)",
      tasks: createTasks([4, 1, 2, 3, 1, 4, 3, 2, 2, 3, 4, 1]),
      concurrency: 4,
    },
    chain: { title: "A chain of 10 instant tasks", tasks: chainTasks(createInstantTasks(10)), concurrency: 4 },
  };
}

/**
 * Returns the results table, or `null` if no workload is selected. The tools alternate within each run, so that
 * variations in machine load affect them equally.
 */
export async function runLandingBenchmark(options, peers) {
  const tools = { arc: prepareArc, ...peers };
  const rows = [];
  for (const [name, workload] of Object.entries(createWorkloads(options)).filter(([name]) =>
    options.isSelected(name, "landing"),
  )) {
    const results = Object.fromEntries(Object.keys(workload.isArcOnly ? { arc: 0 } : tools).map((tool) => [tool, []]));
    const { concurrency, tasks, blockedCount = 0 } = workload;
    const config = { limits: { concurrency, max_auto_reverify: 0 }, gate: { concurrency, auto_rework: [] } };
    const isComplete = ({ landedCount }) => landedCount === tasks.length - blockedCount;
    for (let run = 0; run < options.runs; run++) {
      for (const tool of Object.keys(results))
        results[tool].push(
          await measureLanding(tools[tool], {
            ...workload,
            config,
            seed: options.seed,
            keepsScratch: options.keepsScratch,
          }),
        );
    }
    if (!results.arc.every(isComplete)) throw new Error(`arc did not land every task of workload "${name}"`);
    const getMedianSeconds = (tool) => computeMedian(results[tool].map((result) => result.seconds));
    const formatCell = (tool) =>
      results[tool] && `${getMedianSeconds(tool).toFixed(2)} s${results[tool].every(isComplete) ? "" : " *"}`;
    const fastestPeerSeconds = Math.min(...Object.keys(results).slice(1).map(getMedianSeconds));
    rows.push([
      workload.title,
      ...Object.keys(tools).map(formatCell),
      Number.isFinite(fastestPeerSeconds) ? (getMedianSeconds("arc") / fastestPeerSeconds).toFixed(2) : "",
    ]);
    console.error(rows.at(-1).join("  "));
  }
  if (rows.length === 0) return null;
  const footnote = rows.flat().some((cell) => cell?.endsWith("*"))
    ? "\n\n* In at least one run, not every task reached main."
    : "";
  return formatTable(["Work", ...Object.keys(tools), "arc / fastest peer"], rows) + footnote;
}
