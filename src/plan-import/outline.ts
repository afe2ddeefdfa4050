// The intermediate representation that every import format is parsed into.
import { ArcError } from "../model/errors.ts";
import type { IssueLink } from "../model/issue.ts";
import type { PlanSettings } from "../model/plan.ts";
import type { TaskSettings } from "../model/task-settings.ts";

export const MAX_IMPORT_TASKS = 100_000;

/** Selects the blocks of a Markdown file that become tasks. `headings` is the highest level below the title. */
export type TaskMarker = "headings" | "list" | "h2" | "h3" | "h4";

/** Text that names one or more other entries, with its location in the source file. */
export interface DependencyReference {
  text: string;
  location: string;
  /** True if `text` may be prose, so an unknown name is a note and not an error. */
  isTentative?: boolean;
}

/** The task settings that an entry may specify, other than its title and its dependencies. */
export type OutlineSettings = Partial<Omit<TaskSettings, "title" | "after">>;

export interface OutlineEntry {
  /** The location in the source file, such as `line 12` or `userStories[3]`. */
  location: string;
  title: string;
  body: string;
  /** True if the entry is checked, passed or closed. No task is created for it, and dependencies on it are dropped. */
  isCompleted: boolean;
  /** True if `isCompleted` is set because the entry is optional or deferred, and not because it is done. */
  isOmitted?: boolean;
  /** The id that the task had in the store that it was exported from. */
  id?: string;
  /** The ids and numbers that the source file assigns to the entry. */
  labels: string[];
  /** The labels of the entry's sub-items. A dependency on one is a dependency on the entry. */
  subLabels?: string[];
  dependencies: DependencyReference[];
  /** The ids of stored tasks outside the outline that the entry depends on. */
  externalDependencyIds?: string[];
  /**
   * The entry's position in a sequential outline. Entries with the same `index` may run concurrently. Unless `isBinding`
   * is true, declared dependencies replace the implied ones. Without `step`, the entry is a binding step by itself.
   */
  step?: { index: number; isBinding: boolean };
  slug?: string;
  issue?: IssueLink;
  /** Never derived from the text of an issue, which anyone may have written. */
  settings?: OutlineSettings;
}

export interface PlanOutline {
  title: string | null;
  request: string;
  /** Defined only for an exported plan. */
  settings?: Partial<PlanSettings>;
  entries: OutlineEntry[];
  /** True if each entry implicitly depends on the entries of the previous steps. */
  isSequential: boolean;
  /** Warnings for the user about how the file was interpreted. */
  notes: string[];
}

export const createMalformedInputError = (location: string, reason: string, hint: string): ArcError =>
  new ArcError("refused", `${location}: ${reason}`, hint);

export function formatOffsetLocation(text: string, offset: number): string {
  let line = 1;
  for (let index = text.indexOf("\n"); index >= 0 && index < offset; index = text.indexOf("\n", index + 1)) line++;
  return `line ${line}`;
}

export const joinParagraphs = (...parts: (string | false | null | undefined)[]): string =>
  parts.filter((part) => part && part.trim() !== "").join("\n\n");
