import * as fc from "fast-check";
import { expect, test } from "vitest";
import { runGitCommand } from "../../support/repo.ts";
import { createGateProject, FAILING_TEST_FILES, OLD_NAME_CALLER_FILES, RENAMED_FUNCTION_FILES } from "../support.ts";
import { createTrainScenarioArbitrary, isMainPassing } from "./scenarios.ts";

const getTaskFiles = (kind, index) =>
  kind === "noop"
    ? {}
    : {
        [`landed/${index}`]: kind,
        ...{
          bad: FAILING_TEST_FILES,
          left: RENAMED_FUNCTION_FILES,
          right: OLD_NAME_CALLER_FILES,
          fix: { "uses/red.sh": "true\n" },
          clash: { clash: `${index}\n` },
          stale: { "README.md": "stale\n" },
        }[kind],
      };

const scenarios = await fc.sample(createTrainScenarioArbitrary(4, 7), { seed: 5, numRuns: 8 });

test.each(scenarios)(
  "trains keep main green and reject only failing tasks: red main $redMain, $kinds",
  async (scenario) => {
    const { redMain, kinds } = scenario;
    const project = createGateProject({ integration: { style: kinds.length % 2 ? "merge" : "squash" } });
    project.commit({ "uses/red.sh": redMain ? "false\n" : ":\n" });
    let pendingTasks = kinds.map((kind, index) => ({
      ...project.createSubmission(getTaskFiles(kind, index), { allow_noop: true }),
      kind,
    }));
    project.commit({ "README.md": "rewritten\n" });

    const landedKinds = [];
    while (pendingTasks.length > 0) {
      const { top_sha, members } = await project.runTrain(pendingTasks);
      const outcomes = members.map((member, index) => ({ ...member, kind: pendingTasks[index].kind }));
      landedKinds.push(...outcomes.filter(({ outcome }) => outcome === "passed").map(({ kind }) => kind));
      if (top_sha) {
        expect(isMainPassing(redMain, landedKinds)).toBe(true);
        expect(project.listTestedTrees()).toContain(project.getTreeId(top_sha));
        runGitCommand(project.root, "push", "-q", "origin", `${top_sha}:refs/heads/main`);
        const markerPaths = runGitCommand(project.root, "ls-tree", "-r", "--name-only", top_sha, "landed")
          .split("\n")
          .filter(Boolean);
        expect(markerPaths).toHaveLength(landedKinds.filter((kind) => kind !== "noop").length);
      }
      for (const { kind, fault } of outcomes.filter(({ outcome }) => outcome === "fault")) {
        if (fault.cause === "conflict")
          expect(kind === "stale" || (kind === "clash" && landedKinds.includes(kind))).toBe(true);
        else {
          expect(isMainPassing(redMain, [...landedKinds, kind])).toBe(false);
          expect(fault.cause).toBe(isMainPassing(redMain, landedKinds) ? "commands" : "red_main");
        }
      }
      const deferredTasks = pendingTasks.filter((_, index) => members[index].outcome === "deferred");
      expect(deferredTasks.length).toBeLessThan(pendingTasks.length);
      pendingTasks = deferredTasks;
    }
  },
);

/** Each task is stacked on the earlier task at `parentIndex`, if there is one. A dropped task never joins a train. */
const stackArbitrary = fc.array(
  fc.record({ kind: fc.constantFrom("good", "good", "bad", "dropped"), parentIndex: fc.nat(3) }),
  { minLength: 5, maxLength: 5 },
);
const stacks = (await fc.sample(stackArbitrary, { seed: 3, numRuns: 4 })).map((tasks, index) => ({
  tasks,
  style: index === 0 ? "squash" : "merge",
}));

test.each(stacks)("no work of a task that does not land reaches main through a stack: %#", async ({ tasks, style }) => {
  const project = createGateProject({ integration: { style } });
  const submissions = [];
  for (const [index, { kind, parentIndex }] of tasks.entries()) {
    const parent = submissions[parentIndex];
    const files = { [`landed/${index}`]: kind, ...(kind === "bad" && { [`uses/${index}.sh`]: "false\n" }) };
    const stackFields = parent && { base_sha: parent.head_sha, stacked_on: [parent.task] };
    submissions.push({ ...project.createSubmission(files, stackFields), kind, index });
  }
  // Once a predecessor has failed, its dependants join the next train as if the owner had taken it out of `after`.
  for (let pendingTasks = submissions.filter(({ kind }) => kind !== "dropped"); pendingTasks.length > 0;) {
    const { top_sha, members } = await project.runTrain(pendingTasks, { is_batched: true });
    const getOutcome = (id) => members.find(({ task }) => task === id)?.outcome;
    for (const { task, stacked_on = [] } of pendingTasks.filter(({ task }) => getOutcome(task) === "passed"))
      expect(getOutcome(stacked_on[0]) ?? "passed", task).toBe("passed");
    if (top_sha) runGitCommand(project.root, "push", "-q", "origin", `${top_sha}:refs/heads/main`);
    pendingTasks = pendingTasks.filter(({ task }) => getOutcome(task) === "deferred");
  }
  const mainSha = project.getRemoteTip();
  const landedPaths = runGitCommand(project.root, "ls-tree", "-r", "--name-only", mainSha, "landed").split("\n");
  const mainCommits = runGitCommand(project.root, "rev-list", mainSha).split("\n");
  for (const { kind, index, head_sha } of submissions) {
    expect(landedPaths.includes(`landed/${index}`), `task ${index}`).toBe(kind === "good");
    if (kind !== "good") expect(mainCommits).not.toContain(head_sha);
  }
});
