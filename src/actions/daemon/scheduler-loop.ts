import type { Launcher } from "../../jobs/launcher.ts";
import { formatLoopEvent, getEventLevel } from "../../loop/event-format.ts";
import { validateActiveFlows } from "../../loop/flow-validation.ts";
import { InvalidAgentArgumentsError, Scheduler } from "../../loop/scheduler.ts";
import type { LoopSnapshot } from "../../loop/snapshot.ts";
import { formatBacklogSummary, MAX_TODO_LINES } from "../../loop/summary.ts";
import type { Backlog } from "../../model/backlog.ts";
import type { Config } from "../../model/config.ts";
import { ArcError, formatErrorLines, isDiskFullError, toArcError } from "../../model/errors.ts";
import type { LogLevel } from "../../model/events.ts";
import { toSingleLine } from "../../model/text.ts";
import { acquireLoopLock, type LoopLock } from "../../store/loop-lock.ts";
import { createLoopLogWriter } from "../../store/loop-log.ts";
import { getHostPaths, type Project } from "../../store/project.ts";
import { getIsoTimestamp } from "../../system/clock.ts";
import { findFullDirectory } from "../../system/disk-space.ts";
import type { ExecutableWatcher } from "../../system/self-restart.ts";
import { createLoopContext } from "./launcher.ts";

const SAME_ERROR_LIMIT = 3;
/** The minimum interval between two summaries. A busy loop runs many passes per second. */
const SUMMARY_INTERVAL_MS = 1000;

/** The destination of the loop's output lines, in addition to `loop.log`. */
export interface LoopOutput {
  writeOutputLines(lines: string[], level: LogLevel): void;
  writeErrorLines(lines: string[]): void;
  /** Resolves when all buffered output has been written. */
  flush(): Promise<void>;
}

/** Runs a `Scheduler` while holding `runner.lock`, and prints its events, summaries and errors. */
export class SchedulerLoop {
  readonly scheduler: Scheduler;
  private readonly launcher: Launcher;
  private readonly appendToLog: (lines: string[], level?: LogLevel) => void;
  private hasNewTransition = false;
  private hasReportedFullDisk = false;
  private lastSummary = { text: "", at: 0 };
  private repeatedError = { text: "", count: 0 };

  /**
   * Validates the agent arguments of the active flows before acquiring the lock, so that invalid ones change no file.
   */
  static async open(
    project: Project,
    output: LoopOutput,
    intervalMs: number,
    signal: AbortSignal,
  ): Promise<SchedulerLoop> {
    const backlog = project.store.readBacklog();
    await validateActiveFlows(project.repository, backlog);
    return new SchedulerLoop(project, output, acquireLoopLock(project.store.paths), backlog.config, intervalMs, signal);
  }

  private constructor(
    private readonly project: Project,
    private readonly output: LoopOutput,
    public lock: LoopLock,
    /** The most recent config that was read successfully. */
    private config: Config,
    intervalMs: number,
    signal: AbortSignal,
  ) {
    this.appendToLog = createLoopLogWriter(project.store.paths.loopLog, (message) =>
      output.writeErrorLines([`radian arc: ${message}`]),
    );
    const context = createLoopContext(project, (event) => {
      if (event.type === "hook_failed") return output.writeOutputLines([formatLoopEvent(event)], "error");
      this.hasNewTransition = true;
      this.printLines([formatLoopEvent(event)], getEventLevel(event));
    });
    this.launcher = context.launcher;
    this.scheduler = new Scheduler(context, { intervalMs, signal });
  }

  /**
   * Awaits `runPasses`, then closes the scheduler and releases the lock. Logs and rethrows an error; the caller prints
   * it.
   */
  async runAndClose(runPasses: () => Promise<void>): Promise<void> {
    try {
      await runPasses();
    } catch (error) {
      this.appendToLog(formatErrorLines(toArcError(error)));
      throw error;
    } finally {
      await this.scheduler.close();
      this.lock.release();
    }
  }

