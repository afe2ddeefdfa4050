import type { Command } from "@commander-js/extra-typings";
import type { GcItem, GcOptions } from "../../actions/gc/collect-garbage.ts";
import { formatBytes, toSingleLine } from "../../model/text.ts";
import { parseNonNegativeNumber } from "../argument-parsers.ts";
import { openCurrentProject } from "../current-project.ts";
import { withProgress } from "../progress.ts";
import { JSON_OPTION } from "../shared-options.ts";
import { printJson, writeStdout } from "../terminal.ts";

const DRY_RUN_LABELS = {
  unmerged: "unmerged",
  removed: "would remove",
  saved: "would save",
  moved: "would move",
  packed: "would pack",
  kept: "would keep",
};
const KIND_WIDTH = "checkout".length;

export function registerGcCommand(program: Command): void {
  program
    .command("gc")
    .summary("reclaim checkouts, merged branches and old logs")
    .description(
      "Removes idle checkouts, the branches of merged tasks and old logs, and packs loose git objects. It is safe while a loop runs, and never removes work that is not on main or saved.",
    )
    .option("--dry-run", "only print what would be removed")
    .option("--older-than <days>", "the age at which a finished task's logs are removed", parseNonNegativeNumber, 7)
    .option(
      "--all",
      "remove arc from this repository; plans and config are saved first, and unmerged work is left on branches",
    )
    .option(...JSON_OPTION)
    .action(handleGcCommand);
}

async function handleGcCommand({ json, ...options }: GcOptions & { json?: boolean }): Promise<void> {
  const { collectGarbage } = await import("../../actions/gc/collect-garbage.ts");
  const { dryRun = false } = options;
  const project = openCurrentProject();
  const items: GcItem[] = [];
  const onItem = (gcItem: GcItem): void => {
    items.push(gcItem);
    if (!json) writeStdout(formatGcItem(gcItem, dryRun));
  };
  await withProgress(
    () => "reclaiming",
    () => collectGarbage(project, options, onItem),
  );
  const totalBytes = items.reduce((sum, gcItem) => sum + gcItem.bytes, 0);
  if (json) printJson({ dry_run: dryRun, bytes: totalBytes, items });
  else if (items.some(({ action }) => action === "removed"))
    writeStdout(`${dryRun ? "would free" : "freed"} ${formatBytes(totalBytes)}`);
  else writeStdout("nothing to remove");
}

function formatGcItem({ action, kind, name, note, bytes }: GcItem, dryRun: boolean): string {
  const actionLabel = dryRun
    ? DRY_RUN_LABELS[action].padEnd(DRY_RUN_LABELS.removed.length)
    : action.padEnd(DRY_RUN_LABELS.unmerged.length);
  const detail = note ?? (bytes > 0 ? formatBytes(bytes) : null);
  return `${actionLabel}  ${kind.padEnd(KIND_WIDTH)}  ${toSingleLine(detail ? `${name} (${detail})` : name)}`;
}
