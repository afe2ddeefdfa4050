// The entry point of the script of `report --html`. It runs in the browser.
import { formatCount } from "../model/text.ts";
import { countTasks, formatSeconds, formatShortCost } from "../queries/report/format.ts";
import { renderAttention, renderProblems } from "./attention-section.ts";
import { renderCosts } from "./cost-section.ts";
import {
  type Child,
  createBadge,
  createButton,
  createCommand,
  createElement,
  createList,
  createNote,
  createTaskLink,
  formatDateTime,
  setAttributes,
} from "./elements.ts";
import { renderGraph } from "./graph-section.ts";
import { buildPageModel, type PageModel, type PageTask, STATUS_LABELS } from "./page-model.ts";
import { renderLandedTask, renderTaskDetails } from "./task-details.ts";
import { renderTimeline } from "./timeline-section.ts";

const FILTER_DELAY_MS = 150;

interface Section {
  id: string;
  title: string;
  /** Whether `renderContent` depends on the tasks that match the filter. */
  isFiltered: boolean;
  renderContent(tasks: PageTask[]): Child[];
}

const listSections = (model: PageModel): Section[] => [
  { id: "attention", title: "Needs you", isFiltered: false, renderContent: () => renderAttention(model) },
  {
    id: "timeline",
    title: "Timeline",
    isFiltered: true,
    renderContent: (tasks) => renderTimeline(tasks, model.report),
  },
  { id: "graph", title: "Dependencies", isFiltered: true, renderContent: (tasks) => renderGraph(tasks, model.tasks) },
  { id: "cost", title: "Cost", isFiltered: true, renderContent: (tasks) => renderCosts(tasks, model.report) },
  { id: "problems", title: "Problems", isFiltered: false, renderContent: () => renderProblems(model.report.plans) },
  { id: "landed", title: "Landed", isFiltered: true, renderContent: renderLandedTasks },
  { id: "other", title: "Not landed", isFiltered: true, renderContent: renderOtherTasks },
];

function renderLandedTasks(tasks: PageTask[]): Child[] {
  const landedTasks = tasks.filter(({ landing }) => landing);
  return [
    landedTasks.length > 0
      ? createElement("div.card.rows", createList(landedTasks, renderLandedTask))
      : createNote("None."),
  ];
}

function renderOtherTasks(tasks: PageTask[]): Child[] {
  const otherTasks = tasks.filter(({ landing }) => !landing);
  const renderRow = ({ id, title, status, waiting }: PageTask): HTMLElement =>
    createElement(
      "div.row",
      createElement("span.title", createTaskLink(id, title)),
      createBadge(STATUS_LABELS[status], status),
      waiting?.waiting_on && createNote(waiting.waiting_on),
    );
  return [
    otherTasks.length > 0 ? createElement("div.card.rows", createList(otherTasks, renderRow)) : createNote("None."),
  ];
}

function renderHeader({ projectName, report, tasks }: PageModel): HTMLElement {
  const { plans, since, generated_at, time } = report;
  const { landed, reverted, owner, blocked, advancing } = countTasks(plans);
  const renderStatistic = (sectionId: string, value: string, label: string, colorName = "plain"): HTMLElement =>
    setAttributes(createElement(`a.card.statistic.${colorName}`, createElement("strong", value), label), {
      href: `#${sectionId}`,
    });
  const [firstPlan] = plans;
  return createElement(
    "header",
    createNote(
      `arc report · ${projectName} · ${since ? `${formatDateTime(since)} to ` : ""}${formatDateTime(generated_at)}`,
    ),
    createElement(
      "h1",
      plans.length === 1 && firstPlan ? firstPlan.title : `${formatCount(plans.length, "plan")} in ${projectName}`,
    ),
    createElement(
      "div.statistics",
      renderStatistic("attention", String(owner), "waiting for you", owner > 0 ? "owner" : "plain"),
      renderStatistic(
        "landed",
        String(landed),
        `landed, of ${tasks.size}${reverted > 0 ? ` (${reverted} reverted)` : ""}`,
        landed > 0 ? "landed" : "plain",
      ),
      blocked > 0 && renderStatistic("other", String(blocked), "blocked"),
      advancing > 0 && renderStatistic("other", String(advancing), "on the way"),
      time && renderStatistic("timeline", formatSeconds(time.elapsed_secs), "elapsed"),
      renderStatistic("cost", formatShortCost(report), "cost"),
    ),
  );
}

