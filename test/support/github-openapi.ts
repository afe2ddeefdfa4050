// Validates requests and responses against GitHub's OpenAPI description, which `.ci/run` downloads.
import { existsSync, readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { Ajv } from "ajv";
import { describe } from "vitest";
import { reportMissingPrerequisite } from "./prerequisites.ts";

const DESCRIPTION_PATH = fileURLToPath(new URL("../../.cache/github-openapi/api.github.com.json", import.meta.url));

const ajv = new Ajv({ strict: false, validateFormats: false, validateSchema: false, code: { optimize: false } });
const expandedSchemas = new WeakMap();
let description = null;

export function describeWithGitHubMock(title, defineTests) {
  const isInstalled = existsSync(DESCRIPTION_PATH);
  if (!isInstalled)
    reportMissingPrerequisite(title, ".cache/github-openapi/api.github.com.json, from @octokit/openapi");
  describe.runIf(isInstalled)(title, defineTests);
}

const resolveReference = (node) =>
  node?.$ref
    ? resolveReference(
        node.$ref
          .split("/")
          .slice(1)
          .reduce((parent, key) => parent[key], description),
      )
    : node;

/** Converts an OpenAPI 3.0 schema to a JSON Schema without references. */
function expandSchema(node) {
  if (typeof node !== "object" || node === null) return node;
  if (Array.isArray(node)) return node.map(expandSchema);
  return expandedSchemas.getOrInsertComputed(
    resolveReference(node),
    ({ nullable, example, discriminator, ...fields }) => {
      const entries = Object.entries(fields).filter(([key]) => !key.startsWith("x-"));
      const schema = Object.fromEntries(entries.map(([key, value]) => [key, expandSchema(value)]));
      return nullable ? { anyOf: [{ type: "null" }, schema] } : schema;
    },
  );
}

const findJsonSchema = (node) => expandSchema(resolveReference(node)?.content?.["application/json"]?.schema);

function assertValid(schema, value, name) {
  if (!ajv.validate(schema, value)) throw new Error(`${name} is invalid: ${ajv.errorsText()}`);
}

/** Returns `value` with a placeholder for each required field that it lacks. */
function addRequiredFields(schema, value) {
  if (schema.oneOf?.every((variant) => variant.properties?.login)) return addRequiredFields(schema.oneOf.at(-1), value);
  if (value && schema.allOf) return addRequiredFields(schema.allOf[0], value);
  if (value === null || schema.oneOf || schema.allOf) return value ?? null;
  if (schema.anyOf) return value === undefined ? null : addRequiredFields(schema.anyOf.at(-1), value);
  if (schema.type === "array") return (value ?? []).map((item) => addRequiredFields(schema.items, item));
  if (!schema.properties)
    return value ?? schema.enum?.[0] ?? { string: "x", integer: 1, number: 1, boolean: false, object: {} }[schema.type];
  const keys = new Set([...(schema.required ?? []), ...Object.keys(value ?? {})]);
  return Object.fromEntries(
    keys.values().map((key) => {
      if (!schema.properties[key]) throw new Error(`the description has no field ${key}`);
      return [key, addRequiredFields(schema.properties[key], value?.[key])];
    }),
  );
}

/** Returns the validators of `route`, such as `GET /user`. Throws if GitHub has no such route. */
export function findOperation(route) {
  description ??= JSON.parse(readFileSync(DESCRIPTION_PATH, "utf8"));
  const [method, path] = route.split(" ");
  const operation = description.paths[path]?.[method.toLowerCase()];
  if (!operation) throw new Error(`the description has no route ${route}`);
  const parameters = (operation.parameters ?? []).map(resolveReference);
  return {
    validateRequest(searchParams, body) {
      for (const [name, text] of searchParams) {
        const schema = expandSchema(parameters.find((parameter) => parameter.name === name)?.schema);
        if (!schema) throw new Error(`${route} has no parameter ${name}`);
        assertValid(schema, schema.type === "integer" ? Number(text) : text, `${name} of ${route}`);
      }
      const schema = findJsonSchema(operation.requestBody);
      if (!schema) return;
      assertValid(schema, body, `the body of ${route}`);
      const unknownKey = Object.keys(body).find((key) => !(schema.anyOf?.at(-1) ?? schema).properties[key]);
      if (unknownKey) throw new Error(`the body of ${route} has no field ${unknownKey}`);
    },
    /** Completes and validates `value` as the body of a response with `status`. */
    buildResponse(status, value) {
      if (!operation.responses[status]) throw new Error(`${route} never answers ${status}`);
      const schema = findJsonSchema(operation.responses[status]);
      if (!schema) return value;
      const body = addRequiredFields(schema, value);
      assertValid(schema, body, `the response to ${route}`);
      return body;
    },
  };
}
