import * as z from "zod/mini";
import { HOST_PATTERN_HINT, parseHostPattern } from "./host-pattern.ts";

export const HOOK_POINTS = [
  "after_merge",
  "after_fail",
  "after_rework",
  "after_awaiting_human",
  "after_needs_input",
  "after_proposed",
  "after_plan_finished",
  "after_stop",
] as const;

const nonEmptyStringSchema = z.string().check(z.minLength(1));
const argvSchema = z.array(z.string()).check(z.minLength(1));
/** The upper bound keeps a timeout within the 32-bit millisecond range of `setTimeout`. */
export const secondsSchema = z.number().check(z.gte(0), z.lte(2_000_000));
export const usdSchema = z.number().check(z.gte(0));
export const createMinIntegerSchema = (min: number): z.ZodMiniInt => z.int().check(z.gte(min));
/** A queue name becomes part of a Redis key. */
export const QUEUE_NAME_PATTERN = /^[\w-]{1,64}$/;
const queueSchema = z.optional(z.string().check(z.regex(QUEUE_NAME_PATTERN, "1 to 64 letters, digits, - and _")));
const stringListSchema = z._default(z.array(nonEmptyStringSchema), []);
const createSectionSchema = <Shape extends z.core.$ZodLooseShape>(shape: Shape) =>
  z.prefault(z.strictObject(shape), {} as z.input<z.ZodMiniObject<Shape, z.core.$strict>>);

const gateProfileSchema = z.strictObject({
  stages: z._default(z.array(nonEmptyStringSchema), ["commands", "human"]),
  commands: z.optional(z.array(nonEmptyStringSchema)),
  key_commands: z.optional(z.array(nonEmptyStringSchema)),
  before_attempt: z._default(z.array(z.enum(["merge-main"])), ["merge-main"]),
  queue: queueSchema,
});

/** A worker runs `radian exec` with `exec_args`, unless `command` specifies another program. */
const programFields = { exec_args: z.optional(z.array(z.string())), command: z.optional(argvSchema) };

/** The flows whose workers replace the worker of this table. A flow inherits an unset key from `[worker]`. */
const replacementFields = {
  fallback_flows: z.optional(z.array(nonEmptyStringSchema)),
  escalation_flow: z.optional(nonEmptyStringSchema),
};

export const sandboxSettingsSchema = createSectionSchema({
  enabled: z._default(z.boolean(), true),
  readable: stringListSchema,
  writable: stringListSchema,
  deny_read: stringListSchema,
  env: z._default(
    z.array(z.string().check(z.regex(/^[\w*]+$/, 'a variable name, like "DATABASE_URL" or "MYAPP_*"'))),
    [],
  ),
  network: z._default(z.enum(["restricted", "open"]), "restricted"),
  allow_hosts: z._default(
    z.array(z.string().check(z.refine((pattern) => parseHostPattern(pattern) !== null, HOST_PATTERN_HINT))),
    [],
  ),
});

