// The child's side of `startDetachedProcess`: writes the fatal error of this process as JSON for its parent.
import { writeFileSync } from "node:fs";
import type { ArcError } from "../model/errors.ts";

/** The environment variable through which a parent names the report file. */
export const ERROR_REPORT_VARIABLE = "ARC_ERROR_REPORT";

// The variable is deleted on load, so that an arc command run by a worker or a hook cannot overwrite the report.
const reportPath = process.env[ERROR_REPORT_VARIABLE];
delete process.env[ERROR_REPORT_VARIABLE];

/** Writes `message` and `hint` to the report file. Does nothing if the parent requested no report. */
export function writeErrorReport({ message, hint }: ArcError): void {
  try {
    if (reportPath) writeFileSync(reportPath, JSON.stringify({ message, hint }));
  } catch {
    // The parent falls back to stderr if there is no report.
  }
}
