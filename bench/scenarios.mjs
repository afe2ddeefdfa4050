// Runs the scenarios of one results table. A scenario's `measure(options)` returns the numeric figures of one run, and
// its `formatRows(medians)` returns table rows. It is skipped unless all its `requiredOptions` are set.
import { measureLanding, prepareArc, prepareSerialQueue } from "./drain.mjs";
import { computeMedian, formatTable } from "./results.mjs";

const CONNECTION_LATENCY_SECONDS = 0.25;

/** Measures `workload` against a remote with network latency. */
export const measureWithLatency = (workload, { seed, keepsScratch }, prepareTool = prepareArc) =>
  measureLanding(prepareTool, { ...workload, seed, keepsScratch, latencySeconds: CONNECTION_LATENCY_SECONDS });

/** Measures `workload` with arc and then with the serial queue script. Returns arc's figures and the comparison. */
export async function measureAgainstScript(workload, options) {
  const arc = await measureWithLatency(workload, options);
  const script = await measureWithLatency(workload, options, prepareSerialQueue);
  return {
    ...arc,
    taskCount: workload.tasks.length,
    scriptSeconds: script.seconds,
    scriptLandedCount: script.landedCount,
    ratio: arc.seconds / script.seconds,
  };
}

export const formatSeconds = (seconds) => `${seconds.toFixed(1)} s`;

/** Returns a note for a result in which fewer than `taskCount` tasks landed, and otherwise an empty string. */
export const formatShortfall = (landedCount, taskCount, tool = "arc") =>
  landedCount < taskCount ? `; ${tool} landed only ${landedCount} of ${taskCount}` : "";

export const formatScriptComparison = ({ ratio, seconds, scriptSeconds, landedCount, scriptLandedCount, taskCount }) =>
  `${ratio.toFixed(2)} of its time (${formatSeconds(seconds)} against ${formatSeconds(scriptSeconds)})` +
  formatShortfall(landedCount, taskCount) +
  formatShortfall(scriptLandedCount, taskCount, "the script");

/**
 * Returns the table of the `scenarios` that `options` selects by name or by `group`, or `null` if there are none. A
 * scenario that throws gets a row with the error, and sets the exit code to 1.
 */
export async function runScenarios({ group, header, scenarios }, options) {
  const rows = [];
  for (const [name, scenario] of Object.entries(scenarios)) {
    if (!options.isSelected(name, group)) continue;
    const missingOptions = scenario.requiredOptions?.filter((option) => !options[option]) ?? [];
    if (missingOptions.length > 0) {
      rows.push([name, `skipped: needs ${missingOptions.map((option) => `--${option}`).join(" and ")}`]);
      continue;
    }
    const scenarioRows = await runScenario(name, scenario, options).catch((error) => {
      console.error(error);
      process.exitCode = 1;
      return [[name, `failed: ${error.message.split("\n")[0]}`]];
    });
    for (const row of scenarioRows) {
      rows.push(row.map((cell) => (typeof cell === "boolean" ? (cell ? "yes" : "no") : cell)));
      console.error(rows.at(-1).join("  "));
    }
  }
  return rows.length > 0 ? formatTable(header, rows) : null;
}

async function runScenario(name, { measure, formatRows }, options) {
  const runs = [];
  while (runs.length < options.runs) {
    runs.push(await measure(options));
    console.error(name, JSON.stringify(runs.at(-1)));
  }
  // A task that was left behind in any run must show in the table.
  const summarize = (figure, values) =>
    /^(landed|scriptLanded|verified)Count$/.test(figure) ? Math.min(...values) : computeMedian(values);
  const figures = Object.keys(runs[0]).map((figure) => [
    figure,
    summarize(
      figure,
      runs.map((run) => run[figure]),
    ),
  ]);
  return formatRows(Object.fromEntries(figures));
}
