import * as z from "zod/mini";
import { abbreviateSha, escapeControlCharacters } from "../model/text.ts";
import { getTaskDiff } from "../queries/diff.ts";
import { getPlanListing, type PlanView } from "../queries/list.ts";
import { formatLogHeading, streamLogs } from "../queries/logs.ts";
import { getItemDetail } from "../queries/show.ts";
import { findLoopProcess } from "../store/loop-lock.ts";
import type { Project } from "../store/project.ts";
import { summarizeTaskView, waitForTaskChange } from "./task-changes.ts";
import { MAX_RESPONSE_LENGTH, type ToolRegistrar, withDescription } from "./tool-registration.ts";
import { taskReferenceSchema } from "./write-tools.ts";

const PAGE_SIZE = 100;
const MAX_LOG_ROW_LENGTH = 4000;
const MAX_DIFF_OFFSET = 64 * 1024 * 1024;
/** Less than 60 seconds, the default request timeout of MCP clients. */
const DEFAULT_WAIT_TIMEOUT_SECS = 50;

const itemReferenceSchema = withDescription(z.string(), "A plan or a task, such as pl1 or tk1");
const createOffsetSchema = (maxOffset = Number.MAX_SAFE_INTEGER) =>
  z.optional(
    withDescription(
      z.int().check(z.gte(0), z.lte(maxOffset)),
      "The offset of the next page, from the previous response",
    ),
  );

export function registerReadTools(registerTool: ToolRegistrar, shutdownSignal: AbortSignal): void {
  registerTool(
    "list",
    {
      description: `Lists open and recently finished tasks by plan, ${PAGE_SIZE} at a time, with what each waits for.`,
      readOnly: true,
      input: {
        plan: z.optional(withDescription(z.string(), "Every task of this plan")),
        all: z.optional(withDescription(z.boolean(), "Finished and cancelled work too")),
        offset: createOffsetSchema(),
      },
    },
    (project, { offset = 0, ...options }) => {
      const { plans, damaged } = getPlanListing(project, options);
      return { loop_running: findLoopProcess(project.store.paths) !== null, ...paginatePlans(plans, offset), damaged };
    },
  );
  registerTool(
    "show",
    {
      description: "A task with its brief, attempts, verdicts and its worker's report; or a plan with its request.",
      readOnly: true,
      input: { id: itemReferenceSchema },
    },
    async (project, { id }) => {
      const itemDetail = await getItemDetail(project, id);
      if (!("tasks" in itemDetail)) return itemDetail;
      const { plans, next_offset } = paginatePlans([itemDetail], 0);
      return { ...plans[0], next_offset };
    },
  );
  registerTool(
    "diff",
    {
      description: "A task's own change as a unified diff, uncommitted edits included, a page at a time.",
      readOnly: true,
      input: { task: taskReferenceSchema, offset: createOffsetSchema(MAX_DIFF_OFFSET) },
    },
    (project, { task, offset = 0 }) => readDiffPage(project, task, offset),
  );
  registerTool(
    "logs",
    {
      description: "The end of a task's conversation and of its test logs; for a plan, of the loop's lines about it.",
      readOnly: true,
      input: { id: itemReferenceSchema, attempt: z.optional(withDescription(z.int(), "An earlier attempt")) },
    },
    (project, { id, attempt }, signal) => readLogTails(project, id, attempt, signal),
  );
  registerTool(
    "wait",
    {
      description:
        "Waits until a task changes state, and returns the tasks that changed. Pass the previous response's cursor, so that no change between two calls is missed.",
      readOnly: true,
      input: {
        id: z.optional(withDescription(z.string(), "Only this plan or task")),
        cursor: z.optional(z.string()),
        timeout_secs: z.optional(
          withDescription(z.number().check(z.gte(0), z.lte(3600)), `By default ${DEFAULT_WAIT_TIMEOUT_SECS}`),
        ),
      },
    },
    (project, { timeout_secs = DEFAULT_WAIT_TIMEOUT_SECS, ...options }, signal) =>
      waitForTaskChange(project, options, timeout_secs, [signal, shutdownSignal]),
  );
}

/** Returns `PAGE_SIZE` task rows of `plans`, starting at `offset`. A plan with no listed task counts as one row. */
function paginatePlans(plans: PlanView[], offset: number): { plans: object[]; next_offset: number | null } {
  let rowCount = 0;
  const pagePlans = plans.flatMap((plan) => {
    const startIndex = rowCount;
    rowCount += Math.max(1, plan.tasks.length);
    if (rowCount <= offset || startIndex >= offset + PAGE_SIZE) return [];
    return [
      {
        ...plan,
        tasks: plan.tasks
          .slice(Math.max(0, offset - startIndex), offset + PAGE_SIZE - startIndex)
          .map(summarizeTaskView),
      },
    ];
  });
  return { plans: pagePlans, next_offset: rowCount > offset + PAGE_SIZE ? offset + PAGE_SIZE : null };
}

async function readDiffPage(project: Project, taskId: string, offset: number): Promise<string> {
  const end = offset + MAX_RESPONSE_LENGTH;
  // One UTF-16 code unit takes at most three bytes in UTF-8.
  const taskDiff = await getTaskDiff(project, taskId, { maxBytes: 3 * end + 4 });
  const chunk = taskDiff.diff.slice(offset, end);
  const hasMore = taskDiff.cut || taskDiff.diff.length > end;
  const page = hasMore ? chunk.slice(0, chunk.lastIndexOf("\n") + 1 || chunk.length) : chunk;
  const range = `${taskDiff.task}: ${abbreviateSha(taskDiff.base_sha)}..${abbreviateSha(taskDiff.head_sha)}`;
  const heading = `${range}${taskDiff.uncommitted ? ", and edits that are not committed" : ""}`;
  return `${heading}\n${escapeControlCharacters(page) || "no change"}${hasMore ? `\n[for more, use offset ${offset + page.length}]` : ""}`;
}

/** Returns the tail of each log file of `id`. All files get the same maximum length, so a long test log cannot displace the conversation. */
async function readLogTails(
  project: Project,
  id: string,
  attemptNumber: number | undefined,
  signal: AbortSignal,
): Promise<string> {
  const tailsBySource = new Map<string, string>();
  for await (const chunk of streamLogs(project, id, { attempt: attemptNumber })) {
    const source = formatLogHeading(chunk);
    signal.throwIfAborted();
    const lines = chunk.rows.map(
      ({ kind, text }) => `${kind === "raw" ? "" : `[${kind}] `}${text.slice(0, MAX_LOG_ROW_LENGTH)}\n`,
    );
    tailsBySource.set(source, `${tailsBySource.get(source) ?? ""}${lines.join("")}`.slice(-MAX_RESPONSE_LENGTH - 1));
  }
  const maxTailLength = Math.floor(MAX_RESPONSE_LENGTH / tailsBySource.size);
  const sections = [...tailsBySource].map(
    ([source, text]) =>
      `==> ${source}${text.length > maxTailLength ? " (its end)" : ""} <==\n${text.slice(-maxTailLength)}`,
  );
  return sections.join("\n") || "nothing is logged yet";
}
