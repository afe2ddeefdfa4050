import { finished } from "node:stream/promises";
import { McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { version } from "../../package.json";
import { ArcError, getErrorCode } from "../model/errors.ts";
import { openProject, type Project } from "../store/project.ts";
import { MCP_SERVER_INSTRUCTIONS } from "./instructions.ts";
import { registerReadTools } from "./read-tools.ts";
import { DrainingStdioTransport } from "./stdio-transport.ts";
import { createToolRegistrar } from "./tool-registration.ts";
import { registerWriteTools } from "./write-tools.ts";

/** Serves MCP on stdio for the project that contains `cwd`, until stdin ends. Throws if the transport fails. */
export async function main(cwd: string): Promise<void> {
  let project: Project | undefined;
  // The project is opened by the first tool call, so that the client receives a failure as a tool error.
  const getProject = (): Project => (project ??= openProject(cwd));
  const shutdownController = new AbortController();
  const createServer = (): McpServer => {
    const server = new McpServer({ name: "radian-arc", version }, { instructions: MCP_SERVER_INSTRUCTIONS });
    const registerTool = createToolRegistrar(server, getProject);
    registerWriteTools(registerTool);
    registerReadTools(registerTool, shutdownController.signal);
    return server;
  };
  const transport = new DrainingStdioTransport();
  let lastError: Error | undefined;
  // The client's first message selects the protocol revision, so clients that send `initialize` are served too.
  serveStdio(createServer, { transport, onerror: (error) => (lastError = error) });
  // `finished` rejects when the transport destroys stdin; that failure is in `lastError`.
  await finished(process.stdin, { writable: false }).catch(() => undefined);
  // Pending calls still return their results. Only `wait` returns early.
  shutdownController.abort();
  if (transport.isClosed && getErrorCode(lastError) !== "EPIPE")
    throw new ArcError("io", `the MCP connection failed: ${lastError?.message}`);
}
