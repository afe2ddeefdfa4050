import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { runArcInDirectory } from "../support/project.ts";
import { createTempDirectory } from "../support/scratch.ts";

/** The demo uses about 17 s of CPU time, which takes over a minute on a busy machine. */
const DEMO_TIMEOUT_MS = 180_000;

test("without a terminal the demo lands its whole plan, with a batch, a conflict, a question and a held test change", {
  timeout: DEMO_TIMEOUT_MS,
}, () => {
  const { code, stdout, stderr } = runArcInDirectory(createTempDirectory(), ["demo"], { timeoutMs: DEMO_TIMEOUT_MS });
  expect({ code, stderr }).toEqual({ code: 0, stderr: "" });
  expect(stdout).toContain("Planned 6 tasks as a draft");
  expect(stdout).toContain("TK0001-format-cents-1 is tested in a batch of 3");
  expect(stdout).toMatch(/TK0003-parse-amounts +review\.awaiting_human .*it changes the tests that judge it/);
  expect(stdout).toMatch(/TK0005-print-a-statement +todo\.needs_input .*What should the last line/);
  expect(stdout).toContain("TK0003-parse-amounts-2 is tested in a batch of 2");
  expect(stdout).toContain("conflict with main -> todo.ready (automatic rework)");
  expect(stdout).toContain("6 landed, 0 waiting for you, 0 on the way");
  expect(readFileSync(/--html\): (.*)$/m.exec(stdout)[1], "utf8")).toContain("TK0006-import-csv");
  expect(stdout).not.toMatch(/^summary$/m);

  const remote = `${/^ {2}cd (.*)$/m.exec(stdout)[1]}/../remote.git`;
  const readFileOnMain = (path) => execFileSync("git", ["show", `main:${path}`], { cwd: remote, encoding: "utf8" });
  expect(readFileOnMain("src/parse.js")).toContain("Math.round");
  expect(readFileOnMain("src/statement.js")).toContain('label: "Total"');
  expect(readFileOnMain("test/ledger.test.js")).not.toContain("skip");
  expect(
    readFileOnMain("README.md")
      .match(/^(`\w+|[<=>])/gm)
      .sort(),
  ).toEqual(["`format", "`largest"]);
});
