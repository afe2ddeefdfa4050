// Finds the `BLOCKED:` line in an agent's final message. A missed marker would land unfinished work, whereas a false
// match only waits for the owner, so the Markdown variants that models write are all accepted.

const FENCE_PATTERN = /^\s{0,8}(```|~~~)/;
/** Heading, quote, list and emphasis syntax, emoji, and a label such as `Status:`. */
const LINE_PREFIX = String.raw`^[^\p{L}"'“‘]{0,24}(?:(?:[Ss]tatus|STATUS|[Rr]esult|[Oo]utcome)[*_]{0,3}:[^\p{L}]{0,12})?`;
const SEPARATOR = String.raw`[*_\]]{0,3}(?: ?[:：]| ?[—–]| --? |[.!]?\s{0,8}$)`;
/** The upper-case marker counts on any line, at its start or after the end of a sentence. */
const MARKER_PATTERN = new RegExp(
  String.raw`${LINE_PREFIX}BLOCKED(?: \([^()]{1,80}\))?${SEPARATOR}|[.!?;—] [*_\x60]{0,3}BLOCKED[*_]{0,3}:`,
  "u",
);
/** `Blocked:` is also ordinary prose, so it counts only as the first line of the last paragraph, or as the last line. */
const MIXED_CASE_PATTERN = new RegExp(String.raw`^[\s#>*_]{0,12}[Bb]locked${SEPARATOR}`, "u");
/** A status field that reports no obstacle, or the placeholder of the instruction. */
const NO_REASON_PATTERN =
  /^(?:(?:none|no|nothing|n\/a|not blocked|false|0)(?:\.?$|\s?[—–(]| - )|<question or reason>)/i;

/** Returns the text from the first `BLOCKED:` marker to the end of `finalMessage`, or `null` if it has no marker. */
export function findBlockedReason(finalMessage: string): string | null {
  const lines = finalMessage.trim().split(/\r?\n/);
  // A model may copy the marker into a final code block. An earlier code block is quoted program output.
  if (FENCE_PATTERN.test(lines.at(-1) ?? "")) {
    lines.pop();
    const openingIndex = lines.findLastIndex((line) => FENCE_PATTERN.test(line));
    if (openingIndex >= 0 && MARKER_PATTERN.test(lines[openingIndex + 1] ?? "")) lines.splice(openingIndex, 1);
    else lines.push("```");
  }
  const lastParagraphIndex = lines.findLastIndex((line) => !line.trim()) + 1;
  const lastFenceIndex = lines.findLastIndex((line) => FENCE_PATTERN.test(line));
  let isInCodeBlock = false;
  for (const [index, line] of lines.entries()) {
    if (FENCE_PATTERN.test(line)) isInCodeBlock = !isInCodeBlock && index < lastFenceIndex;
    const allowsMixedCase = index === lastParagraphIndex || index === lines.length - 1;
    const match = !isInCodeBlock && (MARKER_PATTERN.exec(line) ?? (allowsMixedCase && MIXED_CASE_PATTERN.exec(line)));
    if (!match) continue;
    const lineText = removeClosingEmphasis(match[0], line.slice(match.index + match[0].length));
    if (NO_REASON_PATTERN.test(lineText || lines[index + 1]?.trim() || lines[index + 2]?.trim() || "")) continue;
    return [lineText, ...lines.slice(index + 1)].join("\n").trim() || finalMessage.trim();
  }
  return null;
}

/** Removes from either end of `text` the delimiter of the emphasis or code span that `marker` opened. */
function removeClosingEmphasis(marker: string, text: string): string {
  const delimiter = /([*_`]{1,3})blocked(?![*_])/i.exec(marker)?.[1];
  const trimmedText = text.trim();
  if (!delimiter) return trimmedText;
  if (text.startsWith(delimiter)) return text.slice(delimiter.length).trim();
  return trimmedText.endsWith(delimiter) ? trimmedText.slice(0, -delimiter.length) : trimmedText;
}
