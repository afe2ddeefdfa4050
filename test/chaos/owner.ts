// The owner of a chaos run: answers questions, refuses changes to tests, and releases the tasks that a fault has held.

const GATE_HOLD_PATTERN = / (verify|integration) cannot run: (.*)/s;

/** Returns the event and the arc arguments with which the owner responds to `task`, or `null` if it needs none. */
function findResponse({ id, phase, waiting_on, next_command }) {
  if (phase === "needs_input") return { event: "question answered", args: ["answer", id, "ANSWER: hello"] };
  if (/it changes the tests that judge it/.test(waiting_on ?? ""))
    return { event: "test change refused", args: ["rework", id, "--note", "RESTORE test.sh"] };
  const [, gate, reason] = GATE_HOLD_PATTERN.exec(waiting_on ?? "") ?? [];
  if (!gate) return null;
  const releaseCause = `${gate}: ${reason.replace(/[0-9a-f]{7,}|\/\S+/g, "…").slice(0, 100)}`;
  return { event: "released by hand", args: next_command.split(" ").slice(2), releaseCause };
}

/** Starts a command for each task in `run.tasks` that needs the owner. Returns the promises of all such commands. */
export function respondToBlockedTasks(scenario, run) {
  for (const task of run.tasks) {
    const response = !run.pendingResponses.has(task.id) && findResponse(task);
    if (!response) continue;
    // A command that was killed is repeated, and counted once.
    const holdKey = `${task.id} ${task.updated_at}`;
    if (!run.answeredHolds.has(holdKey)) {
      run.answeredHolds.add(holdKey);
      run.logEvent(response.event, `${task.id}: ${task.waiting_on}`);
      if (response.releaseCause) run.releaseCauses.push(response.releaseCause);
    }
    const command = runOwnerCommand(scenario, run, ...response.args);
    run.pendingResponses.set(
      task.id,
      command.finally(() => run.pendingResponses.delete(task.id)),
    );
  }
  return [...run.pendingResponses.values()];
}

/**
 * Runs arc with `args`, and records a violation if it crashes. Being killed, or exiting with an arc error message, is
 * allowed.
 */
export async function runOwnerCommand(scenario, run, ...args) {
  await run.machineReady;
  const { code, stderr } = await scenario.spawnArc(...args).exited;
  run.logEvent("command", `${args.join(" ")}: ${code} ${stderr}`);
  if (code !== 0 && code !== "SIGKILL" && !/^radian arc: /m.test(stderr))
    run.violations.push(`${args.join(" ")} exited with ${code}: ${stderr}`);
}
