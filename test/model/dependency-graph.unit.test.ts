import { expect, test } from "vitest";
import { findDependencyCycle } from "../../src/model/dependency-graph.ts";

test.each([
  [{}, null],
  [{ a: "bc", b: "d", c: "d" }, null],
  [{ a: "a" }, ["a"]],
  [{ x: "a", a: "db", b: "dc", c: "a" }, ["a", "b", "c"]],
  [{ a: "b", c: "bd", d: "c" }, ["c", "d"]],
])("the graph %j has the cycle %j", (graph, expected) => {
  expect(findDependencyCycle(Object.keys(graph), (node) => graph[node] ?? "")).toEqual(expected);
});

test("a cycle of 100,000 nodes does not overflow the call stack", () => {
  expect(findDependencyCycle([0], (node) => [(node + 1) % 100_000])).toHaveLength(100_000);
});
