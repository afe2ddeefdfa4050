import { getErrorMessage } from "../../model/errors.ts";
import { formatCount } from "../../model/text.ts";
import type { GcContext } from "./context.ts";

/** Fewer loose objects are not worth another pack, which git has to search for each lookup. */
const MIN_PACKED_OBJECT_COUNT = 256;

/** Packs the loose objects, which accumulate because arc's git calls disable automatic maintenance. Deletes no object. */
export async function packLooseObjects(context: GcContext): Promise<void> {
  const objectIds = context.git.history.listLooseObjects();
  if (objectIds.length < MIN_PACKED_OBJECT_COUNT) return;
  const name = formatCount(objectIds.length, "loose object");
  try {
    if (!context.dryRun) await context.git.history.packLooseObjects(objectIds);
    context.reportItem("packed", "objects", name);
  } catch (error) {
    context.reportItem("kept", "objects", name, getErrorMessage(error));
  }
}
