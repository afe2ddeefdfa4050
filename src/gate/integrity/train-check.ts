// Checks the test integrity of what a train lands. Main and the config may have changed since each member was verified.
import type { Submission, TrainJob } from "../../model/jobs.ts";
import type { TrainMemberResult, TrainResult } from "../../model/records.ts";
import { getTestChangeKey, type TestChange } from "../../model/test-changes.ts";
import type { GateContext } from "../context.ts";
import type { OriginalFile } from "./classifier.ts";
import { applyOriginalTestResult, type OriginalTestFailure, runOriginalTests } from "./original-tests.ts";
import { classifySubmission } from "./task-classification.ts";

/**
 * Returns `result` with the `new_test_changes` of each passed member. Returns `null` if main's tests fail on a stack of
 * several members, and the failure cannot be attributed to one of them.
 */
export async function checkTrainIntegrity(
  gate: GateContext<TrainJob>,
  result: TrainResult,
): Promise<TrainResult | null> {
  const { base_sha: mainSha, top_sha: topSha } = result;
  if (topSha === null) return result;
  const changesByTask = new Map<string, { changes: TestChange[]; isRetested: boolean; knownKeys: Set<string> }>();
  const files: OriginalFile[] = [];
  const editingMembers: Submission[] = [];
  let parentCommit = mainSha;
  for (const [index, submission] of gate.job.members.entries()) {
    const member = result.members[index];
    if (member?.outcome !== "passed") continue;
    const { changes, originalFiles } = await classifySubmission(gate, submission, parentCommit, member.commit);
    const knownChanges = submission.test_changes ?? [];
    // Main's tests are expected to fail, or to be more, after a change that the reviewer or the owner has accepted.
    const isRetested = !submission.allow_test_changes && knownChanges.every(({ kind }) => kind === "test_edited");
    if (isRetested && originalFiles.length > 0) {
      files.push(...originalFiles);
      editingMembers.push(submission);
    }
    changesByTask.set(member.task, { changes, isRetested, knownKeys: new Set(knownChanges.map(getTestChangeKey)) });
    parentCommit = member.commit;
  }
  const testResult = await runOriginalTests(gate, { mainSha, commit: topSha, files });
  if (testResult && changesByTask.size > 1 && !canAttributeFailure(testResult, editingMembers)) return null;

  const addNewChanges = (member: TrainMemberResult): TrainMemberResult => {
    const entry = changesByTask.get(member.task);
    if (!entry || member.outcome !== "passed") return member;
    if (testResult?.failure?.cause === "control_files")
      return { task: member.task, outcome: "fault", fault: testResult.failure };
    const changes = entry.isRetested
      ? applyOriginalTestResult(entry.changes, testResult)
      : entry.changes.filter(({ kind }) => kind !== "test_edited");
    const newChanges = changes.filter((change) => !entry.knownKeys.has(getTestChangeKey(change)));
    return newChanges.length > 0 ? { ...member, new_test_changes: newChanges } : member;
  };
  const members = result.members.map(addNewChanges);
  return { ...result, members, top_sha: members.some(({ outcome }) => outcome === "passed") ? topSha : null };
}

/**
 * Only an edit can lower the number of tests. Main's tests may also fail on the code of another member, so such a failure
 * goes only to a batched member, which is then verified alone and not yet held.
 */
function canAttributeFailure({ failure, testCounts }: OriginalTestFailure, editingMembers: Submission[]): boolean {
  if (editingMembers.length !== 1 || failure?.cause === "control_files") return false;
  return testCounts !== undefined || editingMembers.every(({ is_batched }) => is_batched);
}
