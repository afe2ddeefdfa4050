import { expect, test } from "vitest";
import { indexEffectiveReverts, isUnmodifiedRevert, resolveRedoneTaskId } from "../../src/model/reverts.ts";

const createRevert = (id, task, name = "done.merged", redo_task = undefined) => ({
  id,
  reverts: { task, redo_task },
  status: { name },
});
const listRevertedIds = (...tasks) => [...indexEffectiveReverts(tasks).keys()];

test("a revert counts before it lands, unless it is cancelled", () => {
  expect(listRevertedIds(createRevert("r", "a", "todo.ready"), createRevert("s", "b", "failed.cancelled"))).toEqual([
    "a",
  ]);
});

test("a revert counts until its own revert has landed", () => {
  expect(listRevertedIds(createRevert("r", "a"), createRevert("s", "r", "todo.ready"))).toEqual(["a", "r"]);
  expect(listRevertedIds(createRevert("r", "a"), createRevert("s", "r"))).toEqual(["r"]);
  expect(listRevertedIds(createRevert("r", "a"), createRevert("s", "r"), createRevert("t", "s"))).toEqual(["a", "s"]);
});

test("a dependency resolves to the latest redo", () => {
  const reverts = [createRevert("r", "a", "done.merged", "b"), createRevert("s", "b", "done.merged", "c")];
  expect(resolveRedoneTaskId(indexEffectiveReverts(reverts), "a")).toBe("c");
});

test("a revert counts as unmodified only while its head is the inverse commit", () => {
  const reverts = { task: "a", inverse_sha: "inverse" };
  const tasks = [{ reverts, head_sha: "inverse" }, { reverts, head_sha: "worker" }, { head_sha: null }];
  expect(tasks.map(isUnmodifiedRevert)).toEqual([true, false, false]);
});
