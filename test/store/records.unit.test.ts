import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { createPlanRecord, planSchema } from "../../src/model/plan.ts";
import { markTaskProposed, markTaskReady } from "../../src/model/transitions/task.ts";
import { readStateRecord } from "../../src/store/records.ts";
import { Store } from "../../src/store/store.ts";
import { writeJson } from "../../src/system/files.ts";
import { getFixturePath } from "../support/repo.ts";
import { createTempDirectory } from "../support/scratch.ts";

function readPlanRecord(record) {
  const path = join(createTempDirectory(), "PL0001-a.json");
  writeFileSync(path, JSON.stringify(record));
  return readStateRecord(path, planSchema);
}

function openFixtureStore(format) {
  const root = createTempDirectory();
  cpSync(getFixturePath(`stores/${format}`), root, { recursive: true });
  const store = new Store(root);
  writeJson(store.paths.initMarker, { schema_version: format });
  return store;
}

const readJson = (path) => JSON.parse(readFileSync(path, "utf8"));

describe("a state record", () => {
  const plan = createPlanRecord("PL0001-a", { title: "a" }, "hash", "2030-01-01T00:00:00Z");

  test("is validated on every read", () => {
    expect(readPlanRecord(plan)).toEqual(plan);
    expect(() => readPlanRecord({ ...plan, priority: "P9" })).toThrow("is damaged: bad priority");
  });

  test("of a later format is refused", () => {
    expect(() => readPlanRecord({ ...plan, schema_version: 3 })).toThrow("written by a newer version");
  });
});

describe("a format 1 store", () => {
  const MERGED = "TK0001-done-merged";
  const PROPOSED = "TK0009-todo-proposed";

  function readModifiedTask(fields) {
    const store = openFixtureStore(1);
    const path = store.paths.getRecordPath(MERGED);
    writeJson(path, { ...readJson(path), ...fields });
    return store.records.readTask(MERGED);
  }

  test("has the same plans and tasks as its format 2 copy", () => {
    const [migratedBacklog, currentBacklog] = [1, 2].map((format) => openFixtureStore(format).readBacklog());
    expect([migratedBacklog.corruptRecords.size, migratedBacklog.plans.size, migratedBacklog.tasks.size]).toEqual([
      0, 4, 10,
    ]);
    expect([migratedBacklog.plans, migratedBacklog.tasks]).toEqual([currentBacklog.plans, currentBacklog.tasks]);
  });

  test("keeps the value of every renamed field", () => {
    const job = { token: "t", folder: "trains/t" };
    const gateHold = {
      reason: "no",
      at: "",
      branch_moved: false,
      main_sha: null,
      command: "edit PL0001-plan --onto x",
    };
    const task = readModifiedTask({
      untidy: true,
      abandoned: [job],
      reworks: ["note"],
      cost: { total: 9, forgiven: 7, unknown: false, tokens: null },
      gate: { job, status: "refused", deaths: 1, errors: 2, config: "hash", hold: gateHold, delay: null },
    });
    expect(task).toMatchObject({
      cleanup_pending: true,
      jobs_to_stop: [{ token: "t", directory: "trains/t" }],
      rework_notes: ["note"],
      cost: { budget_offset_micros: 7 },
      gate: { crash_count: 1, error_count: 2, config_hash: "hash", hold: { is_target_protected: true } },
    });
  });

  test("has its reverify limit separated from the failure", () => {
    const reason = "the task used 2 automatic reverifies and [limits] max_auto_reverify is 1";
    const fields = { cause: "commands", main_sha: null, at: "", limit_reached: false };
    const status = { name: "review.rework_pending", reason, detail: "make failed\n\nthe log", ...fields };
    expect(readModifiedTask({ status }).status).toMatchObject({
      reason: "make failed",
      detail: "the log",
      reverify_limit: { used: 2, max: 1 },
    });
  });

  test("names the invalid field of a damaged record", () => {
    expect(() => readModifiedTask({ attempt: "1" })).toThrow("is damaged: bad attempt");
  });

  test("is marked as format 2 by the first write, which also logs each transition", async () => {
    const store = openFixtureStore(1);
    await store.runTransaction((transaction) => {
      const task = store.records.readTask(PROPOSED);
      transaction.putTask(markTaskReady(task), "confirm");
      transaction.putTask(markTaskReady(task), "unchanged");
      transaction.putTask(markTaskProposed(task), "update_task");
    });
    for (const path of [store.paths.initMarker, store.paths.getRecordPath(PROPOSED)])
      expect(readJson(path).schema_version).toBe(2);
    const updatedAt = store.records.readTask(PROPOSED).updated_at;
    expect(readFileSync(store.paths.eventLog, "utf8").trimEnd().split("\n").map(JSON.parse)).toEqual([
      { at: updatedAt, task: PROPOSED, from: "todo.proposed", to: "todo.ready", cause: "confirm" },
      { at: updatedAt, task: PROPOSED, from: "todo.ready", to: "todo.proposed", cause: "update_task" },
    ]);
  });
});
