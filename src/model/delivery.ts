import * as z from "zod/mini";

/** A path that fails a delivery check which the owner can override. */
export const deliveryFindingSchema = z.object({
  check: z.enum(["conflict_markers", "undone_commit"]),
  path: z.string(),
});
export type DeliveryFinding = z.output<typeof deliveryFindingSchema>;
