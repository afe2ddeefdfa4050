// Generators of random, mutated and repetitive parser input. ARC_TEST_FUZZ=50 multiplies the run count by 50, with a
// random seed.
import { rmSync, writeFileSync } from "node:fs";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { isArcError } from "../../src/model/errors.ts";

const RUN_MULTIPLIER = Number(process.env.ARC_TEST_FUZZ ?? 1);
/** At this input length, a quadratic algorithm takes many seconds and a linear one takes a few milliseconds. */
const REPEATED_INPUT_LENGTH = 100_000;
/** Measured in CPU time, which does not depend on the system load. */
const MAX_CPU_MS = 1500;

export const assertProperty = (property, numRuns = 100, options = {}) =>
  fc.assert(property, { ...(RUN_MULTIPLIER === 1 && { seed: 1 }), numRuns: numRuns * RUN_MULTIPLIER, ...options });

const SPECIAL_CHARACTERS = [
  ..." \t\n\r\0`*_-+#[](){}<>\"'\\/.,:;=@|~^$&%!?a1é修\u00a0\u0301\u200d\u2028\ufeff\x1b\ud800",
  "😀",
  "\r\n",
];
const SPECIAL_TOKENS = ["constructor", "__proto__", "toString", "-1", "1e999", "9".repeat(30), "null"];

/** Generates random text, or one of `samples` with a few substrings deleted, repeated or inserted. */
export function createMutatedTextArbitrary(samples, grammarTokens = []) {
  const tokenArbitrary = fc.constantFrom(...SPECIAL_CHARACTERS, ...SPECIAL_TOKENS, ...grammarTokens);
  const editArbitrary = fc.tuple(
    fc.noBias(fc.nat()),
    fc.nat(12),
    fc.nat(2),
    fc.string({ unit: tokenArbitrary, maxLength: 2 }),
  );
  const applyEdit = (text, [position, length, repeatCount, insertedText]) => {
    const offset = position % (text.length + 1);
    return (
      text.slice(0, offset) +
      text.slice(offset, offset + length).repeat(repeatCount) +
      insertedText +
      text.slice(offset + length)
    );
  };
  const mutatedArbitrary = fc
    .tuple(fc.constantFrom(...samples), fc.array(editArbitrary, { maxLength: 4 }))
    .map(([sample, edits]) => edits.reduce(applyEdit, sample));
  return fc.oneof(
    mutatedArbitrary,
    mutatedArbitrary,
    mutatedArbitrary,
    fc.string({ unit: tokenArbitrary, size: "medium" }),
    fc.string({ unit: "binary" }),
  );
}

const EDGE_CASE_VALUES = [
  undefined,
  null,
  "",
  "-x",
  "\0",
  ...SPECIAL_TOKENS,
  -1,
  0.5,
  1e308,
  [],
  {},
  [null],
  { toString: 1 },
];

/** Generates one of `samples` with one value, at any depth, replaced or removed. */
export function createMutatedJsonArbitrary(samples) {
  const listJsonPaths = (value, path = []) => [
    path,
    ...(value && typeof value === "object" ? Object.keys(value) : []).flatMap((key) =>
      listJsonPaths(value[key], [...path, key]),
    ),
  ];
  const replaceAtPath = (value, [key, ...remainingKeys], replacement) =>
    key === undefined
      ? replacement
      : Object.assign(structuredClone(value), { [key]: replaceAtPath(value[key], remainingKeys, replacement) });
  const mutationTargets = samples.flatMap((sample) => listJsonPaths(sample).map((path) => [sample, path]));
  const edgeCaseArbitrary = fc.constantFrom(...EDGE_CASE_VALUES);
  return fc
    .tuple(
      fc.noBias(fc.constantFrom(...mutationTargets)),
      fc.oneof(edgeCaseArbitrary, edgeCaseArbitrary, fc.jsonValue({ maxDepth: 2 })),
    )
    .map(([[sample, path], replacement]) => replaceAtPath(sample, path, replacement) ?? null);
}

