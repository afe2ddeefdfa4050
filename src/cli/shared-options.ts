// Options that several commands declare. Spread one into `Command.option`.
import { START_CONDITIONS } from "../model/plan.ts";
import { appendValue, createChoiceParser, parseNonNegativeNumber, parsePriority } from "./argument-parsers.ts";

export const JSON_OPTION = ["--json", "print JSON"] as const;

export const FLOW_OPTION = ["--flow <name>", "use this [flows.<name>] of the config"] as const;

export const MODEL_OPTION = ["--model <name>", "use this model with the agent of the task's flow"] as const;

export const ALLOW_TEST_CHANGES_OPTION = [
  "--allow-test-changes",
  "do not hold a change that deletes or skips tests, or alters what the gate's commands execute",
] as const;

export const CHECK_OPTION = [
  "--check <command>",
  "a shell command that must pass once the task is done; may be repeated",
  appendValue,
] as const;

export const ONTO_OPTION = [
  "--onto <branch>",
  "land on this branch, made from main; {plan} stands for the plan's id",
] as const;

export const PRIORITY_OPTION = ["--priority <Pn>", "P0, which goes first, to P5 (default: P3)", parsePriority] as const;

export const START_AFTER_OPTION = [
  "--start-after <merged|verified|delivered>",
  "start a task once its after tasks are in this state, on top of their work (default: merged)",
  createChoiceParser(START_CONDITIONS),
] as const;

export const MAX_COST_OPTION = [
  "--max-cost-usd <dollars>",
  "start no more attempts once it has cost this much",
  parseNonNegativeNumber,
] as const;

type SnakeCase<Text> = Text extends `${infer Head}${infer Tail}`
  ? `${Head extends Lowercase<Head> ? Head : `_${Lowercase<Head>}`}${SnakeCase<Tail>}`
  : Text;

type SnakeCaseKeys<Options> = { [Key in keyof Options as SnakeCase<Key>]: Options[Key] };

/** Converts commander's camelCase option names to front matter keys, such as `maxCostUsd` to `max_cost_usd`. */
export function convertKeysToSnakeCase<Options extends object>(options: Options): SnakeCaseKeys<Options> {
  return Object.fromEntries(
    Object.entries(options).map(([key, value]) => [
      key.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`),
      value,
    ]),
  ) as SnakeCaseKeys<Options>;
}
