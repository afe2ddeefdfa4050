import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { createTestProject } from "../support/project.ts";

const PLAN = "# Shop\n\nWhy.\n\n## A\ncheck: test -f a\n\nOne.\n## B\nafter: A\n## C\nafter: A, B\n";

test("a plan is previewed, imported, exported and edited as one file", () => {
  const project = createTestProject();
  const initialFiles = project.readStoreFiles();
  const graphLine = "3 ─ TK0003 C  (after TK0001, TK0002)";
  expect(project.runArcExpectingSuccess(["import", "-", "--dry-run"], { input: PLAN })).toContain(graphLine);
  expect(project.readStoreFiles()).toEqual(initialFiles);
  expect(project.runArc(["import", "-", "--max-cost-usd", "3"], { input: PLAN }).stderr).toContain(graphLine);
  expect(project.runArcExpectingSuccess(["show", "pl1"])).toContain(graphLine);

  const path = join(project.dir, "edited.md");
  const editPlan = (text) => {
    writeFileSync(path, text);
    return project.runArc(["edit", "pl1", "--all"], { env: { VISUAL: `cp '${path}'`, TMPDIR: project.dir } });
  };
  const exportedText = project.runArc(["export", "pl1"]).stdout;
  expect(editPlan(exportedText).stdout).toBe("nothing changed\n");
  expect(editPlan(exportedText.replace("check: test -f a", "after: C")).stderr).toContain("cycle");
  expect(project.runArc(["export", "pl1"]).stdout).toBe(exportedText);

  const editedText = exportedText
    .replace("## A", "## Renamed")
    .replace(/## B\n\nid: .*/, "## D\n")
    .replace(", TK0002-b", ", D");
  const changeSummary = [
    "TK0004-d added",
    "TK0001-a changed (todo.proposed)",
    "TK0003-c changed (todo.proposed)",
    "TK0002-b cancelled",
  ].join("\n");
  expect(editPlan(editedText)).toMatchObject({ code: 0, stdout: expect.stringContaining(changeSummary) });
  expect(project.showItem("tk1")).toMatchObject({ title: "Renamed", checks: ["test -f a"], body: "One." });
  expect(project.showItem("tk3").after).toEqual(["TK0001-a", "TK0004-d"]);

  project.runArcExpectingSuccess(["import", "-"], { input: project.runArc(["export", "pl1"]).stdout });
  expect(project.showItem("pl2")).toMatchObject({ title: "Shop", body: "Why.", max_cost_usd: 3 });
  expect(project.showItem("tk6").after).toEqual(["TK0005-renamed", "TK0007-d"]);
});

test("import notes that tasks have no order, unless a flag or the file sets it", () => {
  const project = createTestProject();
  const hasOrderNote = (input, ...flags) =>
    project.runArc(["import", "-", "--dry-run", ...flags], { input }).stderr.includes("use --in-order");
  const unorderedPlan = "## Store tokens\n## Send the link\n";
  expect([hasOrderNote(unorderedPlan), hasOrderNote(unorderedPlan, "--no-in-order"), hasOrderNote(PLAN)]).toEqual([
    true,
    false,
    false,
  ]);
});
