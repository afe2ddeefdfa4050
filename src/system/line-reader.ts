import { fstatSync, readSync } from "node:fs";
import { ignoreNotFound, withOpenFile } from "./files.ts";

const CHUNK_BYTES = 256 * 1024;
const NEWLINE = 10;

/** Reads a growing file line by line in constant memory. A line longer than `CHUNK_BYTES` is truncated. */
export class LineReader {
  private isSkippingLongLine = false;

  constructor(
    readonly path: string,
    private offset = 0,
  ) {}

  /**
   * Returns the next complete lines, or an empty array. If `includePartialLine` is true, also returns an unterminated
   * last line.
   */
  readLines(includePartialLine = false): string[] {
    for (;;) {
      const chunk = ignoreNotFound(() => withOpenFile(this.path, "r", (fd) => this.readChunk(fd)));
      if (!chunk?.length) return [];
      const completeLength = chunk.lastIndexOf(NEWLINE) + 1;
      if (completeLength === 0 && chunk.length < CHUNK_BYTES && !includePartialLine) return [];
      const lines = chunk
        .toString("utf8", 0, completeLength ? completeLength - 1 : chunk.length)
        .split("\n")
        .slice(Number(this.isSkippingLongLine));
      this.offset += completeLength || chunk.length;
      this.isSkippingLongLine = completeLength === 0;
      if (lines.length > 0) return lines;
    }
  }

  private readChunk(fd: number): Buffer {
    const buffer = Buffer.allocUnsafe(Math.max(0, Math.min(CHUNK_BYTES, fstatSync(fd).size - this.offset)));
    return buffer.subarray(0, readSync(fd, buffer, 0, buffer.length, this.offset));
  }
}
