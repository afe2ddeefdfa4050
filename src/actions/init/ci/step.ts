import { parse } from "yaml";
import * as z from "zod/mini";

const MAX_WORKFLOW_LENGTH = 2 ** 18;

/** Why a CI command is not in the gate. */
export type SkipReason =
  | "unreadable"
  | "deploys"
  | "secret"
  | "services"
  | "platform"
  | "conditional"
  | "optional"
  | "directory"
  | "expression"
  | "action"
  | "script"
  | "unknown"
  | "modifies"
  | "prerequisite"
  | "program"
  | "other_tests"
  | "overridden";

/** One step of a CI job that runs for a change to the main branch. */
export interface CiStep {
  /** The shell script, or the name of an action or of an unreadable file. */
  script: string;
  env: Record<string, string>;
  /** Has the same value for the steps that share a working tree. */
  jobId?: string;
  /** Set if the step's context excludes it from the gate, whatever `script` contains. */
  skipReason: SkipReason | null;
}

/** Matches the name of a job, a stage, a script or a subcommand that changes something outside the checkout. */
export const DEPLOYMENT_PATTERN =
  /(?<![a-z-]-|[a-z])(deploy|publish|release|upload)|[a-z]-(deploy|publish|release|upload)/i;

export const variablesSchema = z.catch(z.record(z.string(), z.unknown()), {});
export const optionalStringSchema = z.catch(z.optional(z.string()), undefined);

/** Returns the variables in `variables` that have a scalar value. */
export const toEnvironment = (variables: Record<string, unknown>): Record<string, string> =>
  Object.fromEntries(
    Object.entries(variables).flatMap(([name, value]) => (typeof value === "object" ? [] : [[name, String(value)]])),
  );

/** Returns the first reason whose condition is truthy, or `null`. */
export const findSkipReason = (conditions: Partial<Record<SkipReason, unknown>>): SkipReason | null =>
  (Object.keys(conditions) as SkipReason[]).find((reason) => conditions[reason]) ?? null;

/** Returns the value of the YAML document `text`, or `undefined` if it is invalid, cyclic or too long. */
export function parseYaml(text: string): unknown {
  if (text.length > MAX_WORKFLOW_LENGTH) return undefined;
  try {
    return JSON.parse(
      JSON.stringify(parse(text, { merge: true, logLevel: "error", uniqueKeys: false, prettyErrors: false })),
    );
  } catch {
    return undefined;
  }
}
