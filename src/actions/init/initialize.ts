import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Git } from "../../git/index.ts";
import type { Config } from "../../model/config.ts";
import { ArcError } from "../../model/errors.ts";
import { splitWords } from "../../model/text.ts";
import { parseConfig } from "../../store/config-file.ts";
import { createStore, isStoreInitialized } from "../../store/initialization.ts";
import { locateProject, type Project } from "../../store/project.ts";
import { serializeJson, writeAtomic, writeAtomicWithoutFsync } from "../../system/files.ts";
import { findProgram } from "../../system/programs.ts";
import { createGitWithShortTimeout } from "../owner-checkout.ts";
import type { SkippedCiCommand } from "./ci/check-selection.ts";
import { buildConfigJsonSchema, CONFIG_SCHEMA_FILE_NAME } from "./config-schema.ts";
import { formatInitialConfig } from "./config-template.ts";
import { detectProjectPresets } from "./presets.ts";
import { readProjectFiles } from "./project-files.ts";
import { createLocalRemote, findLocalRemotePath, LOCAL_REMOTE_NAME, selectRemote } from "./remote.ts";
import { acceptSharedConfig, assertConfigLinkResolves, trackConfig, usesSharedConfig } from "./shared-config.ts";

export interface InitOptions {
  agent?: string;
  test?: string[];
  track?: boolean;
}

export interface InitResult {
  project: Project;
  config: Config;
  /**
   * `accepted` means that the config existed, but `init` had not been run in this clone. `moved` means that `track`
   * made an existing config the shared one.
   */
  outcome: "written" | "kept" | "accepted" | "moved";
  /** The names of the detected project presets. Empty unless `outcome` is `written`. */
  presetNames: string[];
  otherRemotes: string[];
  /** The commands of the project's CI that are not in the gate. Empty unless `outcome` is `written`. */
  skippedCiCommands: SkippedCiCommand[];
  /** Where `--track` saved this clone's config when it replaced it with the shared one, otherwise `null`. */
  configBackupPath: string | null;
  /** `unused` means that the repository has a shared config, and this clone has its own. */
  sharedConfigState: "absent" | "used" | "unused";
  /** The remote's directory if `init` created it, otherwise `null`. */
  localRemotePath: string | null;
}

/** Initializes arc in the repository that contains `cwd`. Never modifies the content of an existing config. */
export async function initializeProject(cwd: string, options: InitOptions): Promise<InitResult> {
  if (options.test?.some((command) => command.trim() === ""))
    throw new ArcError("usage", "--test is empty", 'pass a shell command, such as --test "npm test"');
  const project = locateProject(cwd);
  const { paths } = project.store;
  const git = createGitWithShortTimeout(project.repository);
  assertConfigLinkResolves(paths);
  const wasInitialized = isStoreInitialized(paths);
  const acceptsSharedConfig = !existsSync(paths.config) && existsSync(paths.sharedConfig);
  if (acceptsSharedConfig) acceptSharedConfig(paths);
  const configOutcome = existsSync(paths.config)
    ? await acceptExistingConfig(project, git, wasInitialized && !acceptsSharedConfig ? "kept" : "accepted")
    : await writeInitialConfig(project, git, options);
  const isMoved = options.track && configOutcome.outcome !== "written" && !existsSync(paths.sharedConfig);
  const configBackupPath = options.track ? trackConfig(paths) : null;
  writeAtomicWithoutFsync(join(paths.root, CONFIG_SCHEMA_FILE_NAME), serializeJson(buildConfigJsonSchema()));
  const { config } = project.store.readConfig();
  return {
    project,
    config,
    ...configOutcome,
    ...(isMoved && { outcome: "moved" }),
    ...(configBackupPath && { outcome: "accepted" }),
    configBackupPath,
    sharedConfigState: usesSharedConfig(paths) ? "used" : existsSync(paths.sharedConfig) ? "unused" : "absent",
    localRemotePath: await findLocalRemotePath(git, config.repository.remote),
  };
}

type ConfigOutcome = Pick<InitResult, "outcome" | "presetNames" | "otherRemotes" | "skippedCiCommands">;

async function acceptExistingConfig(
  { store }: Project,
  git: Git,
  outcome: "kept" | "accepted",
): Promise<ConfigOutcome> {
  const { remote, main_branch } = store.readConfig().config.repository;
  if (remote === LOCAL_REMOTE_NAME && (await git.remote.listRemotes()).length === 0)
    await createLocalRemote(git, main_branch);
  createStore(store.paths);
  return { outcome, presetNames: [], otherRemotes: [], skippedCiCommands: [] };
}

async function writeInitialConfig({ store }: Project, git: Git, { agent, test }: InitOptions): Promise<ConfigOutcome> {
  const { otherRemotes, ...target } = await selectRemote(git);
  const files = await readProjectFiles(git, target);
  const presets = detectProjectPresets(files);
  const testCommands = test ?? presets.flatMap((preset) => preset.testCommand ?? []);
  const presetPrograms = presets.flatMap(({ setup, testCommand }) => [...setup, testCommand ?? ""]).flatMap(splitWords);
  const { selectCiChecks } = await import("./ci/main.ts");
  const { commands: ciCommands, skipped: skippedCiCommands } = selectCiChecks(files, {
    testCommands,
    isOverridden: test !== undefined,
    // The gate needs a preset's program in any case, and `doctor` reports it if it is missing.
    isProgramAvailable: (name) => presetPrograms.includes(name) || !!findProgram(name),
  });
  const collectValues = (key: "setup" | "setup_inputs" | "keep"): string[] => presets.flatMap((preset) => preset[key]);
  const text = formatInitialConfig({
    ...target,
    agent,
    commands: [...ciCommands, ...testCommands],
    skippedCiCommands,
    checkouts: {
      setup: collectValues("setup"),
      setup_inputs: collectValues("setup_inputs"),
      keep: collectValues("keep"),
    },
  });
  parseConfig(text, store.paths.config);
  createStore(store.paths);
  writeAtomic(store.paths.config, text);
  return { outcome: "written", presetNames: presets.map(({ name }) => name), otherRemotes, skippedCiCommands };
}