  /**
   * Runs one pass and returns its snapshot, or prints the error and returns `null`. Throws if the agent arguments are
   * invalid, or after `SAME_ERROR_LIMIT` consecutive identical errors. An error on a full disk is not counted.
   */
  async tryRunPass(): Promise<LoopSnapshot | null> {
    try {
      const snapshot = await this.scheduler.runPass();
      this.config = snapshot.config;
      if (!snapshot.fullDirectory) this.hasReportedFullDisk = false;
      // A successful pass may have restarted a failing background operation, so the count is kept while one is running.
      if (!this.scheduler.backgroundOperations.isBusy) this.repeatedError = { text: "", count: 0 };
      return snapshot;
    } catch (error) {
      const text = toArcError(error).message;
      if (this.isDiskFull(error)) {
        if (!this.hasReportedFullDisk) this.reportError(new ArcError("io", `paused until the disk has space: ${text}`));
        this.hasReportedFullDisk = true;
        return null;
      }
      this.repeatedError = { text, count: text === this.repeatedError.text ? this.repeatedError.count + 1 : 1 };
      if (!(error instanceof InvalidAgentArgumentsError)) this.reportError(error);
      if (!(error instanceof InvalidAgentArgumentsError) && this.repeatedError.count < SAME_ERROR_LIMIT) return null;
      await this.stopGates();
      if (error instanceof InvalidAgentArgumentsError) throw error;
      throw new ArcError(
        "io",
        `the same error ${SAME_ERROR_LIMIT} passes in a row; stopping (fix it and start the loop again)`,
      );
    }
  }

  /**
   * Runs the `after_stop` hook in this process, because the store or the config may be unreadable, then throws `error`.
   */
  async runStopHookAndRethrow(error: unknown, signal: AbortSignal): Promise<never> {
    if (this.config.hooks.after_stop.length === 0) throw error;
    const { runHook } = await import("../../loop/hooks/hook-commands.ts");
    const reason = this.describeError(error);
    const hookPayload = { message: toSingleLine(`the loop stopped: ${reason}`, 300), reason, at: getIsoTimestamp() };
    const warnings = await runHook(this.project, this.config, "after_stop", hookPayload, signal).catch(() => []);
    if (warnings.length > 0)
      this.printLines(
        warnings.map((warning) => toSingleLine(`radian arc: ${warning}`)),
        "error",
      );
    throw error;
  }

  /** Returns the cause of the `error` that ends the loop, as one line. */
  describeError(error: unknown): string {
    return toSingleLine(this.repeatedError.text || toArcError(error).message, 2000);
  }

  stopGates(): Promise<void> {
    return this.scheduler.stopGates(this.config.limits.cancel_grace_secs);
  }

  printSummary(snapshot: LoopSnapshot, isForced = false): void {
    const lines = [
      ...formatBacklogSummary(this.readSummaryBacklog(snapshot)),
      ...(this.launcher.listStatusMessages?.() ?? []),
    ];
    const text = lines.join("\n");
    if (text !== this.lastSummary.text || isForced) {
      this.printLines(this.hasNewTransition ? lines : ["no transition", ...lines], "summary");
      this.lastSummary = { text, at: Date.now() };
    }
    this.hasNewTransition = false;
  }

  /**
   * Prints the summary and returns `null` if `SUMMARY_INTERVAL_MS` has elapsed. Otherwise returns the remaining time in
   * ms.
   */
  printSummaryIfDue(snapshot: LoopSnapshot): number | null {
    const dueInMs = this.lastSummary.at + SUMMARY_INTERVAL_MS - Date.now();
    if (dueInMs > 0 && dueInMs <= SUMMARY_INTERVAL_MS) return dueInMs;
    this.printSummary(snapshot);
    return null;
  }

  async restart(executableWatcher: ExecutableWatcher): Promise<void> {
    await this.scheduler.backgroundOperations.waitUntilIdle();
    this.printLines(["radian arc: the radian binary changed on disk; restarting the loop with it"], "attention");
    await this.output.flush();
    this.lock.release();
    this.reportError(executableWatcher.exec());
    try {
      this.lock = acquireLoopLock(this.project.store.paths);
    } catch (error) {
      throw new ArcError("io", toArcError(error).message);
    }
  }

  reportError(error: unknown): null {
    const [line = ""] = formatErrorLines(toArcError(error));
    this.output.writeErrorLines([line]);
    this.appendToLog([line]);
    return null;
  }

  private isDiskFull(error: unknown): boolean {
    const { store, commonDir, checkouts } = getHostPaths(this.project, this.config);
    return isDiskFullError(error) || findFullDirectory([store, commonDir, checkouts]) !== null;
  }

  /** The summary lists more unstarted tasks than `snapshot` may contain. The next pass reports a read error. */
  private readSummaryBacklog(snapshot: LoopSnapshot): Backlog {
    try {
      return snapshot.omittedCounts?.size ? this.project.store.readWorkingSet(MAX_TODO_LINES) : snapshot;
    } catch {
      return snapshot;
    }
  }

  private printLines(lines: string[], level: LogLevel): void {
    this.appendToLog(lines, level);
    this.output.writeOutputLines(lines, level);
  }
}
