import { axisX, axisY, barX, dot, gridX, rectX } from "@observablehq/plot";
import { formatCount } from "../model/text.ts";
import { formatIdList, formatSeconds, PHASE_LABELS, PHASES } from "../queries/report/format.ts";
import { clipIntervals } from "../queries/report/timeline.ts";
import type { ProjectReport } from "../queries/report/types.ts";
import { createLegend, createPhaseChart, createPlot, getColor, truncateLabel } from "./charts.ts";
import {
  abbreviateId,
  type Child,
  createButton,
  createCard,
  createElement,
  createNote,
  createResponsiveElement,
} from "./elements.ts";
import type { PageTask } from "./page-model.ts";

const ROW_HEIGHT = 24;
/** More rows are split into pages, below an overview of all of them. */
const ROWS_PER_PAGE = 40;
const OVERVIEW_HEIGHT = 280;
const MAX_PATH_IDS = 8;
const AXIS_HEIGHT = 36;
const NARROW_WIDTH = 600;
/** The timeline continues past the last activity by this fraction, to show what has been waiting since. */
const END_PADDING = 0.04;

interface Period {
  startMs: number;
  endMs: number;
}

/** The period that the timeline covers, and the parts of it in which no loop ran. */
interface TimeDomain extends Period {
  outages: Period[];
}

export function renderTimeline(tasks: PageTask[], { time, loop_outages }: ProjectReport): Child[] {
  if (!time) return [createNote("No task ran in this period.")];
  const [startMs, lastActivityMs] = [Date.parse(time.started_at), Date.parse(time.ended_at)];
  const endMs = lastActivityMs + (lastActivityMs - startMs) * END_PADDING;
  const rows = tasks.filter(({ intervals }) => clipIntervals(intervals, startMs, endMs).length > 0);
  const outages = loop_outages
    .map(({ started_at, ended_at }) => ({
      startMs: Math.max(startMs, Date.parse(started_at)),
      endMs: Math.min(endMs, ended_at ? Date.parse(ended_at) : endMs),
    }))
    .filter((outage) => outage.startMs < outage.endMs);
  const domain = { startMs, endMs, outages };
  const timeline = createElement(
    "div.card.timeline",
    createLegend([
      ...PHASES.map((phase): [string, string] => [phase, PHASE_LABELS[phase]]),
      ["critical", "critical path"],
      ...outages.slice(0, 1).map((): [string, string] => ["outage", "no loop ran"]),
    ]),
    rows.length > ROWS_PER_PAGE &&
      createResponsiveElement((width) => plotTimeline(rows, domain, { width, isOverview: true })),
    rows.length > 0 && renderPage(rows, domain, 0),
    rows.length < tasks.length &&
      createNote(`Not shown: ${formatCount(tasks.length - rows.length, "task")} with no recorded time in this period.`),
  );
  const { tasks: criticalIds, phase_secs } = time.critical_path;
  return [
    timeline,
    createElement(
      "div.columns",
      createCard(
        "On the critical path",
        createNote(
          `The task that finished last and the dependencies that it waited for: ${formatIdList(criticalIds.map(abbreviateId), MAX_PATH_IDS)}.`,
        ),
        createPhaseChart(phase_secs),
      ),
      createCard(
        "Summed over all tasks",
        createNote("Tasks overlap, so the sum exceeds the elapsed time."),
        createPhaseChart(time.phase_secs),
      ),
    ),
  ];
}

/** Draws the labeled rows from `startIndex`, with buttons that replace them with the adjacent pages. */
function renderPage(rows: PageTask[], domain: TimeDomain, startIndex: number): HTMLElement {
  const endIndex = Math.min(rows.length, startIndex + ROWS_PER_PAGE);
  const createPageButton = (label: string, index: number): HTMLElement =>
    Object.assign(
      createButton(label, () => page.replaceWith(renderPage(rows, domain, index))),
      { disabled: index < 0 || index >= rows.length },
    );
  const page = createElement(
    "div.list",
    rows.length > ROWS_PER_PAGE &&
      createElement(
        "div.facts",
        createPageButton("Previous", startIndex - ROWS_PER_PAGE),
        createPageButton("Next", endIndex),
        `Tasks ${startIndex + 1} to ${endIndex} of the ${rows.length} above`,
      ),
    createResponsiveElement((width) =>
      plotTimeline(rows.slice(startIndex, endIndex), domain, { width, isOverview: false }),
    ),
  );
  return page;
}

function plotTimeline(
  rows: PageTask[],
  { startMs, endMs, outages }: TimeDomain,
  { width, isOverview }: { width: number; isOverview: boolean },
): Element {
  const hasLabels = !isOverview;
  const isNarrow = width < NARROW_WIDTH;
  const labelWidth = hasLabels ? (isNarrow ? 116 : 280) : 0;
  const marginLeft = labelWidth + 18;
  const bars = rows.flatMap((task) =>
    clipIntervals(task.intervals, startMs, endMs).map((interval) => ({ ...interval, id: task.id })),
  );
  const labelsById = new Map(
    rows.map(({ id, title }) => [id, truncateLabel(isNarrow ? title : `${abbreviateId(id)}  ${title}`, labelWidth)]),
  );
  // Plot formats a single tick as an ISO timestamp, and may choose only one if fewer than three are requested.
  const tickCount = Math.max(3, (width - marginLeft) / 90);
  return createPlot({
    width,
    height: AXIS_HEIGHT + (hasLabels ? rows.length * ROW_HEIGHT : OVERVIEW_HEIGHT),
    margin: 0,
    marginLeft,
    marginRight: 12,
    marginTop: AXIS_HEIGHT,
    ariaLabel: "Timeline of the tasks",
    x: { type: "time", domain: [startMs, endMs] },
    y: { type: "band", domain: rows.map(({ id }) => id), padding: 0, round: false, axis: null },
    marks: [
      axisX({ anchor: "top", ticks: tickCount, tickSize: 0, label: null }),
      gridX({ ticks: tickCount }),
      barX(bars, {
        x1: ({ started_at }) => new Date(started_at),
        x2: ({ ended_at }) => new Date(ended_at),
        y: "id",
        fill: ({ phase }) => getColor(phase),
        ...(hasLabels && { insetTop: 5, insetBottom: 5, rx: 2 }),
      }),
      rectX(outages, {
        x1: (outage) => new Date(outage.startMs),
        x2: (outage) => new Date(outage.endMs),
        fill: getColor("outage"),
        className: "outages",
      }),
      dot(
        rows.filter(({ isCritical }) => isCritical),
        { y: "id", frameAnchor: "left", dx: -9, symbol: "diamond2", r: 3.5, fill: getColor("critical") },
      ),
      hasLabels
        ? axisY({
            tickSize: 0,
            tickPadding: 0,
            textAnchor: "start",
            dx: -marginLeft,
            label: null,
            tickFormat: (id: string) => labelsById.get(id) ?? "",
          })
        : null,
      hasLabels
        ? barX(rows, {
            x1: () => new Date(startMs),
            x2: () => new Date(endMs),
            y: "id",
            insetLeft: -marginLeft,
            className: "row-targets",
            href: ({ id }) => `#${id}`,
            title: formatTooltip,
          })
        : null,
    ],
  });
}

const formatTooltip = ({ id, title, phase_secs }: PageTask): string =>
  [
    `${abbreviateId(id)} ${title}`,
    ...PHASES.filter((phase) => phase_secs[phase] > 0).map(
      (phase) => `${formatSeconds(phase_secs[phase])} ${PHASE_LABELS[phase]}`,
    ),
  ].join("\n");
