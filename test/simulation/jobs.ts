// Models of the wrapper and the two gates. Each is a generator, so that other events, including a kill, can occur
// between its steps.
import { ZERO_USAGE } from "../../src/model/records.ts";

const OUTAGE = { cause: "unreachable", reason: "no response", retry_at: null, spend: ZERO_USAGE };
const createGateFailure = (cause, main_sha) => ({ cause, reason: cause, detail: "", paths: ["shared"], main_sha });

export function* simulateWrapper(system, job, { task, stack }) {
  const { remote, random } = system;
  const branch = task.branch;
  const finishAttempt = (attemptEnding, overrides = {}) => {
    const spend = job.execution ? { micros: random.pick([null, 0, 400_000]), tokens: null } : ZERO_USAGE;
    const defaultFields = {
      outcome: attemptEnding,
      reason: attemptEnding === "delivered" ? null : attemptEnding,
      retry_at: null,
      head_sha: null,
    };
    job.attempt = {
      token: job.token,
      ending: attemptEnding,
      ...defaultFields,
      spend,
      base_sha: job.execution?.base_sha ?? null,
      ...overrides,
    };
  };
  yield;
  if (!remote.reachable) return finishAttempt("unreachable");
  let head = task.unpushed_sha;
  if (!head) {
    const mainTip = remote.resolveStackBase(task, stack);
    if (!mainTip) return finishAttempt("stack_conflict");
    job.execution = { base_sha: mainTip };
    system.checkWorkerStart(task, mainTip);
    yield;
    if (job.stopped) return finishAttempt("failed");
    if (system.injectsFaults && random.nextBoolean(0.25)) {
      return finishAttempt(
        random.pick(["failed", "failed", "delivery", "control_files", "rate_limited", "unauthorized", "poisoned"]),
      );
    }
    if (system.injectsFaults && random.nextBoolean(0.12)) {
      const retry_at = random.pick([null, new Date(system.now + 1_000_000).toISOString()]);
      return finishAttempt(random.pick(["rate_limited", "unavailable"]), { retry_at });
    }
    if (system.injectsFaults && random.nextBoolean(0.15))
      return finishAttempt(random.pick(["blocked", "blocked", "delivery"]), { question: "which?" });
    const messageChanges = task.messages.map((_, index) => `message:${task.id}:${index}`);
    const fixes = task.rework_notes.length > 0 && random.nextBoolean(0.7) ? [`fix:${task.id}`] : [];
    const earlierChanges = [...remote.getTree(remote.getTip(branch) ?? mainTip)].filter((change) =>
      change.includes(task.id),
    );
    head = remote.createCommit(
      [mainTip, ...(remote.getTip(branch) ? [remote.getTip(branch)] : [])],
      [task.id, ...fixes, ...messageChanges, ...earlierChanges],
      [mainTip],
    );
    system.taskIdsByWorkerCommit.set(head, task.id);
    yield;
  }
  if (!remote.reachable) return finishAttempt("unreachable", { head_sha: head });
  remote.setBranchTip(branch, head);
  yield;
  return finishAttempt("delivered", { head_sha: head });
}

export function* simulateVerification(system, job, { task, stack, isBatched }) {
  const { remote, random } = system;
  yield* startGate(job);
  if (!remote.reachable) return writeGateRecord(job, { status: "error", ...OUTAGE });
  if (remote.getTip(task.branch) !== task.head_sha)
    return writeGateRecord(job, { status: "refused", reason: "moved", branch_moved: true });
  const targetTip = remote.getTip();
  const stackBase = remote.resolveStackBase(task, stack);
  const mainTip = stackBase ?? targetTip;
  const candidate = remote.createCommit([mainTip, task.head_sha], remote.listOwnChanges(task), [mainTip]);
  // Models a change to tests, which prevents a batch.
  const is_batched = isBatched && random.nextBoolean(0.9);
  yield;
  if (job.stopped) return;
  const reviewFailure = system.injectsFaults && random.nextBoolean(0.1) ? "review" : null;
  const commandFailure =
    is_batched || remote.passesTests(candidate) ? null : remote.passesTests(mainTip) ? "commands" : "red_main";
  const conflict = stackBase ? remote.hasConflict(mainTip, task.head_sha) && "conflict" : "stack_conflict";
  const cause = conflict || (commandFailure ?? reviewFailure);
  const digest = `${job.token}`;
  system.verdicts.set(`${task.id}-${task.attempt}`, digest);
  const resultFields = {
    fault: cause && createGateFailure(cause, targetTip),
    is_batched,
    changed_paths: remote.listChangedPaths(task.id),
    main_sha: targetTip,
    base_sha: task.base_sha,
    candidate_sha: candidate,
  };
  const result = { kind: "verify", ...resultFields, digest, protected_paths: [], blocking: [], suggestions: [] };
  writeGateRecord(job, { status: "done", result, spend: ZERO_USAGE });
}

export function* simulateTrain(system, job, { members }) {
  const { remote } = system;
  yield* startGate(job);
  if (!remote.reachable) return writeGateRecord(job, { status: "error", ...OUTAGE });
  const base = remote.getTip();
  const results = new Map();
  const stackedMembers = [];
  const isUnstackedMember = (id) =>
    members.some((task) => task.id === id) && !stackedMembers.some((member) => member.id === id);
  for (const task of members) {
    const topCommit = stackedMembers.at(-1)?.commit ?? base;
    if (remote.getTip(task.branch) !== task.head_sha) results.set(task.id, { outcome: "moved" });
    else if (task.stacked_on?.some((entry) => isUnstackedMember(entry.task))) continue;
    else if (remote.hasConflict(base, task.head_sha))
      results.set(task.id, { outcome: "fault", fault: createGateFailure("conflict", base) });
    else if (!remote.hasConflict(topCommit, task.head_sha))
      stackedMembers.push({ id: task.id, commit: system.createMergeCommit(topCommit, task) });
  }
  yield;
  if (job.stopped) return;
  const passedMembers = stackedMembers.slice(
    0,
    stackedMembers.findLastIndex(({ commit }) => remote.passesTests(commit)) + 1,
  );
  const topCommit = passedMembers.at(-1)?.commit ?? null;
  for (const { id, commit } of passedMembers)
    results.set(id, { outcome: "passed", commit, touches_arc_code: false, flaky: false, ...pickFindings(system) });
  const failingMember = stackedMembers[passedMembers.length];
  const cause = remote.passesTests(topCommit ?? base) ? "commands" : "red_main";
  if (failingMember)
    results.set(failingMember.id, { outcome: "fault", fault: createGateFailure(cause, topCommit ?? base) });
  const outcomes = members.map(({ id }) => ({ task: id, ...(results.get(id) ?? { outcome: "deferred" }) }));
  const result = { kind: "train", base_sha: base, creates_target: false, top_sha: topCommit, members: outcomes };
  writeGateRecord(job, { status: "done", result, spend: ZERO_USAGE });
}

/** Models a protected path that was configured after the verification. */
const pickFindings = ({ injectsFaults, random }) =>
  injectsFaults && random.nextBoolean(0.02) ? { protected_paths: ["shared"] } : {};

function* startGate(job) {
  yield;
  writeGateRecord(job, { status: "running" });
  yield;
}

function writeGateRecord(job, fields) {
  job.gate = { token: job.token, ...fields };
}
