import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { basename, dirname } from "node:path";
import { stringify } from "smol-toml";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { computeDecision } from "../../src/loop/decision.ts";
import { formatBacklogSummary, MAX_TODO_LINES } from "../../src/loop/summary.ts";
import { formatId } from "../../src/model/ids.ts";
import { createPlanRecord } from "../../src/model/plan.ts";
import { getNextDueTime, isQuiescent } from "../../src/model/progress.ts";
import { createTaskRecord } from "../../src/model/task.ts";
import { hashDocument } from "../../src/store/documents.ts";
import { createStore } from "../../src/store/initialization.ts";
import { Store } from "../../src/store/store.ts";
import { HEAD_SHA, MAIN_SHA } from "../loop/snapshot-builder.ts";
import { createSeededRandom } from "../support/random.mjs";
import { createTempDirectory } from "../support/scratch.ts";

/** The open watchers. The tests deliver or drop each event themselves. */
const watchers = vi.hoisted(() => new Set());
vi.mock("../../src/system/watch.ts", () => ({
  watchDirectory(directory, onChange, onError) {
    const watcher = { directory, onChange, onError };
    watchers.add(watcher);
    return () => watchers.delete(watcher);
  },
}));

beforeEach(() => vi.useFakeTimers({ toFake: ["performance"] }));
afterEach(() => vi.useRealTimers());

const TIMESTAMP = "2020-01-01T00:00:00.000Z";
const DOCUMENT = "a brief";
const MERGED_STATUS = { name: "done.merged", merged_sha: HEAD_SHA, at: TIMESTAMP };
const VERIFIED = { digest: "digest", main_sha: MAIN_SHA, candidate_sha: HEAD_SHA, protected_paths: [] };
const getTaskId = (number) => formatId("task", number, "t");

/** A store whose files the test writes directly, as another process would. */
class TestStore {
  store = new Store(`${createTempDirectory()}/arc`);
  paths = this.store.paths;
  plans = new Map();
  tasks = new Map();
  deliversEvents = true;

  constructor(limits = {}) {
    watchers.clear();
    createStore(this.paths);
    this.writeConfig(limits);
  }

  writeConfig(limits) {
    const flows = { serial: { command: ["serial"], concurrency: 1 } };
    this.writeFile(this.paths.config, stringify({ limits, flows, gate: { profiles: { default: { commands: [] } } } }));
  }

  /** Deletes the file if `content` is `null`. */
  writeFile(path, content) {
    mkdirSync(dirname(path), { recursive: true });
    if (content === null) rmSync(path, { force: true });
    else writeFileSync(path, content);
    for (const { directory, onChange } of watchers)
      if (this.deliversEvents && directory === dirname(path)) onChange(basename(path));
  }

  writeRecord(record) {
    (record.plan ? this.tasks : this.plans).set(record.id, record);
    if (record.plan) this.writeFile(this.paths.getArchivedRecordPath(record.id), null);
    this.writeFile(this.paths.getRecordPath(record.id), JSON.stringify(record));
  }

  addPlan(settings = {}) {
    const id = formatId("plan", this.plans.size + 1, "p");
    const plan = createPlanRecord(id, { title: "p", ...settings }, hashDocument(DOCUMENT), TIMESTAMP);
    this.writeFile(this.paths.getDocumentPath(id), DOCUMENT);
    this.writeRecord({ ...plan, status: "confirmed", auto: "merge" });
    return id;
  }

  addTask(plan, settings = {}, fields = {}) {
    const id = getTaskId(this.tasks.size + 1);
    const origin = { id, plan, hash: hashDocument(DOCUMENT), brief_hash: "", follow_up: false };
    const task = createTaskRecord({ ...origin, settings: { title: id, after: [], ...settings } }, TIMESTAMP);
    this.writeFile(this.paths.getDocumentPath(id), DOCUMENT);
    this.writeRecord({ ...task, status: { name: "todo.ready" }, ...fields });
  }
}

function createChainStore(taskCount) {
  const testStore = new TestStore({ concurrency: 2 });
  const plan = testStore.addPlan();
  for (let index = 0; index < taskCount; index++) testStore.addTask(plan, { after: index ? [getTaskId(index)] : [] });
  // The first read finds the store large enough, and the second starts watching it.
  testStore.store.readWorkingSet();
  testStore.store.readWorkingSet();
  return testStore;
}

const decide = (backlog) =>
  computeDecision({
    ...backlog,
    now: Date.parse(TIMESTAMP),
    jobs: new Map(),
    verdictDigests: new Map(),
    landingTrainTokens: new Set(),
    remote: null,
    tokenSeed: "seed",
    scope: null,
    mayLaunch: true,
    stopping: false,
  });

