// The record of a task's pull request. Forge polls write what they observe, and the loop's decision acts on it.
import * as z from "zod/mini";
import { gateFailureSchema, objectIdSchema } from "./records.ts";

const stringSchema = z.string();
const namesSchema = z.array(stringSchema);

/** A condition that prevents arc from merging an open pull request. */
const unmetRuleSchema = z.discriminatedUnion("kind", [
  /** The forge does not report the task's `head_sha` as the head yet. */
  z.object({ kind: z.literal("head_outdated") }),
  z.object({ kind: z.literal("checks_pending"), names: namesSchema }),
  z.object({ kind: z.literal("changes_requested"), reviewers: namesSchema }),
  z.object({ kind: z.literal("approvals"), missing_count: z.int() }),
  z.object({ kind: z.literal("draft") }),
  z.object({ kind: z.literal("merge_queue") }),
  /** The pull request's base is `base`, which is not the task's target branch. */
  z.object({ kind: z.literal("base_changed"), base: stringSchema }),
  /** The forge reports a merge, but the target branch does not contain its commit. */
  z.object({ kind: z.literal("merge_missing") }),
]);
export type UnmetRule = z.output<typeof unmetRuleSchema>;

const observationSchema = z.object({
  /** The result of `getObservationKey` for the task at the time of the poll. */
  key: stringSchema,
  /** The time of the first observation with this `key`. */
  since: stringSchema,
  /** The forge's modification time of the pull request. */
  updated_at: stringSchema,
  unmet_rules: z.array(unmetRuleSchema),
  /** The required checks that failed on the head. `detail` is Markdown with the end of the log. */
  failed_checks: z.array(z.object({ id: stringSchema, name: stringSchema, detail: stringSchema })),
  /** The change requests that no worker has received. `text` is Markdown with the inline comments. */
  new_reviews: z.array(z.object({ id: stringSchema, author: stringSchema, text: stringSchema })),
  /** The remote tip of the task's branch, if it differs from the task's `head_sha`. */
  pushed_sha: z.nullable(objectIdSchema),
  conflict: z.nullable(gateFailureSchema),
});
export type PullRequestObservation = z.output<typeof observationSchema>;

/** A failed forge call, which is repeated at `until`. `count` is the number of consecutive failures with `cause`. */
const forgeErrorSchema = z.object({
  cause: z.enum(["unreachable", "unauthorized", "failure", "merge_refused"]),
  message: stringSchema,
  count: z.int(),
  since: stringSchema,
  until: stringSchema,
});
export type PullRequestError = z.output<typeof forgeErrorSchema>;

export const pullRequestRecordSchema = z.object({
  /** `opening` is written before the forge is called, so that a pull request created before a crash is found again. */
  state: z.enum(["opening", "open", "closed", "merged"]),
  number: z.nullable(z.int()),
  url: z.nullable(stringSchema),
  /** The latest head that the forge reported while the pull request was open. */
  head_sha: z.nullable(objectIdSchema),
  /** False until the task reflects the `closed` state. Afterwards, the next approval reopens the pull request. */
  is_closure_handled: z.boolean(),
  observation: z.nullable(observationSchema),
  error: z.nullable(forgeErrorSchema),
  handled_review_ids: namesSchema,
  /** The feedback that was received at `attempt` and `head_sha`, until a later attempt is verified. */
  unanswered_feedback: z.nullable(
    z.object({ attempt: z.int(), head_sha: z.nullable(objectIdSchema), reviewers: namesSchema, checks: namesSchema }),
  ),
  /** The comments to post. `key` is part of a hidden marker, with which a comment is posted at most once. */
  pending_comments: z.array(z.object({ key: stringSchema, text: stringSchema, includes_report: z.boolean() })),
  /**
   * The commit `sha` with which arc replaced the head `previous_sha`, so that it contains `base_sha`. `required_at` is
   * set if the forge refused to merge the outdated head.
   */
  update: z.nullable(
    z.object({
      sha: objectIdSchema,
      previous_sha: objectIdSchema,
      base_sha: objectIdSchema,
      required_at: z.nullable(stringSchema),
    }),
  ),
  /** Set once the target branch contains the forge's merge commit. */
  merge: z.nullable(
    z.object({
      commit: objectIdSchema,
      /** The merged change is the diff from `base_sha` to `head_sha`. */
      base_sha: objectIdSchema,
      head_sha: objectIdSchema,
      touches_arc_code: z.boolean(),
      /** The result of the key commands on the tree of `commit`. */
      test: z.enum(["pending", "passed", "failed"]),
      test_failure: z.nullable(stringSchema),
    }),
  ),
});
export type PullRequestRecord = z.output<typeof pullRequestRecordSchema>;

export const NEW_PULL_REQUEST_RECORD: PullRequestRecord = {
  state: "opening",
  number: null,
  url: null,
  head_sha: null,
  is_closure_handled: false,
  observation: null,
  error: null,
  handled_review_ids: [],
  unanswered_feedback: null,
  pending_comments: [],
  update: null,
  merge: null,
};
