import { lstatSync, readdirSync, readSync, type Stats } from "node:fs";
import { join, relative } from "node:path";
import type { Job } from "../../model/jobs.ts";
import { ignoreNotFound, withOpenFile } from "../../system/files.ts";
import { isMirroredPath } from "../protocol.ts";
import type { JobLease } from "./job-lease.ts";

const CHUNK_BYTES = 96 * 1024;
/** The limit per file and call, so that one large file delays neither the other files nor a stop request. */
const MAX_CHUNKS_PER_CALL = 32;

/**
 * Sends new content of the job's files in chunks. Files that exist at construction came from the owner and are skipped.
 */
export class JobFileMirror {
  private readonly files = new Map<string, { identity: string; sentBytes: number }>();

  constructor(
    private readonly job: Job,
    private readonly lease: Pick<JobLease, "sendMessage" | "hasBufferCapacity">,
  ) {
    for (const [path, stat] of this.listMirroredFiles())
      this.files.set(path, { identity: formatFileIdentity(stat), sentBytes: stat.size });
  }

  /** Returns `true` if all current content has been sent. */
  async sendPendingChunks(): Promise<boolean> {
    let isComplete = true;
    for (const [path, stat] of this.listMirroredFiles()) isComplete = (await this.sendFile(path, stat)) && isComplete;
    return isComplete;
  }

  private async sendFile(path: string, stat: Stats): Promise<boolean> {
    const identity = formatFileIdentity(stat);
    const previousEntry = this.files.get(path);
    if (previousEntry?.identity === identity && previousEntry.sentBytes === stat.size) return true;
    // If the file was truncated to the output limit, the lower offset truncates the owner's copy too.
    let offset = previousEntry?.identity === identity ? Math.min(previousEntry.sentBytes, stat.size) : 0;
    for (let chunkCount = 0; chunkCount < MAX_CHUNKS_PER_CALL && (await this.lease.hasBufferCapacity()); chunkCount++) {
      const buffer = Buffer.allocUnsafe(Math.min(CHUNK_BYTES, stat.size - offset));
      const readChunk = (fd: number): number => readSync(fd, buffer, 0, buffer.length, offset);
      const length = ignoreNotFound(() => withOpenFile(join(this.job.dir, path), "r", readChunk)) ?? 0;
      await this.lease.sendMessage({ type: "file", path, offset, base64: buffer.toString("base64", 0, length) });
      offset += length;
      this.files.set(path, { identity, sentBytes: offset });
      if (offset === stat.size || length === 0) break;
    }
    return this.files.get(path)?.identity === identity && this.files.get(path)?.sentBytes === stat.size;
  }

  private listMirroredFiles(): [string, Stats][] {
    const { dir, kind } = this.job;
    const entries = ignoreNotFound(() => readdirSync(dir, { recursive: true, withFileTypes: true })) ?? [];
    return entries.flatMap(({ parentPath, name }): [string, Stats][] => {
      const path = relative(dir, join(parentPath, name));
      const stat = isMirroredPath(kind, path) ? lstatSync(join(dir, path), { throwIfNoEntry: false }) : null;
      return stat?.isFile() ? [[path, stat]] : [];
    });
  }
}

/** Includes the creation time, because a new file may reuse the inode of the file that it replaces. */
const formatFileIdentity = ({ ino, birthtimeMs }: Stats): string => `${ino}:${birthtimeMs}`;
