import { getInheritedEnvironment } from "../../checkouts/client.ts";
import { runShellCommand } from "../../checkouts/shell-command.ts";
import type { Config, HookPoint } from "../../model/config.ts";
import { FORGE_TOKEN_VARIABLES } from "../../model/credentials.ts";
import { getErrorMessage } from "../../model/errors.ts";
import { escapeControlCharacters } from "../../model/text.ts";
import { createLoopLogWriter } from "../../store/loop-log.ts";
import type { Project } from "../../store/project.ts";
import { getHookPaths } from "./paths.ts";

/** Each entry is exported as `ARC_<NAME>`. `message` is a one-line summary of the event. */
export type HookVariables = Record<string, string> & { message: string };

/** Runs all commands of `hooks.<point>` in order, even after a failure. Returns one warning per failed command. */
export async function runHook(
  { store, repository }: Project,
  config: Config,
  point: HookPoint,
  variables: HookVariables,
  signal?: AbortSignal,
): Promise<string[]> {
  const logPath = getHookPaths(store.paths).log;
  const entries = Object.entries({ hook: point, ...variables }).map(
    ([name, text]) => [name, escapeControlCharacters(text)] as const,
  );
  const env = {
    // A hook is the owner's own command, and may call the forge.
    ...getInheritedEnvironment(FORGE_TOKEN_VARIABLES),
    ...Object.fromEntries(entries.map(([name, text]) => [`ARC_${name.toUpperCase()}`, text])),
    ARC_JSON: JSON.stringify(Object.fromEntries(entries)),
    PWD: repository.root,
  };
  const shell = { cwd: repository.root, env, sandbox: null, limits: config.limits, signal };
  const warnings: string[] = [];
  for (const [index, command] of config.hooks[point].entries()) {
    // Identify the command by its index, because its text may contain a webhook secret.
    const name = `hooks.${point}[${index}]`;
    createLoopLogWriter(logPath, (message) => warnings.push(message))([`${name}: ${variables.message}`]);
    const { passed, ending } = await runShellCommand(shell, command, {
      logPath,
      timeoutSecs: config.hooks.timeout_secs,
    }).catch((error: unknown) => ({ passed: false, ending: `could not run (${getErrorMessage(error)})` }));
    signal?.throwIfAborted();
    if (!passed) warnings.push(`${name} ${ending}; its output is in ${logPath}`);
  }
  return warnings;
}
