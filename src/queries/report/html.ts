// Renders a report as one self-contained page. The script in src/report-page builds its elements from embedded JSON.
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { basename } from "node:path";
import type { Diff } from "../../git/index.ts";
import { resolvePackagePath } from "../../installation.ts";
import { escapeControlCharacters } from "../../model/text.ts";
import type { Project } from "../../store/project.ts";
import { readLandedDiffs } from "./landed-diffs.ts";
import { PLAIN_FORMATTER, renderReport } from "./render.ts";
import type { ProjectReport } from "./types.ts";

export interface ReportPageData {
  projectName: string;
  report: ProjectReport;
  diffs: Record<string, Diff>;
}

export async function buildReportPage(project: Project, report: ProjectReport): Promise<string> {
  const diffs = await readLandedDiffs(project, report);
  return renderReportPage({ projectName: basename(project.repository.root), report, diffs });
}

/** A viewer that runs no scripts, such as a mail client, shows the text report instead. */
export function renderReportPage(data: ReportPageData): string {
  const script = readFileSync(resolvePackagePath("dist/report-page.js"), "utf8");
  const stylesheet = readFileSync(resolvePackagePath("dist/report-page.css"), "utf8");
  const policy = [
    "default-src 'none'",
    `script-src ${formatHashSource(script)}`,
    `style-src ${formatHashSource(stylesheet)}`,
    "base-uri 'none'",
    "form-action 'none'",
    "require-trusted-types-for 'script'",
  ];
  return `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${policy.join("; ")}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="referrer" content="no-referrer">
<title>${escapeHtml(data.projectName)}: arc report</title>
<style>${stylesheet}</style>
</head>
<body>
<noscript><pre>${escapeHtml(renderReport(data.report, PLAIN_FORMATTER))}</pre></noscript>
<script type="application/json" id="report-data">${serializePageData(data)}</script>
<script>${script}</script>
</body>
</html>`;
}

const formatHashSource = (text: string): string => `'sha256-${createHash("sha256").update(text).digest("base64")}'`;

const escapeHtml = (text: string): string =>
  escapeControlCharacters(text).replace(/[&<>]/g, (character) => `&#${character.charCodeAt(0)};`);

/** Escapes the control characters of every string, and each `<`, which could otherwise end the script element. */
const serializePageData = (data: ReportPageData): string =>
  JSON.stringify(data, (_, value: unknown) =>
    typeof value === "string" ? escapeControlCharacters(value) : value,
  ).replaceAll("<", "\\u003c");
