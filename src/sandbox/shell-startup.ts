// Removes the agent's own variables, such as its API key, from the shell commands that the agent runs.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createRules, type SandboxGrant } from "./policy.ts";

/**
 * Returns the grant with which `bash -c` and `zsh -c` unset `variableNames` before they run their command. A script file
 * keeps the variables, because the agent's launcher can be one. The start-up file goes in `runDirectory`.
 */
export function createShellStartupGrant(variableNames: string[], runDirectory: string): SandboxGrant {
  const names = variableNames.filter((name) => /^[A-Za-z_]\w*$/.test(name));
  if (names.length === 0) return {};
  const directory = join(runDirectory, "shell");
  const path = join(directory, ".zshenv");
  const env = { BASH_ENV: path, ZDOTDIR: directory };
  const unsetCommand = `unset ${[...names, ...Object.keys(env)].join(" ")}`;
  mkdirSync(directory);
  writeFileSync(path, `[ -z "\${BASH_EXECUTION_STRING-}\${ZSH_EXECUTION_STRING-}" ] || ${unsetCommand}\n`);
  // A top-level bash whose stdin is a socket reads `~/.bashrc` instead of `BASH_ENV`.
  return { rules: createRules("read", [directory]), env: { ...env, SHLVL: "1" } };
}
