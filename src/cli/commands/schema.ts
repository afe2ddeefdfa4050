import type { Command } from "@commander-js/extra-typings";
import { printJson } from "../terminal.ts";

export function registerSchemaCommand(program: Command): void {
  program
    .command("schema")
    .summary("print the JSON Schema of config.toml")
    .description("Prints the JSON Schema of config.toml, for validation and completion in an editor.")
    .action(async () => {
      const { buildConfigJsonSchema } = await import("../../actions/init/config-schema.ts");
      printJson(buildConfigJsonSchema());
    });
}
