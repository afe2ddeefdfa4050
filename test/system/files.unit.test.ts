import { expect, test } from "vitest";
import * as z from "zod/mini";
import { validateRecord } from "../../src/system/files.ts";

const recordSchema = z.object({ name: z.string(), schema_version: z.literal([2, 3]) });

test.each([
  [{ schema_version: 4 }, "a.json was written by a newer version of arc"],
  [{ schema_version: 3 }, "a.json is damaged: bad name"],
  [{ schema_version: 1, name: "a" }, "a.json is damaged: bad schema_version"],
  [{ schema_version: "4", name: "a" }, "a.json is damaged: bad schema_version"],
  [null, "a.json is damaged: bad shape"],
  [undefined, "a.json is damaged: it is not valid JSON"],
])("validateRecord rejects %j with %s", (value, message) => {
  expect(() => validateRecord(value, recordSchema, "a.json")).toThrow(message);
});
