import { expect, test } from "vitest";
import { createArcProgram } from "../../src/cli/program.ts";
import { convertKeysToSnakeCase } from "../../src/cli/shared-options.ts";

const listCommands = (command) => [command, ...command.commands.flatMap(listCommands)];

test("every command has a description in full sentences, and every option has a help text", () => {
  for (const command of listCommands(createArcProgram())) {
    expect(command.description(), command.name()).toMatch(/^[A-Z].*\.$/);
    for (const option of command.options) expect(option.description, `${command.name()} ${option.flags}`).not.toBe("");
  }
});

test("option names are converted to front matter keys", () => {
  expect(convertKeysToSnakeCase({ title: "A b", maxCostUsd: 2 })).toEqual({ title: "A b", max_cost_usd: 2 });
});
