import { onTestFinished } from "vitest";
import { setEnv } from "../agents/support.ts";
import { createTempDirectory } from "../support/scratch.ts";
import { chosenAgents } from "./install.mjs";
import { startMock } from "./mock.mjs";

/** Returns the `names` that are selected by ARC_TEST_AGENTS. */
export const filterInstalledAgents = (...names) => names.filter((name) => chosenAgents.includes(name));

/**
 * Starts a mock server, and sets HOME to a new directory that configures `agent` to use it until the test ends. Returns
 * the mock.
 */
export async function setUpAgentWithMock(agent) {
  const mock = await startMock();
  onTestFinished(mock.stop);
  const home = createTempDirectory("home");
  const identity = { GIT_CONFIG_GLOBAL: `${process.env.HOME}/.gitconfig` };
  setEnv({ HOME: home, ...identity, ...mock.configure(home, process.env.PATH, [agent]) });
  return mock;
}
