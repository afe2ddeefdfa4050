// These tools accept no flow, limit, priority or target branch, because those would override the owner's config.

import * as z from "zod/mini";
import { addTask } from "../actions/plans/add.ts";
import { addPlanFromOutline, validateOutlineEntries } from "../actions/plans/add-outline.ts";
import {
  answerTaskAsLead,
  reworkTaskAsLead,
  updatePlanAsLead,
  updateTaskAsLead,
} from "../actions/plans/lead-updates.ts";
import { startHookProcess } from "../loop/hooks/starter.ts";
import { usdSchema } from "../model/config.ts";
import { SLUG_PATTERN } from "../model/ids.ts";
import { MAX_TITLE_LENGTH } from "../model/limits.ts";
import { MAX_MESSAGE_LENGTH } from "../model/messages.ts";
import { hasStatus, type Task } from "../model/task.ts";
import { checksSchema } from "../model/task-settings.ts";
import type { Project } from "../store/project.ts";
import { type ToolRegistrar, withDescription } from "./tool-registration.ts";

const nonBlankSchema = z.string().check(z.regex(/\S/, "must not be blank"));
const titleSchema = withDescription(nonBlankSchema.check(z.maxLength(MAX_TITLE_LENGTH)), "One line");
const slugSchema = z.optional(
  withDescription(z.string().check(z.regex(SLUG_PATTERN)), "The end of its id; by default from the title"),
);
const briefSchema = withDescription(nonBlankSchema, "Markdown: what to change, where, and how to check it");
const requestSchema = withDescription(z.string(), "What the owner wants. Every worker gets it as background");
const allowNoopSchema = z.optional(withDescription(z.boolean(), "Accept an attempt that changes nothing"));
const allowTestChangesSchema = z.optional(
  withDescription(z.boolean(), "Propose that the work may delete or skip tests, or change the test commands"),
);
const taskChecksSchema = z.optional(
  withDescription(checksSchema, "Shell commands that fail on main now, and must pass once the task is done"),
);
const taskSettingFields = {
  allow_noop: allowNoopSchema,
  allow_test_changes: allowTestChangesSchema,
  checks: taskChecksSchema,
};
const createAfterSchema = (referenceForms: string) =>
  z.optional(withDescription(z.array(z.string()), `Tasks that must be merged first, by ${referenceForms}`));
const planReferenceSchema = withDescription(z.string(), "Such as PL0001 or pl1");
export const taskReferenceSchema = withDescription(z.string(), "Such as TK0001 or tk1");

export function registerWriteTools(registerTool: ToolRegistrar): void {
  const newTaskSchema = z.strictObject({
    title: titleSchema,
    brief: briefSchema,
    slug: slugSchema,
    ...taskSettingFields,
    after: createAfterSchema("title, slug or position from 1"),
  });
  registerTool(
    "add_plan",
    {
      destructive: false,
      description: "Adds a draft plan with its tasks, all or nothing. Nothing runs until the owner confirms it.",
      input: {
        title: titleSchema,
        request: requestSchema,
        slug: slugSchema,
        max_cost_usd: z.optional(withDescription(usdSchema, "Start no more attempts once the plan has cost this much")),
        allow_test_changes: allowTestChangesSchema,
        tasks: z.optional(z.array(newTaskSchema)),
      },
    },
    async (project, { request: body, tasks = [], ...settings }) => {
      const entries = tasks.map(({ title, slug, brief: text, after: names = [], ...taskSettings }, index) => {
        const location = `tasks[${index}]`;
        return {
          title,
          slug,
          settings: taskSettings,
          location,
          body: text,
          isCompleted: false,
          labels: [],
          dependencies: names.map((name) => ({ text: name, location })),
        };
      });
      const addedItems = await addPlanFromOutline(
        project,
        { ...settings, body },
        validateOutlineEntries(entries, false),
      );
      const { id } = addedItems.plan;
      if (addedItems.tasks[0]) startPendingHooks(project, addedItems.tasks[0]);
      return {
        id,
        state: "draft",
        next_command: `radian arc confirm ${id}`,
        tasks: addedItems.tasks.map((task) => task.id),
      };
    },
  );
  registerTool(
    "add_task",
    {
      destructive: false,
      description: "Adds a task to a plan. It is todo.proposed until the owner confirms it, whatever the plan's state.",
      input: {
        plan: planReferenceSchema,
        title: titleSchema,
        brief: briefSchema,
        slug: slugSchema,
        ...taskSettingFields,
        after: createAfterSchema("id"),
      },
    },
    async (project, { plan, brief: body, ...fields }) =>
      reportTaskUpdate(project, await addTask(project, plan, { ...fields, body })),
  );
  registerTool(
    "update_plan",
    {
      description: "Changes a draft plan's title or request.",
      input: { plan: planReferenceSchema, title: z.optional(titleSchema), request: z.optional(requestSchema) },
    },
    async (project, { plan, request: body, ...fields }) => {
      const { id, status } = await updatePlanAsLead(project, plan, { ...fields, body });
      return { id, state: status, next_command: `radian arc confirm ${id}` };
    },
  );
  registerTool(
    "update_task",
    {
      description: "Changes a task that has not begun; what you leave out stays. The owner must confirm it again.",
      input: {
        task: taskReferenceSchema,
        title: z.optional(titleSchema),
        brief: z.optional(briefSchema),
        ...taskSettingFields,
        after: createAfterSchema("id"),
      },
    },
    async (project, { task, brief: body, ...fields }) =>
      reportTaskUpdate(project, await updateTaskAsLead(project, task, { ...fields, body })),
  );
  registerTool(
    "send_back",
    {
      description:
        "Sends a task in review back to a worker, with a note. At auto merge, or past max_auto_rework, the owner must confirm it first.",
      input: {
        task: taskReferenceSchema,
        note: withDescription(nonBlankSchema.check(z.maxLength(MAX_MESSAGE_LENGTH)), "Exactly what to change"),
      },
    },
    async (project, { task, note }) => reportTaskUpdate(project, await reworkTaskAsLead(project, task, note)),
  );
  registerTool(
    "answer",
    {
      description:
        "Answers a task's question, and its worker continues. At auto merge, or past max_auto_rework, the owner must confirm it first.",
      input: {
        task: taskReferenceSchema,
        text: withDescription(nonBlankSchema.check(z.maxLength(MAX_MESSAGE_LENGTH)), "The answer"),
      },
    },
    async (project, { task, text }) => reportTaskUpdate(project, await answerTaskAsLead(project, task, text)),
  );
}

/** Runs the pending hooks of `task`, and returns the tool response for it. */
function reportTaskUpdate(project: Project, task: Task): object {
  startPendingHooks(project, task);
  const isDraftPlan = project.store.records.readPlan(task.plan).status === "draft";
  const next_command = hasStatus(task, "todo.proposed")
    ? `radian arc confirm ${isDraftPlan ? task.plan : task.id}`
    : null;
  return { id: task.id, state: task.status.name, next_command };
}

/** Starts a hook process if the task has pending events, so that `after_proposed` runs even without a loop. */
function startPendingHooks(project: Project, { id }: Task): void {
  if (project.store.records.readTask(id).pending_hook_events.length > 0) startHookProcess(project);
}
