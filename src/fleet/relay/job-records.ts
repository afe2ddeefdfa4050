// The owner's record of each remote job. The launcher creates a record, and only the relay changes it afterwards.
import { existsSync, mkdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import * as z from "zod/mini";
import type { StorePaths } from "../../store/paths.ts";
import { listDirectory, readJson, tryReadRecord, writeAtomic, writeAtomicWithoutFsync } from "../../system/files.ts";
import { jobResultMessageSchema } from "../protocol.ts";
import { FORMAT_1_DIRECTORIES, migrateRemoteJobRecord } from "./record-migration.ts";

const remoteJobRecordSchema = z.object({
  token: z.string(),
  dir: z.string(),
  /** Set just before the job is enqueued, so that it is never enqueued twice. */
  sent: z.boolean(),
  runner: z.nullable(z.string()),
  /** The number of runner messages that have been applied, which is also the next expected sequence number. */
  received_message_count: z.int(),
  /** The tip of the local task branch that was sent with the request. */
  sent_tip_sha: z.nullable(z.string()),
  result: z.nullable(jobResultMessageSchema),
  /** Whether the owner's clone has the commits of `result`. */
  commits_imported: z.boolean(),
});
export type RemoteJobRecord = z.output<typeof remoteJobRecordSchema>;

/** A job is alive while its record is `active`. A `closed` job may still have Redis keys or transfer branches. */
export type RecordState = "active" | "closed";

export class RemoteJobRecordStore {
  /** The relay's lock file, which contains its pid; its stderr; and its status messages for the loop's summary. */
  readonly relayFiles: Record<"lock" | "log" | "status", string>;
  private readonly directory: string;

  constructor(private readonly paths: StorePaths) {
    this.directory = join(paths.root, "fleet");
    const getPath = (name: string): string => join(this.directory, name);
    this.relayFiles = { lock: getPath("relay.lock"), log: getPath("relay.log"), status: getPath("notes.txt") };
  }

  // Readers check format 1 first, because `migrateRecords` writes the new file before it removes the old one.
  listTokens(state: RecordState): string[] {
    return [...new Set([FORMAT_1_DIRECTORIES[state], state].flatMap((name) => this.listFileNames(name)))];
  }

  hasActiveJobs(): boolean {
    return this.listTokens("active").length > 0;
  }

  isActive(token: string): boolean {
    return [FORMAT_1_DIRECTORIES.active, "active"].some((name) => existsSync(join(this.directory, name, token)));
  }

  /** Returns `null` if the record is missing or corrupt. */
  read(state: RecordState, token: string): RemoteJobRecord | null {
    return (
      remoteJobRecordSchema.safeParse(migrateRemoteJobRecord(readJson(this.getFormat1Path(state, token)))).data ??
      tryReadRecord(this.getRecordPath(state, token), remoteJobRecordSchema)
    );
  }

  /** Flushes only a record with a result, which Redis then deletes. Losing any other record only restarts its job. */
  write(record: RemoteJobRecord): void {
    const writeFile = record.result ? writeAtomic : writeAtomicWithoutFsync;
    writeFile(this.getRecordPath("active", record.token), JSON.stringify(record));
  }

  remove(state: RecordState, token: string): void {
    rmSync(this.getRecordPath(state, token), { force: true });
  }

  close({ token }: RemoteJobRecord): void {
    mkdirSync(join(this.directory, "closed"), { recursive: true });
    renameSync(this.getRecordPath("active", token), this.getRecordPath("closed", token));
    this.wakeLoop();
  }

  /** Converts the format 1 records in `state`, and deletes corrupt ones. The caller must hold the relay lock. */
  migrateRecords(state: RecordState): void {
    for (const token of this.listFileNames(FORMAT_1_DIRECTORIES[state])) {
      const record = this.read(state, token);
      if (record) writeAtomic(this.getRecordPath(state, token), JSON.stringify(record));
      rmSync(this.getFormat1Path(state, token), { force: true });
    }
  }

  wakeLoop(): void {
    writeFileSync(this.paths.wakeFile, "fleet");
  }

  private listFileNames(subdirectory: string): string[] {
    return listDirectory(join(this.directory, subdirectory)).filter((name) => !name.startsWith("."));
  }

  private getRecordPath(state: RecordState, token: string): string {
    return join(this.directory, state, token);
  }

  private getFormat1Path(state: RecordState, token: string): string {
    return join(this.directory, FORMAT_1_DIRECTORIES[state], token);
  }
}
