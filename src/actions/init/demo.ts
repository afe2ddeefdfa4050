import { execFileSync } from "node:child_process";
import { mkdtempSync, realpathSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { stringify } from "smol-toml";
import { buildArcCommand, resolvePackagePath } from "../../installation.ts";
import { quoteShellArgument } from "../../model/text.ts";
import { createStore } from "../../store/initialization.ts";
import { locateProject, type Project } from "../../store/project.ts";
import { writeAtomic } from "../../system/files.ts";
import { createIsolatedEnvironment } from "../../system/isolated-environment.ts";
import { getEditorCommand } from "../editor.ts";

/** The delay between the scripted worker's steps in an interactive demo. */
const WORKER_STEP_DELAY_MS = "700";

const getScriptPath = (name: string): string => resolvePackagePath(`fixtures/workers/demo/${name}.mjs`);

export interface DemoProject {
  project: Project;
  /** The shell command that runs this build of arc, which may not be on PATH. */
  arcShellCommand: string;
}

/**
 * Creates a temporary repository whose planner, worker and reviewer are scripts, and permanently replaces `process.env`
 * with an isolated one. If `isInteractive` is true, the worker sleeps between steps.
 */
export function createDemoProject(isInteractive: boolean): DemoProject {
  const root = realpathSync(mkdtempSync(join(tmpdir(), "arc-demo-")));
  const { TERM, NO_COLOR, COLORTERM, TZ, ARC_MARK, PATH = "", HOME = "" } = process.env;
  // The isolated PATH contains no editor, so the editor command runs with the original PATH and HOME.
  const EDITOR = `PATH=${quoteShellArgument(PATH)} HOME=${quoteShellArgument(HOME)} ${getEditorCommand()}`;
  const env = { ...createIsolatedEnvironment(root, PATH), TERM, NO_COLOR, COLORTERM, TZ, ARC_MARK, EDITOR };
  for (const name of Object.keys(process.env)) delete process.env[name];
  for (const [name, value] of Object.entries(env)) if (value !== undefined) process.env[name] = value;
  execFileSync("sh", [resolvePackagePath("fixtures/repos/make.sh"), "ledger", root]);

  const project = locateProject(join(root, "repo"));
  const config = {
    planner: { command: ["node", getScriptPath("planner")] },
    worker: { command: [getScriptPath("worker"), isInteractive ? WORKER_STEP_DELAY_MS : "0"] },
    limits: { concurrency: 4 },
    checkouts: { dir: join(root, "checkouts") },
    gate: {
      concurrency: 2,
      profiles: { default: { stages: ["commands", "review", "human"], commands: ["node --test"] } },
      review: { command: ["node", getScriptPath("reviewer")], propose_followups: false },
    },
  };
  createStore(project.store.paths);
  writeAtomic(project.store.paths.config, stringify(config));
  return { project, arcShellCommand: ["node", ...buildArcCommand().slice(1).map(quoteShellArgument)].join(" ") };
}
