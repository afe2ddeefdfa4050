// Converts the output of `tmux capture-pane -e` to SVG. Each text run has a fixed `x` and `textLength`, so alignment
// does not depend on the font.
import stringWidth from "string-width";

const [CELL_WIDTH, LINE_HEIGHT, MARGIN] = [8.4, 17, 12];
const [BACKGROUND_COLOR, FOREGROUND_COLOR, SELECTION_COLOR] = ["#16181d", "#d5d9e0", "#343944"];
const SGR_COLORS = {
  31: "#f0717a",
  32: "#8fcf7a",
  33: "#e8c36a",
  34: "#6cabf5",
  35: "#cd8df0",
  36: "#5cc8d0",
  97: "#ffffff",
};
const SGR_ATTRIBUTES = {
  1: { bold: true },
  2: { dim: true },
  7: { inverse: true },
  22: { bold: false, dim: false },
  27: { inverse: false },
  39: { color: undefined },
  48: { isSelected: true },
  49: { isSelected: false },
};
/**
 * SVG paths for box-drawing characters, relative to the centre of the cell. Font glyphs would leave gaps between rows.
 */
const [HALF_WIDTH, HALF_HEIGHT] = [CELL_WIDTH / 2, LINE_HEIGHT / 2];
const BORDER_PATHS = {
  "│": `m0 ${-HALF_HEIGHT}v${LINE_HEIGHT}`,
  "┃": `m-.5 ${-HALF_HEIGHT}v${LINE_HEIGHT}h1v${-LINE_HEIGHT}z`,
  "╭": `m0 ${HALF_HEIGHT}q0 ${-HALF_HEIGHT} ${HALF_WIDTH} ${-HALF_HEIGHT}`,
  "╮": `m0 ${HALF_HEIGHT}q0 ${-HALF_HEIGHT} ${-HALF_WIDTH} ${-HALF_HEIGHT}`,
  "╰": `m0 ${-HALF_HEIGHT}q0 ${HALF_HEIGHT} ${HALF_WIDTH} ${HALF_HEIGHT}`,
  "╯": `m0 ${-HALF_HEIGHT}q0 ${HALF_HEIGHT} ${-HALF_WIDTH} ${HALF_HEIGHT}`,
  "├": `m0 ${-HALF_HEIGHT}v${LINE_HEIGHT}m0 ${-HALF_HEIGHT}h${HALF_WIDTH}`,
  "└": `m0 ${-HALF_HEIGHT}v${HALF_HEIGHT}h${HALF_WIDTH}`,
};

export function renderScreenSvg(screen, columns) {
  const lines = screen.replace(/\n$/, "").split("\n");
  const [backgrounds, glyphs] = [[], []];
  let style = {};
  for (const [row, line] of lines.entries()) {
    let column = 0;
    for (const [index, segment] of line.split("\x1b[").entries()) {
      const end = index === 0 ? -1 : segment.indexOf("m");
      if (index > 0) style = applySgrCodes(style, segment.slice(0, end));
      const text = segment.slice(end + 1);
      const [x, y] = [MARGIN + column * CELL_WIDTH, MARGIN + row * LINE_HEIGHT];
      const fillColor = style.inverse ? (style.color ?? FOREGROUND_COLOR) : style.isSelected && SELECTION_COLOR;
      const width = roundCoordinate(stringWidth(text) * CELL_WIDTH + 0.5);
      if (fillColor && text)
        backgrounds.push(
          `<rect x="${roundCoordinate(x)}" y="${y}" width="${width}" height="${LINE_HEIGHT}" fill="${fillColor}"/>`,
        );
      for (const [run] of text.matchAll(/─+| +|[!-~]+|./gu)) {
        if (run.trim()) glyphs.push(renderTextRun(run, MARGIN + column * CELL_WIDTH, y, style));
        column += stringWidth(run);
      }
    }
  }
  const size = `width="${roundCoordinate(2 * MARGIN + columns * CELL_WIDTH)}" height="${2 * MARGIN + lines.length * LINE_HEIGHT}"`;
  const font = `font-family="'DejaVu Sans Mono', Menlo, Consolas, monospace" font-size="14"`;
  const shapes = [`<rect ${size} rx="8" fill="${BACKGROUND_COLOR}"/>`, ...backgrounds, ...glyphs].join("\n");
  return `<svg xmlns="http://www.w3.org/2000/svg" ${size} ${font}>\n<title>arc's TUI</title>\n${shapes}\n</svg>\n`;
}

const roundCoordinate = (value) => Number(value.toFixed(1));

function applySgrCodes(style, codes) {
  const applyCode = (previousStyle, code) =>
    code === 0 ? {} : { ...previousStyle, ...(SGR_COLORS[code] ? { color: SGR_COLORS[code] } : SGR_ATTRIBUTES[code]) };
  return codes
    .replace(/48;5;\d+/, "48")
    .split(";")
    .map(Number)
    .reduce(applyCode, style);
}

function renderTextRun(run, x, y, { color = FOREGROUND_COLOR, bold, dim, inverse }) {
  const opacity = dim ? ' opacity=".55"' : "";
  const width = roundCoordinate(stringWidth(run) * CELL_WIDTH);
  const path = run[0] === "─" ? `m${-HALF_WIDTH} 0h${width}` : BORDER_PATHS[run];
  if (path)
    return `<path d="M${roundCoordinate(x + HALF_WIDTH)} ${y + HALF_HEIGHT}${path}" fill="none" stroke="${color}"${opacity}/>`;
  const text = run.replace(/[&<>]/g, (character) => `&#${character.charCodeAt(0)};`);
  const attributes = `fill="${inverse ? BACKGROUND_COLOR : color}"${bold ? ' font-weight="bold"' : ""}${opacity}`;
  return `<text x="${roundCoordinate(x)}" y="${y + 13}" textLength="${width}" ${attributes}>${text}</text>`;
}