export const configSchema = z.strictObject({
  schema_version: z._default(z.literal(1), 1),
  repository: createSectionSchema({
    remote: z._default(nonEmptyStringSchema, "origin"),
    main_branch: z._default(nonEmptyStringSchema, "main"),
    branch_prefix: z._default(nonEmptyStringSchema, "work/"),
    onto: z.optional(nonEmptyStringSchema),
    arc_code_paths: z._default(z.array(nonEmptyStringSchema), [
      "crates/radian-arc/",
      "crates/radian-tui/src/arc/",
      "crates/radian-tui/src/cli/arc",
    ]),
  }),
  git: createSectionSchema({ backend: z._default(z.enum(["auto", "shell", "isomorphic"]), "auto") }),
  limits: createSectionSchema({
    concurrency: z._default(createMinIntegerSchema(1), 3),
    max_attempts: z._default(createMinIntegerSchema(1), 3),
    retry_backoff_secs: z._default(secondsSchema, 10),
    stall_timeout_secs: z._default(secondsSchema, 900),
    max_wall_time_secs: z._default(secondsSchema, 7200),
    git_remote_timeout_secs: z._default(secondsSchema, 300),
    cancel_grace_secs: z._default(secondsSchema, 10),
    max_output_mb: z._default(z.number().check(z.gte(0)), 256),
    max_auto_rework: z._default(createMinIntegerSchema(0), 2),
    max_conflict_rework: z._default(createMinIntegerSchema(0), 3),
    max_auto_reverify: z._default(createMinIntegerSchema(0), 2),
    max_gate_deaths: z._default(createMinIntegerSchema(1), 3),
    max_cost_usd: z.optional(usdSchema),
    max_awaiting_human: z.optional(createMinIntegerSchema(1)),
  }),
  worker: createSectionSchema({
    ...programFields,
    ...replacementFields,
    rework_session: z._default(z.enum(["fresh", "resume"]), "fresh"),
    commit_dirty: z._default(z.boolean(), false),
  }),
  planner: createSectionSchema({
    ...programFields,
    timeout_secs: z._default(secondsSchema, 1800),
    max_cost_usd: z.optional(usdSchema),
  }),
  checkouts: createSectionSchema({
    copy: stringListSchema,
    setup: stringListSchema,
    setup_inputs: stringListSchema,
    keep: stringListSchema,
    teardown: stringListSchema,
    dir: z.optional(nonEmptyStringSchema),
  }),
  sandbox: sandboxSettingsSchema,
  gate: createSectionSchema({
    profile: z._default(nonEmptyStringSchema, "default"),
    concurrency: z._default(createMinIntegerSchema(1), 1),
    command_timeout_secs: z._default(secondsSchema, 3600),
    retries: z._default(createMinIntegerSchema(0), 1),
    auto_rework: z._default(z.array(z.enum(["review", "commands", "delivery"])), ["review", "commands", "delivery"]),
    protected_paths: stringListSchema,
    profiles: z._default(z.record(z.string(), gateProfileSchema), {}),
    review: createSectionSchema({
      ...programFields,
      concurrency: z._default(createMinIntegerSchema(1), 2),
      timeout_secs: z._default(secondsSchema, 900),
      propose_followups: z._default(z.boolean(), true),
      prompt_file: z.optional(nonEmptyStringSchema),
    }),
  }),
  integration: createSectionSchema({
    method: z._default(z.enum(["push", "pull_request"]), "push"),
    style: z._default(z.enum(["merge", "squash"]), "merge"),
    max_batch: z._default(createMinIntegerSchema(1), 16),
  }),
  forge: createSectionSchema({
    kind: z.optional(z.enum(["github", "gitea"])),
    url: z.optional(
      z
        .string()
        .check(z.regex(/^https?:\/\/[^\s/@]+(\/\S*)?$/, 'a URL without credentials, like "https://git.example.com"')),
    ),
    poll_interval_secs: z._default(secondsSchema.check(z.gte(0.1)), 30),
    issue_label: z.optional(z.string().check(z.regex(/^[^,\p{Cc}]{1,100}$/u, "one label, without a comma"))),
  }),
  flows: z._default(
    z.record(
      z.string(),
      z.strictObject({
        ...programFields,
        ...replacementFields,
        gate_profile: z.optional(nonEmptyStringSchema),
        concurrency: z.optional(createMinIntegerSchema(1)),
        queue: queueSchema,
      }),
    ),
    {},
  ),
  prices: z._default(
    z.record(
      z.string(),
      z.strictObject({
        input_usd_per_mtok: usdSchema,
        cached_input_usd_per_mtok: z.optional(usdSchema),
        output_usd_per_mtok: usdSchema,
      }),
    ),
    {},
  ),
  hooks: createSectionSchema({
    ...(Object.fromEntries(HOOK_POINTS.map((point) => [point, stringListSchema])) as Record<
      HookPoint,
      typeof stringListSchema
    >),
    timeout_secs: z._default(secondsSchema, 60),
  }),
  fleet: createSectionSchema({ url: z.optional(nonEmptyStringSchema) }),
});

export type Config = z.output<typeof configSchema>;
/** A profile as `resolveFlow` returns it, in which a missing `commands` key is an empty list. */
export type GateProfile = z.output<typeof gateProfileSchema> & { commands: string[] };
export type HookPoint = (typeof HOOK_POINTS)[number];

export const touchesArcCode = ({ repository }: Config, changedPaths: string[]): boolean =>
  changedPaths.some((path) => repository.arc_code_paths.some((prefix) => path.startsWith(prefix)));

export const REDIS_URL_FORMAT_HINT = "like redis://HOST:6379, or rediss:// for TLS";
export const isRedisUrl = (url: string): boolean => /^rediss?:\/\/[^/]/.test(url) && URL.canParse(url);

export const DEFAULT_GATE_PROFILE: z.output<typeof gateProfileSchema> = gateProfileSchema.parse({});
