// Converts the output of `gh issue list --json`.
import * as z from "zod/mini";
import { formatIssueSource } from "../model/issue.ts";
import { toSingleLine } from "../model/text.ts";
import { findIssueDependencies, type IssueReference } from "./issue-dependencies.ts";
import { optionalTextSchema, parseStatus, validateTaskList } from "./json-fields.ts";
import { joinParagraphs, type OutlineEntry, type PlanOutline } from "./outline.ts";

export const GH_COMMAND = "gh issue list --limit 1000 --json number,title,body,state,url,blockedBy";
/** The number of issues that gh lists without `--limit`. */
const GH_DEFAULT_LIMIT = 30;

const issueLinksSchema = z.nullish(
  z.object({
    nodes: z.array(z.object({ number: z.int(), url: optionalTextSchema, state: optionalTextSchema })),
    totalCount: z.optional(z.int()),
  }),
);
const issueSchema = z.object({
  number: z.optional(z.int()),
  title: z.string(),
  body: optionalTextSchema,
  state: optionalTextSchema,
  url: optionalTextSchema,
  blockedBy: issueLinksSchema,
  subIssues: issueLinksSchema,
});
type Issue = z.output<typeof issueSchema>;

/** Converts issues to entries in ascending order of `number`, because gh lists the newest issue first. */
export function convertIssues(list: unknown[]): PlanOutline {
  const { issues } = validateTaskList({ issues: list }, list, z.object({ issues: z.array(issueSchema) }));
  const listedNumbers = new Set(issues.map(({ number }) => number));
  const notes: string[] = [];
  if (issues.length === GH_DEFAULT_LIMIT)
    notes.push(
      `the list has exactly ${GH_DEFAULT_LIMIT} issues, which is gh's default limit; for all, use: ${GH_COMMAND}`,
    );
  if (issues.some(({ body }) => body === undefined))
    notes.push(`the issues have no body; for briefs, use: ${GH_COMMAND}`);
  const entries = issues
    .map((issue, index) => ({ ...issue, location: `issues[${index}]${issue.number ? ` (#${issue.number})` : ""}` }))
    .sort((a, b) => (a.number ?? 0) - (b.number ?? 0))
    .map((issue): OutlineEntry => {
      const { number, title, body, state, url, location } = issue;
      const { isCompleted } = parseStatus(state);
      const ownRepository = parseRepository(url)?.toLowerCase();
      const { listed = [], unknown = [] } = Object.groupBy(
        isCompleted ? [] : listBlockers(issue, location, notes),
        (reference) => {
          const isSameRepository =
            !reference.repository || !ownRepository || reference.repository.toLowerCase() === ownRepository;
          return isSameRepository && listedNumbers.has(reference.number) ? "listed" : "unknown";
        },
      );
      const unknownNames = unknown.map((reference) => `${reference.repository ?? ""}#${reference.number}`);
      if (unknownNames.length > 0)
        notes.push(`${location} does not wait for ${unknownNames.join(", ")}, which the file does not contain`);
      const link = number === undefined ? undefined : { number, url: url ?? null };
      return {
        location,
        title,
        body: joinParagraphs(body, link && formatIssueSource(link)),
        issue: link,
        isCompleted,
        labels: number === undefined ? [] : [String(number)],
        dependencies: listed.map((reference) => ({ text: `#${reference.number}`, location })),
      };
    });
  return { title: "GitHub issues", request: "", entries, isSequential: false, notes };
}

const parseRepository = (url: string | null | undefined): string | undefined =>
  /^https?:\/\/[^/]+\/(.{1,200})\/(?:issues|pull)\//.exec(url ?? "")?.[1];

/** Returns the dependencies in the body of `issue`, and its open blockers and sub-issues. Appends to `notes`. */
function listBlockers({ body, blockedBy, subIssues }: Issue, location: string, notes: string[]): IssueReference[] {
  const { references, unusedLines } = findIssueDependencies(body ?? "");
  for (const line of unusedLines)
    notes.push(`${location}: "${toSingleLine(line, 80)}" mentions an issue that is not read as a dependency`);
  if (blockedBy && (blockedBy.totalCount ?? 0) > blockedBy.nodes.length)
    notes.push(`${location} has ${blockedBy.totalCount} blockers, and the file lists ${blockedBy.nodes.length}`);
  const linkedIssues = [...(blockedBy?.nodes ?? []), ...(subIssues?.nodes ?? [])]
    .filter(({ state }) => !parseStatus(state).isCompleted)
    .map(({ number, url }) => ({ number, repository: parseRepository(url) }));
  return [...references, ...linkedIssues];
}
