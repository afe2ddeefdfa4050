// The link from a task to the issue that it was imported from.
import * as z from "zod/mini";

export const issueLinkSchema = z.object({
  number: z.int(),
  url: z.nullable(z.string()),
  /**
   * Set if the loop synchronizes the task with the issue. With `number`, it identifies the issue even after the
   * repository was renamed.
   */
  created_at: z.optional(z.string()),
  /** True once the loop has closed the issue, or found it closed or deleted. */
  is_closed: z.optional(z.boolean()),
});
export type IssueLink = z.output<typeof issueLinkSchema>;

export const hasSyncedOpenIssue = ({ issue }: { issue?: IssueLink }): boolean =>
  !!issue?.created_at && !issue.is_closed;

/** A link without a URL may be to any repository, so only its number is compared. */
export function isSameIssue(left: IssueLink, right: IssueLink): boolean {
  if (left.number !== right.number) return false;
  if (left.created_at && right.created_at) return Date.parse(left.created_at) === Date.parse(right.created_at);
  return !left.url || !right.url || left.url.toLowerCase() === right.url.toLowerCase();
}

/** Returns a function that finds the element of `tasks` that was imported from an issue. */
export function indexTasksByIssue<Linked extends { issue?: IssueLink }>(
  tasks: Linked[],
): (issue: IssueLink) => Linked | undefined {
  const tasksByNumber = Map.groupBy(tasks, (task) => task.issue?.number);
  return (issue) => tasksByNumber.get(issue.number)?.findLast((task) => task.issue && isSameIssue(task.issue, issue));
}

export const formatIssueSource = ({ number, url }: IssueLink): string =>
  `From issue #${number}${url ? `: ${url}` : ""}`;
