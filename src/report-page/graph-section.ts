import { graphlib, layout } from "@dagrejs/dagre";
import { formatCount } from "../model/text.ts";
import { createLegend, truncateLabel } from "./charts.ts";
import { abbreviateId, type Child, createElement, createNote, setAttributes } from "./elements.ts";
import { type PageTask, STATUS_LABELS } from "./page-model.ts";

/** The layout takes superlinear time, and a larger graph is not readable. */
const MAX_NODES = 80;
const NODE_SIZE = { width: 168, height: 46 };

type Edge = [dependency: PageTask, dependent: PageTask];
type Point = { x: number; y: number };

/** Draws `selectedTasks` with their direct dependencies and dependents. */
export function renderGraph(selectedTasks: PageTask[], tasksById: Map<string, PageTask>): Child[] {
  const selected = new Set(selectedTasks);
  const edges = [...tasksById.values()]
    .flatMap((task) =>
      task.after.flatMap((id) => tasksById.get(id) ?? []).map((dependency): Edge => [dependency, task]),
    )
    .filter((edge) => edge.some((task) => selected.has(task)));
  if (edges.length === 0) return [createNote("None of these tasks depends on another.")];
  const rankEdge = (edge: Edge): number =>
    Number(edge.some(({ status }) => status === "owner")) + 2 * Number(edge.every(({ isCritical }) => isCritical));
  const connectedTasks = new Set(edges.toSorted((a, b) => rankEdge(b) - rankEdge(a)).flat());
  const nodes = new Set([...connectedTasks].slice(0, MAX_NODES));
  const independentCount = selectedTasks.filter((task) => !connectedTasks.has(task)).length;
  return [
    createElement(
      "div.card.graph",
      createLegend([
        ...Object.entries(STATUS_LABELS).filter(([status]) => [...nodes].some((task) => task.status === status)),
        ["critical", "critical path"],
      ]),
      createElement("div.scroller", drawGraph(edges.filter((edge) => edge.every((task) => nodes.has(task))))),
      createNote(
        [
          "Each task comes after those on its left. A dashed line is a stack.",
          nodes.size < connectedTasks.size &&
            `Showing ${nodes.size} of ${connectedTasks.size} connected tasks, first the critical path and those that need you; filter to see others.`,
          independentCount > 0 && `Not shown: ${formatCount(independentCount, "independent task")}.`,
        ]
          .filter(Boolean)
          .join(" "),
      ),
    ),
  ];
}

function createSvgElement(
  tagName: string,
  attributes: Record<string, string | number>,
  ...children: (Node | string)[]
): SVGElement {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tagName);
  element.append(...children);
  return setAttributes(element, attributes);
}

function drawGraph(edges: Edge[]): SVGElement {
  const tasks = [...new Set(edges.flat())];
  const graph = new graphlib.Graph().setGraph({
    rankdir: "LR",
    nodesep: 14,
    ranksep: 40,
    edgesep: 8,
    marginx: 2,
    marginy: 2,
  });
  for (const { id } of tasks) graph.setNode(id, { ...NODE_SIZE });
  for (const [dependency, dependent] of edges) graph.setEdge(dependency.id, dependent.id, {});
  layout(graph);
  const drawEdge = ([dependency, dependent]: Edge): SVGElement => {
    const [source, target]: [Point, Point] = [graph.node(dependency.id), graph.node(dependent.id)];
    const waypoints: Point[] = graph.edge(dependency.id, dependent.id).points.slice(2, -2);
    const classNames = [
      "edge",
      dependency.isCritical && dependent.isCritical && "critical",
      dependent.stacked_on.includes(dependency.id) && "stacked",
    ];
    return createSvgElement("path", {
      class: classNames.filter(Boolean).join(" "),
      d: formatCurve([
        { x: source.x + NODE_SIZE.width / 2, y: source.y },
        ...waypoints,
        { x: target.x - NODE_SIZE.width / 2, y: target.y },
      ]),
    });
  };
  const { width = 0, height = 0 } = graph.graph();
  return createSvgElement(
    "svg",
    { width, height, "aria-label": "Dependency graph" },
    ...edges.map(drawEdge),
    ...tasks.map((task) => drawNode(task, graph.node(task.id))),
  );
}

/** Returns SVG path data that passes through each of `points` horizontally. */
const formatCurve = (points: Point[]): string =>
  points
    .map(({ x, y }, index) => {
      const previous = points[index - 1];
      if (!previous) return `M${x},${y}`;
      const middleX = (previous.x + x) / 2;
      return `C${middleX},${previous.y} ${middleX},${y} ${x},${y}`;
    })
    .join("");

function drawNode({ id, title, status, isCritical }: PageTask, { x, y }: Point): SVGElement {
  const { width, height } = NODE_SIZE;
  return createSvgElement(
    "a",
    { href: `#${id}`, class: `node ${status}`, transform: `translate(${x - width / 2},${y - height / 2})` },
    createSvgElement("title", {}, title),
    createSvgElement("rect", { width, height, rx: 7 }),
    createSvgElement("text", { x: 10, y: 18, class: "node-status" }, `${abbreviateId(id)} · ${STATUS_LABELS[status]}`),
    createSvgElement("text", { x: 10, y: 35 }, truncateLabel(title, width - 14)),
    isCritical ? createSvgElement("path", { class: "critical-marker", d: `M${width - 13},9l5,5l-5,5l-5,-5z` }) : "",
  );
}
