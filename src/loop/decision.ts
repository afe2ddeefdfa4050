import { DecisionBuilder } from "./decision-builder.ts";
import type { Decision, LoopSnapshot } from "./snapshot.ts";
import { approveVerifiedTasks } from "./steps/approve.ts";
import { claimReadyTasks, requeueDueRetries } from "./steps/claim.ts";
import { scheduleCleanup } from "./steps/cleanup.ts";
import { importSharedCooldowns } from "./steps/cooldowns.ts";
import { resetCrashesBeforeReboot } from "./steps/gate-run.ts";
import { scheduleIntegrations } from "./steps/integrate.ts";
import { applyPullRequestChanges, schedulePullRequestCalls } from "./steps/pull-requests.ts";
import { reconcileAttempts } from "./steps/reconcile.ts";
import { scheduleReverifications } from "./steps/reverify.ts";
import { scheduleAutoReworks } from "./steps/rework.ts";
import { scheduleVerifications } from "./steps/verify.ts";

/** Returns the loop's next record changes and effects. It is a pure function of `snapshot`. */
export function computeDecision(snapshot: LoopSnapshot): Decision {
  const builder = new DecisionBuilder(snapshot);
  reconcileAttempts(builder);
  resetCrashesBeforeReboot(builder);
  applyPullRequestChanges(builder);
  importSharedCooldowns(builder);
  requeueDueRetries(builder);
  scheduleReverifications(builder);
  scheduleVerifications(builder);
  scheduleAutoReworks(builder);
  claimReadyTasks(builder);
  approveVerifiedTasks(builder);
  schedulePullRequestCalls(builder);
  scheduleIntegrations(builder);
  scheduleCleanup(builder);
  return builder.buildDecision();
}
