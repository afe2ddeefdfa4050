import { type ReactNode, useState } from "react";
import {
  computeScrollPosition,
  renderVisibleLines,
  type ScrollPosition,
  START_POSITION,
  type VirtualDocument,
} from "../text/document.ts";
import { useMotionHandler } from "./hooks.ts";
import { getContentSize, Pane, type PaneProps } from "./pane.tsx";

/** A pane that scrolls through `document` with the motion keys. */
export function Pager({ document, ...paneProps }: PaneProps & { document: VirtualDocument }): ReactNode {
  const [position, setPosition] = useState(START_POSITION);
  const { height } = getContentSize(paneProps);
  useMotionHandler("scroll", (delta) =>
    setPosition((previousPosition) => computeScrollPosition(document, previousPosition, delta, height)),
  );
  return <DocumentPane {...paneProps} document={document} position={position} />;
}

export function DocumentPane({
  document,
  position,
  ...paneProps
}: PaneProps & { document: VirtualDocument; position: ScrollPosition }): ReactNode {
  const { height } = getContentSize(paneProps);
  const clampedPosition = computeScrollPosition(document, position, 0, height);
  const isFullyVisible = clampedPosition.isAtEnd && clampedPosition.index + clampedPosition.lineOffset === 0;
  const scrollFraction = isFullyVisible
    ? undefined
    : clampedPosition.isAtEnd
      ? 1
      : clampedPosition.index / document.length;
  return (
    <Pane
      borderColor="cyan"
      {...paneProps}
      lines={renderVisibleLines(document, clampedPosition, height)}
      scrollFraction={scrollFraction}
    />
  );
}
