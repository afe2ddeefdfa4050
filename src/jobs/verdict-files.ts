import { existsSync } from "node:fs";
import { join } from "node:path";
import { JOB_FILES } from "../model/jobs.ts";
import { isBatchVerdict, type Verdict, verdictSchema } from "../model/records.ts";
import { AUTOMATED_STAGES, GATE_STAGES } from "../model/stages.ts";
import { parseJson, tryReadFile, tryReadRecord, writeJson } from "../system/files.ts";
import { computeSha256 } from "../system/hash.ts";

type GateStage = Verdict["stage"];

/** The number of leading stages that have a field in the digest even if they have no verdict. */
const MIN_DIGEST_FIELD_COUNT = 2;

export const getVerdictPath = (attemptDirectory: string, stage: GateStage): string =>
  join(attemptDirectory, JOB_FILES.verdicts, `${stage}.json`);

/** Returns the verdict of `stage`, or `null` if its file is missing or invalid. */
export function readVerdict<Stage extends GateStage>(
  attemptDirectory: string,
  stage: Stage,
): Extract<Verdict, { stage: Stage }> | null {
  const verdict = tryReadRecord(getVerdictPath(attemptDirectory, stage), verdictSchema);
  return verdict?.stage === stage ? (verdict as Extract<Verdict, { stage: Stage }>) : null;
}

export const listVerdicts = (attemptDirectory: string): Verdict[] =>
  GATE_STAGES.flatMap((stage) => readVerdict(attemptDirectory, stage) ?? []);

export const writeVerdict = (attemptDirectory: string, verdict: Verdict): void =>
  writeJson(getVerdictPath(attemptDirectory, verdict.stage), verdict);

/**
 * Hashes the verdict files of all automated stages. An approval is valid only for this digest. Trailing stages without
 * a verdict are omitted, so that adding a stage does not invalidate stored digests. The loop writes a
 * batch verdict after the digest was stored, so it is omitted too.
 */
export function computeVerdictDigest(attemptDirectory: string): string {
  const fields = AUTOMATED_STAGES.map((stage) => {
    const path = getVerdictPath(attemptDirectory, stage);
    // Every pass of the loop calls this, and the exception for a missing file costs more than the check.
    const text = (existsSync(path) && tryReadFile(path)) || "";
    const commandsVerdict = stage === "commands" && text ? verdictSchema.safeParse(parseJson(text)).data : null;
    return commandsVerdict && isBatchVerdict(commandsVerdict) ? "" : text;
  });
  const fieldCount = Math.max(MIN_DIGEST_FIELD_COUNT, fields.findLastIndex(Boolean) + 1);
  return computeSha256(fields.slice(0, fieldCount).join("\0"));
}