/** Generates a copy of `bytes` with up to three bytes changed, optionally truncated. */
export const createMutatedBytesArbitrary = (bytes) =>
  fc
    .tuple(
      fc.array(fc.tuple(fc.noBias(fc.nat(bytes.length - 1)), fc.nat(255)), { maxLength: 3 }),
      fc.option(fc.noBias(fc.nat(bytes.length)), { nil: undefined, freq: 2 }),
    )
    .map(([edits, length]) => Object.assign(Buffer.from(bytes), Object.fromEntries(edits)).subarray(0, length));

/**
 * Writes `content` to a new file at `path`, and returns `path`. Truncating an existing file makes some file systems
 * flush it.
 */
export function recreateFile(path, content) {
  rmSync(path, { force: true });
  writeFileSync(path, content);
  return path;
}

/**
 * Returns the result of `parseInput`, or `undefined` if it throws an error that matches `isRefusal`. Rethrows other
 * errors.
 */
export function tryParse(parseInput, isRefusal = isArcError) {
  try {
    return parseInput();
  } catch (error) {
    if (!isRefusal(error)) throw error;
    expect(error.message).not.toMatch(/^$|\[object Object\]|is undefined$/);
    return undefined;
  }
}

/**
 * Defines a validity test and a linear-time test for `parseInput`. `grammarTokens` lists the tokens of its grammar, and
 * `assertValid` asserts on each parsed value. `repetitiveInputs` lists inputs that are always tested, each as
 * `[prefix, repeatedText, suffix]`.
 */
export function defineFuzzTests(
  name,
  parseInput,
  {
    samples,
    grammarTokens = [],
    assertValid,
    repetitiveInputs = [],
    runLength = REPEATED_INPUT_LENGTH,
    isRefusal = isArcError,
  },
) {
  test(`${name}: any text gives a valid value or a refusal error`, async () => {
    for (const sample of samples) assertValid(parseInput(sample), sample);
    await assertProperty(
      fc.property(createMutatedTextArbitrary(samples, grammarTokens), (text) => {
        const value = tryParse(() => parseInput(text), isRefusal);
        if (value !== undefined) assertValid(value, text);
      }),
      60,
    );
  });

  test(`${name}: long repetitive input is parsed in linear time`, async () => {
    const tokenArbitrary = fc.noBias(
      fc.constantFrom(..." \n\t`1a", ...SPECIAL_CHARACTERS, ...grammarTokens, ...grammarTokens),
    );
    const repeatedArbitrary = fc.oneof(tokenArbitrary, fc.string({ unit: tokenArbitrary, minLength: 2, maxLength: 2 }));
    const repeatedInputArbitrary = fc
      .tuple(
        fc.constantFrom(...samples),
        fc.noBias(fc.nat()),
        repeatedArbitrary,
        fc.option(tokenArbitrary, { freq: 2 }),
      )
      .map(([sample, position, repeatedText, end]) => {
        const offset = position % (sample.length + 1);
        return [sample.slice(0, offset), repeatedText, end ?? sample.slice(offset)];
      });
    const assertWithinCpuLimit = ([prefix, repeatedText, suffix]) => {
      const text = prefix + repeatedText.repeat(runLength / repeatedText.length) + suffix;
      const initialCpuUsage = process.cpuUsage();
      tryParse(() => parseInput(text), isRefusal);
      expect(process.cpuUsage(initialCpuUsage).user / 1000).toBeLessThan(MAX_CPU_MS);
    };
    await assertProperty(fc.property(repeatedInputArbitrary, assertWithinCpuLimit), repetitiveInputs.length + 4, {
      endOnFailure: true,
      examples: repetitiveInputs.map((example) => [example]),
    });
  });
}

export const CONTROL_CHARACTER_PATTERN = /[^\P{Cc}\n\t]|[\u202a-\u202e\u2066-\u2069]/u;
