// Finds the dependencies in the body of an issue.

const KEY_PATTERN =
  /^[-*_#> ]{0,8}(?:after|depends[ -]on|blocked[ -]by|dependenc(?:y|ies)|requires|prerequisites?)\b[:*_ ]{0,6}/i;
const LIST_MARKER_PATTERN = /^\s*(?:[-*+]|\d+\.) (?:\[[ xX]\] )?/;
/** Matches one reference with the separator before it. The groups are the repository, in two forms, and the number. */
const REFERENCE_PATTERN =
  /(?:[,;&*_ ]|and |issues? |\([^()]{0,200}\)){0,10}(?:\[[^\]]{0,200}\]\()?(?:https?:\/\/[^\s/]+\/(\S{1,200}?)\/(?:issues|pull)\/|([\w.-]{1,100}\/[\w.-]{1,100})?#)(\d+)\)?/giy;
const MENTION_PATTERN = /\b(?:depends on|blocked by|blocks|requires|after)\b.{0,80}(?:#|\/issues\/)\d/i;

export interface IssueReference {
  /** The `owner/name` of the repository, or `undefined` if the reference has none. */
  repository?: string;
  number: number;
}

/** Returns the issues that `body` depends on, and the lines that resemble a dependency and are not fully used. */
export function findIssueDependencies(body: string): { references: IssueReference[]; unusedLines: string[] } {
  const references: IssueReference[] = [];
  const unusedLines: string[] = [];
  let [isInList, isInFence] = [false, false];
  for (const line of body.split(/\r\n?|\n/)) {
    if (/^\s*(```|~~~)/.test(line)) isInFence = !isInFence;
    if (isInFence || line.trim() === "") continue;
    const key = KEY_PATTERN.exec(line)?.[0];
    const prefix: string | undefined =
      key ?? (isInList ? (LIST_MARKER_PATTERN.exec(line)?.[0] ?? /^(?=#\d)/.exec(line)?.[0]) : undefined);
    isInList = key ? key === line : prefix !== undefined;
    const matches = prefix === undefined ? [] : [...line.slice(prefix.length).matchAll(REFERENCE_PATTERN)];
    for (const [, urlRepository, repository, number] of matches)
      references.push({ repository: urlRepository ?? repository, number: Number(number) });
    const remainder = line.slice((prefix?.length ?? 0) + matches.reduce((length, [text]) => length + text.length, 0));
    if ((prefix === undefined ? MENTION_PATTERN : /(?:#|\/issues\/)\d/).test(remainder)) unusedLines.push(line);
  }
  return { references, unusedLines };
}
