import { expect, test } from "vitest";
import { findModelWithoutPrice } from "../../src/agents/unpriced-model.ts";

const PRICES = { priced: { input_usd_per_mtok: 1, output_usd_per_mtok: 2 } };

test.each([
  ["codex", "private-model", "private-model"],
  ["gemini", "private-model", "private-model"],
  ["codex", "priced", null],
  ["gemini", "gemini-2.5-pro", null],
  ["gemini", "auto", null],
  ["claude", "private-model", null],
])("the unpriced model of %s with --model %s is %s", async (agent, model, expectedModel) => {
  expect(await findModelWithoutPrice(agent, { model, agentArgs: [], env: {}, cwd: "/" }, PRICES)).toBe(expectedModel);
});
