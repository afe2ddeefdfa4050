import * as z from "zod/mini";
import { configSchema } from "../../model/config.ts";
import { CONFIG_DESCRIPTIONS, type ConfigKeyPath } from "./config-descriptions.ts";

type JsonSchema = z.core.JSONSchema.JSONSchema;

/** Written next to `config.toml`, whose first line refers editors to it. */
export const CONFIG_SCHEMA_FILE_NAME = "config.schema.json";

/** Returns the JSON Schema of `config.toml`, in draft 7, the newest version that TOML editors support. */
export const buildConfigJsonSchema = (): JsonSchema => ({
  title: "radian arc: config.toml",
  ...addDescriptions(z.toJSONSchema(configSchema, { io: "input", target: "draft-7" }), ""),
});

/** Returns a copy of `schema` with a `description` on every key. `pathPrefix` is the table's dotted path and a dot. */
function addDescriptions(schema: JsonSchema, pathPrefix: string): JsonSchema {
  const { properties, additionalProperties } = schema;
  if (typeof additionalProperties === "object")
    return { ...schema, additionalProperties: addDescriptions(additionalProperties, `${pathPrefix}<name>.`) };
  if (!properties) return schema;
  const entries = Object.entries(properties).map(([key, keySchema]) => {
    const path = `${pathPrefix}${key}` as ConfigKeyPath;
    return [key, { description: CONFIG_DESCRIPTIONS[path], ...addDescriptions(keySchema as JsonSchema, `${path}.`) }];
  });
  return { ...schema, properties: Object.fromEntries(entries) };
}
