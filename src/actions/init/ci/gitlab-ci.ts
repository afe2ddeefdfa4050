// Reads the jobs of `.gitlab-ci.yml`. Follows `extends`, but not `include`.
import * as z from "zod/mini";
import type { ProjectFiles } from "../preset-types.ts";
import { type CiStep, DEPLOYMENT_PATTERN, findSkipReason, parseYaml, toEnvironment, variablesSchema } from "./step.ts";

const PIPELINE_PATH = ".gitlab-ci.yml";
/** GitLab's own limit. */
const MAX_EXTENDS_DEPTH = 11;

type Mapping = Record<string, unknown>;

const toStringList = (value: unknown): string[] =>
  [value].flat(MAX_EXTENDS_DEPTH).filter((element) => typeof element === "string");

export function listGitLabSteps(files: ProjectFiles): CiStep[] {
  if (!files.hasFile(PIPELINE_PATH)) return [];
  const pipeline = z.record(z.string(), z.unknown()).safeParse(parseYaml(files.readFile(PIPELINE_PATH))).data;
  if (!pipeline) return [{ script: PIPELINE_PATH, env: {}, skipReason: "unreadable" }];
  const defaultServices = pipeline.services ?? variablesSchema.parse(pipeline.default).services;
  const steps = Object.keys(pipeline)
    .filter((name) => !name.startsWith("."))
    .map((name): CiStep => {
      const job = resolveJob(pipeline, name, new Set());
      const env = toEnvironment({
        ...variablesSchema.parse(pipeline.variables),
        ...variablesSchema.parse(job.variables),
      });
      const rules = JSON.stringify([job.when, job.only, job.rules]);
      const skipReason = findSkipReason({
        deploys:
          job.environment ||
          job.release ||
          name === "pages" ||
          DEPLOYMENT_PATTERN.test(toStringList([name, job.stage]).join(" ")),
        secret:
          job.secrets ||
          job.id_tokens ||
          Object.values(env).some((value) => /\$\{?\w{0,50}(TOKEN|SECRET|PASSWORD|KEY)/.test(value)),
        services: Object.keys(job.services ?? defaultServices ?? []).length > 0,
        optional: job.allow_failure === true,
        conditional: /"(manual|tags|schedules?)"|CI_COMMIT_TAG/.test(rules) && !/merge_request/.test(rules),
        directory: toStringList(job.before_script).some((line) => /^cd /.test(line)),
      });
      return { script: toStringList(job.script).join("\n"), env, skipReason, jobId: name };
    });
  return pipeline.include
    ? [...steps, { script: `include in ${PIPELINE_PATH}`, env: {}, skipReason: "action" }]
    : steps;
}

/** Returns the job `name` with the keys that it inherits. `visitedNames` ends a cycle. */
function resolveJob(pipeline: Mapping, name: string, visitedNames: Set<string>): Mapping {
  if (visitedNames.has(name) || visitedNames.size > MAX_EXTENDS_DEPTH ** 2) return {};
  visitedNames.add(name);
  const job = variablesSchema.parse(pipeline[name]);
  const layers = [...toStringList(job.extends).map((parent) => resolveJob(pipeline, parent, visitedNames)), job];
  const variables = Object.assign({}, ...layers.map((layer) => variablesSchema.parse(layer.variables)));
  return Object.assign({}, ...layers, { variables });
}
