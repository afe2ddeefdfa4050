/**
 * Searches depth-first from each of `roots`, and returns the first dependency cycle, or `null` if there is none.
 * Each node of the cycle depends on the next, and the last depends on the first. The search is iterative, so a long
 * dependency chain cannot overflow the call stack.
 */
export function findDependencyCycle<Node>(
  roots: Iterable<Node>,
  listDependencies: (node: Node) => Iterable<Node>,
): [Node, ...Node[]] | null {
  const acyclicNodes = new Set<Node>();
  const path: Node[] = [];
  const pathIndexes = new Map<Node, number>();
  const iterators = [roots[Symbol.iterator]()];
  for (let iterator = iterators.at(-1); iterator; iterator = iterators.at(-1)) {
    const { done, value: node } = iterator.next();
    if (done) {
      iterators.pop();
      if (path.length > 0) acyclicNodes.add(path.pop() as Node);
    } else if (!acyclicNodes.has(node)) {
      const index = pathIndexes.get(node);
      if (index !== undefined) return [node, ...path.slice(index + 1)];
      pathIndexes.set(node, path.push(node) - 1);
      iterators.push(listDependencies(node)[Symbol.iterator]());
    }
  }
  return null;
}
