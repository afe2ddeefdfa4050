// Runs the planner in the foreground, on a checkout of the target branch, until it returns a valid plan.
import { join } from "node:path";
import { validateProgram } from "../agents/program-validation.ts";
import type { AttemptClient } from "../checkouts/client.ts";
import { type Checkout, withGateCheckout } from "../checkouts/index.ts";
import {
  describeOutage,
  filterAvailablePrograms,
  getRunOutputPath,
  type ReadOnlyRunResult,
  runReadOnlyAgent,
  subtractFromBudget,
  sumUsage,
} from "../checkouts/read-only-agent.ts";
import type { Git } from "../git/index.ts";
import { formatPlannerCost, formatUsd } from "../model/budget.ts";
import type { Config } from "../model/config.ts";
import { ArcError, toArcError } from "../model/errors.ts";
import { listPlanners, resolvePlanner, type WorkerProgram } from "../model/flow.ts";
import { getJobFilePath, type HostPaths, JOB_FILES } from "../model/jobs.ts";
import { isAgentOutage, type Usage, ZERO_USAGE } from "../model/records.ts";
import { quoteShellArgument } from "../model/text.ts";
import { writeAtomic, writeAtomicWithoutFsync } from "../system/files.ts";
import { generateToken } from "../system/hash.ts";
import { tryAcquireLock } from "../system/lock.ts";
import { tagChildProcesses } from "../system/processes.ts";
import { fetchRemoteSnapshot } from "../task-branch/remote-snapshot.ts";
import { composeCorrectionSections, composePlannerBrief } from "./brief.ts";
import { extractPlanMarkdown } from "./response.ts";

const MAX_PLANNER_RUNS = 2;
/** The value of `ARC_TASK` for a planner, which has no task. */
const PLANNER_TASK = "plan";

/** Thrown by the `acceptPlan` callback for an error that the planner can correct. */
export class InvalidPlanError extends Error {}

export interface PlannerOptions {
  config: Config;
  hostPaths: HostPaths;
  git: Git;
  /** A new directory for the briefs, logs and responses. */
  directory: string;
  /** The branch to read. If it does not exist, the main branch is read. */
  target: string;
  /** The cost limit of all runs together. */
  budgetUsd: number | null;
  signal: AbortSignal;
  /** Called before each run, with the path of its JSON lines. */
  onRunStart?(outputPath: string, runNumber: number): void;
}

/** One planning conversation. `usage` is valid even after `requestPlan` has thrown. */
export class Planner {
  usage: Usage = ZERO_USAGE;
  private program: WorkerProgram;
  /** The programs that replace `program` after an outage, in order. */
  private readonly fallbackPrograms: WorkerProgram[];
  private readonly client: AttemptClient;
  private readonly responsePaths: string[] = [];
  private runCount = 0;

  constructor(private readonly options: PlannerOptions) {
    const { config, hostPaths, directory, target } = options;
    this.fallbackPrograms = filterAvailablePrograms(listPlanners(config));
    this.program = this.fallbackPrograms.shift() as WorkerProgram;
    const token = generateToken();
    this.client = {
      ...{ token, config, target, dir: directory, host_paths: hostPaths, flow: null },
      ...{ task: PLANNER_TASK, attempt_id: `${PLANNER_TASK}-${token}` },
      has_builtin_attempt: [this.program, ...this.fallbackPrograms].some(({ kind }) => kind === "exec"),
    };
  }

  /**
   * Sends `requestSections` to the planner, and returns the result of `acceptPlan` for its Markdown. If that throws an
   * `InvalidPlanError`, the planner runs once more. An error after the first run states the cost and the saved responses.
   */
  async requestPlan<T>(requestSections: string[], acceptPlan: (markdown: string) => Promise<T>): Promise<T> {
    const { config, git, target, signal, budgetUsd } = this.options;
    if (budgetUsd === 0)
      throw new ArcError("refused", "the planner has no budget left", "raise the max_cost_usd that applies to it");
    await validateProgram(this.program, config.sandbox.enabled, `${resolvePlanner(config).table}.exec_args`);
    // If this process is killed, the lock is released, and the next client of the checkout kills the tagged processes.
    using _lock = tryAcquireLock(getJobFilePath(this.client));
    tagChildProcesses(this.client.token);
    try {
      const { mainSha } = await fetchRemoteSnapshot({ job: { config, target }, git }, []);
      return await withGateCheckout(this.client, git, signal, async (checkout) => {
        await checkout.loadCommit(mainSha);
        return this.runUntilAccepted(checkout, requestSections, acceptPlan);
      });
    } catch (error) {
      throw this.addRunDetails(signal.aborted ? new ArcError("refused", "the planner was interrupted") : error);
    }
  }

