import { styleText } from "node:util";
import { formatUsd } from "../model/budget.ts";

export type TextFormat = Parameters<typeof styleText>[0];

/** Applies `format` to `text`, unless stdout is not a terminal, `NO_COLOR` is set or `TERM` is `dumb`. */
export function colorizeText(format: TextFormat, text: string): string {
  const isColorEnabled = process.stdout.isTTY && !process.env.NO_COLOR && process.env.TERM !== "dumb";
  return isColorEnabled && text ? styleText(format, text) : text;
}

const STATE_COLORS: Record<string, TextFormat> = {
  todo: "dim",
  doing: "cyan",
  review: "yellow",
  done: "green",
  failed: "red",
};

export const colorizeState = (state: string, text: string): string =>
  colorizeText(STATE_COLORS[state] ?? "reset", text);

export const formatCost = ({
  cost_usd,
  cost_unknown,
  cost_estimated,
}: {
  cost_usd: number;
  cost_unknown: boolean;
  cost_estimated: boolean;
}): string => (cost_unknown ? "unknown" : formatUsd(cost_usd, cost_estimated));

/** Pads each column to its widest cell. Width is `String.length`, so only the last cell of a row may be non-ASCII. */
export function formatColumns(
  rows: string[][],
  styleCell: (text: string, rowIndex: number, columnIndex: number) => string = (text) => text,
): string[] {
  const widths: number[] = [];
  for (const row of rows)
    for (const [columnIndex, cell] of row.entries())
      widths[columnIndex] = Math.max(widths[columnIndex] ?? 0, cell.length);
  return rows.map((row, rowIndex) =>
    row
      .map((cell, columnIndex) =>
        styleCell(columnIndex === row.length - 1 ? cell : cell.padEnd(widths[columnIndex] ?? 0), rowIndex, columnIndex),
      )
      .join("  ")
      .trimEnd(),
  );
}
