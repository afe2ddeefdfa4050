import type { SimpleGit } from "simple-git";
import { ArcError, getErrorMessage } from "../../model/errors.ts";
import type { GitContext } from "../context.ts";
import { buildInvocation, type InvocationOptions } from "./invocation.ts";

/**
 * Runs a porcelain command whose output simple-git parses. Use it only for a local, read-only command: simple-git
 * cannot terminate a process group.
 */
export async function runSimpleGit<T>(
  context: GitContext,
  runCommand: (client: SimpleGit) => Promise<T>,
  options: InvocationOptions = {},
): Promise<T> {
  const { createSimpleGitClient } = await import("./libraries.ts");
  try {
    const { client } = await createSimpleGitClient(buildInvocation(context, options), context.options.signal);
    return await runCommand(client);
  } catch (error) {
    throw new ArcError("io", `git failed: ${getErrorMessage(error).trim()}`);
  }
}
