// The log of a job's sandbox denials, with one JSON object on each line.
import { appendFileSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { JOB_FILES } from "../model/jobs.ts";
import { type SandboxDenial, sandboxDenialSchema } from "../model/sandbox-denial.ts";
import { readJsonLines } from "../system/files.ts";

/** Relative to a job directory. A fleet runner mirrors `logs/` to the owner. */
const DENIAL_LOG_PATH = join(JOB_FILES.logs, "sandbox-denials.ndjson");
const MAX_DENIALS = 50;
const MAX_NAME_LENGTH = 300;
const MAX_LOG_BYTES = 2 ** 18;

/** Returns the denials in the log of the job directory `directory`, without lines that a crash left incomplete. */
export const readSandboxDenials = (directory: string): SandboxDenial[] =>
  readJsonLines(join(directory, DENIAL_LOG_PATH), sandboxDenialSchema, MAX_LOG_BYTES);

/** Collects up to `MAX_DENIALS` distinct denials, and appends each to the log in `directory` if that is set. */
export function createDenialLog(directory?: string): { denials: SandboxDenial[]; add(denial: SandboxDenial): void } {
  const denials: SandboxDenial[] = [];
  const addDenial = (denial: SandboxDenial): void => {
    const isDuplicate = denials.some(({ kind, name }) => kind === denial.kind && name === denial.name);
    if (isDuplicate || denials.length >= MAX_DENIALS || denial.name.length > MAX_NAME_LENGTH) return;
    denials.push(denial);
    try {
      if (!directory) return;
      mkdirSync(join(directory, JOB_FILES.logs), { recursive: true });
      appendFileSync(join(directory, DENIAL_LOG_PATH), `${JSON.stringify(denial)}\n`);
    } catch {
      // The log is only a diagnostic, so a write error must not fail the sandboxed program.
    }
  };
  return { denials, add: addDenial };
}
