// A plan's `onto` branch does not exist until its first task lands. Until then, the main branch is used in its place.
import type { Config } from "./config.ts";

/** Returns the branches whose tips `findTargetTip` needs, without duplicates. */
export const listTargetBranches = (config: Config, target: string): string[] => [
  ...new Set([target, config.repository.main_branch]),
];

/** Returns the tip of `target`, or the tip of the main branch if `tips` has no entry for `target`. */
export const findTargetTip = <Tip>(
  config: Config,
  target: string,
  tips: Pick<ReadonlyMap<string, Tip>, "get">,
): Tip | undefined => tips.get(target) ?? tips.get(config.repository.main_branch);
