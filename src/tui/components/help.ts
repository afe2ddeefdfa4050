// The text of the help dialog, generated from the key bindings.
import { getDisabledReason, type KeyBinding, listActiveBindings } from "../keys/bindings.ts";
import { getSelection } from "../state/selection.ts";
import type { UiState } from "../state/ui-state.ts";
import { createDimSpan, createSpan, type Line, padOrTruncate, wrapLine } from "../text/line.ts";
import { renderHeading } from "../text/verdict-format.ts";

const MIN_COLUMN_WIDTH = 72;
const DESCRIPTION_WIDTH = 32;
const KEY_LABELS: Record<string, string> = {
  down: "↓",
  up: "↑",
  left: "←",
  right: "→",
  pagedown: "pgdn",
  pageup: "pgup",
};

const formatKeys = ({ keys }: KeyBinding): string => ` ${keys.map((key) => KEY_LABELS[key] ?? key).join(" ")}  `;

/** Renders the keys of the current page, with the reason for each disabled one. Uses two columns if `width` allows. */
export function renderHelp(state: UiState, width: number): Line[] {
  const hasTwoColumns = width >= 2 * MIN_COLUMN_WIDTH;
  const columnWidth = hasTwoColumns ? Math.floor(width / 2) : width;
  // The Log page has no selection, so a key that is disabled there is not listed.
  const pageBindings = listActiveBindings(state).filter(
    (binding) => state.page !== "Log" || !getDisabledReason(binding, state),
  );
  const groups = [...Map.groupBy(pageBindings, ({ group }) => group)].map(([group, bindings]) => [
    renderHeading(group),
    ...renderBindings(state, bindings, columnWidth),
  ]);
  const joinGroups = (columnGroups: Line[][]): Line[] => columnGroups.flatMap((lines) => [[], ...lines]).slice(1);
  if (!hasTwoColumns) return joinGroups(groups);
  const splitIndex = Math.ceil(groups.length / 2);
  const [leftLines, rightLines] = [joinGroups(groups.slice(0, splitIndex)), joinGroups(groups.slice(splitIndex))];
  return Array.from({ length: Math.max(leftLines.length, rightLines.length) }, (_, index) => [
    ...padOrTruncate(leftLines[index] ?? [], columnWidth),
    ...(rightLines[index] ?? []),
  ]);
}

function renderBindings(state: UiState, bindings: KeyBinding[], width: number): Line[] {
  const selection = getSelection(state);
  const keysWidth = Math.max(...bindings.map((binding) => formatKeys(binding).length));
  return bindings.flatMap((binding) => {
    const [keys, reason] = [formatKeys(binding).padEnd(keysWidth), getDisabledReason(binding, state, selection)];
    if (!reason) return [[createSpan(keys, "bold"), createSpan(binding.help)]];
    const prefix = createDimSpan(`${keys}${binding.help.padEnd(DESCRIPTION_WIDTH)}`);
    return wrapLine([createDimSpan(`(${reason})`)], width, [prefix]);
  });
}
