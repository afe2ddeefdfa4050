import type { Git } from "../../git/index.ts";
import type { Config } from "../../model/config.ts";
import type { Project } from "../../store/project.ts";

/** `fail` means that no task can land until the problem is fixed. `warn` means a probable misconfiguration. */
export interface CheckFinding {
  status: "ok" | "warn" | "fail";
  detail: string;
  fix: string | null;
  /** The last lines that a failed command printed. */
  output?: string[];
}

export interface CheckContext {
  project: Project;
  config: Config;
  git: Git;
  /** Whether a check may send a prompt to the model, which costs tokens. */
  allowModelCalls: boolean;
  /** Set if a check may run the project's commands. Aborting it stops them. */
  testSignal?: AbortSignal;
}

/**
 * A check that does not modify the owner's checkout. An error thrown by `run` becomes a `fail` finding, with the
 * error's hint as `fix`.
 */
export interface DoctorCheck<Context = CheckContext> {
  name: string;
  /** Names of earlier checks. This check is skipped if one of them failed or was skipped. */
  dependsOn?: string[];
  /** Returns an empty array if the check does not apply. */
  run(context: Context): CheckFinding[] | Promise<CheckFinding[]>;
}

export const createOkFinding = (detail: string): CheckFinding => ({ status: "ok", detail, fix: null });
export const createWarningFinding = (detail: string, fix: string): CheckFinding => ({ status: "warn", detail, fix });
export const createFailureFinding = (detail: string, fix: string): CheckFinding => ({ status: "fail", detail, fix });
