// Formats a plan as Markdown that `parseMarkdownOutline` parses back to the same plan.
import { isArcError } from "../model/errors.ts";
import type { PlanSettings } from "../model/plan.ts";
import type { TaskSettings } from "../model/task-settings.ts";
import { parseMarkdownOutline, VERBATIM_FENCE_INFO } from "./markdown.ts";
import { joinParagraphs } from "./outline.ts";
import { formatJsonString, PLAN_SETTINGS_SYNTAX, TASK_SETTINGS_SYNTAX } from "./settings-lines.ts";

interface ExportedItem<Settings> {
  id: string;
  settings: Settings;
  body: string;
}

export type ExportedTask = ExportedItem<TaskSettings> & { isCompleted: boolean };

export function formatPlanMarkdown(plan: ExportedItem<PlanSettings>, tasks: ExportedTask[]): string {
  const onto = plan.settings.onto?.replaceAll(plan.id, "{plan}");
  const sections = [
    formatSection("# ", plan, PLAN_SETTINGS_SYNTAX.formatLines({ ...plan.settings, onto })),
    ...tasks.map((task) =>
      formatSection(task.isCompleted ? "## [x] " : "## ", task, [
        ...(task.settings.after.length > 0 ? [`after: ${task.settings.after.join(", ")}`] : []),
        ...TASK_SETTINGS_SYNTAX.formatLines(task.settings),
      ]),
    ),
  ];
  return `${sections.join("\n\n")}\n`;
}

/** Quotes the title and fences the body only if they would otherwise be parsed as structure. */
function formatSection(
  headingPrefix: string,
  { id, settings: { title }, body }: ExportedItem<{ title: string }>,
  settingsLines: string[],
): string {
  return joinParagraphs(
    headingPrefix + (isParsedVerbatim(title, "") ? title : formatJsonString(title)),
    [`id: ${id}`, ...settingsLines].join("\n"),
    isParsedVerbatim("Title", body) ? body : wrapInFence(body),
  );
}

/** Returns true if `title` and `body` are parsed unchanged, for a plan and for a task, and end at the next heading. */
function isParsedVerbatim(title: string, body: string): boolean {
  try {
    const outline = parseMarkdownOutline(
      `# ${title}\n\nid: PL0001-a\n\n${body}\n\n## ${title}\n\nid: TK0001-a\n\n${body}\n\n## End`,
    );
    const [entry] = outline.entries;
    return (
      outline.entries.length === 2 &&
      outline.notes.length === 0 &&
      entry?.dependencies.length === 0 &&
      [outline.title, entry?.title].every((text) => text === title) &&
      [outline.request, entry?.body].every((text) => text === body)
    );
  } catch (error) {
    if (isArcError(error)) return false;
    throw error;
  }
}

function wrapInFence(text: string): string {
  const fence = "`".repeat((text.match(/`{3,}/g) ?? []).reduce((max, run) => Math.max(max, run.length + 1), 3));
  return `${fence}${VERBATIM_FENCE_INFO}\n${text}\n${fence}`;
}
