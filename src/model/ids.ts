import { MAX_TITLE_LENGTH } from "./limits.ts";

export type ItemKind = "plan" | "task";

const ID_PREFIXES = { plan: "PL", task: "TK" } as const;
const MAX_SLUG_LENGTH = 48;

export const SLUG_PATTERN = /^[a-z0-9-]{1,48}$/;
export const ID_PATTERN = /^(PL|TK)\d{4,}-[a-z0-9-]{1,48}$/;

export const formatId = (kind: ItemKind, number: number, slug: string): string =>
  `${ID_PREFIXES[kind]}${String(number).padStart(4, "0")}-${slug}`;

export const parseIdNumber = (id: string): number => Number.parseInt(id.slice(2), 10);

export const getItemKind = (id: string): ItemKind => (id.startsWith(ID_PREFIXES.plan) ? "plan" : "task");

export const compareIdsByNumber = (a: string, b: string): number => parseIdNumber(a) - parseIdNumber(b);

/** Returns `kind` if `title` contains no Latin letter or digit. */
export function createSlug(title: string, kind: ItemKind): string {
  const words = title
    .slice(0, MAX_TITLE_LENGTH)
    .normalize("NFKD")
    .replace(/\p{M}/gu, "")
    .toLowerCase()
    .match(/[a-z0-9]+/g);
  const slug = words?.join("-") ?? kind;
  return slug.length <= MAX_SLUG_LENGTH ? slug : slug.slice(0, MAX_SLUG_LENGTH + 1).replace(/-[^-]*$|.$/, "");
}

/** Parses a full id, or an abbreviation such as `TK0001` or `tk1`. Returns `null` for any other `text`. */
export function parseIdReference(text: string): { kind: ItemKind; number: number; slug: string | null } | null {
  const match = /^(pl|tk)(\d{1,15})(?:-([a-z0-9-]+))?$/.exec(text.trim().toLowerCase());
  return match && { kind: match[1] === "pl" ? "plan" : "task", number: Number(match[2]), slug: match[3] ?? null };
}

/** Returns `a` and `a/b` for `a/b/c`. Git stores refs as paths, so a branch with either name conflicts with `branch`. */
export const listParentRefNames = (branch: string): string[] =>
  [...branch.matchAll(/\//g)].map(({ index }) => branch.slice(0, index));

/** Whether git accepts `name` as a branch or remote name, and would not parse it as an option. */
export function isValidRefName(name: string): boolean {
  return (
    name !== "HEAD" && name !== "@" && !/^$|^[-/.]|[/.]$|\.lock(\/|$)|\/[/.]|\.\.|@\{|[\p{Cc} ~^:?*[\\]/u.test(name)
  );
}
