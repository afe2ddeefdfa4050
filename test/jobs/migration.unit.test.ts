// The fixtures were written by arc 0.1.0 while a fleet runner ran two attempts of one task.
import { cpSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { RemoteJobRecordStore } from "../../src/fleet/relay/job-records.ts";
import { readJobFile, readJobFileAt, serializeJob } from "../../src/jobs/job-directory.ts";
import { StorePaths } from "../../src/store/paths.ts";
import { getFixturePath, writeFiles } from "../support/repo.ts";
import { createTempDirectory } from "../support/scratch.ts";

const getFormat1Path = (name) => getFixturePath(`jobs/1/${name}.json`);
const readFormat1Fixture = (name) => JSON.parse(readFileSync(getFormat1Path(name), "utf8"));

function readJobFromText(text) {
  const dir = createTempDirectory();
  writeFiles(dir, { "jobs/a.json": text });
  return readJobFile({ dir, token: "a" });
}

describe("job files", () => {
  test.each(["attempt", "runner-attempt"])("converts the format 1 file %s without rewriting it", (name) => {
    const originalText = readFileSync(getFormat1Path(name), "utf8");
    const { schema_version, site, standing, release, carried_edits, ...unchangedFields } = JSON.parse(originalText);
    expect(schema_version).toBe(1);
    expect(readJobFileAt(getFormat1Path(name))).toEqual({
      ...unchangedFields,
      host_paths: site,
      worker_instructions: standing,
      release_worktree: release,
      uncommitted_edits_sha: carried_edits,
    });
    expect(readFileSync(getFormat1Path(name), "utf8")).toBe(originalText);
  });

  test("writes format 2, and reads it back", () => {
    const job = readJobFileAt(getFormat1Path("runner-attempt"));
    expect(JSON.parse(serializeJob(job)).schema_version).toBe(2);
    expect(readJobFromText(serializeJob(job))).toEqual(job);
  });

  test.each(["", '{"schema_version":2,"tok', "null", '{"schema_version":3}'])("returns null for %j", (text) => {
    expect(readJobFromText(text)).toBeNull();
  });
});

describe("remote job records", () => {
  const { token, dir, given: sentTip } = readFormat1Fixture("fleet-open");

  function createStoreWithRecord(directoryName) {
    const root = createTempDirectory();
    cpSync(getFormat1Path(`fleet-${directoryName}`), join(root, "fleet", directoryName, token));
    return { root, jobRecords: new RemoteJobRecordStore(new StorePaths(root)) };
  }

  test("reads an active format 1 record before and after its migration", () => {
    const { root, jobRecords } = createStoreWithRecord("open");
    const expectedRecord = {
      token,
      dir,
      sent: true,
      runner: "one",
      received_message_count: 6,
      sent_tip_sha: sentTip,
      result: null,
      commits_imported: false,
    };
    const readState = () => [
      jobRecords.listTokens("active"),
      jobRecords.isActive(token),
      jobRecords.read("active", token),
    ];
    expect(readState()).toEqual([[token], true, expectedRecord]);
    jobRecords.migrateRecords("active");
    expect(readState()).toEqual([[token], true, expectedRecord]);
    expect(readdirSync(join(root, "fleet/open"))).toEqual([]);
  });

  test("converts the result message of a closed format 1 record", () => {
    const { jobRecords } = createStoreWithRecord("over");
    const { commit, tip, saves: savedRefs } = readFormat1Fixture("fleet-over").end.parcel;
    jobRecords.migrateRecords("closed");
    expect(jobRecords.read("closed", token)).toMatchObject({
      commits_imported: true,
      result: { type: "result", commit_transfer: { commit, tip, saved_refs: savedRefs } },
    });
  });
});
