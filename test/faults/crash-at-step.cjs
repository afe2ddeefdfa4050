// Preload script. The subcommand `ARC_TEST_CRASH_COMMAND` sends itself SIGKILL at step number `ARC_TEST_CRASH_STEP`,
// once, and writes the step's description to `ARC_TEST_CRASH_FILE`. There is a step before each rename (every record is
// written by a rename), and before and after each spawn. If `ARC_TEST_CRASH_ANCHOR` is set, the first step with that
// description is step 1.
const childProcess = require("node:child_process");
const fs = require("node:fs");
const { basename } = require("node:path");

const {
  ARC_TEST_CRASH_COMMAND: targetCommand,
  ARC_TEST_CRASH_STEP: crashStep,
  ARC_TEST_CRASH_ANCHOR: anchorDescription,
  ARC_TEST_CRASH_FILE: crashFile,
} = process.env;
const command = process.argv[process.argv[2] === "arc" ? 3 : 2];

let stepCount = 0;
function advanceStep(description) {
  if (anchorDescription && stepCount === 0 && description !== anchorDescription) return;
  if (++stepCount !== Number(crashStep)) return;
  fs.writeFileSync(crashFile, description);
  process.kill(process.pid, "SIGKILL");
}

if (command === targetCommand && !fs.existsSync(crashFile)) {
  const { renameSync } = fs;
  const { spawn } = childProcess;
  fs.renameSync = (from, to) => {
    advanceStep(`before writing ${basename(to)}`);
    renameSync(from, to);
  };
  childProcess.spawn = (program, args, options) => {
    const name = [basename(program), ...args.filter((arg) => /^[a-z][a-z-]*$/.test(arg) && arg !== "origin")].join(" ");
    // A git call has no effect until it starts, so a crash before it is equivalent to the adjacent steps.
    if (program !== "git") advanceStep(`before ${name}`);
    const child = spawn(program, args, options);
    advanceStep(`during ${name}`);
    return child;
  };
}
