// Converts format 1 remote job records. Each format has its own directories, because a format 1 relay may still be
// running after an upgrade, and it deletes every record that it cannot parse.
import { renameFields } from "../../model/record-fields.ts";

export const FORMAT_1_DIRECTORIES = { active: "open", closed: "over" } as const;

const RECORD_FIELD_NAMES = new Map([
  ["received", "received_message_count"],
  ["given", "sent_tip_sha"],
  ["unpacked", "commits_imported"],
]);
const TRANSFER_FIELD_NAMES = new Map([["saves", "saved_refs"]]);

/** Returns the parsed `content` of a format 1 record with the current field names. The caller validates it. */
export function migrateRemoteJobRecord(content: unknown): unknown {
  if (!content) return null;
  const { end: result, ...fields } = content as { end?: { parcel?: object } | null };
  return {
    ...renameFields(fields, RECORD_FIELD_NAMES),
    result: result && {
      ...result,
      type: "result",
      commit_transfer: renameFields(result.parcel ?? {}, TRANSFER_FIELD_NAMES),
    },
  };
}
