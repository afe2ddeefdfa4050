import { expect, test } from "vitest";
import { createTestRepo, runGitCommand } from "../support/repo.ts";
import { openGitBackend } from "./support.ts";

test("listDiffs equals getDiff for empty, repeated, truncated and oversized diffs", async () => {
  const repo = createTestRepo();
  const commits = [
    repo.getRemoteTip(),
    repo.pushExternalCommit({ a: `${"a".repeat(40)}\nx\r${"b".repeat(40)}\n` }),
    repo.pushExternalCommit({ large: `${"é".repeat(500)}\n`.repeat(10_000) }),
    repo.pushExternalCommit({ c: "c" }),
  ];
  runGitCommand(repo.root, "fetch", "--quiet", "origin");
  const { history } = openGitBackend(repo.root, "shell");
  const ranges = ["01", "11", "12", "23", "01", "13", "10"].map(([fromIndex, toIndex]) => ({
    fromCommit: commits[fromIndex],
    toCommit: commits[toIndex],
  }));
  const expectedDiffs = await Promise.all(
    ranges.map(({ fromCommit, toCommit }) => history.getDiff(fromCommit, toCommit, { maxBytes: 1000 })),
  );
  expect(await history.listDiffs(ranges, 1000)).toEqual(expectedDiffs);
});