function addRandomTask(testStore, random, dependencyProbability) {
  const taskCount = testStore.tasks.size;
  // A dependency may be a later task, or one that does not exist.
  const dependencyIds = [taskCount, taskCount, 1, random.nextInt(taskCount + 5)].map(getTaskId);
  const settings = {
    after: [1, 0.2].flatMap((factor) =>
      random.nextBoolean(dependencyProbability * factor) ? [random.pick(dependencyIds)] : [],
    ),
    ...(random.nextBoolean(0.15) && { flow: random.pick(["serial", "serial", "missing"]) }),
    ...(random.nextBoolean(0.05) && { max_cost_usd: 0 }),
  };
  const planIds = [...testStore.plans.keys()];
  const plan = random.nextBoolean(0.8) ? planIds[0] : random.pick(planIds);
  testStore.addTask(plan, settings, random.nextBoolean(0.05) && { status: { name: "todo.proposed" } });
}

function applyRandomChange(testStore, random) {
  const { paths } = testStore;
  const tasks = [...testStore.tasks.values()];
  const pickTask = (namePrefix) =>
    random.pick(tasks.filter(({ status }) => status.name.startsWith(namePrefix))) ?? random.pick(tasks);
  const task = random.pick(random.nextBoolean(0.5) ? tasks : tasks.slice(0, 8));
  const plan = random.pick([...testStore.plans.values()]);
  const finishAttempt = () => {
    const finishedTask = pickTask(random.pick(["doing.", "doing.", "review."]));
    const status = random.pick([
      MERGED_STATUS,
      MERGED_STATUS,
      { name: "review.verifying", rerun: false, discard: false },
      { name: "review.awaiting_human", verified: VERIFIED },
      { name: "failed.exhausted", reason: "failed" },
      { name: "failed.cancelled", at: TIMESTAMP },
      { name: "todo.ready" },
    ]);
    const cost = { ...finishedTask.cost, total: 1e6 };
    testStore.writeRecord({ ...finishedTask, status, cost, attempt: 1, base_sha: MAIN_SHA, head_sha: HEAD_SHA });
  };
  random.pick([
    ...Array(8).fill(finishAttempt),
    () => addRandomTask(testStore, random, 0.5),
    () => testStore.writeRecord({ ...task, settings: { ...task.settings, after: [random.pick(tasks).id] } }),
    () => testStore.writeFile(paths.getDocumentPath(task.id), random.pick([DOCUMENT, "edited", null])),
    () => testStore.writeFile(paths.getRecordPath(task.id), random.pick(["{", null])),
    () => testStore.writeRecord(task),
    () => {
      const mergedTask = pickTask("done.");
      testStore.writeFile(paths.getArchivedRecordPath(mergedTask.id), JSON.stringify(mergedTask));
      testStore.writeFile(paths.getRecordPath(mergedTask.id), null);
    },
    () => {
      const redo_task = random.pick([undefined, pickTask("todo.").id]);
      const revertedId = pickTask("done.").id;
      // A redo task is always newer than the task that it replaces.
      if (!(redo_task <= revertedId))
        testStore.addTask(plan.id, {}, { reverts: { task: revertedId, inverse_sha: HEAD_SHA, redo_task } });
    },
    () => testStore.writeRecord({ ...plan, auto: random.pick(["off", "run", "merge"]) }),
    () => testStore.writeRecord({ ...plan, priority: random.pick(["P0", "P5"]) }),
    () => testStore.writeRecord({ ...plan, start_after: random.pick(["merged", "verified", "delivered"]) }),
    () => random.nextBoolean(0.2) && testStore.writeRecord({ ...plan, status: "cancelled", auto: "off" }),
    () => random.nextBoolean(0.3) && testStore.writeFile(paths.getRecordPath(plan.id), "{"),
    () => testStore.writeConfig({ concurrency: random.pick([1, 2, 5]) }),
  ])();
}

test("after any sequence of changes, the working set gives the decision and the summary of the whole backlog", () => {
  let omittedCount = 0;
  for (let seed = 1; seed <= Number(process.env.ARC_TEST_RUNS ?? 12); seed++) {
    const random = createSeededRandom(seed);
    const testStore = new TestStore({ concurrency: random.pick([1, 2, 5]) });
    const referenceStore = new Store(testStore.paths.root);
    for (const max_cost_usd of [random.pick([undefined, 10]), undefined]) testStore.addPlan({ max_cost_usd });
    const dependencyProbability = random.pick([0, 0.5, 1]);
    for (let index = 0; index < 100; index++) addRandomTask(testStore, random, dependencyProbability);
    for (let step = 0; step < 40; step++) {
      testStore.deliversEvents = random.nextBoolean(0.95);
      applyRandomChange(testStore, random);
      if (!testStore.deliversEvents) vi.advanceTimersByTime(60_000);
      testStore.deliversEvents = true;
      const [workingSet, backlog] = [testStore.store.readWorkingSet(), referenceStore.readBacklog()];
      const computeResults = (decisionInput, summaryInput) => ({
        decision: decide(decisionInput),
        summary: formatBacklogSummary(summaryInput).toSorted(),
        isQuiescent: isQuiescent(decisionInput),
        nextDueTime: getNextDueTime(decisionInput),
      });
      const expected = computeResults(backlog, backlog);
      const summaryInput = testStore.store.readWorkingSet(MAX_TODO_LINES);
      expect(computeResults(workingSet, summaryInput), `seed ${seed}, step ${step}`).toEqual(expected);
      omittedCount += summaryInput.omittedCounts.size;
      for (const record of [...expected.decision.tasks, ...expected.decision.plans]) testStore.writeRecord(record);
    }
  }
  expect(omittedCount).toBeGreaterThan(0);
}, 600_000);

