import { type Config, configSchema, isRedisUrl, REDIS_URL_FORMAT_HINT } from "../model/config.ts";
import { ArcError } from "../model/errors.ts";
import { isValidRefName } from "../model/ids.ts";
import { MAX_BYTES } from "../model/limits.ts";
import { GATE_STAGES } from "../model/stages.ts";
import { findClosestMatch } from "../model/text.ts";
import { readText } from "../system/files.ts";
import { computeSha256 } from "../system/hash.ts";
import { parseSettings } from "./settings.ts";

const EDITOR_SAVE_DELAY_MS = 250;

export interface LoadedConfig {
  config: Config;
  configHash: string;
}

/** Throws if `path` does not exist, because the default config would land work without any tests. */
export function readConfig(path: string): LoadedConfig & { text: string } {
  const text = readText(path, MAX_BYTES.config) || readAfterSave(path);
  if (text === null) throw new ArcError("refused", `${path} is missing`, "radian arc init");
  return { config: parseConfig(text, path), configHash: computeSha256(text), text };
}

export function parseConfig(text: string, file: string): Config {
  const config = parseSettings(text, configSchema, file);
  const [firstError] = [
    ...findRefNameErrors(config),
    ...findProfileErrors(config),
    ...findFlowReferenceErrors(config),
    ...findStageNameErrors(config),
    ...findFleetUrlErrors(config),
  ];
  if (firstError) throw new ArcError("refused", `${file}: ${firstError}`, "correct the value");
  return config;
}

/**
 * Reads `path` again after a delay. An editor's save leaves the file briefly empty or missing, and also wakes the loop.
 */
function readAfterSave(path: string): string | null {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, EDITOR_SAVE_DELAY_MS);
  return readText(path, MAX_BYTES.config);
}

function* findRefNameErrors({ repository }: Config): Iterable<string> {
  const sampleRefNames = {
    main_branch: repository.main_branch,
    branch_prefix: `${repository.branch_prefix}task`,
    onto: repository.onto ?? "plan",
  };
  for (const [key, name] of Object.entries(sampleRefNames)) {
    if (!isValidRefName(name)) yield `repository.${key} does not make a valid branch name`;
  }
  if (repository.remote.startsWith("-")) yield "repository.remote must be the name of a remote";
}

/** The message omits `url`, because it may contain a password. */
function* findFleetUrlErrors({ fleet: { url } }: Config): Iterable<string> {
  if (url !== undefined && !isRedisUrl(url)) yield `fleet.url must be ${REDIS_URL_FORMAT_HINT}`;
}

function* findFlowReferenceErrors({ worker, flows }: Config): Iterable<string> {
  const flowTables = Object.entries(flows).map(([name, flow]) => [`flows.${name}`, flow] as const);
  for (const [table, { fallback_flows = [], escalation_flow }] of [["worker", worker] as const, ...flowTables]) {
    for (const name of [...fallback_flows, escalation_flow]) {
      if (name === undefined || Object.hasOwn(flows, name)) continue;
      const key = name === escalation_flow ? "escalation_flow" : "fallback_flows";
      const closestName = findClosestMatch(name, Object.keys(flows));
      yield `${table}.${key} names "${name}", and there is no [flows.${name}]${closestName ? `; the nearest is "${closestName}"` : ""}`;
    }
  }
}

function* findProfileErrors({ gate, flows }: Config): Iterable<string> {
  const profileNames = Object.keys(gate.profiles);
  const profileReferences = Object.entries(flows).map(
    ([name, flow]) => [`flows.${name}.gate_profile`, flow.gate_profile] as const,
  );
  for (const [key, name] of [["gate.profile", gate.profile] as const, ...profileReferences]) {
    if (name === undefined || profileNames.includes(name) || (name === "default" && profileNames.length === 0))
      continue;
    yield `${key} is "${name}", and there is no [gate.profiles.${name}]; the nearest is "${findClosestMatch(name, profileNames) ?? "default"}"`;
  }
}

/**
 * Reports only the names within two edits of a known stage. Another build may support other names, so the gate rejects
 * those.
 */
function* findStageNameErrors({ gate }: Config): Iterable<string> {
  for (const [name, { stages }] of Object.entries(gate.profiles)) {
    for (const stageName of stages) {
      const closestStage = findClosestMatch(stageName, GATE_STAGES, 2);
      if (closestStage && closestStage !== stageName)
        yield `gate.profiles.${name}.stages has "${stageName}"; the nearest valid stage is "${closestStage}"`;
    }
  }
}
