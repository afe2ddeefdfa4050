// Applies the messages from runners, so that the directory of a remote job has the same files as that of a local job.
import { appendFileSync, statSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { writeAtomicWithoutFsync } from "../../system/files.ts";
import { isMirroredPath, type RunnerMessage, sequencedMessageSchema } from "../protocol.ts";
import type { RelayContext, RemoteJob } from "./context.ts";
import { writePlacement } from "./job-files.ts";

/** These two limits bound the memory used by one `XREAD`. */
const MAX_STREAMS_PER_READ = 64;
const MAX_MESSAGES_PER_STREAM = 8;

/** Reads and applies one batch of messages for each job. Returns the jobs that had at least one message. */
export async function receiveRunnerMessages(context: RelayContext, remoteJobs: RemoteJob[]): Promise<Set<RemoteJob>> {
  const { redis, getOutputKey } = context.connection;
  const jobsWithMessages = new Set<RemoteJob>();
  for (let start = 0; start < remoteJobs.length; start += MAX_STREAMS_PER_READ) {
    const jobsByKey = new Map(
      remoteJobs
        .slice(start, start + MAX_STREAMS_PER_READ)
        .map((remoteJob) => [getOutputKey(remoteJob.job.token), remoteJob]),
    );
    const keys = [...jobsByKey.keys()];
    // Applied messages are deleted, so every read starts at id 0.
    const streams = await redis.xread("COUNT", MAX_MESSAGES_PER_STREAM, "STREAMS", ...keys, ...keys.map(() => "0"));
    const deletions = (streams ?? []).map(async ([key, entries]) => {
      const remoteJob = jobsByKey.get(key) as RemoteJob;
      jobsWithMessages.add(remoteJob);
      applyMessages(
        context,
        remoteJob,
        entries.map(([, [, payload]]) => payload),
      );
      await redis.xdel(key, ...entries.map(([id]) => id));
    });
    await Promise.all(deletions);
  }
  return jobsWithMessages;
}

function applyMessages(context: RelayContext, remoteJob: RemoteJob, payloads: unknown[]): void {
  const { job } = remoteJob;
  let { received_message_count: messageCount, runner, result } = remoteJob.record;
  for (const payload of payloads) {
    const verifiedMessage = context.connection.authenticator.verifyMessage(
      ["output", job.token],
      payload,
      sequencedMessageSchema,
    );
    if (verifiedMessage?.sequence_number !== messageCount || result) continue;
    const { message } = verifiedMessage;
    if (message.type === "file") writeFileChunk(remoteJob, message);
    else if (message.type === "wait")
      remoteJob.retryState = message.reason ? { reason: message.reason, retryAt: 0 } : undefined;
    else if (message.type === "result") result = message;
    else {
      runner = message.runner;
      writePlacement(job, runner);
    }
    messageCount++;
  }
  const hasStarted = runner !== remoteJob.record.runner;
  context.updateJobRecord(remoteJob, { received_message_count: messageCount, runner, result });
  if (hasStarted) context.jobRecords.wakeLoop();
}

/** Idempotent. A chunk at offset 0 replaces the file atomically, so that no reader sees a partial record. */
function writeFileChunk({ job }: RemoteJob, { path, offset, base64 }: Extract<RunnerMessage, { type: "file" }>): void {
  if (!isMirroredPath(job.kind, path)) return;
  const [absolutePath, bytes] = [join(job.dir, path), Buffer.from(base64, "base64")];
  const size = statSync(absolutePath, { throwIfNoEntry: false })?.size;
  if (offset === 0 || size === undefined) writeAtomicWithoutFsync(absolutePath, bytes);
  else {
    if (size > offset) truncateSync(absolutePath, offset);
    appendFileSync(absolutePath, bytes);
  }
}
