import { toSingleLine } from "./text.ts";

const EXIT_CODES = { io: 1, unreachable: 1, usage: 2, refused: 3, locked: 4 } as const;

/**
 * `unreachable` means that the remote did not respond. Callers retry with backoff, and count no failure against a task.
 */
export type ErrorKind = keyof typeof EXIT_CODES;

/** The error type of arc. `message` states the problem and `hint` the next step; the front ends format both. */
export class ArcError extends Error {
  override readonly name = "ArcError";

  constructor(
    readonly kind: ErrorKind,
    message: string,
    readonly hint?: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

/** Compares `name` instead of using `instanceof`, because each bundle has its own copy of the class. */
export function isArcError(error: unknown, kind?: ErrorKind): error is ArcError {
  return error instanceof Error && error.name === "ArcError" && (!kind || (error as ArcError).kind === kind);
}

export function toArcError(error: unknown): ArcError {
  if (isArcError(error)) return error;
  const hint = isDiskFullError(error) ? "free some disk space and try again" : undefined;
  return new ArcError("io", getErrorMessage(error), hint, { cause: error });
}

export const getExitCode = (error: ArcError): number => EXIT_CODES[error.kind];

export const getErrorMessage = (error: unknown): string => (error instanceof Error ? error.message : String(error));

/** Returns the `code` of a system error, such as `ENOENT`. */
export const getErrorCode = (error: unknown): string | undefined => (error as { code?: string } | null)?.code;

/** Returns true if `error` or one of its causes reports a full file system or an exceeded quota. */
export const isDiskFullError = (error: unknown): boolean =>
  error instanceof Error && (["ENOSPC", "EDQUOT"].includes(getErrorCode(error) ?? "") || isDiskFullError(error.cause));

/** Returns one line for `message`, and a second line for `hint` if it is set. */
export function formatErrorLines({ message, hint }: ArcError): string[] {
  return [`radian arc: ${toSingleLine(message, 4000)}`, ...(hint ? [`hint: ${toSingleLine(hint)}`] : [])];
}
