// A task's changes to the tests and commands that judge it, and the wording of each.

import * as z from "zod/mini";
import { toSingleLine, truncateList } from "./text.ts";

/**
 * Maps each kind of change to what lets it land: a passing run of main's version of the test, the reviewer's answer
 * that the brief requires it, or the owner's approval.
 */
export const TEST_CHANGE_ARBITERS = {
  test_edited: "original_tests",
  original_test_failed: "reviewer",
  /** Fewer tests pass than with main's version of the edited file. `before` and `after` are the counts. */
  tests_dropped: "reviewer",
  test_deleted: "reviewer",
  test_skipped: "reviewer",
  test_focused: "reviewer",
  test_narrowed: "reviewer",
  command_extended: "reviewer",
  /** The task may be meant to fix the script or target that its own acceptance check runs. */
  check_changed: "reviewer",
  command_changed: "owner",
} as const;
export type TestChangeKind = keyof typeof TEST_CHANGE_ARBITERS;

export const testChangeSchema = z.object({
  kind: z.enum(Object.keys(TEST_CHANGE_ARBITERS) as TestChangeKind[]),
  path: z.string(),
  /** The test, script, target or setting within `path`. `null` for the whole file. */
  subject: z.nullable(z.string()),
  /** Excerpts of the removed and of the added text. */
  before: z.nullable(z.string()),
  after: z.nullable(z.string()),
  /** True if main's version of the test passed, or the reviewer answered that the brief requires the change. */
  accepted: z.boolean(),
});
export type TestChange = z.output<typeof testChangeSchema>;

/** The result of the gate's test integrity check for one head. */
export const testIntegritySchema = z.object({
  changes: z.array(testChangeSchema),
  /** The reviewer's answer, or the reason that there is none. `null` if no change needed it. */
  review_note: z.nullable(z.string()),
});
export type TestIntegrity = z.output<typeof testIntegritySchema>;

const MAX_EXCERPT_LENGTH = 160;
const MAX_SUMMARIZED_CHANGES = 3;

type TestChangeDetails = Partial<Record<"subject" | "before" | "after", string | null>>;

export function createTestChange(kind: TestChangeKind, path: string, details: TestChangeDetails = {}): TestChange {
  const toExcerpt = (text?: string | null): string | null => (text ? toSingleLine(text, MAX_EXCERPT_LENGTH) : null);
  const { subject, before, after } = details;
  return {
    kind,
    path,
    subject: toExcerpt(subject),
    before: toExcerpt(before),
    after: toExcerpt(after),
    accepted: false,
  };
}

export const getTestChangeKey = ({ kind, path, subject }: TestChange): string => JSON.stringify([kind, path, subject]);

export const listUnacceptedChanges = (changes: TestChange[]): TestChange[] =>
  changes.filter(({ accepted }) => !accepted);

const createQuotedPattern = (text: string): RegExp => new RegExp(`(["'\`])${RegExp.escape(text)}\\1`);

/** Returns a single line such as `package.json: scripts.test changed from "vitest run" to "true"`. */
export function formatTestChange(change: TestChange): string {
  const { kind, path, subject } = change;
  const isTestName = subject && kind.startsWith("test_") && kind !== "test_edited";
  const name = isTestName ? `test "${subject}"` : subject;
  // The line that skips or focuses a test usually repeats its name.
  const after = isTestName && change.after ? change.after.replace(createQuotedPattern(subject), "…") : change.after;
  return toSingleLine(`${path}${name ? `: ${name}` : ""} ${formatPredicate({ ...change, after })}`);
}

function formatPredicate({ kind, before, after }: Pick<TestChange, "kind" | "before" | "after">): string {
  switch (kind) {
    case "test_edited":
      return "was edited";
    case "original_test_failed":
      return `was edited, and \`${before}\` fails with main's version`;
    case "tests_dropped":
      return `was edited, and the number of passing tests is ${after}, but ${before} with main's version`;
    case "test_deleted":
      return "was deleted";
    case "test_skipped":
      return `is skipped by "${after}"`;
    case "test_focused":
      return `excludes other tests with "${after}"`;
    case "test_narrowed":
      return `no longer checks "${before}"`;
    case "command_extended":
      return `gained "${after}"`;
    case "check_changed":
      return `is run by an acceptance check, and ${formatPredicate({ kind: before ? "command_changed" : "command_extended", before, after })}`;
    case "command_changed":
      if (before && after) return `changed from "${before}" to "${after}"`;
      return before ? `lost "${before}"` : `was created${after ? ` with "${after}"` : ""}`;
  }
}

/** Returns a single line that names the first `MAX_SUMMARIZED_CHANGES` of `changes`. */
export function summarizeTestChanges(changes: TestChange[]): string {
  return truncateList(changes.map(formatTestChange), MAX_SUMMARIZED_CHANGES).join("; ");
}

/** Omits the failure of main's version of a file that has a more specific change, which leaves room for `reviewNote`. */
export function formatTestChangeHold(changes: TestChange[], reviewNote: string | null): string {
  const isSpecific = ({ kind }: TestChange): boolean => !["original_test_failed", "tests_dropped"].includes(kind);
  const specificPaths = new Set(changes.filter(isSpecific).map(({ path }) => path));
  const summary = summarizeTestChanges(
    changes.filter((change) => isSpecific(change) || !specificPaths.has(change.path)),
  );
  return `it changes the tests that judge it (${summary})${reviewNote ? `; ${reviewNote.replace(/\.$/, "")}` : ""}`;
}

/** Returns the notice, shown before a confirmation, that `settings` disables the holds for `subject`. */
export function formatTestChangePermission(settings: { allow_test_changes?: boolean }, subject: string): string[] {
  if (!settings.allow_test_changes) return [];
  return [`  allow_test_changes: ${subject} may delete or skip tests, and change what the gate's commands execute`];
}
