import { ArcError } from "../../model/errors.ts";
import type { GitOptions } from "../types.ts";

interface GitOutput {
  code: number | null;
  stdout: string;
  stderr: string;
}

const MISSING_IDENTITY_PATTERN =
  /Please tell me who you are|unable to auto-detect email|empty ident name|no (email|name) was given/;
/** A partial clone, a submodule and git-lfs each download during a command that is otherwise local. */
const DOWNLOAD_FAILURE_PATTERN =
  /from promisor remote|unable to access 'http|Could not read from remote|dial tcp|i\/o timeout/;
const LOCAL_FAILURE_PATTERN =
  /No space left|bad config|unable to (write (sha1|loose|file)|create temporary)|is not a git command|insufficient permission|bad object/;

const SYSTEM_FAILURE_PATTERN =
  /No space left|Out of diskspace|quota exceeded|Read-only file system|Too many open files|insufficient permission/;

/** Returns true if git was killed or could not write, so that the same command may succeed later. */
export const isSystemFailure = ({ code, stderr }: GitOutput): boolean =>
  code === null || SYSTEM_FAILURE_PATTERN.test(stderr);

/** Returns the error for a failed git `command`, with git's own message. */
export function createGitError(command: string | undefined, output: GitOutput): ArcError {
  if (MISSING_IDENTITY_PATTERN.test(output.stderr)) {
    return new ArcError(
      "io",
      "git cannot make a commit: it does not know your name and email",
      'git config --global user.name "Your Name" && git config --global user.email you@example.com',
    );
  }
  const kind = DOWNLOAD_FAILURE_PATTERN.test(output.stderr) ? "unreachable" : "io";
  return new ArcError(kind, `git ${command} failed: ${extractGitErrorMessage(output)}`);
}

export class RemoteUnreachableError extends ArcError {
  constructor({ remote }: GitOptions, cause: string) {
    super("unreachable", `cannot reach ${remote}: ${cause}`, `check that git ls-remote ${remote} works unattended`);
  }
}

/** A command exceeded `options.remoteTimeoutSecs`. */
export class GitTimeoutError extends RemoteUnreachableError {
  constructor(command: string | undefined, options: GitOptions) {
    super(options, `git ${command} timed out after ${options.remoteTimeoutSecs} s`);
  }
}

/** Returns the error for a failed remote `command`. Its kind is `unreachable` unless git reports a local cause. */
export const createRemoteError = (command: string, options: GitOptions, output: GitOutput): ArcError =>
  LOCAL_FAILURE_PATTERN.test(output.stderr)
    ? createGitError(command, output)
    : new RemoteUnreachableError(options, extractGitErrorMessage(output));

export const createGitAbortError = (command: string | undefined): ArcError =>
  new ArcError("io", `git ${command} was stopped`);

export const createGitStartError = (cause: string): ArcError =>
  new ArcError("io", `cannot start git: ${cause}`, "install git 2.38 or newer");

/** Returns git's error output without its `hint:` lines, or the exit status if there is no output. */
export function extractGitErrorMessage({ code, stdout, stderr }: GitOutput): string {
  const lines = (stderr.trim() || (code === null ? "" : stdout)).split(/[\r\n]/).map((line) => line.trimEnd());
  const errorLines = lines.filter(
    (line) => line && !/^(hint:|remote:( error:)?$|error: failed to push some refs)/.test(line),
  );
  return errorLines.join("\n") || (code === null ? "it was killed" : `it exited with ${code}`);
}
