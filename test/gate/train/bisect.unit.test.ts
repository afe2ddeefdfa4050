import * as fc from "fast-check";
import { expect, test } from "vitest";
import { bisectTrain } from "../../../src/gate/train/bisect.ts";
import { createTrainScenarioArbitrary, isMainPassing } from "./scenarios.ts";

/**
 * Runs `bisectTrain` against the oracle `isPassing`. `isCached` selects the passing member lists that are in the pass
 * cache.
 */
async function runBisection(memberCount, isPassing, isCached = () => false) {
  const testedStacks = new Set();
  const listPrefixMembers = (length) => Array.from({ length }, (_, memberIndex) => memberIndex);
  const hasCachedPass = (members) => isPassing(members) && isCached(members);
  const testMembers = async (members) => {
    if (!hasCachedPass(members)) testedStacks.add(members.join());
    return isPassing(members);
  };
  const result = await bisectTrain(memberCount, {
    hasCachedPrefixPass: (length) => hasCachedPass(listPrefixMembers(length)),
    hasCachedMemberPass: async (memberIndex) => hasCachedPass([memberIndex]),
    hasFailedInFlakyCommand: async () => false,
    testPrefix: (length) => testMembers(listPrefixMembers(length)),
    testPrefixOnce: (length) => testMembers(listPrefixMembers(length)),
    testMemberInIsolation: (memberIndex) => testMembers([memberIndex]),
  });
  const wasVerified = (members) => isPassing(members) && (hasCachedPass(members) || testedStacks.has(members.join()));
  return { result, testedStacks, listPrefixMembers, wasVerified };
}

async function expectInvariants(memberCount, isPassing, isCached) {
  const { result, testedStacks, listPrefixMembers, wasVerified } = await runBisection(memberCount, isPassing, isCached);
  if (result.kind === "prefix") {
    expect(wasVerified(listPrefixMembers(result.length))).toBe(true);
    if (result.length < memberCount) expect(isPassing(listPrefixMembers(result.length + 1))).toBe(false);
    expect(testedStacks.size).toBeLessThanOrEqual(
      result.length === memberCount ? 1 : 2 + Math.ceil(Math.log2(memberCount)),
    );
    if (result.length > 0) expect(testedStacks.has("")).toBe(false);
    return;
  }
  expect(isPassing([])).toBe(false);
  if (result.kind === "fixing_member") expect(wasVerified([result.memberIndex])).toBe(true);
  else expect(listPrefixMembers(memberCount).filter((memberIndex) => isPassing([memberIndex]))).toEqual([]);
}

const predicateArbitrary = fc.func(fc.boolean());

test("for any task mix, the landed prefix was tested, and the rejected task breaks a passing prefix", async () => {
  const property = fc.asyncProperty(
    createTrainScenarioArbitrary(1, 16),
    predicateArbitrary,
    ({ redMain, kinds }, isCached) =>
      expectInvariants(
        kinds.length,
        (members) =>
          isMainPassing(
            redMain,
            members.map((memberIndex) => kinds[memberIndex]),
          ),
        isCached,
      ),
  );
  await fc.assert(property, { seed: 5, numRuns: 3000 });
});

test("the same invariants hold for arbitrary test results", async () => {
  await fc.assert(
    fc.asyncProperty(fc.integer({ min: 1, max: 16 }), predicateArbitrary, predicateArbitrary, expectInvariants),
    {
      seed: 5,
      numRuns: 1000,
    },
  );
});

test("a cached passing prefix shortens the search", async () => {
  const { result, testedStacks } = await runBisection(
    16,
    (members) => members.length < 16,
    (members) => members.length === 15,
  );
  expect(result).toEqual({ kind: "prefix", length: 15 });
  expect(testedStacks.size).toBe(1);
});

test("a fixing member with a cached pass is found without testing other members", async () => {
  const { result, testedStacks } = await runBisection(
    8,
    (members) => members.join() === "7",
    () => true,
  );
  expect(result).toEqual({ kind: "fixing_member", memberIndex: 7 });
  expect(testedStacks.has("3")).toBe(false);
});

/**
 * Bisects with one retry for each failure. `isRunPassing` receives the prefix length and the number of earlier runs of
 * that prefix. Returns the result, and the prefix length of each run in `testedLengths`.
 */
async function runBisectionWithRetry(memberCount, isRunPassing, isFlaky = false) {
  const testedLengths = [];
  const resultsByLength = new Map();
  const testUpTo = async (length, maxRunCount) => {
    const results = resultsByLength.getOrInsert(length, []);
    while (results.length < maxRunCount && !results.at(-1)) {
      testedLengths.push(length);
      results.push(isRunPassing(length, results.length));
    }
    return results.at(-1);
  };
  const result = await bisectTrain(memberCount, {
    hasCachedPrefixPass: () => false,
    hasFailedInFlakyCommand: async () => isFlaky,
    testPrefix: (length) => testUpTo(length, 2),
    testPrefixOnce: (length) => testUpTo(length, 1),
  });
  return { result, testedLengths, resultsByLength };
}

test.each([
  ["only the prefix that identifies the member is retried", (length) => length < 3, false, 2, [16, 8, 4, 2, 3, 3]],
  [
    "the search continues after a retry that passes",
    (length, runIndex) => length < 11 && (length !== 8 || runIndex > 0),
    false,
    10,
    [16, 8, 4, 6, 7, 8, 12, 10, 11, 11],
  ],
  [
    "a spurious failure of the train ends in its retry",
    (length, runIndex) => length < 16 || runIndex > 0,
    false,
    16,
    [16, 8, 12, 14, 15, 16],
  ],
  ["a flaky command is retried before the bisection", (_, runIndex) => runIndex > 0, true, 16, [16, 16]],
])("%s", async (_, isRunPassing, isFlaky, length, testedLengths) => {
  expect(await runBisectionWithRetry(16, isRunPassing, isFlaky)).toMatchObject({
    result: { kind: "prefix", length },
    testedLengths,
  });
});

test("for arbitrary results of each run, the landed prefix passed, and the next one failed its retry too", async () => {
  const property = fc.asyncProperty(
    fc.integer({ min: 1, max: 16 }),
    predicateArbitrary,
    fc.boolean(),
    async (memberCount, isPassing, isFlaky) => {
      const isRunPassing = (length, runIndex) => length === 0 || isPassing(length, runIndex);
      const { result, resultsByLength } = await runBisectionWithRetry(memberCount, isRunPassing, isFlaky);
      expect(resultsByLength.get(result.length).at(-1)).toBe(true);
      if (result.length < memberCount) expect(resultsByLength.get(result.length + 1)).toEqual([false, false]);
    },
  );
  await fc.assert(property, { seed: 5, numRuns: 1000 });
});
