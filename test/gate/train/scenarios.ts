import * as fc from "fast-check";

/**
 * `left` and `right` pass separately and fail together. `clash` tasks conflict with each other, and `stale` tasks with
 * main. `fix` repairs a failing main.
 */
export const TASK_KINDS = ["good", "good", "noop", "bad", "left", "right", "fix", "clash", "stale"];

export const createTrainScenarioArbitrary = (minLength, maxLength) =>
  fc.record({
    redMain: fc.boolean(),
    kinds: fc.array(fc.constantFrom(...TASK_KINDS), { minLength, maxLength, size: "max" }),
  });

/** Returns true if the tests pass after tasks of `kinds` land. `redMain` is true if main initially fails. */
export const isMainPassing = (redMain, kinds) =>
  !kinds.includes("bad") && !(kinds.includes("left") && kinds.includes("right")) && (!redMain || kinds.includes("fix"));
