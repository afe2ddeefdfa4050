import { expect, test } from "vitest";
import { createTestProject } from "../support/project.ts";
import { runGitCommand } from "../support/repo.ts";
import { createPlanInProcess } from "./support.ts";

const NO_REWORK_CONFIG = { gate: { auto_rework: [] } };

test("a task starts from the commits of its dependency, although the local main is stale", async () => {
  const project = createTestProject();
  const staleTip = runGitCommand(project.root, "rev-parse", "main");
  await createPlanInProcess(project, { a: null, b: ["cp a.txt b.txt", { after: ["tk1"] }] });
  project.runUntilIdle();
  expect([
    runGitCommand(project.remote, "show", "main:b.txt"),
    runGitCommand(project.root, "rev-parse", "main"),
  ]).toEqual(["a", staleTip]);
});

test("an ignored file left by a worker or a test run does not make another task pass", async () => {
  const commands = ["sh test.sh", "touch built"];
  const project = createTestProject({
    limits: { concurrency: 1 },
    gate: { auto_rework: [], profiles: { default: { commands } } },
  });
  const ids = await createPlanInProcess(project, {
    a: "echo built > .gitignore; touch built",
    b: ["touch built; echo '[ -e built ]' > uses/built.sh", { after: ["tk1"] }],
  });
  project.runUntilIdle();
  expect(ids.map(project.getTaskState)).toEqual(["done.merged", "review.rework_pending"]);
});

test.each([
  ["a test run that is killed", "echo 'kill -9 $$' > uses/dies.sh", "review.verifying"],
  [
    "a failing file hidden by a replace ref",
    "echo false > uses/bad.sh; git replace $(git hash-object -w uses/bad.sh) $(echo true | git hash-object -w --stdin)",
    "review.rework_pending",
  ],
])("%s does not pass the gate", async (_, script, expectedState) => {
  const project = createTestProject(NO_REWORK_CONFIG);
  const initialTip = project.getRemoteTip();
  const [id] = await createPlanInProcess(project, { a: script });
  project.runUntilIdle();
  expect([project.getTaskState(id), project.getRemoteTip()]).toEqual([expectedState, initialTip]);
});
