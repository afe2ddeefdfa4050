import { toSingleLine } from "./text.ts";

const MAX_TITLE_WIDTH = 60;

export interface DependencyGraphNode {
  id: string;
  title: string;
  /** The ids of the direct predecessors. They need not be nodes of the graph. */
  after: string[];
}

/**
 * Returns one line for each of `nodes`, with all of its direct predecessors. The lines are grouped by depth, starting
 * at 1, so the nodes of a group do not depend on each other.
 */
export function formatDependencyGraph(nodes: DependencyGraphNode[]): string[] {
  const levels = groupByDepth(nodes);
  const depthWidth = String(levels.length).length;
  return levels.flatMap((level, depth) =>
    level.map(({ id, title, after }, index) => {
      const branch = level.length === 1 ? "─" : index === 0 ? "┬" : index === level.length - 1 ? "└" : "├";
      const depthLabel = (index === 0 ? String(depth + 1) : "").padStart(depthWidth);
      const predecessors = after.length > 0 ? `  (after ${after.map(removeSlug).join(", ")})` : "";
      return `${depthLabel} ${branch} ${removeSlug(id)} ${toSingleLine(title, MAX_TITLE_WIDTH)}${predecessors}`;
    }),
  );
}

const removeSlug = (id: string): string => id.replace(/-.*/, "");

/** Sorts `nodes` topologically into levels. Nodes on or behind a cycle form the last level. */
function groupByDepth(nodes: DependencyGraphNode[]): DependencyGraphNode[][] {
  const successorsById = new Map(nodes.map(({ id }): [string, DependencyGraphNode[]] => [id, []]));
  const inDegrees = new Map<DependencyGraphNode, number>();
  for (const node of nodes) {
    const predecessorIds = node.after.filter((id) => successorsById.has(id));
    inDegrees.set(node, predecessorIds.length);
    for (const id of predecessorIds) successorsById.get(id)?.push(node);
  }
  const depths = new Map(nodes.filter((node) => inDegrees.get(node) === 0).map((node) => [node, 0]));
  // A Map iterator also visits the entries that are added during the iteration.
  for (const [{ id }, depth] of depths)
    for (const successor of successorsById.get(id) ?? []) {
      const inDegree = (inDegrees.get(successor) ?? 0) - 1;
      inDegrees.set(successor, inDegree);
      if (inDegree === 0) depths.set(successor, depth + 1);
    }
  const nodesByDepth = Map.groupBy(nodes, (node) => depths.get(node) ?? nodes.length);
  return [...nodesByDepth].sort(([a], [b]) => a - b).map(([, level]) => level);
}
