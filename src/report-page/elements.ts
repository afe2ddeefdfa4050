// Builds elements through the DOM, so that a string always becomes a text node and is never parsed as markup.

const PAGE_SIZE = 25;
const COPY_FEEDBACK_MS = 1500;

export type Child = Node | string | false | null | undefined;

/** `selector` is a tag name followed by class names, such as `div.card.wide`. Falsy `children` are omitted. */
export function createElement(selector: string, ...children: Child[]): HTMLElement {
  const [tagName = "div", ...classNames] = selector.split(".");
  const element = document.createElement(tagName);
  element.classList.add(...classNames);
  element.append(...children.flatMap((child) => child || []));
  return element;
}

export function setAttributes<T extends Element>(element: T, attributes: Record<string, string | number>): T {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  return element;
}

export const createButton = (label: string, onclick: () => void): HTMLElement =>
  Object.assign(createElement("button", label), { onclick });

export const createNote = (text: string): HTMLElement => createElement("p.note", text);

export const createCard = (title: string, ...children: Child[]): HTMLElement =>
  createElement("div.card", createElement("h3", title), ...children);

export const createBadge = (label: string, colorName: string): HTMLElement =>
  createElement(`span.badge.${colorName}`, label);

/** The page opens the details of a task when the target of a link is its id. */
export const createTaskLink = (id: string, label = id): HTMLElement =>
  setAttributes(createElement("a.task-link", label), { href: `#${id}` });

/** Returns the part of `id` before its slug, such as `TK0001`. */
export const abbreviateId = (id: string): string => id.split("-", 1)[0] ?? id;

/** Shows `command` with a button that copies it. Where the clipboard is unavailable, the button only selects it. */
export function createCommand(command: string): HTMLElement {
  const code = createElement("code", command);
  const button = createButton("Copy", async () => {
    getSelection()?.selectAllChildren(code);
    try {
      await navigator.clipboard.writeText(command);
      button.textContent = "Copied";
      setTimeout(() => button.replaceChildren("Copy"), COPY_FEEDBACK_MS);
    } catch {}
  });
  return createElement("div.command", code, button);
}

/** Renders the first `pageSize` of `items`, and a button that renders the others. */
export function createList<T>(items: T[], renderItem: (item: T) => Node, pageSize = PAGE_SIZE): HTMLElement {
  const list = createElement("div.list", ...items.slice(0, pageSize).map(renderItem));
  const button = createButton(`Show all ${items.length}`, () =>
    button.replaceWith(...items.slice(pageSize).map(renderItem)),
  );
  if (items.length > pageSize) list.append(button);
  return list;
}

/** Calls `renderContent` when the element is first opened. */
export function createDisclosure(summary: Child[], renderContent: () => Node): HTMLElement {
  const details = createElement("details", createElement("summary", ...summary));
  details.addEventListener("toggle", () => details.append(renderContent()), { once: true });
  return details;
}

/** Calls `renderContent` whenever the width of the returned element changes. */
export function createResponsiveElement(renderContent: (width: number) => Node): HTMLElement {
  const container = createElement("div.chart");
  let renderedWidth = 0;
  new ResizeObserver(() =>
    // A change of size inside the observer's callback would raise a loop error.
    requestAnimationFrame(() => {
      if (container.clientWidth === renderedWidth || container.clientWidth === 0) return;
      renderedWidth = container.clientWidth;
      container.replaceChildren(renderContent(renderedWidth));
    }),
  ).observe(container);
  return container;
}

export const formatDateTime = (timestamp: string): string =>
  new Date(timestamp).toLocaleString([], { month: "short", day: "numeric", hour: "numeric", minute: "2-digit" });
