import type { Config } from "./config.ts";
import type { DeliveryFinding } from "./delivery.ts";
import type { WorkerSelection } from "./flow.ts";
import type { ReviewFinding } from "./records.ts";
import type { TestChange } from "./test-changes.ts";

/** The machine-specific paths of a job. */
export interface HostPaths {
  /** The owner's checkout. Jobs read it for `checkouts.copy`, and never write to it. */
  root: string;
  commonDir: string;
  /** The store, which sandboxes cannot read. Its `shared/` directory holds baselines, queues and the pass cache. */
  store: string;
  /** This repository's checkouts directory, outside the repository. Its parent holds the `ARC_SLOT` locks. */
  checkouts: string;
}

interface JobBase {
  /** A random id that also tags the job's processes. A record belongs to the job only if it has this token. */
  token: string;
  /** The job directory, which receives all records and logs of the job. */
  dir: string;
  host_paths: HostPaths;
  config: Config;
  /** The task's flow, which determines the gate profile. */
  flow: string | null;
  /** For an attempt: the worker that the claim selected. Defaults to the worker of `flow`. */
  worker?: WorkerSelection;
  /** For a gate: true if a built-in agent ran any attempt of the task. */
  has_builtin_attempt?: boolean;
  /** For a verification: the `commands` stage may be left to a batch. For a train: it runs that stage for a member. */
  is_batched?: boolean;
  /** The remote branch to land on. While an `onto` branch does not exist, the main branch is used as the base. */
  target: string;
  /** If set, the job may start from remote tips that another process listed after this time, in epoch milliseconds. */
  tips_listed_after?: number;
  /** Set by a fleet runner. The job stops if process `pid` exits, and does not push the task branch: the relay does. */
  runner?: { pid: number };
}

/** An unmerged task that another task builds on. Its own change is the diff from `base_sha` to `head_sha`. */
export type StackEntry = Pick<Submission, "task" | "branch" | "base_sha" | "head_sha">;

/** One attempt at a task. `dir` is the attempt directory. */
export interface AttemptJob extends JobBase {
  kind: "attempt";
  task: string;
  title: string;
  attempt: number;
  attempt_id: string;
  branch: string;
  session: { id: string; resume: boolean };
  /** True if the attempt continues an earlier one because of an answer or a message, which `brief` contains. */
  is_continuation?: boolean;
  /** The task description, its rework sections and the plan's request. */
  brief: string;
  /** The content of `worker-brief.md`. */
  worker_instructions: string | null;
  /** The most recent earlier attempt that ran a worker, and its final report. */
  previous: { attempt_id: string; report: string | null } | null;
  /** The commit of the target branch that earlier attempts were based on. */
  base_sha: string | null;
  /**
   * The commit that this task last pushed. A remote branch that descends from neither it nor the local branch is
   * foreign.
   */
  pushed_sha: string | null;
  /** A checked commit whose push failed in a remote outage. If set, the job pushes it and runs no worker. */
  unpushed_sha: string | null;
  allow_noop: boolean;
  /** The task's acceptance checks, which the worker's brief lists. */
  checks?: string[];
  stall_timeout_secs: number;
  max_wall_time_secs: number;
  /** The remaining budget of the task or of the plan, whichever is smaller. */
  budget_usd: number | null;
  /** Whether to return the worktree to the pool after the push. */
  release_worktree: boolean;
  /** The merged dependencies, with their landing commits. */
  after?: { task: string; commit: string }[];
  /** Set for a stacked task: its unmerged predecessors, direct or not, each after its own predecessors. */
  stack?: StackEntry[];
  /** The head that the owner sent back with a note, while no attempt has changed it. */
  note_head_sha?: string;
  /** A snapshot commit of the edits that the previous attempt left uncommitted on another machine. */
  uncommitted_edits_sha?: string;
}

