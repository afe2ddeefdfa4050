// Determines which members of a train can land. Members are indexed from 0, and prefix `n` is main plus the first `n`
// members.

export interface BisectionProbe {
  /** The `hasCached` methods read the pass cache, and never run the commands. */
  hasCachedPrefixPass(length: number): boolean;
  hasCachedMemberPass(memberIndex: number): Promise<boolean>;
  /** Returns true if the prefix, which has been tested, failed in a command that is known to be flaky. */
  hasFailedInFlakyCommand(length: number): Promise<boolean>;
  /** The `test` methods may run the commands. They return true for a pass. */
  testPrefix(length: number): Promise<boolean>;
  /** Like `testPrefix`, but does not retry a failure. A later `testPrefix` of that `length` runs only the retries. */
  testPrefixOnce(length: number): Promise<boolean>;
  testMemberInIsolation(memberIndex: number): Promise<boolean>;
}

export type BisectionResult =
  /** The prefix of this `length` passes. Unless it is the whole train, adding the next member fails. */
  | { kind: "prefix"; length: number }
  /** Main fails, and passes with only the member at `memberIndex` added. */
  | { kind: "fixing_member"; memberIndex: number }
  | { kind: "red_main" };

/** Tests the whole train, and bisects it if that fails. */
export async function bisectTrain(memberCount: number, probe: BisectionProbe): Promise<BisectionResult> {
  // If the failure is likely to be spurious, a retry is cheaper than a bisection that would end with that retry.
  const hasPassed =
    (await probe.testPrefixOnce(memberCount)) ||
    ((await probe.hasFailedInFlakyCommand(memberCount)) && (await probe.testPrefix(memberCount)));
  if (hasPassed) return { kind: "prefix", length: memberCount };
  let cachedLength = memberCount - 1;
  while (cachedLength > 0 && !probe.hasCachedPrefixPass(cachedLength)) cachedLength--;
  const length = await findPassingLength(cachedLength, memberCount, probe);
  // The search assumes that main passes, which must be verified before the failure is attributed to the first member.
  if (length > 0 || (await probe.testPrefix(0))) return { kind: "prefix", length };
  return findFixingMember(memberCount, probe);
}

/**
 * Returns the length of a passing prefix, from `passingLength` to `failedLength`. Retries only a failure that would be
 * attributed to a member. If that retry passes, the search continues up to the next prefix that has failed.
 */
async function findPassingLength(passingLength: number, failedLength: number, probe: BisectionProbe): Promise<number> {
  if (failedLength - passingLength === 1) return (await probe.testPrefix(failedLength)) ? failedLength : passingLength;
  const middleLength = Math.ceil((passingLength + failedLength) / 2);
  const length = (await probe.testPrefixOnce(middleLength))
    ? middleLength
    : await findPassingLength(passingLength, middleLength, probe);
  return length === middleLength ? findPassingLength(middleLength, failedLength, probe) : length;
}

/**
 * Finds a member that fixes main, which may be stacked after a failing member. Skips member 0, which has already failed
 * in isolation.
 */
async function findFixingMember(memberCount: number, probe: BisectionProbe): Promise<BisectionResult> {
  for (const isPassing of [probe.hasCachedMemberPass, probe.testMemberInIsolation]) {
    for (let memberIndex = 1; memberIndex < memberCount; memberIndex++)
      if (await isPassing(memberIndex)) return { kind: "fixing_member", memberIndex };
  }
  return { kind: "red_main" };
}
