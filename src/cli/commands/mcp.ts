import type { Command } from "@commander-js/extra-typings";

export function registerMcpCommand(program: Command): void {
  program
    .command("mcp")
    .summary("let a lead agent write plans, over MCP")
    .description(
      "Serves the Model Context Protocol on stdin and stdout. A lead can write plans, read work, send it back and answer questions; it cannot confirm, approve, merge or change auto.",
    )
    .action(async () => {
      const { main } = await import("../../mcp/main.ts");
      await main(process.cwd());
    });
}
