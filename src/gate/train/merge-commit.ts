import { withStageSlot } from "../../jobs/stage-queue.ts";
import { getGateCommands } from "../../model/flow.ts";
import type { TrainJob } from "../../model/jobs.ts";
import type { GateFailure, TrainResult } from "../../model/records.ts";
import { fetchRemoteSnapshot } from "../../task-branch/remote-snapshot.ts";
import { withCommandRunner } from "../command-runner.ts";
import type { GateContext } from "../context.ts";

/** Runs the key commands on `commit`, with which a forge has already merged the job's only member. */
export async function testMergeCommit(gate: GateContext<TrainJob>, commit: string): Promise<TrainResult> {
  const fault = await findCommandFailure(gate, commit);
  const outcome = fault
    ? ({ outcome: "fault", fault } as const)
    : ({ outcome: "passed", commit, touches_arc_code: false, flaky: false } as const);
  return {
    kind: "train",
    base_sha: commit,
    creates_target: false,
    top_sha: null,
    members: gate.job.members.map(({ task }) => ({ task, ...outcome })),
  };
}

async function findCommandFailure(gate: GateContext<TrainJob>, commit: string): Promise<GateFailure | null> {
  const { job, git, signal } = gate;
  if (!(await git.history.hasCommit(commit))) await fetchRemoteSnapshot(gate, []);
  if (getGateCommands(job).length === 0 || gate.passCache.hasPass(await git.history.getTreeId(commit))) return null;
  const { createFailure } = await withStageSlot(job, "commands", signal, () =>
    withCommandRunner(gate, (runSuite) => runSuite(commit, "main")),
  );
  return createFailure?.(commit) ?? null;
}
