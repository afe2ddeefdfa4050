import { truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { createTestProject } from "../support/project.ts";

test("a file is imported as a draft plan whose tasks land in dependency order", () => {
  const project = createTestProject();
  const path = join(project.dir, "night work.md");
  writeFileSync(
    path,
    "\ufeff## Second\r\nAfter: first\r\n\r\nrun: cp a b\r\n## First\r\nrun: echo 1 > a\r\n## [x] Old\r\n",
  );
  const { stdout, stderr } = project.runArc(["import", path, "--onto", "arc/{plan}", "--max-cost-usd", "3"]);
  expect(stdout).toBe("PL0001-night-work\nTK0001-second\nTK0002-first\n");
  expect(stderr).toContain("Imported 2 tasks as a draft, and skipped 1 already done.");
  expect(project.showItem("pl1")).toMatchObject({ state: "draft", target: "arc/PL0001-night-work", max_cost_usd: 3 });
  project.runArcExpectingSuccess(["confirm", "pl1"]);
  project.runArcExpectingSuccess(["auto", "pl1", "merge"]);
  expect(project.runUntilIdle()).toMatch(/TK0002-first done.merged.*TK0001-second done.merged/s);
});

test("an import error names the file and the cause, and writes nothing", () => {
  const project = createTestProject();
  const initialFiles = project.readStoreFiles();
  const oversizedPath = join(project.dir, "huge.md");
  writeFileSync(oversizedPath, "");
  truncateSync(oversizedPath, 65 * 2 ** 20);
  for (const [args, input, code, message] of [
    [["-"], "## A\n## B\nafter: C", 3, 'stdin: line 3: after names "C"'],
    [["-"], "- [x] A", 3, "every task in it is done"],
    [["-"], "[]", 3, "it has no task"],
    [["-"], Buffer.from("## Café x", "latin1"), 3, "stdin: it is not UTF-8 text"],
    [["-", "--onto", "a..b"], "## A", 2, "onto must be a branch name"],
    [["nowhere.md"], "", 1, "cannot read nowhere.md"],
    [[oversizedPath], "", 3, "is larger than 64 MiB"],
  ]) {
    expect(project.runArc(["import", ...args], { input })).toEqual({
      code,
      stdout: "",
      stderr: expect.stringContaining(message),
    });
  }
  expect(project.readStoreFiles()).toEqual(initialFiles);
});

test("a chain of 2,000 tasks is imported completely, and an overlong title is kept in the brief", () => {
  const project = createTestProject();
  const longTitle = "word ".repeat(200).trim();
  const input = [longTitle, ...Array.from({ length: 1999 }, (_, index) => `t${index}`)]
    .map((title) => `- [ ] ${title}\n`)
    .join("");
  const ids = project.runArcExpectingSuccess(["import", "-", "--in-order", "--title", "Many"], { input }).split("\n");
  expect([ids[0], ids.length]).toEqual(["PL0001-many", 2001]);
  expect(project.readTaskRecord(ids[2000]).settings.after).toEqual([ids[1999]]);
  expect(project.showItem("tk1").body).toBe(longTitle);
});
