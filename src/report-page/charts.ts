import { axisY, barX, type PlotOptions, plot, text } from "@observablehq/plot";
import { toSingleLine } from "../model/text.ts";
import { formatPercentage, formatSeconds, PHASE_LABELS, PHASES } from "../queries/report/format.ts";
import type { PhaseSeconds } from "../queries/report/timeline.ts";
import { createElement, createResponsiveElement } from "./elements.ts";

/** An upper estimate of the average width of a character in a chart label, in pixels. */
const CHARACTER_WIDTH = 7;
const BAR_ROW_HEIGHT = 28;

/** Each phase and each cost purpose has a CSS variable and a class of the same name. */
export const getColor = (name: string): string => `var(--${name})`;

export const truncateLabel = (label: string, width: number): string =>
  toSingleLine(label, Math.floor(width / CHARACTER_WIDTH)).toWellFormed();

/** Removes the stylesheet that Plot embeds, which the Content-Security-Policy would block. */
export function createPlot(options: PlotOptions): Element {
  const svg = plot(options);
  svg.querySelector("style")?.remove();
  return svg;
}

export const createLegend = (entries: [colorName: string, label: string][]): HTMLElement =>
  createElement("div.legend", ...entries.map(([colorName, label]) => createElement(`span.swatch.${colorName}`, label)));

export interface BarRow {
  label: string;
  valueLabel: string;
  taskId?: string;
  segments: { colorName: string; value: number }[];
}

/** Draws one horizontal stacked bar for each of `rows`, with its label on the left and its value on the right. */
export const createBarChart = (rows: BarRow[]): HTMLElement =>
  createResponsiveElement((width) => {
    const measureLabels = (labels: string[]): number =>
      CHARACTER_WIDTH * Math.max(...labels.map(({ length }) => length)) + 14;
    const marginLeft = Math.min(width * 0.48, measureLabels(rows.map(({ label }) => label)));
    const segments = rows.flatMap((row, rowIndex) => row.segments.map((segment) => ({ ...segment, rowIndex })));
    const totals = rows.map((row) => row.segments.reduce((sum, { value }) => sum + value, 0));
    return createPlot({
      width,
      height: rows.length * BAR_ROW_HEIGHT,
      margin: 0,
      marginLeft,
      marginRight: measureLabels(rows.map(({ valueLabel }) => valueLabel)),
      x: { axis: null, domain: [0, Math.max(...totals) || 1] },
      y: { type: "band", domain: [...rows.keys()], padding: 0.35, label: null },
      marks: [
        axisY({
          tickSize: 0,
          textAnchor: "start",
          dx: -marginLeft,
          tickPadding: 0,
          tickFormat: (index: number) => truncateLabel(rows[index]?.label ?? "", marginLeft - 8),
          href: (index: number) => rows[index]?.taskId && `#${rows[index].taskId}`,
        }),
        barX(segments, { x: "value", y: "rowIndex", fill: ({ colorName }) => getColor(colorName), rx: 2 }),
        text(rows, { x: totals, y: [...rows.keys()], text: "valueLabel", textAnchor: "start", dx: 6 }),
      ],
    });
  });

export function createPhaseChart(seconds: PhaseSeconds): HTMLElement {
  const totalSeconds = PHASES.reduce((sum, phase) => sum + seconds[phase], 0);
  return createBarChart(
    PHASES.filter((phase) => seconds[phase] > 0).map((phase) => ({
      label: PHASE_LABELS[phase],
      valueLabel: `${formatSeconds(seconds[phase])} · ${formatPercentage(seconds[phase] / totalSeconds)}`,
      segments: [{ colorName: phase, value: seconds[phase] }],
    })),
  );
}
