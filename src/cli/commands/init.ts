import { relative } from "node:path";
import type { Command } from "@commander-js/extra-typings";
import { formatSkippedCommand } from "../../actions/init/ci/skip-reasons.ts";
import type { InitOptions, InitResult } from "../../actions/init/initialize.ts";
import { AGENT_NAMES, type AgentName } from "../../agents/catalog.ts";
import { resolveFlow, type WorkerProgram } from "../../model/flow.ts";
import { escapeControlCharacters, quoteShellArgument, toSingleLine } from "../../model/text.ts";
import { createChoiceParser } from "../argument-parsers.ts";
import { withProgress } from "../progress.ts";
import { formatColumns } from "../style.ts";
import { writeStdout } from "../terminal.ts";
import { runAndPrintChecks } from "./doctor.ts";

const MAX_LISTED_CI_COMMANDS = 10;

const MCP_REGISTRATION_COMMANDS: Record<AgentName, string> = {
  claude: "claude mcp add arc -- radian arc mcp",
  codex: "codex mcp add arc -- radian arc mcp",
  gemini: "gemini mcp add --scope user arc radian arc mcp",
  opencode: "opencode mcp add arc -- radian arc mcp",
};

export function registerInitCommand(program: Command): void {
  program
    .command("init")
    .summary("set arc up in this repository")
    .description(
      "Finds the remote, the main branch, an agent, the tests and the checks that CI runs, and writes .radian/arc/config.toml. Safe to repeat.",
    )
    .option("--agent <name>", "claude, codex, gemini or opencode", createChoiceParser(AGENT_NAMES))
    .option(
      "--test <command>",
      "a shell command that must pass before work lands; may be repeated",
      (command, previousCommands: string[] = []) => [...previousCommands, command],
    )
    .option("--track", "share the config with your team, as .radian/arc.toml")
    .action(handleInitCommand);
}

async function handleInitCommand(options: InitOptions): Promise<void> {
  const { initializeProject } = await import("../../actions/init/initialize.ts");
  const { listInstalledAgents } = await import("../../agents/exec-arguments.ts");
  const result = await withProgress(
    () => "inspecting the repository",
    () => initializeProject(process.cwd(), options),
  );
  const { program } = resolveFlow(result.config, null);
  const [defaultAgent] = listInstalledAgents();
  writeStdout(
    [
      formatOutcome(result),
      ...formatSettings(result, formatWorker(program, defaultAgent)),
      ...formatSkippedCiCommands(result),
      ...formatSharedConfigHelp(result, options),
      ...formatIgnoredOptions(result, options),
      ...(await formatLocalRemoteHelp(result)),
      "",
    ].map(escapeControlCharacters),
  );
  const hasFailedCheck = (await runAndPrintChecks(result.project)).some(({ status }) => status === "fail");
  // The lead is most likely the configured agent, or else the first installed one.
  const leadAgent = findConfiguredAgent(program) ?? defaultAgent ?? AGENT_NAMES[0];
  writeStdout([
    "",
    ...(hasFailedCheck ? ["Fix what failed, and check again with: radian arc doctor"] : []),
    ...formatColumns([
      ["To run the setup and tests on main:", "radian arc doctor --test"],
      ["To make a first change:", 'radian arc do "Say what to change"'],
      ["To let an agent write plans:", MCP_REGISTRATION_COMMANDS[leadAgent]],
    ]),
  ]);
}

function formatSkippedCiCommands({ skippedCiCommands }: InitResult): string[] {
  if (skippedCiCommands.length === 0) return [];
  const omittedCount = skippedCiCommands.length - MAX_LISTED_CI_COMMANDS;
  return [
    "In CI, but not in the gate:",
    ...skippedCiCommands
      .slice(0, MAX_LISTED_CI_COMMANDS)
      .map((skippedCommand) => `  ${formatSkippedCommand(skippedCommand)}`),
    ...(omittedCount > 0 ? [`  and ${omittedCount} more, listed at the end of the config`] : []),
  ];
}

function formatSharedConfigHelp(
  { project, sharedConfigState, configBackupPath, outcome }: InitResult,
  { track }: InitOptions,
): string[] {
  const path = quoteShellArgument(relative(process.cwd(), project.store.paths.sharedConfig));
  if (configBackupPath) return [`Your previous config is saved as ${configBackupPath}`];
  if (sharedConfigState === "unused")
    return [`This repository also has a shared config. To use it, read ${path}, then: radian arc init --track`];
  return track && outcome !== "accepted" ? [`To share the config: git add -f ${path}, then commit and push`] : [];
}

function formatOutcome({ outcome, project, sharedConfigState }: InitResult): string {
  const configPath = project.store.paths[sharedConfigState === "used" ? "sharedConfig" : "config"];
  if (outcome === "moved") return `moved ${project.store.paths.config} to ${configPath}, and left a symlink`;
  if (outcome === "accepted") return `accepted ${configPath}, which was here already; arc will run the commands in it`;
  return `${outcome === "written" ? "wrote" : "kept"} ${configPath}`;
}

function formatSettings({ config, presetNames, otherRemotes, outcome }: InitResult, workerLabel: string): string[] {
  const { repository, checkouts } = config;
  const { commands } = resolveFlow(config, null).profile;
  const noTestsLabel = `${outcome === "written" ? "none found" : "none"}, so no tests will check a task`;
  const rows = [
    ["project", presetNames.join(", ")],
    [
      "lands on",
      `${repository.main_branch} of ${repository.remote}${otherRemotes.length > 0 ? ` (not ${otherRemotes.join(", ")})` : ""}`,
    ],
    ["worker", workerLabel],
    ...checkouts.setup.map((command) => ["setup", command]),
    ["keep", checkouts.keep.join(", ")],
    ...(commands.length > 0 ? commands : [noTestsLabel]).map((command) => ["tests", command]),
  ];
  return formatColumns(
    rows.filter(([, value]) => value).map(([name = "", value = ""]) => [`  ${name}`, toSingleLine(value)]),
  );
}

function formatIgnoredOptions({ config, outcome }: InitResult, { agent, test }: InitOptions): string[] {
  if (outcome === "written") return [];
  const formatNote = (flag: string, configKey: string): string =>
    `${flag} is ignored, because arc never rewrites a config: set ${configKey} there`;
  return [
    ...(agent ? [formatNote("--agent", "worker.exec_args")] : []),
    ...(test ? [formatNote("--test", `gate.profiles.${config.gate.profile}.commands`)] : []),
  ];
}

async function formatLocalRemoteHelp({ config, localRemotePath }: InitResult): Promise<string[]> {
  if (!localRemotePath) return [];
  const { formatGitCommand } = await import("../../actions/owner-checkout.ts");
  const { remote, main_branch } = config.repository;
  return [
    "",
    `This repository had no remote, so work lands in a local one, ${remote}: ${localRemotePath}`,
    ...formatColumns([
      ["  To get merged work:", formatGitCommand("pull", remote, main_branch)],
      ["  To let tasks see your commits:", formatGitCommand("push", remote, main_branch)],
    ]),
  ];
}

function formatWorker(program: WorkerProgram, defaultAgent: AgentName | undefined): string {
  if (program.kind === "command") return program.argv.join(" ");
  if (program.args.length > 0) return `radian exec ${program.args.join(" ")}`;
  return defaultAgent ? `${defaultAgent}, the first agent on PATH` : "no agent found";
}

function findConfiguredAgent(program: WorkerProgram): AgentName | undefined {
  return AGENT_NAMES.find((name) => program.kind === "exec" && program.args.includes(name));
}
