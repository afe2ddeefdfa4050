// Converts the issues of beads, from `bd export` or `bd list --json`.

import * as z from "zod/mini";
import {
  formatFieldSections,
  listOmissionNotes,
  optionalTextSchema,
  parseStatus,
  validateTaskList,
} from "./json-fields.ts";
import { joinParagraphs, type OutlineEntry, type PlanOutline } from "./outline.ts";

/** The dependency types that do not block an issue. */
const INFORMATIONAL_TYPE_PATTERN =
  /^(relate|discovered-from|replies-to|duplicates|supersedes|tracks|caused-by|validates)/;
const MAX_PARENT_DEPTH = 20;

/** An export has `depends_on_id` and `type`; `bd show --json` has `id` and `dependency_type`. */
const linkSchema = z.object({
  depends_on_id: optionalTextSchema,
  id: optionalTextSchema,
  type: optionalTextSchema,
  dependency_type: optionalTextSchema,
});
const beadSchema = z.looseObject({
  id: z.string(),
  title: z.string(),
  description: optionalTextSchema,
  status: optionalTextSchema,
  dependencies: z.nullish(z.array(z.union([z.string(), linkSchema]))),
});
type Bead = z.output<typeof beadSchema>;

/**
 * An issue with open children waits for them, and they inherit its blockers. If it is an epic, it is no work itself: its
 * text becomes part of the request, and a dependency on it is a dependency on its children.
 */
export function convertBeads(list: unknown[]): PlanOutline {
  const { issues } = validateTaskList({ issues: list }, list, z.object({ issues: z.array(beadSchema) }));
  const beadsById = new Map(issues.map((bead) => [bead.id, bead]));
  const openBeads = issues.filter(({ status }) => !parseStatus(status).isCompleted);
  const childIdsByParent = new Map<string, string[]>();
  for (const bead of openBeads)
    for (const parentId of listLinkedIds(bead, "parent")) childIdsByParent.getOrInsert(parentId, []).push(bead.id);
  const parentIds = new Set(issues.flatMap((bead) => listLinkedIds(bead, "parent")));
  const epics = new Set(openBeads.filter((bead) => bead.issue_type === "epic" && parentIds.has(bead.id)));
  const epicIds = new Set([...epics].map(({ id }) => id));

  const notes: string[] = [];
  const entries = issues.flatMap((bead, index): OutlineEntry[] => {
    if (epics.has(bead)) return [];
    const location = `issues[${index}] (${bead.id})`;
    const status = parseStatus(bead.status);
    const lineage = collectReachableIds([bead.id], (id) => listLinkedIds(beadsById.get(id), "parent"));
    const blockerIds = collectReachableIds(
      [
        ...lineage.flatMap((id) => listLinkedIds(beadsById.get(id), "blocker")),
        ...(childIdsByParent.get(bead.id) ?? []),
      ],
      (id) => (epicIds.has(id) && !lineage.includes(id) ? (childIdsByParent.get(id) ?? []) : []),
    ).filter((id) => !epicIds.has(id) && !lineage.includes(id) && !status.isCompleted);
    const unknownIds = blockerIds.filter((id) => !beadsById.has(id));
    if (unknownIds.length > 0)
      notes.push(`${location} does not wait for ${unknownIds.join(", ")}, which the file does not contain`);
    if (!status.isCompleted && !bead.dependencies && Number(bead.dependency_count) > 0)
      notes.push(`${location} has dependencies that the file omits; use the output of: bd export`);
    const parentId = lineage.slice(1).find((id) => epicIds.has(id));
    return [
      {
        location,
        title: bead.title,
        body: joinParagraphs(formatBody(bead, "##"), `From issue ${bead.id}${parentId ? `, part of ${parentId}` : ""}`),
        ...status,
        labels: [bead.id],
        dependencies: blockerIds.filter((id) => beadsById.has(id)).map((id) => ({ text: id, location })),
      },
    ];
  });
  if (epics.size > 0) notes.push(`put these epics in the plan's request, and not in tasks: ${[...epicIds].join(", ")}`);
  const request = [...epics].map((epic) => joinParagraphs(`## ${epic.id}: ${epic.title}`, formatBody(epic, "###")));
  return {
    title: null,
    request: request.join("\n\n"),
    entries,
    isSequential: false,
    notes: [...listOmissionNotes(entries), ...notes],
  };
}

function formatBody({ title, description, dependencies, dependents, ...fields }: Bead, headingPrefix: string): string {
  return joinParagraphs(description, formatFieldSections(fields, headingPrefix));
}

function listLinkedIds(bead: Bead | undefined, role: "parent" | "blocker"): string[] {
  return (bead?.dependencies ?? []).flatMap((link) => {
    if (typeof link === "string") return role === "blocker" ? [link] : [];
    const type = link.type ?? link.dependency_type ?? "blocks";
    const hasRole = (type === "parent-child") === (role === "parent") && !INFORMATIONAL_TYPE_PATTERN.test(type);
    return hasRole ? (link.depends_on_id ?? link.id ?? []) : [];
  });
}

/** Returns `rootIds` and the ids within `MAX_PARENT_DEPTH` links of them, in breadth-first order. */
function collectReachableIds(rootIds: string[], listNextIds: (id: string) => string[]): string[] {
  const depths = new Map(rootIds.map((id) => [id, 0]));
  for (const [id, depth] of depths)
    if (depth < MAX_PARENT_DEPTH) for (const nextId of listNextIds(id)) depths.getOrInsert(nextId, depth + 1);
  return [...depths.keys()];
}
