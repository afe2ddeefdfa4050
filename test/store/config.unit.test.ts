import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { stringify } from "smol-toml";
import { expect, test, vi } from "vitest";
import { isArcError } from "../../src/model/errors.ts";
import { parseConfig, readConfig } from "../../src/store/config-file.ts";
import { Store } from "../../src/store/store.ts";
import { createTempDirectory } from "../support/scratch.ts";

const assertProperty = (property) => fc.assert(property, { seed: 11, numRuns: 300 });
const parseConfigText = (text) => parseConfig(text, "config.toml");
const DEFAULTS = parseConfigText("");

const isTable = (value) => typeof value === "object" && !Array.isArray(value);
const listLeafEntries = (table, path = []) =>
  Object.entries(table).flatMap(([key, value]) =>
    isTable(value) ? listLeafEntries(value, [...path, key]) : [[[...path, key], value]],
  );
const LEAF_ENTRIES = listLeafEntries(DEFAULTS).filter(([path]) => path.length > 1);
const formatTomlEntry = (path, value) =>
  stringify(path.reduceRight((nestedValue, key) => ({ [key]: nestedValue }), value));

function findConfigError(text) {
  try {
    parseConfigText(text);
    return null;
  } catch (error) {
    expect(isArcError(error, "refused"), String(error)).toBe(true);
    expect(error.hint).toBeTruthy();
    return error.message;
  }
}

test("every key is optional, and the manual documents its default", () => {
  const rows = readFileSync(new URL("../../docs/configuration.md", import.meta.url), "utf8").split("\n");
  for (const [path, value] of LEAF_ENTRIES) {
    const defaults = rows.filter((row) => row.startsWith(`| \`${path.at(-1)}\``)).map((row) => row.split("|")[2]);
    const showsDefault = (cell) => [value].flat().every((element) => cell.includes(String(element)));
    expect(defaults.some(showsDefault), path.join(".")).toBe(true);
  }
  expect(parseConfigText(stringify(DEFAULTS))).toEqual(DEFAULTS);
});

test.each([
  ["concurrency = 2", "the nearest valid one is limits.concurrency"],
  ['[gate]\ncommands = ["x"]', "the nearest valid one is gate.profiles.default.commands"],
  ["[Limits]", "the nearest valid one is limits"],
  ["[hooks]\nafter_merged = []", "the nearest valid one is hooks.after_merge"],
  ["[limits]\nconcurrency = 0", "limits.concurrency must be at least 1, not 0"],
  ["[limits]\nconcurrency = 1.5", "limits.concurrency must be an integer, not 1.5"],
  ["[limits]\nstall_timeout_secs = inf", "limits.stall_timeout_secs must be a number, not Infinity"],
  ['[worker]\ncommand = "x"', "worker.command must be a list"],
  ['[git]\nbackend = "shel"', 'git.backend must be one of "auto", "shell", "isomorphic"'],
  ['[gate]\nprofile = "fast"', "there is no [gate.profiles.fast]"],
  ["[gate.profiles.fast]", "there is no [gate.profiles.default]"],
  ['[gate.profiles.default]\nstages = ["comands"]', 'the nearest valid stage is "commands"'],
  ['[repository]\nmain_branch = "--force"', "repository.main_branch does not make a valid branch name"],
  ["\n[limits\n", "line 2 is not valid TOML"],
  ["schema_version = 2", "a newer version of arc"],
])("%j is refused: %s", (text, message) => expect(findConfigError(text)).toContain(message));

test("a key with an extra letter is refused, and the error suggests the valid key", () =>
  assertProperty(
    fc.property(fc.constantFrom(...LEAF_ENTRIES), fc.nat(), ([path, value], index) => {
      const key = path.at(-1);
      const typo = `${key.slice(0, index % key.length)}q${key.slice(index % key.length)}`;
      expect(findConfigError(formatTomlEntry([...path.slice(0, -1), typo], value))).toContain(
        `the nearest valid one is ${path.join(".")}`,
      );
    }),
  ));

test("any value is either accepted unchanged or refused with its key", async () => {
  const scalarArbitrary = fc.oneof(
    fc.string(),
    fc.integer(),
    fc.double({ noNaN: true, min: 0.1, max: 1e9 }),
    fc.boolean(),
  );
  await assertProperty(
    fc.property(
      fc.constantFrom(...LEAF_ENTRIES),
      fc.oneof(scalarArbitrary, fc.array(scalarArbitrary)),
      ([path], value) => {
        const text = formatTomlEntry(path, value);
        const errorMessage = findConfigError(text);
        if (errorMessage) expect(errorMessage).toContain(path.join("."));
        else expect(path.reduce((table, key) => table[key], parseConfigText(text))).toEqual(value);
      },
    ),
  );
});

test("a BOM and CRLF are ignored, and a file larger than 1 MiB is refused", () => {
  const path = join(createTempDirectory(), "config.toml");
  const writeAndReadConfig = (text) => {
    writeFileSync(path, text);
    return readConfig(path);
  };
  const text = '[gate.profiles.default]\ncommands = ["""\none\ntwo"""]\n';
  expect(writeAndReadConfig(`\ufeff${text.replaceAll("\n", "\r\n")}`)).toEqual(writeAndReadConfig(text));
  expect(() => writeAndReadConfig(" ".repeat(2 ** 20 + 1))).toThrow("larger than 1 MiB");
});

test("a file that is empty during an editor's save is read again", () => {
  const path = join(createTempDirectory(), "config.toml");
  writeFileSync(path, "");
  vi.spyOn(Atomics, "wait").mockImplementationOnce(() => writeFileSync(path, "[limits]\nconcurrency = 9"));
  expect(readConfig(path).config.limits.concurrency).toBe(9);
  writeFileSync(path, "");
  expect(readConfig(path).config).toEqual(DEFAULTS);
});

test("a truncated file without test commands is refused until they are restored or explicitly empty", async () => {
  const store = new Store(createTempDirectory());
  const writeAndReadConfig = (text) => {
    writeFileSync(store.paths.config, text);
    return store.readConfig().config;
  };
  const configPrefix = "[limits]\nconcurrency = 2\n[gate.profiles.default]\n";
  const configWithTests = `${configPrefix}commands = ["npm test"]\n`;
  writeAndReadConfig(`${configWithTests}[gate]\nretries = 3\n`);
  await store.runTransaction((transaction) => transaction.addPlan("PL0001-a", { title: "a" }, ""));
  for (const text of ["", "\n"]) expect(() => writeAndReadConfig(text)).toThrow("is empty: it lacks the test commands");
  for (const text of ["[limits]", configPrefix]) expect(() => writeAndReadConfig(text)).toThrow("is truncated");
  expect(writeAndReadConfig(configWithTests).gate.retries).toBe(1);
  expect(writeAndReadConfig(readFileSync(store.paths.configBackup, "utf8")).gate.retries).toBe(3);
  expect(writeAndReadConfig(`${configPrefix}commands = []`).gate.profiles.default.commands).toEqual([]);
});

test.for([
  ['[repository]\nremote\u00a0= "origin"\n', "U+00A0"],
  ["# comment\r[limits]\r", "U+000D"],
  ["[limits\r\n", "saved as UTF-8"],
])("a syntax error names an invisible character in %j", ([text, expectedHint]) => {
  expect(() => parseConfig(text, "config.toml")).toThrow(
    expect.objectContaining({ hint: expect.stringContaining(expectedHint) }),
  );
});
