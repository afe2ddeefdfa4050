// Fuzzes the parsers of input from the owner or a lead: settings, briefs, imports, ids, arguments and project
// manifests.
import { InvalidArgumentError } from "commander";
import * as fc from "fast-check";
import { stringify } from "smol-toml";
import { expect, test } from "vitest";
import { detectProjectPresets } from "../../src/actions/init/presets.ts";
import { validateOutlineEntries } from "../../src/actions/plans/add-outline.ts";
import { parseExecArgs } from "../../src/agents/exec-arguments.ts";
import { parseIdList, parseInterval, parseTimestamp } from "../../src/cli/argument-parsers.ts";
import { createSlug, formatId, isValidRefName, parseIdReference, SLUG_PATTERN } from "../../src/model/ids.ts";
import { taskSettingsSchema } from "../../src/model/task-settings.ts";
import { quoteShellArgument } from "../../src/model/text.ts";
import { parseOutline } from "../../src/plan-import/main.ts";
import { parseConfig } from "../../src/store/config-file.ts";
import { formatDocument, parseDocument } from "../../src/store/documents.ts";
import {
  assertProperty,
  createMutatedJsonArbitrary,
  createMutatedTextArbitrary,
  defineFuzzTests,
  tryParse,
} from "./support.ts";

const TOML_TOKENS = ['"""', "'''", "[[", "a.", "[a]\n", "a = ", "{a=", "inf", "nan", "2027-01-01", "\\u0000"];
const parseTaskDocument = (text) => parseDocument(Buffer.from(text).toString(), taskSettingsSchema, "task.md");
const parseConfigText = (text) => parseConfig(text, "config.toml");

defineFuzzTests("front matter", parseTaskDocument, {
  samples: ['\n+++\ntitle = "A"\nafter = ["TK0001-a"]\nmax_cost_usd = 1.5\n+++\n\nDo it.\n'],
  grammarTokens: ["+++", "\n+++", ...TOML_TOKENS],
  assertValid: (parsedValue) =>
    expect(parseTaskDocument(formatDocument(parsedValue.settings, parsedValue.body)).settings).toEqual(
      parsedValue.settings,
    ),
  repetitiveInputs: [["+++\ntitle", ".a", " = 1\n+++\n"]],
});

defineFuzzTests("config.toml", parseConfigText, {
  samples: [
    '[repository]\nmain_branch = "main"\n[limits]\nconcurrency = 2\n[fleet]\nurl = "redis://localhost"\n',
    '[gate.profiles.quick]\nstages = ["commands"]\n[gate]\nprofile = "quick"\n[flows.a]\nexec_args = ["--agent"]\n',
  ],
  grammarTokens: TOML_TOKENS,
  assertValid: (parsedValue) => expect(parseConfigText(stringify(parsedValue))).toEqual(parsedValue),
  repetitiveInputs: [
    ["[limits]\nconcurrency", ".a", " = 1"],
    ["[flows.", "a", "]\nb = 1"],
    ["[git]\nbackend = ", "[", ""],
  ],
});

test("a config with any value at any key is accepted or rejected with a message", async () => {
  const fullConfig = { ...parseConfigText(""), flows: { a: { gate_profile: "default" } } };
  expect(() => parseConfigText("[git.backend]")).toThrow("git.backend must be one of");
  const toToml = (value) =>
    tryParse(
      () => stringify(JSON.parse(JSON.stringify(value))),
      () => true,
    ) ?? "";
  await assertProperty(
    fc.property(
      createMutatedJsonArbitrary([fullConfig]).map(toToml),
      (text) => void tryParse(() => parseConfigText(text)),
    ),
  );
});

function parseImport(text) {
  const { entries, isSequential } = parseOutline(text);
  return validateOutlineEntries(entries, isSequential);
}

function expectValidGraph(graph) {
  for (const [entry, dependencies] of graph) {
    expect(entry.title.trim()).not.toBe("");
    expect(dependencies.filter((dependency) => dependency === entry || !graph.has(dependency))).toEqual([]);
  }
}

defineFuzzTests("a Markdown import", parseImport, {
  samples: [
    "---\ntitle: Shop\n---\n# Shop\n\n## 1. Schema\n\n```\ncode\n```\n\n## Cart\nafter: Schema and 1\n\nHold items.\n",
    "## Cart\n\ncheck: `npm test`\nafter:\n- Schema\ncheck: make\n---\n## Schema\n- check: a\n",
    "- [ ] Schema\n- [x] Old\n- [ ] Cart (after: Schema)\n  after:\n  - Old\n",
  ],
  grammarTokens: [
    "```",
    "## ",
    "- ",
    "- [ ] ",
    "\n- a",
    "after:",
    "\nafter: 1",
    "(after:",
    " and ",
    "1.",
    "<!--",
    "---\n",
    "//\n",
  ],
  assertValid: expectValidGraph,
  repetitiveInputs: [
    ["", "\n", "## A"],
    ["## A\nafter: A", "\u0301\u0323", ""],
    ["## A\n## B\nafter: ", '"', ""],
    ["## A\n## B\nafter: A", " ", "A"],
  ],
});

