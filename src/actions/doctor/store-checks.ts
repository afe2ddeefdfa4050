// Checks of the gate's settings, the records and the loop.

import type { Config } from "../../model/config.ts";
import { listFlowNames, listProfileCommands, resolveFlow } from "../../model/flow.ts";
import { GATE_STAGES } from "../../model/stages.ts";
import { formatCount } from "../../model/text.ts";
import { findLoopProcess } from "../../store/loop-lock.ts";
import { findProgram } from "../../system/programs.ts";
import { type CheckFinding, createOkFinding, createWarningFinding, type DoctorCheck } from "./check.ts";

/** Matches shell keywords and builtins, which need no program on PATH. */
const SHELL_BUILTIN_PATTERN =
  /^(if|for|while|until|case|cd|set|export|unset|exit|exec|eval|command|source|ulimit|umask|trap|echo)$/;

export const testCommandsCheck: DoctorCheck = {
  name: "tests",
  run({ config }) {
    const flows = listFlowNames(config).map((name) => resolveFlow(config, name));
    const profiles = new Map(flows.map((flow) => [`gate.profiles.${flow.profileName}`, flow]));
    return [...profiles].flatMap(([table, { profile, hasTestPolicy }]) => {
      const commands = listProfileCommands(profile);
      const unknownStages = profile.stages.filter(
        (stageName) => !(GATE_STAGES as readonly string[]).includes(stageName),
      );
      return [
        commands.length > 0
          ? createOkFinding(commands.join("; "))
          : createWarningFinding(
              `there are no tests, so ${hasTestPolicy ? "work lands unchecked" : "a task without a check that fails on main waits for your approval"}`,
              `add shell commands to the commands key of [${table}]`,
            ),
        ...unknownStages.map((stageName) =>
          createWarningFinding(
            `${table}.stages has "${stageName}", which this build does not run, so its tasks will wait`,
            `remove it; the stages are ${GATE_STAGES.join(", ")}`,
          ),
        ),
        ...checkProgramsOnPath(config, commands),
      ];
    });
  },
};

/** Warns of each command whose first word is not on PATH. Ignores paths, which `checkouts.setup` may create. */
function checkProgramsOnPath({ checkouts }: Config, commands: string[]): CheckFinding[] {
  const names = [...checkouts.setup, ...commands].flatMap(
    (command) => /^(?:\w+=\w+ )*([\w-]+)(?: |$)/.exec(command)?.[1] ?? [],
  );
  return [...new Set(names)]
    .filter((name) => !SHELL_BUILTIN_PATTERN.test(name) && !findProgram(name))
    .map((name) =>
      createWarningFinding(`${name} is not on PATH`, "install it, or correct the command that runs it in config.toml"),
    );
}

export const recordsCheck: DoctorCheck = {
  name: "records",
  run({ project: { store } }) {
    const { corruptRecords, externallyEditedIds, plans, tasks } = store.readBacklog();
    const warnings = [
      ...[...corruptRecords.values()].map((reason) =>
        createWarningFinding(reason, "restore the file from a backup, or move it away"),
      ),
      ...[...externallyEditedIds].map((id) =>
        createWarningFinding(`${id} changed outside arc, and is skipped`, `radian arc adopt ${id}`),
      ),
    ];
    return warnings.length > 0
      ? warnings
      : [createOkFinding(`${formatCount(plans.size, "plan")} and ${formatCount(tasks.size, "task")} in use`)];
  },
};

export const loopProcessCheck: DoctorCheck = {
  name: "loop",
  run({ project: { store } }) {
    const loopProcess = findLoopProcess(store.paths);
    if (!loopProcess) return [];
    return [
      loopProcess.frozen
        ? createWarningFinding(`the loop (pid ${loopProcess.pid}) is frozen`, "radian arc stop, then radian arc serve")
        : createOkFinding(`running (pid ${loopProcess.pid})`),
    ];
  },
};
