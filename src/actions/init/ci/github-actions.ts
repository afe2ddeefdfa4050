// Reads the steps of GitHub Actions workflows. Gitea and Forgejo use the same format.
import * as z from "zod/mini";
import type { ProjectFiles } from "../preset-types.ts";
import {
  type CiStep,
  DEPLOYMENT_PATTERN,
  findSkipReason,
  optionalStringSchema,
  parseYaml,
  toEnvironment,
  variablesSchema,
} from "./step.ts";

const WORKFLOW_PATH_PATTERN = /^\.(github|gitea|forgejo)\/workflows\/[^/]+\.ya?ml$/;
const SECRET_PATTERN = /\bsecrets\s*[.[)]|\bgithub\.token\b/i;
const CHECK_ACTION_PATTERN = /lint|ruff|clippy|pre-commit|mypy|pyright|black|shellcheck|typos|format|\.ya?ml(@|$)/i;
/** Matches the conditions that only keep a step running after a failure. */
const NEUTRAL_CONDITION_PATTERN =
  /^(\$\{\{)?\s*(always\(\)|! ?cancelled\(\)|success\(\)( \|\| failure\(\))?)\s*(\}\})?$/;

const runDefaultsSchema = z.object({ "working-directory": optionalStringSchema, shell: optionalStringSchema });
const scopeFields = {
  env: variablesSchema,
  defaults: z.catch(z.optional(z.object({ run: runDefaultsSchema })), undefined),
};
const unitFields = {
  name: optionalStringSchema,
  uses: optionalStringSchema,
  if: z.optional(z.unknown()),
  "continue-on-error": z.optional(z.unknown()),
};
const stepSchema = z.extend(runDefaultsSchema, { ...unitFields, env: variablesSchema, run: optionalStringSchema });
const jobSchema = z.looseObject({ ...scopeFields, ...unitFields, steps: z.catch(z.array(stepSchema), []) });
const workflowSchema = z.object({
  ...scopeFields,
  on: z.union([z.string(), z.array(z.string()), z.record(z.string(), z.unknown())]),
  jobs: z.record(z.string(), jobSchema),
});
type Workflow = z.output<typeof workflowSchema>;

export function listGitHubSteps(files: ProjectFiles): CiStep[] {
  const workflows = files.paths
    .filter((path) => WORKFLOW_PATH_PATTERN.test(path))
    .map((path) => ({ path, workflow: workflowSchema.safeParse(parseYaml(files.readFile(path))).data }));
  const calledPaths = workflows.flatMap(({ workflow }) =>
    workflow && runsOnChanges(workflow) ? Object.values(workflow.jobs).map(({ uses }) => uses) : [],
  );
  return workflows.flatMap(({ path, workflow }): CiStep[] => {
    if (!workflow) return [{ script: path, env: {}, skipReason: "unreadable" }];
    if (!runsOnChanges(workflow) && !calledPaths.includes(`./${path}`)) return [];
    return Object.entries(workflow.jobs).flatMap(([id, job]) =>
      listJobSteps(workflow, id, job).map((step) => ({ ...step, jobId: `${path} ${id}` })),
    );
  });
}

/** Returns false for a workflow that only a tag, a schedule, a release or a person starts. */
function runsOnChanges({ on }: Workflow): boolean {
  const events =
    typeof on === "string" || Array.isArray(on) ? Object.fromEntries([on].flat().map((name) => [name, null])) : on;
  const pushFilters = Object.keys(events.push ?? {}).join();
  const runsOnBranchPush =
    "push" in events && (!pushFilters.includes("tags") || /branches|tags-ignore/.test(pushFilters));
  return runsOnBranchPush || "pull_request" in events || "merge_group" in events;
}

function listJobSteps(workflow: Workflow, id: string, job: Workflow["jobs"][string]): CiStep[] {
  if (job.uses) return job.uses.startsWith("./") ? [] : [{ script: job.uses, env: {}, skipReason: "action" }];
  const runnerLabel = JSON.stringify(job["runs-on"] ?? "");
  return job.steps.flatMap((step): CiStep[] => {
    if (step.run === undefined)
      return step.uses && CHECK_ACTION_PATTERN.test(step.uses)
        ? [{ script: step.uses, env: {}, skipReason: "action" }]
        : [];
    const env = toEnvironment({ ...workflow.env, ...job.env, ...step.env });
    const getRunSetting = (key: "shell" | "working-directory"): string | undefined =>
      step[key] ?? job.defaults?.run[key] ?? workflow.defaults?.run[key];
    const skipReason = findSkipReason({
      deploys: job.environment || DEPLOYMENT_PATTERN.test(`${id} ${job.name ?? ""} ${step.name ?? ""}`),
      secret: SECRET_PATTERN.test([step.run, ...Object.values(env)].join("\n")),
      services: job.services,
      platform:
        (/windows|macos/i.test(runnerLabel) && !/ubuntu|linux/i.test(runnerLabel)) ||
        !/^(ba)?sh\b/.test(getRunSetting("shell") ?? "sh"),
      optional: job["continue-on-error"] === true || step["continue-on-error"] === true,
      conditional:
        isConditional(step.if) ||
        job.if === false ||
        /refs\/tags|'(release|schedule|workflow_dispatch)'/.test(toPositiveTerms(job.if)),
      directory: !/^\.?\/?$/.test(getRunSetting("working-directory") ?? ""),
      expression: Object.values(toEnvironment(step.env)).some((value) => value.includes("${{")),
    });
    return [{ script: step.run, env, skipReason }];
  });
}

/** A condition on the matrix or the runner selects one of several equivalent jobs, so it does not count. */
function isConditional(condition: unknown): boolean {
  if (typeof condition !== "string") return condition === false;
  return (
    !NEUTRAL_CONDITION_PATTERN.test(condition) &&
    !/^(\$\{\{ ?)?(matrix|runner)\.os == '(ubuntu|Linux)[\w.-]*'( ?\}\})?$/.test(condition)
  );
}

/** Returns `condition` without its `!=` comparisons, which exclude an event instead of requiring it. */
const toPositiveTerms = (condition: unknown): string =>
  typeof condition === "string" ? condition.replace(/!= ?'[^']*'/g, "") : "";
