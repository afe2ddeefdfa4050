import { existsSync } from "node:fs";
import { basename } from "node:path";
import type * as z from "zod/mini";
import { ArcError } from "../model/errors.ts";
import { formatId, getItemKind, ID_PATTERN, type ItemKind, parseIdReference } from "../model/ids.ts";
import { type Plan, planSchema } from "../model/plan.ts";
import { type Task, taskSchema } from "../model/task.ts";
import { findClosestMatch, toSingleLine } from "../model/text.ts";
import { type Train, trainSchema } from "../model/train.ts";
import { listDirectory, tryReadRecord } from "../system/files.ts";
import { extractDocumentBody, readDocument } from "./documents.ts";
import type { StorePaths } from "./paths.ts";
import { listIds, readStateRecord } from "./records.ts";

/** Reads individual records, archived or not, from disk without caching. */
export class RecordReader {
  constructor(private readonly paths: StorePaths) {}

  readTask(id: string): Task {
    return this.readRecordById(id, taskSchema);
  }

  readPlan(id: string): Plan {
    return this.readRecordById(id, planSchema);
  }

  /** Reads the task that `reference` names, in any form that `resolveId` accepts. */
  resolveTask(reference: string): Task {
    return this.readTask(this.resolveId(reference, "task"));
  }

  resolvePlan(reference: string): Plan {
    return this.readPlan(this.resolveId(reference, "plan"));
  }

  /** Returns `null` if the record is missing or damaged, in which case the loop rebuilds it from the members. */
  findTrain(id: string): Train | null {
    return tryReadRecord(this.paths.getTrainPath(id), trainSchema);
  }

  listTrains(): Train[] {
    return listDirectory(this.paths.trainsDirectory)
      .filter((name) => name.endsWith(".json"))
      .flatMap((name) => this.findTrain(basename(name, ".json")) ?? []);
  }

  /** Returns the current body of the `.md` file of `id`: a task's brief or a plan's request. */
  readBody(id: string): string {
    return extractDocumentBody(readDocument(this.paths.getDocumentPath(id)) ?? "");
  }

  /** Returns the full id for `text`, which may have the form `TK0001-slug`, `TK0001` or `tk1`. */
  resolveId(text: string, kind?: ItemKind): string {
    const { paths } = this;
    const reference = parseIdReference(text);
    if (reference && kind && reference.kind !== kind) {
      throw new ArcError(
        "usage",
        `${toSingleLine(text)} names a ${reference.kind}, and a ${kind} is needed here`,
        "radian arc list",
      );
    }
    if (
      ID_PATTERN.test(text) &&
      (existsSync(paths.getRecordPath(text)) || existsSync(paths.getArchivedRecordPath(text)))
    )
      return text;
    const listRecordDirectories = (itemKind: ItemKind): string[] => [
      paths.getRecordDirectory(itemKind),
      paths.getArchiveDirectory(itemKind),
    ];
    if (!reference) {
      const ids = (
        kind ? listRecordDirectories(kind) : [...listRecordDirectories("plan"), ...listRecordDirectories("task")]
      ).flatMap((directory) => listIds(directory, ".json"));
      const slug = text.trim().toLowerCase();
      throw createUnknownIdError(
        text,
        kind,
        ids.find((id) => slug && id.endsWith(`-${slug}`)) ?? findClosestMatch(text, ids, 4),
      );
    }
    const prefix = formatId(reference.kind, reference.number, "");
    for (const directory of listRecordDirectories(reference.kind)) {
      const [matchingId] = listIds(directory, ".json", prefix);
      if (matchingId && (reference.slug === null || matchingId === prefix + reference.slug)) return matchingId;
      if (matchingId) throw createUnknownIdError(text, kind, matchingId);
    }
    throw createUnknownIdError(text, kind, null);
  }

  private readRecordById<T extends Plan | Task>(id: string, schema: z.ZodMiniType<T>): T {
    const record =
      readStateRecord(this.paths.getRecordPath(id), schema) ??
      readStateRecord(this.paths.getArchivedRecordPath(id), schema);
    if (!record) throw createUnknownIdError(id, getItemKind(id), null);
    return record;
  }
}

function createUnknownIdError(text: string, kind: ItemKind | undefined, suggestedId: string | null): ArcError {
  return new ArcError(
    "usage",
    `there is no ${kind ?? "plan or task"} ${toSingleLine(text, 80) || "with an empty id"}`,
    suggestedId ? `did you mean ${suggestedId}?` : "radian arc list --all",
  );
}
