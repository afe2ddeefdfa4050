import { PassThrough } from "node:stream";
import { StdioServerTransport } from "@modelcontextprotocol/server/stdio";

/**
 * A stdio transport that still sends the responses to pending requests after stdin ends. The base class drops them
 * when its input ends, so it reads from a stream that never ends. The process exits when the event loop is empty.
 */
export class DrainingStdioTransport extends StdioServerTransport {
  /** Becomes true only after an oversized message or a failed write to stdout. */
  isClosed = false;

  constructor() {
    super(process.stdin.pipe(new PassThrough(), { end: false }));
  }

  override async close(): Promise<void> {
    this.isClosed = true;
    // An open stdin would keep the process alive although nothing reads it.
    process.stdin.destroy();
    await super.close();
  }
}