const STORIES = [
  { id: "US-1", title: "Schema", acceptanceCriteria: ["a"], priority: 1, passes: false },
  { id: 2, title: "Cart", description: "d", dependsOn: ["US-1"] },
];
const ISSUES = [
  { number: 2, title: "Cart", body: "Depends on #1, #3", state: "OPEN" },
  { number: 1, title: "Schema" },
];
const JSON_IMPORTS = [{ name: "Shop", userStories: STORIES }, ISSUES];

defineFuzzTests("a JSON import", parseImport, {
  samples: [...JSON_IMPORTS.map((value) => JSON.stringify(value)), `\`\`\`json\n${JSON.stringify(ISSUES)}\n\`\`\``],
  grammarTokens: ["#1", "#1 and ", "\\n", '{"a":', "```"],
  assertValid: expectValidGraph,
});

test("a JSON import with any value at any key is accepted or rejected with a message", () =>
  assertProperty(
    fc.property(createMutatedJsonArbitrary(JSON_IMPORTS), (value) =>
      expectValidGraph(tryParse(() => parseImport(JSON.stringify(value))) ?? []),
    ),
  ));

defineFuzzTests(
  "ids, slugs and branch names",
  (text) => [parseIdReference(text), createSlug(text, "task"), isValidRefName(text)],
  {
    samples: ["TK0001-a-b", "pl12", "work/a.b"],
    grammarTokens: [".lock", "tk"],
    repetitiveInputs: [["a", "\u0301\u0323", ""]],
    assertValid([id, slug]) {
      expect(slug).toMatch(SLUG_PATTERN);
      if (id?.slug) expect(parseIdReference(formatId(id.kind, id.number, id.slug))).toEqual(id);
    },
  },
);

defineFuzzTests("exec_args", (text) => parseExecArgs(text.split("|")), {
  samples: ["--agent|codex|--model=big|--max-cost-usd|2.50|--resume|--|-x", "--acp|a 'b c' \"d\"|--deny-read|/x"],
  grammarTokens: ["--", "|--acp|", "|--resume", "|-"],
  assertValid({ acp, maxCostUsd }) {
    expect(acp?.[0]).not.toBe("");
    expect(Number.isFinite(maxCostUsd ?? 0)).toBe(true);
  },
  repetitiveInputs: [
    ["--max-cost-usd|", "1", "x"],
    ["--max-cost-usd|", "1", ""],
    ["", "--model=a|", "--resume"],
    ["-", "a", ""],
    ["--acp|", "a", "'"],
  ],
});

test("the arguments of an ACP command round-trip through quoting", async () => {
  const argumentArbitrary = createMutatedTextArbitrary(["a b"]).filter((text) => !text.includes("\0"));
  const quoteArgument = (text) => quoteShellArgument(text).replaceAll("'\\''", `'"'"'`);
  await assertProperty(
    fc.property(fc.array(argumentArbitrary, { maxLength: 3 }), (args) => {
      expect(parseExecArgs(["--acp", ["agent", ...args].map(quoteArgument).join(" ")]).acp).toEqual(["agent", ...args]);
    }),
  );
});

const isRefusal = (error) => error instanceof InvalidArgumentError;
const expectValidTime = (value) => expect(new Date(value).getTime()).not.toBeNaN();
defineFuzzTests("a timestamp", parseTimestamp, {
  samples: ["90m", "1.5 d", "2027-01-31", "2027-01-31T18:00"],
  assertValid: expectValidTime,
  isRefusal,
});
defineFuzzTests("an interval", parseInterval, { samples: ["2.5"], assertValid: expectValidTime, isRefusal });
defineFuzzTests("a list of ids", parseIdList, {
  samples: ["tk1, tk2"],
  assertValid: (ids) => expect(ids).not.toContain(""),
});

const MANIFESTS = [["package.json"], ["Cargo.toml"], ["pyproject.toml"], ["pyproject.toml", "uv.lock"], ["Makefile"]];
const detectPresets = (text) =>
  MANIFESTS.flatMap((paths) =>
    detectProjectPresets({
      paths,
      readFile: () => text,
      hasFile: (name) => paths.includes(name),
      isCommittedWithManifest: () => true,
    }),
  );

defineFuzzTests("a project's manifests", detectPresets, {
  samples: [
    '{"packageManager":"pnpm@9","scripts":{"test":"vitest"}}',
    '[workspace]\ndependencies = ["a"]\n[dependency-groups]\ndev = ["pytest"]\n',
    "all check:: a\n\techo\n",
  ],
  grammarTokens: ["dev", "dev-dependencies = [\n", "\na"],
  assertValid: (presets) =>
    expect(presets.flatMap(({ testCommand, setup }) => [testCommand, ...setup]).join()).toMatch(/^[\w ,./=-]*$/),
  repetitiveInputs: [
    ["pytest", "\n", ""],
    ["", "a\r", ""],
    ["", "a\u2028", ""],
    ["", "dev-dependencies = [\n", ""],
  ],
});
