// The planner's stdin.
import type { Config } from "../model/config.ts";
import { resolveFlow } from "../model/flow.ts";
import { formatCodeBlock } from "../model/text.ts";

const ROLE_INSTRUCTIONS = `You write a plan, which other coding agents carry out once its owner has confirmed it. The \
current directory contains the branch that they start from. Read the code and tests that the work concerns, and change \
nothing. Nobody can answer a question: where the goal is ambiguous, choose the most likely meaning, and state the \
assumption in the brief of the task that it affects.`;

const TASK_RULES = `## Rules for tasks

Each task goes to a separate agent in its own worktree, which sees only that task's brief and the goal. Tasks run \
concurrently unless one depends on another, and each is tested and merged by itself.

- Make each task small: one coherent change, with its tests, that a reviewer can read in a few minutes. The project must \
build and pass its tests after each one. Use no more tasks than the goal needs, and none that only investigates, reviews \
or runs tests.
- Make each brief self-contained. Name the files, the expected behaviour, and the interfaces that other tasks rely on.
- Give each task an acceptance check: a one-line shell command that fails now, and exits with 0 once that task is done. \
Prefer one that tests behaviour, such as running a test file that the brief asks for. It runs in the repository's root, \
without a terminal or general network access, so use only tools that the project already uses. It must not need a task \
that this one does not depend on.
- Add a dependency wherever a task needs the result of another, and wherever two tasks would edit the same code, because \
concurrent edits conflict. Add no other dependency.
- A task that deletes, skips or weakens a test, or changes what the test commands execute, is held for the owner. Set \
\`allow-test-changes: true\` only where behaviour that existing tests cover is meant to change, and say in the brief which. \
Adding tests does not need it.`;

const RESPONSE_INSTRUCTIONS = `## Your answer

Your final message is the complete plan in this Markdown format, and nothing else. Do not write it to a file.

${formatCodeBlock(`# A short title for the plan

## Title of the first task
check: the shell command

The brief.

## Title of the second task
after: Title of the first task
check: the shell command
allow-test-changes: true

The brief.`)}

Every \`##\` heading starts a task, so use \`###\` inside a brief, and write no summary or other section. Titles are unique \
and contain no commas. The settings are lower-case lines directly under the heading: \`after:\` lists the exact titles of \
the task's dependencies, separated by commas, and \`check:\` may be repeated. You can set nothing else.`;

export const composeGoalSections = (goal: string): string[] => [`## The goal\n\n${formatCodeBlock(goal)}`];

/** `planMarkdown` is the export of the draft, and `note` describes the change that its owner requests. */
export const composeRevisionSections = (planMarkdown: string, note: string): string[] => [
  `## The draft to revise\n\nThe text under its title is the goal.\n\n${formatCodeBlock(planMarkdown)}`,
  `## The owner's note\n\n${formatCodeBlock(note)}`,
  `Revise the draft as the note asks, and leave the rest as it is. Repeat every task that stays, with its \`id:\` line: a \
task that you omit is cancelled. Give a new task no \`id:\` line. \`after:\` accepts ids as well as titles. Omit the goal, \
which is preserved.`,
];

/** Returns the sections that follow `requestSections` in a second run. They also serve an agent that cannot resume. */
export const composeCorrectionSections = (rejectedMarkdown: string, error: string): string[] => [
  `## Your previous answer is invalid\n\n${formatCodeBlock(rejectedMarkdown)}`,
  `It was rejected with this error. Correct it, and send the complete plan again.\n\n${formatCodeBlock(error)}`,
];

export function composePlannerBrief(config: Config, requestSections: string[]): string {
  const { commands } = resolveFlow(config, null).profile;
  const sections = [
    `# Write a plan\n\n${ROLE_INSTRUCTIONS}`,
    ...requestSections,
    TASK_RULES,
    commands.length > 0 &&
      `Every task must also pass these commands, so a check need not repeat them:\n\n${formatCodeBlock(commands.join("\n"))}`,
    RESPONSE_INSTRUCTIONS,
  ];
  return `${sections.filter(Boolean).join("\n\n")}\n`;
}
