import { findLastSettingValue, type GitSettings, isSettingEnabled } from "../config/settings.ts";
import { loadGitSettings } from "../config/settings-loader.ts";
import type { GitContext } from "../context.ts";
import { getGitEnvironment } from "../context.ts";
import { assertWritableInProcess, callIsomorphicGit, FALL_BACK_TO_GIT, runWithFallback } from "../in-process.ts";
import { getObjectReader } from "../objects/reader.ts";
import { readGitOutput } from "../process/run-git.ts";
import { getObjectFormat } from "../ref-names.ts";
import type { CreateCommitOptions } from "./interface.ts";

interface Identity {
  name: string;
  email: string;
}

interface Signature extends Identity {
  timestamp: number;
  /** The offset in minutes west of UTC, like `Date.getTimezoneOffset`. */
  timezoneOffset: number;
}

/** A temporary commit never lands, so it does not need the owner's identity. */
const TEMPORARY_COMMIT_IDENTITY: Identity = { name: "arc", email: "arc@localhost" };

/** Matches a name or an email address that git uses without trimming it. */
const VERBATIM_IDENTITY_PATTERN = /^[\p{L}\p{N}]([^<>\n]*[\p{L}\p{N}])?$/u;

/** Removes NUL characters, which git rejects, and ends `message` with one newline. */
export const normalizeCommitMessage = (message: string): string => `${message.replaceAll("\0", "").trimEnd()}\n`;

export async function isTemporaryCommit(context: GitContext, commit: string): Promise<boolean> {
  const args = ["rev-list", "-1", "--no-commit-header", "--format=%cn%n%ce", "--end-of-options", commit, "--"];
  const [name, email] = (await readGitOutput(context, args)).split("\n");
  return name === TEMPORARY_COMMIT_IDENTITY.name && email === TEMPORARY_COMMIT_IDENTITY.email;
}

export const createCommit = (context: GitContext, options: CreateCommitOptions): Promise<string> =>
  runWithFallback(context, {
    inProcess: () => writeCommit(context, options),
    withCommand: () => runCommitTree(context, options),
  });

/** Writes an unsigned SHA-1 commit whose committer is `user.name` and `user.email`. */
async function writeCommit(context: GitContext, options: CreateCommitOptions): Promise<string> {
  const { tree, parents, authorSourceCommit, temporary } = options;
  await assertWritableInProcess(context);
  const identity = temporary ? TEMPORARY_COMMIT_IDENTITY : getConfiguredIdentity(await loadGitSettings(context));
  const message = normalizeCommitMessage(options.message);
  const needsGit =
    getObjectFormat(tree) !== "sha1" ||
    new Set(parents).size < parents.length ||
    // isomorphic-git strips carriage returns and leading newlines from a message.
    /^\n|\r/.test(message) ||
    Object.keys(getGitEnvironment(context)).some((name) => /^GIT_(AUTHOR|COMMITTER)_/.test(name));
  if (needsGit) throw FALL_BACK_TO_GIT;

  const reader = getObjectReader(context);
  await reader.assertObjectExists(tree, "tree");
  for (const parent of parents) await reader.assertObjectExists(parent, "commit");
  const now = new Date();
  const committer = {
    ...identity,
    timestamp: Math.floor(now.getTime() / 1000),
    timezoneOffset: now.getTimezoneOffset(),
  };
  const author = authorSourceCommit ? parseAuthor((await reader.readCommit(authorSourceCommit)).headers) : committer;
  const commit = { tree, parent: parents, author, committer, message };
  return callIsomorphicGit((library) => library.writeCommit(context.repository.commonDir, commit));
}

function getConfiguredIdentity(settings: GitSettings): Identity {
  const name = findLastSettingValue(settings, "user.name") ?? "";
  const email = findLastSettingValue(settings, "user.email") ?? "";
  const needsGit =
    isSettingEnabled(settings, "commit.gpgSign") ||
    settings.some(({ key }) => /^(author|committer)\./.test(key)) ||
    ![name, email].every((value) => VERBATIM_IDENTITY_PATTERN.test(value));
  if (needsGit) throw FALL_BACK_TO_GIT;
  return { name, email };
}

function parseAuthor(headers: string): Signature {
  const match = /^author ([^<\n]+) <([^<>\n]*)> (\d{1,15}) ([+-])(\d\d)([0-5]\d)$/m.exec(headers);
  if (!match || /^encoding /m.test(headers)) throw FALL_BACK_TO_GIT;
  const [, name = "", email = "", timestamp, sign, hours, minutes] = match;
  const offsetMinutes = Number(hours) * 60 + Number(minutes);
  // isomorphic-git formats -0 as `-0000`.
  const timezoneOffset = sign === "+" && offsetMinutes > 0 ? -offsetMinutes : offsetMinutes;
  return { name, email, timestamp: Number(timestamp), timezoneOffset };
}

async function runCommitTree(context: GitContext, options: CreateCommitOptions): Promise<string> {
  const { tree, parents, message, authorSourceCommit, temporary } = options;
  const shouldSign = !temporary && isSettingEnabled(await loadGitSettings(context), "commit.gpgSign");
  const env = {
    ...(temporary && buildIdentityEnvironment("AUTHOR", TEMPORARY_COMMIT_IDENTITY)),
    ...(temporary && buildIdentityEnvironment("COMMITTER", TEMPORARY_COMMIT_IDENTITY)),
    ...(authorSourceCommit && (await readAuthorEnvironment(context, authorSourceCommit))),
  };
  const args = [
    "commit-tree",
    shouldSign ? "-S" : "--no-gpg-sign",
    ...parents.flatMap((parent) => ["-p", parent]),
    tree,
  ];
  return readGitOutput(context, args, { input: normalizeCommitMessage(message), env });
}

async function readAuthorEnvironment(context: GitContext, commit: string): Promise<Record<string, string>> {
  const args = ["rev-list", "-1", "--no-commit-header", "--date=raw", "--format=%an%n%ae%n%ad", commit, "--"];
  const [name = "", email = "", date = ""] = (await readGitOutput(context, args)).split("\n");
  return { ...buildIdentityEnvironment("AUTHOR", { name, email }), GIT_AUTHOR_DATE: `@${date}` };
}

const buildIdentityEnvironment = (role: "AUTHOR" | "COMMITTER", { name, email }: Identity): Record<string, string> => ({
  [`GIT_${role}_NAME`]: name,
  [`GIT_${role}_EMAIL`]: email,
});
