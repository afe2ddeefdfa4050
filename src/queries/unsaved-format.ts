// Describes the ignored files that were not saved. The browser loads this module too.
import type { UnsavedPath } from "../checkouts/unsaved-files.ts";
import { formatBytes, formatTruncatedList } from "../model/text.ts";

const MAX_LISTED_PATHS = 10;

export const UNSAVED_TITLE = "Ignored files that were too large to save";

export const formatUnsavedPaths = (paths: UnsavedPath[]): string =>
  formatTruncatedList(
    paths.map(({ path, size_bytes }) => `${path} (${formatBytes(size_bytes)})`),
    MAX_LISTED_PATHS,
  );
