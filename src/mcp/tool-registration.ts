import type { CallToolResult, McpServer } from "@modelcontextprotocol/server";
import * as z from "zod/mini";
import { formatErrorLines, toArcError } from "../model/errors.ts";
import type { Project } from "../store/project.ts";

/** The approximate maximum length of a tool response in characters, to limit its share of the lead's context window. */
export const MAX_RESPONSE_LENGTH = 60_000;
/** Strings are never truncated below this length, so that ids and titles stay readable. */
const MIN_TRUNCATED_STRING_LENGTH = 200;

type InputShape = Record<string, z.ZodMiniType>;
type ToolInput<Shape extends InputShape> = z.output<z.ZodMiniObject<Shape, z.core.$strict>>;

/**
 * Registers the tool `name`. `handleCall` returns the response text, or an object to serialize as JSON. As in the
 * protocol, a tool that writes is `destructive` unless it makes only additive updates.
 */
export type ToolRegistrar = <Shape extends InputShape>(
  name: string,
  definition: { description: string; input: Shape; readOnly?: boolean; destructive?: boolean },
  handleCall: (project: Project, input: ToolInput<Shape>, signal: AbortSignal) => Promise<string | object> | object,
) => void;

/** Returns a registrar whose tools reject unknown arguments, so that a lead cannot assume that one took effect. */
export function createToolRegistrar(server: McpServer, getProject: () => Project): ToolRegistrar {
  return (name, { description, input, readOnly = false, destructive = !readOnly }, handleCall) => {
    // The SDK needs the Standard JSON Schema interface. A zod/mini schema lacks it, but the result of `toJSONSchema` has it.
    const inputSchema = z.toJSONSchema(z.strictObject(input as InputShape));
    const annotations = { readOnlyHint: readOnly, destructiveHint: destructive, openWorldHint: false };
    server.registerTool(name, { description, inputSchema, annotations }, async (args, { mcpReq: { signal } }) => {
      try {
        const response = await handleCall(getProject(), args as ToolInput<typeof input>, signal);
        return createTextResult(typeof response === "string" ? response : stringifyWithinLimit(response));
      } catch (error) {
        return { ...createTextResult(formatErrorLines(toArcError(error)).join("\n")), isError: true };
      }
    });
  };
}

export const withDescription = <T extends z.ZodMiniType>(schema: T, description: string): T =>
  schema.check(z.describe(description));

const createTextResult = (text: string): CallToolResult => ({ content: [{ type: "text", text }] });

/**
 * Serializes `response`, truncating the longest strings and then the longest arrays until the JSON fits
 * `MAX_RESPONSE_LENGTH`. Each truncated value ends with the number of omitted characters or elements.
 */
function stringifyWithinLimit(response: object): string {
  for (let lengthLimit = MAX_RESPONSE_LENGTH; ; lengthLimit >>= 1) {
    const maxStringLength = Math.max(lengthLimit, MIN_TRUNCATED_STRING_LENGTH);
    const maxArrayLength = Math.max(lengthLimit, 1);
    const json = JSON.stringify(response, (_, value: unknown) => {
      if (typeof value === "string" && value.length > maxStringLength)
        return `${value.slice(0, maxStringLength)}… [${value.length - maxStringLength} more characters]`;
      return Array.isArray(value) && value.length > maxArrayLength
        ? [...value.slice(0, maxArrayLength), `[${value.length - maxArrayLength} more]`]
        : value;
    });
    if (json.length <= MAX_RESPONSE_LENGTH || lengthLimit === 0) return json;
  }
}
