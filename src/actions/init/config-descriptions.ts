// The description of every config key, for the editor's JSON Schema and for docs/configuration.md.
import type { Config } from "../../model/config.ts";

/** The dotted path of every table and key in `Table`. `<name>` stands for a name that the user chooses. */
type KeyPath<Table> = Table extends string | number | boolean | undefined | unknown[]
  ? never
  : string extends keyof Table
    ? `<name>.${KeyPath<Table[keyof Table]>}`
    : { [Key in keyof Table & string]: Key | `${Key}.${KeyPath<Table[Key]>}` }[keyof Table & string];

export type ConfigKeyPath = KeyPath<Config>;

/** The type makes a missing or an unknown key a compile error. */
export const CONFIG_DESCRIPTIONS: Record<ConfigKeyPath, string> = {
  schema_version: "The format version of this file.",

  repository: "The remote and the branches that arc uses.",
  "repository.remote": "The remote that task branches are pushed to and that work lands on.",
  "repository.main_branch": "The main branch of that remote.",
  "repository.branch_prefix": "The prefix of task branch names. Each clone that shares a remote needs a different one.",
  "repository.onto": "The target branch of new plans, such as `arc/{plan}`. If unset, plans land on the main branch.",
  "repository.arc_code_paths": "Path prefixes. A merge that touches one prints a reminder to rebuild arc.",

  git: "How arc accesses git.",
  "git.backend": "The git back end. `auto` supports every repository and is the fastest.",

  limits: "Limits on concurrency, time, retries and cost.",
  "limits.concurrency": "The maximum number of concurrent attempts.",
  "limits.max_attempts": "The number of failed attempts since the last rework that makes a task `failed.exhausted`.",
  "limits.retry_backoff_secs": "The delay before the first retry. It doubles with each retry, up to 300.",
  "limits.stall_timeout_secs": "The maximum time between two lines of a worker's stdout.",
  "limits.max_wall_time_secs": "The maximum duration of an attempt, including git calls and setup.",
  "limits.git_remote_timeout_secs": "The timeout of one fetch, push or ls-remote.",
  "limits.cancel_grace_secs": "The time between SIGTERM and SIGKILL.",
  "limits.max_output_mb": "The maximum output of a worker or a command. 0 disables the limit.",
  "limits.max_auto_rework": "The maximum number of automatic reworks of a task for the failures in `gate.auto_rework`.",
  "limits.max_conflict_rework": "The maximum number of consecutive automatic reworks for a conflict with main.",
  "limits.max_auto_reverify": "How often a task whose commands failed is verified again because main moved.",
  "limits.max_gate_deaths": "The number of gate crashes on the same inputs after which the gate is not restarted.",
  "limits.max_cost_usd": "The budget of each task, in US dollars.",
  "limits.max_awaiting_human": "No task is started while this many tasks await approval.",

  worker: "The program that works on tasks.",
  "worker.exec_args": 'Arguments for `radian exec`, such as `["--agent", "codex"]`.',
  "worker.command": "A custom worker program and its arguments. It replaces `radian exec`, and is not sandboxed.",
  "worker.fallback_flows":
    "The flows whose workers take over, in order, while this one is rate limited, logged out or down.",
  "worker.escalation_flow": "The flow whose worker takes over after a task's first failed attempt or automatic rework.",
  "worker.rework_session": "`fresh` starts a new agent session for each attempt. `resume` keeps one for the task.",
  "worker.commit_dirty": "Whether to commit the changes that a completed worker left uncommitted.",

  planner: "The read-only agent that `plan` runs.",
  "planner.exec_args": "The planner's arguments for `radian exec`. If unset, the worker's.",
  "planner.command": "A custom planner program and its arguments. It is not sandboxed.",
  "planner.timeout_secs": "The timeout of one planner run.",
  "planner.max_cost_usd": "The cost limit of one `plan` command. If unset, `limits.max_cost_usd`.",

  checkouts: "How the worktrees of workers and gates are prepared.",
  "checkouts.copy":
    "Paths or globs to copy from your checkout before each use, such as `.env`. Tracked paths are skipped.",
  "checkouts.setup": "Shell commands to run, in order, before a worker or a gate's commands.",
  "checkouts.setup_inputs": "Paths or globs. `setup` runs again when one of these files changes, or one that it read.",
  "checkouts.keep":
    "`.gitignore` patterns of installed and built files, such as `node_modules`. A gate keeps only what the setup created.",
  "checkouts.teardown": "Shell commands to run after every use, also after a crash, with the same `ARC_SLOT`.",
  "checkouts.dir": "The directory that contains the worktrees. If unset, `~/.radian/checkouts`.",

  sandbox: "The sandbox around agents and the code that they write.",
  "sandbox.enabled": "Whether to sandbox `radian exec` workers, reviewers, and the gate commands of their tasks.",
  "sandbox.readable": "Additional paths that are readable in the sandbox.",
  "sandbox.writable": "Additional paths that are writable in the sandbox.",
  "sandbox.deny_read": "Additional paths that are hidden in the sandbox.",
  "sandbox.env": "Additional environment variables that the sandbox inherits. `*` matches any characters.",
  "sandbox.network":
    "`restricted` allows only the model, package registries and `allow_hosts`. `open` allows every host.",
  "sandbox.allow_hosts": "Additional hosts that the sandbox can reach, like `*.example.com` or `localhost:5432`.",

  gate: "How delivered work is verified.",
  "gate.profile": "The gate profile of tasks whose flow does not specify one.",
  "gate.concurrency": "The maximum number of gates that run commands concurrently.",
  "gate.command_timeout_secs": "The timeout of one gate, setup or teardown command.",
  "gate.retries":
    "How often a failed command is retried in a clean checkout; once more if it was flaky in the last day. A pass on a retry is reported as flaky.",
  "gate.auto_rework": "The failures that return a task to a worker automatically.",
  "gate.protected_paths": "`.gitignore` patterns. A task that changes a matching path always needs your approval.",

  "gate.profiles": "Named sets of stages and commands.",
  "gate.profiles.<name>.stages": "The stages to run. Add `review` to have an agent review each change.",
  "gate.profiles.<name>.commands":
    "Shell commands that must pass on the task merged with main. Without this key, only a task with a check that fails on main lands automatically; `[]` lands work untested.",
  "gate.profiles.<name>.key_commands": "Shell commands that must pass on a train. If unset, `commands`.",
  "gate.profiles.<name>.before_attempt": "With `[]`, main is not merged into the task branch before a later attempt.",
  "gate.profiles.<name>.queue": "The fleet queue of this profile's verifications and trains.",

  "gate.review": "The reviewer of the `review` stage.",
  "gate.review.exec_args": "The reviewer's arguments for `radian exec`. If unset, the worker's.",
  "gate.review.command": "A custom reviewer program and its arguments. It is not sandboxed.",
  "gate.review.concurrency": "The maximum number of concurrent reviews.",
  "gate.review.timeout_secs": "The timeout of one review.",
  "gate.review.propose_followups": "Whether to collect a finished plan's review suggestions into one proposed task.",
  "gate.review.prompt_file": "A file of extra instructions, looked up in `.radian/arc/` and then in the repository.",

  integration: "How approved tasks land.",
  "integration.method":
    "`push` pushes tested commits to the target branch, and `pull_request` opens and merges a pull request for each task.",
  "integration.style": "`merge` lands each task as a merge commit, and `squash` as a single commit.",
  "integration.max_batch": "The maximum number of tasks in a train. With 1, every commit that lands is tested.",
  forge: "The server that hosts the repository's pull requests.",
  "forge.kind": "`gitea` also serves Forgejo. By default, the remote's URL determines it.",
  "forge.url": "The forge's web address. By default, the remote's URL determines it.",
  "forge.issue_label": "Each open issue with this label becomes a proposed task. If unset, no issue is read.",
  "forge.poll_interval_secs": "The interval between two polls of the forge.",

  flows: "Named combinations of a worker and a gate profile, which a task selects with `--flow`.",
  "flows.<name>.exec_args": "Overrides `worker.exec_args`.",
  "flows.<name>.command": "Overrides `worker.command`.",
  "flows.<name>.fallback_flows": "Overrides `worker.fallback_flows`. `[]` disables fallback.",
  "flows.<name>.escalation_flow": "Overrides `worker.escalation_flow`. The flow's own name disables escalation.",
  "flows.<name>.gate_profile": "Overrides `gate.profile`.",
  "flows.<name>.concurrency": "The maximum number of concurrent attempts of this flow, within `limits.concurrency`.",
  "flows.<name>.queue": "The fleet queue of this flow's attempts, and of its gates if their profile has no `queue`.",

  prices: "Token prices by model name, which override the built-in ones when arc estimates a cost.",
  "prices.<name>.input_usd_per_mtok": "US dollars per million input tokens.",
  "prices.<name>.cached_input_usd_per_mtok": "US dollars per million cached input tokens. Defaults to the input price.",
  "prices.<name>.output_usd_per_mtok": "US dollars per million output tokens, including reasoning tokens.",

  hooks: "Shell commands that run on events.",
  "hooks.after_merge": "Runs when a task has landed.",
  "hooks.after_fail": "Runs when a task becomes `failed.exhausted` or `failed.irrecoverable`.",
  "hooks.after_rework": "Runs when a task becomes `review.rework_pending` or returns to a worker; see `ARC_STATE`.",
  "hooks.after_awaiting_human": "Runs when a verified task awaits your approval.",
  "hooks.after_needs_input": "Runs when a task waits for `answer`; see `ARC_QUESTION`.",
  "hooks.after_proposed": "Runs when a task awaits confirmation, and once for a plan that is added with its tasks.",
  "hooks.after_plan_finished": "Runs when the last unfinished task of a plan lands or is cancelled.",
  "hooks.after_stop": "Runs when `serve` exits on an error, but not on a signal or when it is idle.",
  "hooks.timeout_secs": "The timeout of one hook command.",

  fleet: "Running attempts and gates on other machines.",
  "fleet.url":
    "A `redis://` or `rediss://` URL. If set, every job runs on the fleet; if not, `queue` keys are ignored.",
};
