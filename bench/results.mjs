export const computeMedian = (values) => values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];

/** Formats `header` and `rows` as a Markdown table with aligned columns. */
export function formatTable(header, rows) {
  const widths = header.map((_, column) =>
    Math.max(...[header, ...rows].map((row) => String(row[column] ?? "").length)),
  );
  const formatRow = (row) =>
    `| ${widths.map((width, column) => String(row[column] ?? "").padEnd(width)).join(" | ")} |`;
  return [formatRow(header), formatRow(widths.map((width) => "-".repeat(width))), ...rows.map(formatRow)].join("\n");
}
