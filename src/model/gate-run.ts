import * as z from "zod/mini";
import { jobRefSchema, objectIdSchema } from "./record-fields.ts";
import { retryDelaySchema } from "./retry-delay.ts";

/** The loop's record of the task's latest gate. */
export const gateRunSchema = z.object({
  job: jobRefSchema,
  status: z.enum(["started", "done", "refused", "error", "no_record", "died", "interrupted"]),
  /** The numbers of consecutive crashes and errors with the same inputs. */
  crash_count: z.int(),
  error_count: z.int(),
  /** The boot id at the latest crash, or exit without a record. A system shutdown may have caused it. */
  crash_boot_id: z.optional(z.string()),
  /** Set after a larger train with this task crashed or failed repeatedly: the maximum size of its next trains. */
  max_train_size: z.optional(z.int()),
  /** The cause of the latest error. An error with a different cause resets `error_count`. */
  cause: z.optional(retryDelaySchema.shape.cause),
  /** The part of the plan's budget that a verification reserves for its review, in millionths of a dollar. */
  budget_share_micros: z.optional(z.number()),
  /** The hash of the config that the gate ran with. */
  config_hash: z.string(),
  /** Set while no gate may start until an input changes. */
  hold: z.nullable(
    z.object({
      reason: z.string(),
      at: z.string(),
      branch_moved: z.boolean(),
      main_sha: z.nullable(objectIdSchema),
      /** True if the remote refused the push because the target branch is protected. */
      is_target_protected: z._default(z.boolean(), false),
      /** True if the train lost too many races with other pushes. A further push then does not release the hold. */
      is_target_busy: z.optional(z.boolean()),
    }),
  ),
  delay: z.nullable(retryDelaySchema),
});
export type GateRun = z.output<typeof gateRunSchema>;
