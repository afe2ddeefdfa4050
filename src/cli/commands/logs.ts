import type { Command } from "@commander-js/extra-typings";
import type { LogEntry } from "../../agents/log-entries.ts";
import { parseNonNegativeNumber } from "../argument-parsers.ts";
import { openCurrentProject } from "../current-project.ts";
import { colorizeText, type TextFormat } from "../style.ts";
import { flushStdout, printJson, stdoutClosedSignal, writeStderr, writeStdout } from "../terminal.ts";

const ENTRY_STYLES: Partial<Record<LogEntry["kind"], { prefix: string; color?: TextFormat }>> = {
  tool_call: { prefix: "> ", color: "cyan" },
  tool_result: { prefix: "  ", color: "dim" },
  result: { prefix: "= " },
  usage: { prefix: "~ ", color: "dim" },
  notice: { prefix: "~ ", color: "dim" },
};

export function registerLogsCommand(program: Command): void {
  program
    .command("logs <id>")
    .summary("a task's conversation and test logs")
    .description("Prints a task's conversation and its gate's logs; for a plan, the loop's lines about it.")
    .option("-f, --follow", "print new output while the task is in progress")
    .option("--attempt <number>", "an earlier attempt", parseNonNegativeNumber)
    .option("--json", "print one JSON object for each row")
    .action(async (reference, { json, ...options }) => {
      const { formatLogHeading, streamLogs } = await import("../../queries/logs.ts");
      const chunks = streamLogs(openCurrentProject(), reference, { ...options, signal: stdoutClosedSignal });
      let previousSource = "";
      for await (const chunk of chunks) {
        const { source, description, rows } = chunk;
        if (stdoutClosedSignal.aborted) return;
        const heading = source === previousSource ? [] : [colorizeText("bold", `==> ${formatLogHeading(chunk)} <==`)];
        if (json) for (const row of rows) printJson({ source, description, ...row }, 0);
        else writeStdout([...heading, ...rows.map(formatLogEntry)]);
        previousSource = source;
        await flushStdout();
      }
      if (!previousSource && !json)
        writeStderr(`radian arc: nothing is logged yet; for its state: radian arc show ${reference}`);
    });
}

function formatLogEntry({ kind, text, failed }: LogEntry): string {
  const style = ENTRY_STYLES[kind];
  const prefixedText = style ? `${style.prefix}${text.replaceAll("\n", "\n  ")}` : text;
  const color = failed ? "red" : style?.color;
  return color ? colorizeText(color, prefixedText) : prefixedText;
}
