import { mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { vi } from "vitest";

/** Creates a temporary directory, which is removed after the test file finishes. */
export const createTempDirectory = (name = "dir") => mkdtempSync(join(tmpdir(), `${name}-`));

/** Polls `condition` until it returns a truthy value, and returns that value. Rejects after `timeout` milliseconds. */
export const waitUntil = (condition, timeout = 40_000) => vi.waitUntil(condition, { timeout, interval: 20 });
