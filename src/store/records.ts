import type * as z from "zod/mini";
import { ArcError } from "../model/errors.ts";
import { ID_PATTERN } from "../model/ids.ts";
import { listDirectory, parseJson, tryReadFile, validateRecord } from "../system/files.ts";
import { addMigration } from "./migration.ts";

/** Reads and validates the record at `path`, whose file name must be its id. Returns `null` if there is no file. */
export function readStateRecord<T extends { id: string }>(path: string, schema: z.ZodMiniType<T>): T | null {
  const text = tryReadFile(path);
  if (text === null) return null;
  const value = parseJson(text);
  const record = validateRecord(value, addMigration(schema, value, path), path);
  if (!path.endsWith(`/${record.id}.json`)) {
    throw new ArcError(
      "io",
      `${path} is damaged: its id is ${record.id}, which does not match the file name`,
      "restore the file from a backup, or move it away",
    );
  }
  return record;
}

/**
 * Returns the ids of the files in `directory` that have `extension`. Temporary files and editor backups are skipped.
 */
export function listIds(directory: string, extension: ".json" | ".md", prefix = ""): string[] {
  return listDirectory(directory)
    .filter((name) => name.startsWith(prefix) && name.endsWith(extension))
    .map((name) => name.slice(0, -extension.length))
    .filter((id) => ID_PATTERN.test(id));
}
