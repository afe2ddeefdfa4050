// Fuzzes the parsers for state records, the process table and fleet messages.
import { spawn } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join, posix } from "node:path";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { MessageAuthenticator, parseRepositoryName } from "../../src/fleet/authentication.ts";
import {
  EMPTY_COMMIT_TRANSFER,
  isMirroredPath,
  jobRequestSchema,
  sequencedMessageSchema,
} from "../../src/fleet/protocol.ts";
import { taskSchema } from "../../src/model/task.ts";
import { readStateRecord } from "../../src/store/records.ts";
import { serializeJson } from "../../src/system/files.ts";
import { isLinux } from "../../src/system/native.ts";
import { readProcessEnvironmentVariable, readProcessInfo } from "../../src/system/process-table.ts";
import { getFixturePath } from "../support/repo.ts";
import { createTempDirectory } from "../support/scratch.ts";
import {
  assertProperty,
  createMutatedJsonArbitrary,
  createMutatedTextArbitrary,
  defineFuzzTests,
  recreateFile,
  tryParse,
} from "./support.ts";

const tasksDirectory = getFixturePath("stores/2/state/tasks");
const TASKS = readdirSync(tasksDirectory).map((name) => ({
  ...readStateRecord(join(tasksDirectory, name), taskSchema),
  id: "TK0001-a",
}));
const path = join(createTempDirectory(), "TK0001-a.json");

function readTask(text) {
  recreateFile(path, text);
  return readStateRecord(path, taskSchema);
}

const assertTaskRoundTrips = (task) => expect(readTask(serializeJson(task))).toEqual(taskSchema.parse(task));

defineFuzzTests("a state record", readTask, {
  samples: TASKS.slice(0, 3).map(serializeJson),
  grammarTokens: ['"schema_version": '],
  assertValid: assertTaskRoundTrips,
});

test("a state record with any field mutated is valid or is reported as damaged", () =>
  assertProperty(
    fc.property(createMutatedJsonArbitrary(TASKS), (value) => {
      const task = tryParse(() => readTask(JSON.stringify(value)));
      if (task) assertTaskRoundTrips(task);
    }),
  ));

test.runIf(isLinux)("readProcessInfo does not depend on the process title", async () => {
  const [title, processInfo] = [process.title, readProcessInfo(process.pid)];
  await assertProperty(
    fc.property(createMutatedTextArbitrary(["a) Z 1 1 (b", ") \n) "], [") "]), (name) => {
      process.title = name;
      expect(readProcessInfo(process.pid)).toEqual(processInfo);
    }),
  );
  expect(readFileSync("/proc/self/comm", "utf8").trim()).not.toBe(title);
  process.title = title;
});

test.runIf(isLinux)("readProcessEnvironmentVariable returns the exact value for any environment", () => {
  const value = createMutatedTextArbitrary(["x MARK=1\nMARK=2"]).map((text) =>
    Buffer.from(text).toString().replaceAll("\0", ""),
  );
  const assertInvariant = (otherValue, expectedValue) => {
    const child = spawn("/bin/cat", {
      env: { A_MARK: otherValue, MARK: expectedValue },
      stdio: ["pipe", "ignore", "ignore"],
    });
    const readVariables = () => [
      readProcessEnvironmentVariable(child.pid, "MARK"),
      readProcessEnvironmentVariable(child.pid, "MAR"),
    ];
    return expect
      .poll(readVariables, { timeout: 40_000, interval: 2 })
      .toEqual([expectedValue, null])
      .finally(() => child.kill());
  };
  return assertProperty(
    fc.asyncProperty(value, value, async (...values) => void (await assertInvariant(...values))),
    10,
  );
});

const authenticator = new MessageAuthenticator("secret", "team/app", "1");
const MESSAGES = [
  { sequence_number: 1, message: { type: "file", path: "logs/a", offset: 0, base64: "YQ==" } },
  {
    sequence_number: 2,
    message: { type: "result", record: "{}", failure: null, stopped: false, commit_transfer: EMPTY_COMMIT_TRANSFER },
  },
];
const SIGNED_MESSAGES = MESSAGES.map((message) => authenticator.signMessage(["up"], message));

defineFuzzTests("a signed message", (text) => authenticator.verifyMessage(["up"], text, sequencedMessageSchema), {
  samples: SIGNED_MESSAGES,
  assertValid: (verifiedMessage, text) =>
    expect(verifiedMessage).toEqual(MESSAGES[SIGNED_MESSAGES.indexOf(text)] ?? null),
});

test("a fleet message or job request with any field mutated verifies as a valid value or null", async () => {
  const jobRequest = { job: { token: "a1" }, commit_transfer: EMPTY_COMMIT_TRANSFER, files: { a: "b" } };
  await assertProperty(
    fc.property(createMutatedJsonArbitrary([...MESSAGES, jobRequest]), (value) => {
      const signAndVerify = (schema, payload) =>
        authenticator.verifyMessage([], authenticator.signMessage([], payload), schema);
      for (const schema of [sequencedMessageSchema, jobRequestSchema]) {
        const verifiedMessage = signAndVerify(schema, value);
        expect(signAndVerify(schema, verifiedMessage)).toEqual(verifiedMessage);
      }
      expect(signAndVerify(jobRequestSchema, value)?.job.token ?? "a").toMatch(/^\w+$/);
    }),
  );
});

defineFuzzTests("a mirrored path", (text) => isMirroredPath("attempt", text), {
  samples: ["logs/a/b.log", "result.jsonl", "logs/../gate.json"],
  grammarTokens: ["../", "/..", "./"],
  assertValid: (isMirrored, text) => expect(!isMirrored || posix.join("/job", text) === `/job/${text}`).toBe(true),
});

defineFuzzTests("a remote's name in a fleet", (url) => parseRepositoryName(url, "/"), {
  samples: ["git@example.invalid:team/app.git", "https://example.invalid/team/app/", "../app"],
  grammarTokens: [".git", "://"],
  assertValid: (name) => expect(name.split("/").length).toBeLessThanOrEqual(2),
  repetitiveInputs: [["https://example.invalid/a", "/", "b"]],
});
