// The steps of `arc demo`. Each prints its narration, and runs the commands that an owner would type.
import { execFileSync, spawnSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { stopLoop } from "../actions/daemon/lifecycle.ts";
import { runLockstepLoop } from "../actions/daemon/lockstep.ts";
import { createDemoProject, type DemoProject } from "../actions/init/demo.ts";
import { buildArcCommand } from "../installation.ts";
import { formatLoopEvent } from "../loop/event-format.ts";
import { ArcError } from "../model/errors.ts";
import type { LoopEvent } from "../model/events.ts";
import { hasStatus } from "../model/task.ts";
import { quoteShellArgument } from "../model/text.ts";
import type { Project } from "../store/project.ts";
import { openTui } from "./commands/tui.ts";
import { colorizeText } from "./style.ts";
import { createInterruptSignal, flushStdout, INTERRUPTED_EXIT_CODE, writeStdout } from "./terminal.ts";

const GOAL = "Let the ledger read a CSV file and print a statement";

/** The event types that the demo prints, each with the text that precedes its first occurrence. */
const EVENT_NARRATION: Partial<Record<LoopEvent["type"], string>> = {
  attempt_started: "Each task gets its own worker and git worktree, as soon as the tasks before it have landed.",
  batch_started: "A batch: one run of the test suite verifies and lands several tasks.",
  merged: "Main moves only to a tree on which the tests passed.",
  conflict: "Two tasks edited the same line, so the later one goes back to its worker.",
  question_asked: "A worker that needs a decision asks for it, and the other tasks continue.",
};

export async function runDemo(isInteractive: boolean): Promise<void> {
  const demoProject = createDemoProject(isInteractive);
  const { project } = demoProject;
  writeStdout(`A scratch repository, with scripts in place of agents: ${project.repository.root}`);
  printStepHeading("1. An agent turns a goal into tasks, with dependencies and a check for each");
  await runArcCommand(project, ["plan", GOAL], "stderr");
  printStepHeading("2. You confirm the plan, and arc works on it unattended");
  await runArcCommand(project, ["confirm", "pl1"]);
  await runArcCommand(project, ["auto", "pl1", "merge"]);
  if (isInteractive) await runStepsInTui(project);
  else if (!(await runScriptedSteps(project))) {
    process.exitCode = INTERRUPTED_EXIT_CODE;
    return;
  }
  printStepHeading("4. The report shows what landed, what waits, and where the time went");
  await runArcCommand(project, ["report"], "stdout");
  printNextCommands(demoProject, isInteractive);
  if (!isInteractive) assertAllTasksMerged(project);
}

async function runStepsInTui(project: Project): Promise<void> {
  printStepHeading('3. Watch it in the TUI, where two tasks will appear under "Needs you"');
  writeStdout([
    "  One worker asks a question. Select its task, and press i to answer.",
    "  Another skips a test to pass. Press T to see that, and b to send it back.",
    "  Tasks that finish together land in a batch, with one run of the tests.",
    "  Press q to quit and see the report.",
    "",
    "Press enter to start.",
  ]);
  await flushStdout();
  // A child process reads the line, so that the TUI is the first reader of this process's stdin.
  spawnSync("sh", ["-c", "read -r line"], { stdio: "inherit" });
  try {
    await openTui(project);
  } finally {
    await stopLoop(project, { all: true });
  }
  writeStdout(["", "The demo's loop and workers are stopped."]);
}

/** Runs the loop, acts as the owner, and runs the loop again. Returns false if a signal interrupted it. */
async function runScriptedSteps(project: Project): Promise<boolean> {
  const signal = createInterruptSignal();
  const narratedTypes = new Set<LoopEvent["type"]>();
  const printEvent = (event: LoopEvent): void => {
    const narration = EVENT_NARRATION[event.type];
    if (!narration) return;
    if (!narratedTypes.has(event.type)) writeStdout(["", narration]);
    narratedTypes.add(event.type);
    writeStdout(colorizeText("dim", `  ${formatLoopEvent(event)}`));
  };
  await runLockstepLoop(project, printEvent, signal);
  if (signal.aborted) return false;
  printStepHeading("3. Two tasks need you: the question, and a worker that passed by skipping a test");
  await runArcCommand(project, ["list"], "stdout");
  writeStdout("");
  await runArcCommand(project, ["answer", "tk5", "Total"]);
  await runArcCommand(project, ["rework", "tk3", "--note", "Keep the test, and fix the code"]);
  await runLockstepLoop(project, printEvent, signal);
  return !signal.aborted;
}

const printStepHeading = (text: string): void => writeStdout(["", colorizeText("bold", text), ""]);

/** Prints and runs `arc` with `args`, and prints its `printedStream`, if one is given. Throws if the command fails. */
async function runArcCommand(project: Project, args: string[], printedStream?: "stdout" | "stderr"): Promise<void> {
  const words = args.map((argument) => (argument.includes(" ") ? `"${argument}"` : argument));
  writeStdout(colorizeText("cyan", `$ arc ${words.join(" ")}`));
  await flushStdout();
  const [program = "", ...programArguments] = buildArcCommand(...args);
  const { status, stderr } = spawnSync(program, programArguments, {
    cwd: project.repository.root,
    stdio: ["ignore", printedStream === "stdout" ? "inherit" : "ignore", "pipe"],
    encoding: "utf8",
  });
  if (status !== 0) throw new ArcError("io", `the demo's command \`arc ${args[0]}\` failed: ${stderr.trim()}`);
  if (printedStream === "stderr") writeStdout(stderr.trim());
}

/** Writes the HTML report beside the repository, and prints its path and the commands that inspect the result. */
function printNextCommands({ project, arcShellCommand }: DemoProject, isInteractive: boolean): void {
  const { root } = project.repository;
  const htmlPath = join(root, "../report.html");
  const [program = "", ...args] = buildArcCommand("report", "--html");
  writeFileSync(htmlPath, execFileSync(program, args, { cwd: root, maxBuffer: Number.POSITIVE_INFINITY }));
  writeStdout([
    "",
    `The same as a page, with a timeline and the diffs (arc report --html): ${htmlPath}`,
    "",
    "To look around:",
    `  cd ${quoteShellArgument(root)}`,
    "  git pull && git log --oneline --graph    # what landed; arc never touches your checkout",
    `  ${arcShellCommand} show tk3    # the task whose first attempt skips a test`,
    ...(isInteractive ? [] : [`  ${arcShellCommand} demo    # the same in the TUI, where you answer and review`]),
  ]);
}

function assertAllTasksMerged({ store }: Project): void {
  const unmergedTasks = [...store.readBacklog().tasks.values()].filter((task) => !hasStatus(task, "done.merged"));
  if (unmergedTasks.length > 0)
    throw new ArcError(
      "refused",
      `the demo did not merge ${unmergedTasks.map(({ id }) => id).join(", ")}`,
      "the report above shows what each task waits for",
    );
}
