import { join } from "node:path";
import { expect, test } from "vitest";
import { readGateActivityLogs } from "../../src/jobs/gate-activity.ts";
import { dequeueGateJob, enqueueGateJob, withStageSlot } from "../../src/jobs/stage-queue.ts";
import { getJobFilePath } from "../../src/model/jobs.ts";
import { listDirectory } from "../../src/system/files.ts";
import { tryAcquireLock } from "../../src/system/lock.ts";
import { createBaseJob } from "../support/jobs.ts";
import { createTempDirectory, waitUntil } from "../support/scratch.ts";

const neverAbortedSignal = new AbortController().signal;

function createQueue(gate = {}, profile = {}) {
  const dir = createTempDirectory();
  const profiles = { default: { stages: ["commands", "review"], commands: ["true"], ...profile } };
  const createJob = (rank, kind = "verify") => ({
    ...createBaseJob({ dir }, "x", { gate: { ...gate, profiles } }),
    kind,
    rank,
    task: "TK0001-a",
    members: [],
  });
  return {
    createJob,
    listTickets: (stage = "commands") => listDirectory(join(dir, "store", "shared", "queues", stage)),
    /** Returns a job in the state that the launcher creates: locked and enqueued, before its process starts. */
    launchJob(rank, kind) {
      const job = createJob(rank, kind);
      const lock = tryAcquireLock(getJobFilePath(job));
      enqueueGateJob(job);
      return { ...job, crash: lock.release };
    },
  };
}

test("grants slots to trains first and then by rank, regardless of start order", async () => {
  const queue = createQueue();
  const jobs = [
    queue.launchJob("b/2"),
    queue.launchJob("b"),
    queue.launchJob("a"),
    queue.launchJob("a-"),
    queue.launchJob("train", "train"),
  ];
  const grantedRanks = [];
  const slotRequests = [];
  for (const job of jobs) {
    slotRequests.push(withStageSlot(job, "commands", neverAbortedSignal, async () => grantedRanks.push(job.rank)));
    await new Promise(setImmediate);
  }
  await Promise.all(slotRequests);
  expect(grantedRanks).toEqual(["train", "a", "a-", "b", "b/2"]);
  expect(queue.listTickets()).toEqual([]);
});

test("a gate logs its wait for a slot", async () => {
  const queue = createQueue();
  const [precedingJob, job] = [queue.launchJob("a"), queue.createJob("b")];
  const listStates = () =>
    readGateActivityLogs(job.dir)
      .flat()
      .map(({ stage, state }) => `${stage} ${state}`);
  const slotRequest = withStageSlot(job, "commands", neverAbortedSignal, async () => {});
  await waitUntil(() => listStates().length > 0);
  dequeueGateJob(precedingJob, "commands");
  await slotRequest;
  expect(listStates()).toEqual(["commands queued", "commands running", "commands finished"]);
});

test("a gate does not wait for a preceding gate if there is a slot for both", async () => {
  const queue = createQueue({ concurrency: 2 });
  queue.launchJob("a");
  expect(
    await withStageSlot(queue.launchJob("b"), "commands", neverAbortedSignal, async (hasWaited) => hasWaited),
  ).toBe(false);
});

test.each([
  ["commands", 3],
  ["review", 2],
])("the %s stage runs at most %i gates concurrently, without prior enqueueing", async (stage, limit) => {
  const queue = createQueue({ concurrency: 3 });
  let [runningCount, maxRunningCount] = [0, 0];
  const runStage = async () => {
    maxRunningCount = Math.max(maxRunningCount, ++runningCount);
    await waitUntil(() => maxRunningCount >= limit);
    await new Promise(setImmediate);
    runningCount--;
  };
  await Promise.all(
    [..."jihgfedcba"].map((rank) => withStageSlot(queue.createJob(rank), stage, neverAbortedSignal, runStage)),
  );
  expect(maxRunningCount).toBe(limit);
});

test.each([
  ["crashes", (job) => job.crash()],
  ["is dequeued", (job) => dequeueGateJob(job, "commands")],
])("the slot of a gate that %s is granted to the next gate", async (_, releaseSlot) => {
  const queue = createQueue();
  const precedingJob = queue.launchJob("a");
  const slotRequest = withStageSlot(
    queue.createJob("b"),
    "commands",
    neverAbortedSignal,
    async (hasWaited) => hasWaited,
  );
  await waitUntil(() => queue.listTickets().length === 2);
  releaseSlot(precedingJob);
  expect(await slotRequest).toBe(true);
  expect(queue.listTickets()).toEqual([]);
});

test("a gate that is aborted while waiting removes its ticket", async () => {
  const queue = createQueue();
  queue.launchJob("a");
  const abortController = new AbortController();
  const slotRequest = withStageSlot(queue.createJob("b"), "commands", abortController.signal, async () => "ran");
  await waitUntil(() => queue.listTickets().length === 2);
  abortController.abort();
  await expect(slotRequest).rejects.toThrow(/abort/);
  expect(queue.listTickets()).toHaveLength(1);
});

test("creates no ticket for a stage that has nothing to run", () => {
  const queue = createQueue({}, { commands: [], stages: ["commands", "human"] });
  queue.launchJob("a");
  queue.launchJob("t", "train");
  expect([...queue.listTickets("commands"), ...queue.listTickets("review")]).toEqual([]);
});
