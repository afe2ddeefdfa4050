import { defineConfig } from "vitest/config";

/** A test file's suffix selects its project. */
const defineProject = (name: string, globalSetup: string[]) => ({
  extends: true as const,
  test: { name, include: [`test/**/*.${name}.test.{ts,tsx}`], globalSetup },
});

export default defineConfig({
  test: {
    projects: [
      defineProject("unit", []),
      defineProject("integration", ["test/support/build.ts"]),
      defineProject("e2e", ["test/support/build.ts"]),
      ...(process.env.ARC_TEST_LONG ? [defineProject("long", ["test/support/build.ts"])] : []),
    ],
    setupFiles: ["test/support/environment-setup.ts"],
    testTimeout: 60_000,
    hookTimeout: 60_000,
    // Most tests wait on other processes, so more files than cores run well together.
    maxWorkers: 4,
  },
});
