import { createTestChange, type TestChange } from "../../../model/test-changes.ts";
import { diffLineLists, normalizeFormatting } from "../line-diff.ts";

/** A script, target, variable or setting that determines what a gate command executes. */
export interface GateInput {
  path: string;
  /** The part of the file, such as `scripts.test`. `null` for the whole file. */
  subject: string | null;
  /** The content without comments, in the units that can be added independently. Empty if it is not defined. */
  lines: string[];
  /** The content to quote in a finding, instead of the lines that differ. */
  text?: string;
  /** True if an added line can only run more tests, as in a list of workspaces. */
  allowsAdditions?: boolean;
}

/** Matches a pinned version, as in `tool@1.2.3`, `tool==1.2` or `TOOL_VERSION = 1.2`. */
const PINNED_VERSION_PATTERN = /(\w@|\w==|VERSION ?[:?]?= ?)v?\d+(\.\d+)+/g;

/** Returns `null` if `base` and `head` differ only in formatting or in pinned versions. */
export function compareGateInput(base: GateInput, head: GateInput): TestChange | null {
  const normalizeLine = (line: string): string => line.replace(PINNED_VERSION_PATTERN, "$1").replace(/,$/, "");
  const [baseLines, headLines] = [base.lines.map(normalizeLine), head.lines.map(normalizeLine)];
  const isCode = /\.([cm]?[jt]s|json|gradle|kts)$/.test(head.path) && base.text === undefined;
  if (isCode && normalizeFormatting(base.lines.join("")) === normalizeFormatting(head.lines.join(""))) return null;
  const { removed, added } = diffLineLists(baseLines, headLines);
  const { path, subject } = head;
  if (removed.length === 0) {
    const isAllowed = added.length === 0 || head.allowsAdditions;
    return isAllowed ? null : createTestChange("command_extended", path, { subject, after: added.join("; ") });
  }
  const [oldText, newText] = [base.text ?? removed.join("; "), head.text ?? added.join("; ")];
  return createTestChange("command_changed", path, { subject, before: oldText, after: newText });
}
