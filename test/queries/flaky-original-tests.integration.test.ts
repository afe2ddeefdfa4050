import { join } from "node:path";
import { expect, test } from "vitest";
import { listVerdicts } from "../../src/jobs/verdict-files.ts";
import { collectFlakyRuns } from "../../src/queries/report/command-runs.ts";
import { createGateProject, runGateAndReadRecord } from "../gate/support.ts";
import { createTempDirectory } from "../support/scratch.ts";

test("the report counts each flaky run of a verification once, also one with main's version of the tests", async () => {
  const directory = createTempDirectory();
  const createFlakyTest = (name) => {
    const flagPath = join(directory, name);
    return { "uses/a_test.sh": `test -e ${flagPath} || { touch ${flagPath}; echo "Error: ${name}"; false; }\n` };
  };
  const project = createGateProject({ profile: { commands: ["sh test.sh"] } });
  project.commit(createFlakyTest("original"));
  const job = project.createVerifyJob(project.createSubmission({ ...createFlakyTest("edited"), a: "a" }));
  await runGateAndReadRecord(job);
  const records = [{ attemptNumber: 1, directory: job.dir, verdicts: listVerdicts(job.dir) }];
  expect(collectFlakyRuns(null, [{ task: { id: job.task }, records }])).toMatchObject({
    flaky: [
      { failure_excerpt: expect.stringContaining("edited") },
      { failure_excerpt: expect.stringContaining("original") },
    ],
    flaky_commands: [{ run_count: 4, failure_count: 2 }],
  });
});