test("the working set of a chain has a constant size, and moves with the chain", () => {
  const testStore = createChainStore(100);
  testStore.writeRecord({ ...testStore.tasks.get(getTaskId(1)), status: MERGED_STATUS });
  const { tasks, omittedCounts } = testStore.store.readWorkingSet();
  expect([...tasks.keys()]).toEqual([1, 2, 3, 4].map(getTaskId));
  expect([...omittedCounts.values()]).toEqual([96]);
});

test("a task whose document changed without an event is not claimed", () => {
  const testStore = createChainStore(100);
  testStore.deliversEvents = false;
  for (const number of [1, 2, 3, 4, 5])
    testStore.writeRecord({ ...testStore.tasks.get(getTaskId(number)), status: MERGED_STATUS });
  testStore.writeFile(testStore.paths.getDocumentPath(getTaskId(6)), "edited");
  const workingSet = testStore.store.readWorkingSet();
  expect([...workingSet.externallyEditedIds]).toEqual([getTaskId(6)]);
  expect(decide(workingSet).tasks).toEqual([]);
});

test.each([
  { cause: "the scan interval elapses", trigger: () => vi.advanceTimersByTime(1000) },
  { cause: "a watcher fails", trigger: () => [...watchers][0].onError() },
  {
    cause: "the event queue may have overflowed",
    trigger: () => Array.from({ length: 16_384 }, () => [...watchers][0].onChange(".temporary")),
  },
])("a change of an omitted task that had no event is found when $cause", ({ trigger }) => {
  const testStore = createChainStore(100);
  testStore.deliversEvents = false;
  testStore.writeFile(testStore.paths.getDocumentPath(getTaskId(90)), "edited");
  expect([...testStore.store.readWorkingSet().externallyEditedIds]).toEqual([]);
  trigger();
  expect([...testStore.store.readWorkingSet().externallyEditedIds]).toEqual([getTaskId(90)]);
});

test("a write of the same process is read before its event arrives", async () => {
  const { store, tasks } = createChainStore(100);
  await store.runTransaction((transaction) =>
    transaction.putTask({ ...tasks.get(getTaskId(90)), status: { name: "todo.proposed" } }),
  );
  expect(store.readWorkingSet().tasks.get(getTaskId(90))?.status.name).toBe("todo.proposed");
  store.stopWatching();
  expect(watchers.size).toBe(0);
});

test("after_plan_finished is triggered by the last task, although another process finished the others", async () => {
  const testStore = createChainStore(30);
  const { store, paths, tasks } = testStore;
  testStore.writeFile(paths.config, stringify({ hooks: { after_plan_finished: ["true"] } }));
  const mergeTask = async (id) => {
    await store.runTransaction((transaction) => transaction.putTask({ ...tasks.get(id), status: MERGED_STATUS }));
    return store.records.readTask(id).pending_hook_events.map(({ point }) => point);
  };
  const [firstId, lastId, ...otherIds] = tasks.keys();
  expect(await mergeTask(firstId)).toEqual([]);
  testStore.deliversEvents = false;
  for (const id of otherIds) testStore.writeRecord({ ...tasks.get(id), status: MERGED_STATUS });
  expect(await mergeTask(lastId)).toEqual(["after_plan_finished"]);
});

test("the dependents of a reverted task do not hide later tasks that can start", () => {
  const testStore = new TestStore({ concurrency: 1 });
  const plan = testStore.addPlan();
  testStore.addTask(plan, {}, { status: MERGED_STATUS });
  for (let index = 0; index < 3; index++) testStore.addTask(plan, { after: [getTaskId(1)] });
  testStore.addTask(plan);
  const reverts = { task: getTaskId(1), inverse_sha: HEAD_SHA };
  testStore.addTask(plan, {}, { status: { name: "todo.proposed" }, reverts });
  expect(decide(testStore.store.readWorkingSet()).tasks.map(({ id }) => id)).toEqual([getTaskId(5)]);
});