/** The task head that a gate verifies. */
export interface Submission {
  task: string;
  title: string;
  attempt_id: string;
  branch: string;
  head_sha: string;
  /**
   * The commit of the target branch that `head_sha` is based on. If the target branch does not contain it, a merge
   * would restore removed commits.
   */
  base_sha: string;
  allow_noop: boolean;
  /** True if the task or its plan has `allow_test_changes`, or if the owner approved the task. */
  allow_test_changes?: boolean;
  /** For a train member: the changes to tests that its verification found. */
  test_changes?: TestChange[];
  /** For a train member: true if its verification left the `commands` stage to this train. */
  is_batched?: boolean;
  /** Set if `head_sha` is the commit that `revert` created: the id of the task whose change it inverts. */
  reverts?: string;
  /** The commit of the target branch on which the task's first worker started. */
  initial_base_sha?: string;
  /** Set for a stacked task: the ids of its unmerged `after` tasks. `base_sha` may then be off the target branch. */
  stacked_on?: string[];
  /** The findings that the owner accepted. */
  delivery_overrides?: DeliveryFinding[];
}

/** Runs the gate stages for one attempt. `dir` is the attempt directory. */
export interface VerifyJob extends JobBase, Submission {
  kind: "verify";
  brief: string;
  /** The shell commands of the `acceptance` stage. */
  checks?: string[];
  /** See `AttemptJob.stack`. */
  stack?: StackEntry[];
  /** The sort key of the job in each stage queue. Sorts in claim order. */
  rank: string;
  /** Whether to run the commands even if the tree is in the pass cache. */
  rerun: boolean;
  /** The content of `gate.review.prompt_file`. */
  review_prompt: string | null;
  /** The most recent review with blocking findings for this task. */
  earlier_review: { head_sha: string; blocking: ReviewFinding[] } | null;
  budget_usd: number | null;
}

/** Stacks approved tasks on the target branch in claim order, and tests them together. `dir` is the train directory. */
export interface TrainJob extends JobBase {
  kind: "train";
  members: Submission[];
  /** If set, a forge has already merged the only member as this commit, and the job only tests it. */
  merged_sha?: string;
}

export type GateJob = VerifyJob | TrainJob;
export type Job = AttemptJob | GateJob;

/** The parent of all train directories, relative to `runs/`. */
export const TRAINS_DIRECTORY = "trains";
/** The subdirectory of `runs/` that has one directory for each `plan` command. */
export const PLANNER_DIRECTORY = "planner";

/** Returns the job directory of the train with `token`, relative to `runs/`. */
export const getTrainDirectory = (token: string): string => `${TRAINS_DIRECTORY}/${token}`;

/** The file and directory names in a job directory. */
export const JOB_FILES = {
  /** Holds the job files and their sidecar files. */
  jobs: "jobs",
  /** Written by the loop when it claims the task. */
  start: "start.json",
  /** Written by the wrapper, in this order. */
  identity: "identity.json",
  execution: "execution.json",
  brief: "brief.md",
  output: "result.jsonl",
  stderr: "stderr.log",
  signal: "signal.json",
  finished: "attempt_finished.json",
  /** Written by the gate. */
  gate: "gate.json",
  verdicts: "verdicts",
  logs: "logs",
  /** Holds the files that were replaced when the git control files were restored. */
  displaced: "displaced",
  /** Written by the relay: the queue and the runner of the attempt, and of the latest gate. */
  attemptRunner: "runner.json",
  gateRunner: "gate_runner.json",
} as const;

/** Returns whether the repository-relative `path` overlaps the store or the shared config, including on a case-insensitive file system. */
export const isStorePath = (path: string): boolean => /^\.radian($|\/arc($|\/|\.toml($|\/)))/i.test(path);

/** Lists, in the syntax of `.gitignore`, the ignored files of the owner's checkout that each worktree gets a copy of. */
export const WORKTREE_INCLUDE_FILE = ".worktreeinclude";

export const getSavedRefName = (attemptId: string): string => `refs/arc/saved/${attemptId}`;

/**
 * Returns the path of the job file. The launcher locks it and the job process inherits the lock, so the job is alive
 * exactly while the file is locked.
 */
export const getJobFilePath = ({ dir, token }: { dir: string; token: string }): string =>
  `${dir}/${JOB_FILES.jobs}/${token}.json`;

/**
 * Returns the path of a sidecar file of the job file. `pid` identifies the job process, `stop` records a stop request,
 * `log` holds the output of the process, and `next` is the file that it locks while it is idle.
 */
export const getJobSidecarPath = (
  job: { dir: string; token: string },
  extension: "pid" | "stop" | "log" | "next",
): string => `${job.dir}/${JOB_FILES.jobs}/${job.token}.${extension}`;