function filterTasks({ tasks }: PageModel, query: string): PageTask[] {
  const words = query.toLowerCase().split(/\s+/);
  return [...tasks.values()].filter(({ id, title, plan, status, isCritical }) => {
    const text =
      `${id} ${title} ${plan.id} ${STATUS_LABELS[status]} ${isCritical ? "critical path" : ""}`.toLowerCase();
    return words.every((word) => text.includes(word));
  });
}

/** Calls `onFilter` with the matching tasks after each pause in typing. */
function renderFilter(model: PageModel, onFilter: (tasks: PageTask[]) => void): HTMLElement {
  const input = setAttributes(document.createElement("input"), {
    type: "search",
    "aria-label": "Filter tasks",
    placeholder: "Filter by title, id, plan, status or “critical”",
  });
  const matchCount = createElement("output.note");
  let timer: ReturnType<typeof setTimeout> | undefined;
  input.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(() => {
      const tasks = filterTasks(model, input.value);
      matchCount.textContent = input.value ? `${tasks.length} of ${model.tasks.size}` : "";
      onFilter(tasks);
    }, FILTER_DELAY_MS);
  });
  return createElement("search", input, matchCount);
}

/** Returns a dialog that shows the task of any clicked link whose target is a task id. */
function createTaskDialog({ tasks }: PageModel): HTMLDialogElement {
  const dialog = document.createElement("dialog");
  document.addEventListener("click", (event) => {
    if (event.target === dialog) return dialog.close();
    const link = event.target instanceof Element ? event.target.closest("a") : null;
    const target = link instanceof SVGAElement ? link.href.baseVal : link?.getAttribute("href");
    if (!target?.startsWith("#TK")) return;
    event.preventDefault();
    const task = tasks.get(target.slice(1));
    const content = task
      ? renderTaskDetails(task)
      : [createNote("This task is outside the report."), createCommand(`radian arc show ${target.slice(1)}`)];
    dialog.replaceChildren(
      createElement(
        "div.list",
        createButton("Close", () => dialog.close()),
        ...content,
      ),
    );
    if (!dialog.open) dialog.showModal();
  });
  return dialog;
}

function renderPage(model: PageModel): void {
  const sections = listSections(model).map((section) => ({ ...section, content: createElement("div.list") }));
  const updateSections = (selectedSections: typeof sections, tasks: PageTask[]): void => {
    for (const { content, renderContent } of selectedSections)
      content.replaceChildren(...renderContent(tasks).flatMap((child) => child || []));
  };
  updateSections(sections, [...model.tasks.values()]);
  const sectionElements = sections.map(({ id, title, content }) =>
    setAttributes(createElement("section", createElement("h2", title), content), { id }),
  );
  const toolbar = createElement(
    "nav",
    createElement(
      "div.links",
      ...sections.map(({ id, title }) => setAttributes(createElement("a", title), { href: `#${id}` })),
    ),
    renderFilter(model, (tasks) =>
      updateSections(
        sections.filter(({ isFiltered }) => isFiltered),
        tasks,
      ),
    ),
  );
  document.body.append(
    createElement("main", renderHeader(model), ...sectionElements.toSpliced(1, 0, toolbar)),
    createTaskDialog(model),
  );
}

renderPage(buildPageModel(JSON.parse(document.getElementById("report-data")?.textContent ?? "")));
