import type { Readable } from "node:stream";
import { finished } from "node:stream/promises";
import type * as z from "zod/mini";
import { formatMebibytes, MAX_BYTES } from "../../model/limits.ts";
import { parseJson } from "../../system/files.ts";
import type { AgentDriver } from "./adapter.ts";
import type { Transcript } from "./transcript.ts";

/**
 * Returns an `exchangeMessages` function that writes `prompt` to stdin, and calls `onEvent` for each JSON line on
 * stdout that matches `schema`. Other lines are ignored.
 */
export function createJsonLinesExchange<T>(
  prompt: string,
  transcript: Transcript,
  schema: z.ZodMiniType<T>,
  onEvent: (event: T) => void,
): AgentDriver["exchangeMessages"] {
  return (stdin, stdout) => {
    stdin.end(prompt);
    const onLine = (line: string): void => {
      const { data } = schema.safeParse(parseJson(line.trim()));
      if (data !== undefined) onEvent(data);
    };
    return forEachLine(stdout, onLine, () => {
      // The skipped line may have been the result of any open call.
      transcript.closeAllCalls();
      transcript.emitNotice(`skipped a line of more than ${formatMebibytes(MAX_BYTES.resultLine)}`);
    });
  };
}

/** Calls `onLine` for each non-empty line of `stream`, or `onSkip` if the line exceeds `MAX_BYTES.resultLine`. */
export async function forEachLine(
  stream: Readable,
  onLine: (line: string) => void,
  onSkip?: () => void,
): Promise<void> {
  let parts: Buffer[] = [];
  let lineBytes = 0;
  const appendPart = (part: Buffer): void => {
    lineBytes += part.length;
    if (lineBytes > MAX_BYTES.resultLine) parts = [];
    else parts.push(part);
  };
  const flushLine = (): void => {
    if (lineBytes > MAX_BYTES.resultLine) onSkip?.();
    else if (lineBytes > 0) onLine(Buffer.concat(parts).toString());
    [parts, lineBytes] = [[], 0];
  };
  stream.on("data", (chunk: Buffer) => {
    try {
      let start = 0;
      for (let end = chunk.indexOf("\n"); end >= 0; start = end + 1, end = chunk.indexOf("\n", start)) {
        appendPart(chunk.subarray(start, end));
        flushLine();
      }
      appendPart(chunk.subarray(start));
    } catch (error) {
      stream.destroy(error as Error);
    }
  });
  await finished(stream, { writable: false });
  flushLine();
}