  private async runUntilAccepted<T>(
    checkout: Checkout,
    requestSections: string[],
    acceptPlan: (markdown: string) => Promise<T>,
  ): Promise<T> {
    for (let runNumber = 1, sections = requestSections; ; runNumber++) {
      const run = await this.runWithFallback(checkout, sections, runNumber);
      this.assertRunCompleted(run);
      const markdown = extractPlanMarkdown(run.result?.text ?? "");
      try {
        return await acceptPlan(markdown);
      } catch (error) {
        if (!(error instanceof InvalidPlanError)) throw error;
        const hasBudget = subtractFromBudget(this.options.budgetUsd, this.usage) !== 0;
        if (runNumber === MAX_PLANNER_RUNS || !hasBudget)
          throw new ArcError(
            "refused",
            `the planner's plan is invalid${hasBudget ? "" : ", and its budget is spent"}: ${error.message}`,
          );
        sections = [...requestSections, ...composeCorrectionSections(markdown, error.message)];
      }
    }
  }

  /** Returns the first run that is not an outage, or else the run of the last fallback. */
  private async runWithFallback(checkout: Checkout, sections: string[], runNumber: number): Promise<ReadOnlyRunResult> {
    for (let shouldResume = runNumber > 1; ; shouldResume = false) {
      const { value: run, tampering } = await checkout.withControlFileGuard(
        () => this.runAgent(checkout, sections, runNumber, shouldResume),
        "the planner",
      );
      if (tampering) throw new ArcError("refused", tampering.reason);
      const fallbackProgram = run.result && isAgentOutage(run.result.outcome) && this.fallbackPrograms.shift();
      if (!fallbackProgram) return run;
      this.program = fallbackProgram;
    }
  }

  /** Runs the planner once. Adds its cost to `usage` and saves its response before any other step can fail. */
  private async runAgent(
    checkout: Checkout,
    sections: string[],
    runNumber: number,
    shouldResume: boolean,
  ): Promise<ReadOnlyRunResult> {
    const { config, directory, budgetUsd, signal, onRunStart } = this.options;
    signal.throwIfAborted();
    const runName = `planner-${this.runCount + 1}`;
    const briefPath = join(directory, JOB_FILES.logs, `${runName}-brief.md`);
    writeAtomicWithoutFsync(briefPath, composePlannerBrief(config, sections));
    onRunStart?.(getRunOutputPath(directory, runName), runNumber);
    const run = await runReadOnlyAgent(this.client, checkout, {
      program: this.program,
      briefPath,
      runName,
      session: { id: this.client.attempt_id, resume: shouldResume },
      stateDir: join(directory, "state"),
      budgetUsd: subtractFromBudget(budgetUsd, this.usage),
      timeoutSecs: config.planner.timeout_secs,
      signal,
    });
    this.runCount++;
    this.usage = sumUsage(this.usage, run.spend);
    if (run.result?.outcome === "completed" && run.result.text?.trim()) {
      const responsePath = join(directory, `plan-${runNumber}.md`);
      writeAtomic(responsePath, extractPlanMarkdown(run.result.text));
      this.responsePaths.push(responsePath);
    }
    return run;
  }

  private assertRunCompleted({ result, exit, failure }: ReadOnlyRunResult): void {
    this.options.signal.throwIfAborted();
    if (result && isAgentOutage(result.outcome))
      throw new ArcError("io", `the planner ${describeOutage(this.program, result.outcome, result.text)}`);
    if (result?.outcome === "budget")
      throw new ArcError(
        "refused",
        `the planner reached its cost limit of ${formatUsd(this.options.budgetUsd ?? 0)}`,
        "raise planner.max_cost_usd or the plan's max_cost_usd",
      );
    const timeoutHint = exit.stopReason === "aborted" ? "raise planner.timeout_secs" : undefined;
    if (failure) throw new ArcError("io", `the planner wrote no plan: ${failure}`, timeoutHint);
  }

  private addRunDetails(error: unknown): ArcError {
    const { kind, message, hint } = toArcError(error);
    if (this.runCount === 0) return new ArcError(kind, message, hint);
    const responseHint =
      this.responsePaths.length > 0 &&
      `its answer is saved in ${this.responsePaths.toReversed().map(quoteShellArgument).join(" and ")}, which you can edit and import`;
    const hints = [
      hint,
      responseHint || `its logs are in ${join(this.options.directory, JOB_FILES.logs)}`,
      formatPlannerCost(this.usage),
    ];
    return new ArcError(kind, message, hints.filter(Boolean).join("; "));
  }
}
