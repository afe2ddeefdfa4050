// A model of git: a commit is the set of changes in its tree, and the test result is a function of that set.

export class Remote {
  commits = new Map();
  /** Maps each branch to the history of its tips, oldest first. */
  branches = new Map();
  reachable = true;
  /** The changes that fail the tests alone, and the pairs that fail only together. */
  failingChanges = new Set();
  incompatiblePairs = [];
  conflictingPairs = [];

  constructor() {
    this.branches.set("main", [this.createCommit([], [])]);
  }

  /** The tree has `changes` and the trees of `treeSources`. */
  createCommit(parents, changes, treeSources = parents) {
    const sha = (this.commits.size + 1).toString(16).padStart(40, "0");
    const parentCommits = parents.map((parent) => this.commits.get(parent));
    const tree = new Set([...treeSources.flatMap((source) => [...this.getTree(source)]), ...changes]);
    this.commits.set(sha, {
      tree,
      ancestors: new Set([sha, ...parentCommits.flatMap((parent) => [...parent.ancestors])]),
    });
    return sha;
  }

  getTip = (branch = "main") => this.branches.get(branch)?.at(-1) ?? null;
  getTree = (sha) => this.commits.get(sha).tree;
  isAncestor = (ancestor, descendant) => this.commits.get(descendant).ancestors.has(ancestor);

  listOwnChanges = ({ base_sha, head_sha }) => [...this.getTree(head_sha).difference(this.getTree(base_sha))];

  /** Models `resolveStackBase`. */
  resolveStackBase(task, stack) {
    const mainTip = this.getTip();
    if (!stack) return mainTip;
    let base = mainTip;
    for (const predecessor of stack) {
      if (this.hasConflict(base, predecessor.head_sha)) return null;
      base = this.createCommit([base, predecessor.head_sha], this.listOwnChanges(predecessor), [base]);
    }
    return task.base_sha ? this.createCommit([task.base_sha, base], [], [base]) : base;
  }

  /** Returns the paths that `taskId` changes. All tasks that may conflict change the same path. */
  listChangedPaths = (taskId) => (this.conflictingPairs.flat().includes(taskId) ? ["shared"] : [taskId]);

  setBranchTip(branch, sha) {
    this.branches.set(branch, [...(this.branches.get(branch) ?? []), sha]);
  }

  /** A change named `fix:x` cancels the test failure that the change `x` causes. */
  passesTests(sha) {
    const tree = this.getTree(sha);
    const isUnfixed = (change) => tree.has(change) && !tree.has(`fix:${change}`);
    return ![...this.failingChanges].some(isUnfixed) && !this.incompatiblePairs.some((pair) => pair.every(isUnfixed));
  }

  hasConflict(leftCommit, rightCommit) {
    const hasExclusiveChange = (sha, otherSha, change) =>
      this.getTree(sha).has(change) && !this.getTree(otherSha).has(change);
    return this.conflictingPairs.some(
      ([firstChange, secondChange]) =>
        (hasExclusiveChange(leftCommit, rightCommit, firstChange) &&
          hasExclusiveChange(rightCommit, leftCommit, secondChange)) ||
        (hasExclusiveChange(leftCommit, rightCommit, secondChange) &&
          hasExclusiveChange(rightCommit, leftCommit, firstChange)),
    );
  }
}
