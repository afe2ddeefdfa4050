import { ArcError } from "../../model/errors.ts";
import type { GitContext } from "../context.ts";
import { runGit } from "../process/run-git.ts";
import type { CommitDetails } from "./interface.ts";

export async function getCommitDetails(context: GitContext, commit: string): Promise<CommitDetails> {
  const [details] = await readCommitDetails(context, ["--max-count=1"], commit);
  if (!details) throw new ArcError("io", `${commit} is not a commit`);
  return details;
}

export const listCommitDetails = (
  context: GitContext,
  fromCommit: string,
  toCommit: string,
): Promise<CommitDetails[]> => readCommitDetails(context, ["--date-order", "--reverse"], `${fromCommit}..${toCommit}`);

async function readCommitDetails(context: GitContext, flags: string[], revision: string): Promise<CommitDetails[]> {
  const formatFlags = ["--no-commit-header", "--encoding=UTF-8", "--format=%H %P%x00%B%x00"];
  const { stdout } = await runGit(context, ["rev-list", ...flags, ...formatFlags, "--end-of-options", revision, "--"]);
  return [...stdout.matchAll(/(\w+) ([\w ]*)\0([^\0]*)\0/g)].map(([, sha = "", parents = "", message = ""]) => ({
    sha,
    parents: parents.split(" ").filter(Boolean),
    message,
  }));
}
