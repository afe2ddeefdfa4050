import type { VirtualDocument } from "./document.ts";
import { createDimSpan, createSpan, type Line, wrapLine } from "./line.ts";

/** Longer paragraphs are split, because wrapping processes a whole paragraph at once. */
const MAX_PARAGRAPH_LENGTH = 16_000;

interface Paragraph {
  text: string;
  isCode: boolean;
}

/** Renders `text` at `width` columns, styling headings, list items and code. `prefix` starts each line. */
export const renderMarkdown = (text: string, width: number, prefix: Line = []): Line[] =>
  parseParagraphs(text).flatMap((paragraph) => renderParagraph(paragraph, width, prefix));

/** Like `renderMarkdown`, but wraps each paragraph on demand, for long texts. */
export function createMarkdownDocument(text: string, width: number): VirtualDocument {
  const paragraphs = parseParagraphs(text);
  return {
    length: paragraphs.length,
    renderItem: (index) => renderParagraph(paragraphs[index] as Paragraph, width, []),
  };
}

function parseParagraphs(text: string): Paragraph[] {
  const paragraphs: Paragraph[] = [];
  let openFence: string | null = null;
  for (const line of text.split("\n")) {
    const fenceMarker = /^ {0,3}(`{3,})[^`]*$/.exec(line)?.[1];
    if (fenceMarker && fenceMarker.length >= (openFence?.length ?? 0)) openFence = openFence ? null : fenceMarker;
    else {
      for (let offset = 0; offset === 0 || offset < line.length; offset += MAX_PARAGRAPH_LENGTH)
        paragraphs.push({ text: line.slice(offset, offset + MAX_PARAGRAPH_LENGTH), isCode: openFence !== null });
    }
  }
  return paragraphs;
}

function renderParagraph({ text, isCode }: Paragraph, width: number, prefix: Line): Line[] {
  if (isCode)
    return wrapLine([createSpan(text)], width, [...prefix, createDimSpan("│ ")], [...prefix, createDimSpan("│ ")]);
  if (/^#{1,6} /.test(text)) return wrapLine([createSpan(text.replace(/^#+ /, ""), "bold", "cyan")], width, prefix);
  const bullet = /^ {0,12}([-*]|\d{1,3}\.) /.exec(text)?.[0] ?? "";
  const spans = text
    .slice(bullet.length)
    .split(/(`[^`]+`|\*\*[^*]+\*\*)/)
    .map((part, index) => {
      if (index % 2 === 0) return createSpan(part);
      return part[0] === "`" ? createSpan(part.slice(1, -1), "cyan") : createSpan(part.slice(2, -2), "bold");
    });
  return wrapLine(
    spans,
    width,
    [...prefix, createDimSpan(bullet.replace(/[-*]/, "•"))],
    [...prefix, createSpan(" ".repeat(bullet.length))],
  );
}
