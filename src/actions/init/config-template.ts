import { stringify } from "smol-toml";
import type { SkippedCiCommand } from "./ci/check-selection.ts";
import { formatSkippedCommand } from "./ci/skip-reasons.ts";
import { CONFIG_SCHEMA_FILE_NAME } from "./config-schema.ts";

export interface InitialConfigValues {
  remote: string;
  main_branch: string;
  /** The value of `--agent`, or `undefined` if it was not given. */
  agent: string | undefined;
  commands: string[];
  skippedCiCommands: SkippedCiCommand[];
  checkouts: Record<"setup" | "setup_inputs" | "keep", string[]>;
}

const UNTESTED_PROFILE_TEXT = `# No tests were found, so a task lands automatically only if it has a check that fails on main.
# List shell commands that must pass. An empty list lands work untested.
[gate.profiles.default]
# commands = ["make test"]
`;

/** Returns the text of a new `config.toml`. Omits empty tables, so that the user can append them without duplicates. */
export function formatInitialConfig({
  remote,
  main_branch,
  agent,
  commands,
  skippedCiCommands,
  checkouts,
}: InitialConfigValues): string {
  const checkoutEntries = Object.entries(checkouts).filter(([, values]) => values.length > 0);
  const sections = [
    `#:schema ./${CONFIG_SCHEMA_FILE_NAME}
# Every key is optional, and radian arc schema lists them all. A running loop picks up edits.
schema_version = 1
`,
    formatTable("repository", "Tasks start from this branch of this remote, and land on it.", { remote, main_branch }),
    agent
      ? formatTable("worker", 'The agent that does the work. Add "--model", "NAME" to choose its model.', {
          exec_args: ["--agent", agent],
        })
      : "",
    checkoutEntries.length > 0
      ? formatTable(
          "checkouts",
          "In each checkout, setup runs again when setup_inputs or a file that it read change. Paths in keep persist.",
          Object.fromEntries(checkoutEntries),
        )
      : "",
    commands.length > 0
      ? formatTable("gate.profiles.default", "Shell commands that must pass before a task lands.", { commands })
      : UNTESTED_PROFILE_TEXT,
    skippedCiCommands
      .map((skippedCommand) => `# In CI, but not in the gate: ${formatSkippedCommand(skippedCommand)}\n`)
      .join(""),
  ];
  return sections.filter(Boolean).join("\n");
}

function formatTable(name: string, comment: string, keys: Record<string, string | string[]>): string {
  const body = stringify(keys).trimEnd();
  return `# ${comment}\n[${name}]\n${body.replace(/^(\w+ = )\[ (.*) \]$/gm, "$1[$2]")}\n`;
}
