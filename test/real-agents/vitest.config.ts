import { fileURLToPath } from "node:url";
import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    root: fileURLToPath(new URL("../..", import.meta.url)),
    include: ["test/real-agents/*.test.ts"],
    globalSetup: ["test/real-agents/install.mjs", "test/support/build.ts"],
    setupFiles: ["test/support/environment-setup.ts"],
    testTimeout: 180_000,
    // ARC_TEST_AGENTS can deselect every agent that a file tests.
    passWithNoTests: true,
    maxWorkers: 2,
  },
});
