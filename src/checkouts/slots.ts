import { readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { HostPaths } from "../model/jobs.ts";
import { tryAcquireLock } from "../system/lock.ts";
import { readCheckoutRecord } from "./pool.ts";

/** A locked `ARC_SLOT` number. All repositories share the locks, because commands derive port numbers from the slot. */
export interface CheckoutSlot extends Disposable {
  number: number;
}

/** Locks the lowest slot that is neither held by a running job nor reserved for a crashed job's pending teardown. */
export function acquireCheckoutSlot(hostPaths: HostPaths, checkoutPath: string): CheckoutSlot {
  for (let slotNumber = 1; ; slotNumber++) {
    const lockPath = join(dirname(hostPaths.checkouts), "slots", `${slotNumber}.lock`);
    const lock = tryAcquireLock(lockPath);
    if (!lock) continue;
    const previousCheckoutPath = readFileSync(lockPath, "utf8");
    if (previousCheckoutPath === "" || readCheckoutRecord(previousCheckoutPath)?.teardown_slot !== slotNumber) {
      if (previousCheckoutPath !== checkoutPath) writeFileSync(lockPath, checkoutPath);
      return { number: slotNumber, [Symbol.dispose]: lock.release };
    }
    lock.release();
  }
}
