import { findDependencyCycle } from "../model/dependency-graph.ts";
import { parseIdNumber } from "../model/ids.ts";
import { findClosestMatch, toSingleLine } from "../model/text.ts";
import { createMalformedInputError, type DependencyReference, type OutlineEntry } from "./outline.ts";

const NO_DEPENDENCY_PATTERN = /^[*_]*(none|nothing|n\/a|[-–—]|\[\]|)\.?[*_]*$|^none ?[-–—,;(]/i;
const RANGE_PATTERN = /^([a-z -]{0,8}\d[\d.]{0,10}) ?(?:[-–]|\.\.|to|through) ?([a-z -]{0,8}\d[\d.]{0,10})$/i;
const EMBEDDED_LABEL_PATTERN = /\b(?:tasks? |steps? |T|US-)\d+(?:\.\d+)*(?:[-–]T?\d+(?:\.\d+)*)?/gi;
const MAX_EDGE_COUNT = 2_000_000;
const MAX_ENTRIES_IN_ERROR = 8;
const MAX_REFERENCE_LENGTH = 500_000;

type NameSplitter = (text: string) => string[];

/** Applied in order to text that names no entry. */
const NAME_SPLITTERS: NameSplitter[] = [
  (text) => text.match(/(?:"[^"]{0,500}"|`[^`]{0,500}`|\([^()]{0,500}\)|[^,;])+/g) ?? [],
  (text) => [text.replace(/ \([^()]{0,500}\)/g, "")],
  (text) => text.split(/(?:^| )(?:and|&|\+) /i),
];

/**
 * Maps each incomplete entry to its incomplete dependencies. If `isSequential` is true, each also depends on the
 * previous steps. Throws on an unknown or ambiguous name, and on a cycle. Appends unknown tentative names to `notes`.
 */
export function buildDependencyGraph(
  entries: OutlineEntry[],
  isSequential: boolean,
  notes: string[],
): Map<OutlineEntry, OutlineEntry[]> {
  const resolver = new DependencyResolver(entries);
  const graph = new Map<OutlineEntry, OutlineEntry[]>();
  /** The entries so far that no other entry depends on. */
  const sinks = new Set<OutlineEntry>();
  const forwardReferences = new Set<OutlineEntry>();
  let previousSinks: OutlineEntry[] = [];
  let previousStepIndex: number | undefined;
  let edgeCount = 0;
  for (const entry of entries.filter(({ isCompleted }) => !isCompleted)) {
    const { step, location } = entry;
    const resolutions = entry.dependencies.map((reference) => resolver.resolve(reference, entry, notes));
    const declaredEntries = resolutions.flatMap((resolution) => resolution ?? []);
    const isStepReplaced = step && ((!step.isBinding && resolutions.some(Boolean)) || forwardReferences.has(entry));
    const isImplied = isSequential && !isStepReplaced;
    if (isImplied && (!step || step.index !== previousStepIndex))
      [previousSinks, previousStepIndex] = [[...sinks], step?.index];
    const dependencies = new Set([
      ...(isImplied ? previousSinks : []),
      ...declaredEntries.filter(({ isCompleted }) => !isCompleted),
    ]);
    edgeCount += dependencies.size;
    if (edgeCount > MAX_EDGE_COUNT)
      throw createMalformedInputError(
        location,
        `there are more than ${MAX_EDGE_COUNT} dependencies`,
        "split the file, or use --in-order",
      );
    for (const dependency of dependencies) {
      sinks.delete(dependency);
      if (!graph.has(dependency)) forwardReferences.add(dependency);
    }
    sinks.add(entry);
    graph.set(entry, [...dependencies]);
  }
  assertAcyclic(graph);
  return graph;
}

interface NameIndex {
  toKey(name: string): string;
  entriesByKey: Map<string, OutlineEntry[]>;
}

/** Indexes `entries` by each of the names that `listNames` returns, normalized with `toKey`. Omits empty keys. */
function createNameIndex(
  entries: OutlineEntry[],
  toKey: NameIndex["toKey"],
  listNames: (entry: OutlineEntry, index: number) => string[],
): NameIndex {
  const entriesByKey = new Map<string, OutlineEntry[]>();
  for (const [index, entry] of entries.entries()) {
    const keys = new Set(listNames(entry, index).map(toKey).filter(Boolean));
    for (const key of keys) entriesByKey.getOrInsert(key, []).push(entry);
  }
  return { toKey, entriesByKey };
}

/** Resolves names to entries by id, label, title, slug or position. The first index that contains the name is used. */
class DependencyResolver {
  private readonly indexes: NameIndex[];

  constructor(private readonly entries: OutlineEntry[]) {
    // If every entry has an explicit number, an unknown number is an error and is not treated as a position.
    const isExplicitlyNumbered = entries.every(({ labels }) => /^\d+$/.test(labels[0] ?? ""));
    this.indexes = [
      createNameIndex(entries, toTitleKey, ({ id }) =>
        id ? [id, id.replace(/-.*/, ""), `tk${parseIdNumber(id)}`] : [],
      ),
      createNameIndex(entries, toLabelKey, ({ labels }) => labels),
      createNameIndex(entries, toTitleKey, ({ title }) => [title]),
      createNameIndex(entries, toSlugKey, ({ title, slug }) => [
        slug ?? title,
        title,
        title.replace(/^.{0,12}?\d[.):]? /, ""),
      ]),
      createNameIndex(entries, toLabelKey, ({ subLabels = [] }) => subLabels.filter((label) => !/^\d+$/.test(label))),
      createNameIndex(entries, toLabelKey, (_, index) => (isExplicitlyNumbered ? [] : [String(index + 1)])),
    ];
  }

  /**
   * Returns the entries that `text` names, or `null` if it is tentative and is only prose. A title may contain a comma or
   * "and", so `text` is split only if it has no match.
   */
  resolve(
    { text, location, isTentative }: DependencyReference,
    source: OutlineEntry,
    notes: string[],
  ): OutlineEntry[] | null {
    if (text.length > MAX_REFERENCE_LENGTH)
      throw createMalformedInputError(
        location,
        `after is longer than ${MAX_REFERENCE_LENGTH} characters`,
        "split it into several lines",
      );
    const unknownNames: string[] = [];
    const resolveName = (name: string, [splitName, ...remainingSplitters]: NameSplitter[]): OutlineEntry[] => {
      const entry = this.findEntry(name, location);
      if (entry || NO_DEPENDENCY_PATTERN.test(name)) return entry ? [entry] : [];
      if (splitName) return splitName(name).flatMap((part) => resolveName(part.trim(), remainingSplitters));
      const rangeEntries = this.findRange(name, location);
      if (rangeEntries) return rangeEntries;
      if (!isTentative) throw this.createUnknownNameError(name, location);
      const labeledEntries = (name.match(EMBEDDED_LABEL_PATTERN) ?? []).flatMap(
        (label) => this.findRange(label, location) ?? this.findEntry(label, location) ?? [],
      );
      if (labeledEntries.length === 0) unknownNames.push(name);
      return labeledEntries;
    };
    const list = text.trim().replace(/^\[(.*)\]$/s, "$1");
    const entries = list ? resolveName(list, NAME_SPLITTERS) : [];
    if (unknownNames.length > 0)
      notes.push(
        `${location}: "${toSingleLine(unknownNames.join(", "), 80)}" names no task, so it is not a dependency`,
      );
    if (!isTentative) return entries;
    return entries.length === 0 && (unknownNames.length > 0 || !list)
      ? null
      : entries.filter((entry) => entry !== source);
  }

  /** Returns the entries of a range such as `Tasks 1-3` or `T002–T005`, or `undefined` if `name` is not a range. */
  private findRange(name: string, location: string): OutlineEntry[] | undefined {
    const [, ...bounds] = RANGE_PATTERN.exec(name) ?? [];
    const [firstEntry, lastEntry] = bounds.map((bound) => this.findEntry(bound, location));
    return (
      firstEntry &&
      lastEntry &&
      this.entries.slice(this.entries.indexOf(firstEntry), this.entries.indexOf(lastEntry) + 1)
    );
  }

  private findEntry(name: string, location: string): OutlineEntry | undefined {
    const matches = this.indexes.map(({ toKey, entriesByKey }) => entriesByKey.get(toKey(name))).find(Boolean);
    if (!matches || matches.length === 1) return matches?.[0];
    const locations = matches.slice(0, MAX_ENTRIES_IN_ERROR).map((entry) => entry.location);
    throw createMalformedInputError(
      location,
      `after names "${toSingleLine(name, 80)}", which matches more than one task (${locations.join(", ")})`,
      "make their titles unique, and refer to one by its title",
    );
  }

  private createUnknownNameError(name: string, location: string): Error {
    const knownNames = this.entries
      .flatMap(({ title, labels }) => [title, ...labels])
      .filter(({ length }) => length < 200);
    const suggestion = findClosestMatch(name, knownNames.map(toTitleKey), Math.floor(Math.min(name.length, 30) / 3));
    return createMalformedInputError(
      location,
      `after names "${toSingleLine(name, 80)}", and there is no such task`,
      suggestion
        ? `did you mean "${suggestion}"?`
        : "name a task by its title, slug or number; if this is prose, reword it",
    );
  }
}

/**
 * Normalizes `text` to `form`. Runs of combining marks are truncated to 30, because normalization sorts them in
 * quadratic time.
 */
const normalizeUnicode = (text: string, form: "NFKC" | "NFKD"): string =>
  text.replace(/[\p{M}\p{Lm}]{31,}/gu, (marks) => marks.slice(0, 30)).normalize(form);

const toTitleKey = (text: string): string => normalizeUnicode(text, "NFKC").toLowerCase().trim().replace(/\s+/g, " ");

const toLabelKey = (text: string): string =>
  toTitleKey(text).replace(/^["'`*_]{0,2}(tasks? |steps? |story )?#?|["'`.*_]{1,3}$/g, "");

/**
 * Returns a slug of any script and length. Text with no letter, such as `1, 2`, gives an empty key, which matches no
 * title.
 */
function toSlugKey(text: string): string {
  const normalizedText = normalizeUnicode(text, "NFKD").replace(/\p{M}/gu, "").toLowerCase();
  return /\p{L}/u.test(normalizedText) ? (normalizedText.match(/[\p{L}\p{N}]+/gu) ?? []).join("-") : "";
}

/** Throws an error that lists the entries of the first cycle in `graph`, if there is one. */
function assertAcyclic(graph: Map<OutlineEntry, OutlineEntry[]>): void {
  const cycle = findDependencyCycle(graph.keys(), (entry) => graph.get(entry) ?? []);
  if (!cycle) return;
  const [firstEntry] = cycle;
  const labels = cycle
    .slice(0, MAX_ENTRIES_IN_ERROR)
    .map(({ title, location }) => `"${toSingleLine(title, 60)}" (${location})`);
  if (cycle.length > MAX_ENTRIES_IN_ERROR) labels.push(`${cycle.length - MAX_ENTRIES_IN_ERROR} more`);
  const chain = [...labels, `"${toSingleLine(firstEntry.title, 60)}"`].join(" -> ");
  throw createMalformedInputError(
    firstEntry.location,
    `after makes a cycle: ${chain}`,
    "remove one of these from after",
  );
}
