import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { runGate } from "../../src/gate/run.ts";
import { withStageSlot } from "../../src/jobs/stage-queue.ts";
import { gateRecordSchema } from "../../src/model/records.ts";
import { listDirectory } from "../../src/system/files.ts";
import { generateToken } from "../../src/system/hash.ts";
import { createBaseJob } from "../support/jobs.ts";
import { createTestRepo, getFixturePath, runGitCommand } from "../support/repo.ts";
import { createTempDirectory, waitUntil } from "../support/scratch.ts";

export const FAILING_TEST_FILES = { "uses/bad.sh": "false\n" };
/** This change and `OLD_NAME_CALLER_FILES` each pass the greeter's tests, but fail when combined. */
export const RENAMED_FUNCTION_FILES = {
  "lib/greet.sh": 'hail() { echo "hello, $1"; }\n',
  "uses/world.sh": '[ "$(hail world)" = "hello, world" ]\n',
};
export const OLD_NAME_CALLER_FILES = { "uses/moon.sh": '[ "$(greet moon)" = "hello, moon" ]\n' };

/** Creates a greeter repository whose gate command runs its tests and logs the id of each tested tree. */
export function createGateProject({ profile = {}, gate = {}, ...otherConfig } = {}) {
  const repo = createTestRepo();
  const runLogPath = join(repo.dir, "runs");
  const commands = [`git rev-parse HEAD^{tree} >> ${runLogPath}; sh test.sh`];
  const config = {
    worker: { command: ["true"] },
    gate: { profiles: { default: { commands, ...profile } }, ...gate },
    ...otherConfig,
  };
  let taskCount = 0;
  const project = {
    ...repo,
    config,
    /** Returns the ids of the trees that the commands ran on, in order. */
    listTestedTrees: () => (existsSync(runLogPath) ? readFileSync(runLogPath, "utf8").trimEnd().split("\n") : []),
    getTreeId: (commit) => runGitCommand(repo.root, "rev-parse", `${commit}^{tree}`),
    /** Commits `files` directly in the remote, using one git process. A `null` value deletes the file. */
    commit(files, branch = "main", parentSha = repo.getRemoteTip(branch), mergeParentSha = null) {
      const formatDataCommand = (text) => `data ${Buffer.byteLength(text)}\n${text}\n`;
      const edits = Object.entries(files).map(([path, text]) =>
        text === null ? `D ${path}\n` : `M 100644 inline ${path}\n${formatDataCommand(text)}`,
      );
      const committer = "Worker <worker@example.invalid> 1700000000 +0000";
      const commitHeader = `commit refs/heads/${branch}\nmark :1\ncommitter ${committer}\n${formatDataCommand(`Work on ${branch}`)}from ${parentSha}\n`;
      const input = `${commitHeader}${mergeParentSha ? `merge ${mergeParentSha}\n` : ""}${edits.join("")}\nget-mark :1\n`;
      return execFileSync("git", ["fast-import", "--quiet", "--force"], {
        cwd: repo.remote,
        input,
        encoding: "utf8",
      }).trim();
    },
    /** Creates the branch of a delivered task that changes `files`, and returns its Submission. */
    createSubmission(files, overrides = {}) {
      const task = `TK${String(++taskCount).padStart(4, "0")}-t`;
      const [branch, base_sha] = [`work/${task}`, overrides.base_sha ?? repo.getRemoteTip()];
      const head_sha = project.commit(files, branch, base_sha);
      return {
        task,
        title: "A task",
        attempt_id: `${task}-1`,
        branch,
        head_sha,
        base_sha,
        allow_noop: false,
        ...overrides,
      };
    },
    createVerifyJob: (submission, overrides = {}) => ({
      ...createBaseJob(repo, submission.attempt_id, config),
      ...submission,
      kind: "verify",
      brief: "Do the thing.",
      rank: submission.task,
      rerun: false,
      review_prompt: null,
      earlier_review: null,
      budget_usd: null,
      ...overrides,
    }),
    createTrainJob: (members, overrides = {}) => ({
      ...createBaseJob(repo, generateToken(), config),
      kind: "train",
      members,
      ...overrides,
    }),
    runVerification: async (submission, overrides) =>
      getGateResult(await runGateAndReadRecord(project.createVerifyJob(submission, overrides))),
    runTrain: async (members, overrides) =>
      getGateResult(await runGateAndReadRecord(project.createTrainJob(members, overrides))),
  };
  return project;
}

/** Runs the gate for `job`, and returns its `gate.json`. */
export async function runGateAndReadRecord(job, signal = new AbortController().signal) {
  await runGate(job, signal);
  return gateRecordSchema.parse(JSON.parse(readFileSync(join(job.dir, "gate.json"), "utf8")));
}

function getGateResult(record) {
  if (record.status !== "done") throw new Error(`the gate did not finish: ${JSON.stringify(record)}`);
  return record.result;
}

/** Creates a reviewer command that runs the next of `scripts` on each call. */
export function createStubReviewer(...scripts) {
  const dir = createTempDirectory("reviewer");
  for (const [index, script] of scripts.entries()) writeFileSync(join(dir, `${index + 1}.sh`), script);
  const getBriefPath = (callNumber) => join(dir, `${callNumber}.brief`);
  return {
    dir,
    command: [getFixturePath("workers/runs-next-script.sh"), dir],
    wasCalled: (callNumber) => existsSync(getBriefPath(callNumber)),
    readBrief: (callNumber) => readFileSync(getBriefPath(callNumber), "utf8"),
  };
}

/** Returns a shell script that prints `result` as a Result line. */
export const buildPrintResultScript = (result) =>
  `cat <<'END'\n${JSON.stringify({ type: "Result", outcome: "completed", ...result })}\nEND\n`;

export const buildReviewResponseScript = (response = {}, overrides = {}) =>
  buildPrintResultScript({
    text: JSON.stringify({ summary: "Fine.", blocking: [], suggestions: [], ...response }),
    ...overrides,
  });

/** Returns a shell command that waits until `path` exists. */
export const buildWaitForFileCommand = (path) => `until [ -e ${path} ]; do sleep 0.02; done`;

/** Runs `job` while another gate holds the only slot, and releases the slot after calling `onQueued`. */
export async function runGateAfterQueueing(project, job, onQueued) {
  const queueDirectory = join(job.host_paths.store, "shared", "queues", "commands");
  const { record } = await withStageSlot(
    project.createTrainJob([]),
    "commands",
    new AbortController().signal,
    async () => {
      const record = runGateAndReadRecord(job);
      await waitUntil(() => listDirectory(queueDirectory).some((name) => name.endsWith(job.token)));
      onQueued();
      return { record };
    },
  );
  return record;
}
