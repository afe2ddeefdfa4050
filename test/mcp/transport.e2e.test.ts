import { spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { createTestProject, getDistPath } from "../support/project.ts";

const serializeMessage = (message) => `${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`;

const serializeToolCall = (id, name, args) =>
  serializeMessage({ id, method: "tools/call", params: { name, arguments: args } });

/** Writes `messages` to the server and closes its stdin. Returns the results of the responses, ordered by id. */
function exchangeMessages(project, messages) {
  const { code, stdout, stderr } = project.runArc(["mcp"], { input: messages.join("") });
  expect({ code, stderr }).toEqual({ code: 0, stderr: "" });
  return stdout
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line))
    .sort((left, right) => left.id - right.id)
    .map(({ result }) => result);
}

/** Starts the server with a stdin that stays open. `exited` resolves to its exit code and stderr. */
function spawnServer(project) {
  const child = spawn(process.execPath, [getDistPath("arc.cjs"), "mcp"], { cwd: project.root });
  onTestFinished(() => void child.kill());
  // The server may exit before it has read all of its input.
  child.stdin.on("error", () => undefined);
  const exitPromise = Promise.all([once(child, "exit"), text(child.stderr)]).then(([[code], stderr]) => ({
    code,
    stderr,
  }));
  return { child, exited: exitPromise };
}

test.each(["2025-06-18", "2024-11-05"])(
  "a %s client initializes, lists the tools and calls them",
  (protocolVersion) => {
    const params = { protocolVersion, capabilities: {}, clientInfo: { name: "lead", version: "1" } };
    const [initializeResult, { tools }, addResult, invalidResult] = exchangeMessages(createTestProject(), [
      serializeMessage({ id: 1, method: "initialize", params }),
      serializeMessage({ method: "notifications/initialized" }),
      serializeMessage({ id: 2, method: "tools/list" }),
      serializeToolCall(3, "add_plan", { title: "Letters", request: "", tasks: [{ title: "a", brief: "b" }] }),
      serializeToolCall(4, "show", { id: 7 }),
    ]);
    expect(initializeResult).toMatchObject({
      protocolVersion,
      serverInfo: { name: "radian-arc" },
      instructions: expect.stringContaining("add_plan"),
    });
    expect(tools.find(({ name }) => name === "show").inputSchema).toMatchObject({
      type: "object",
      properties: { id: { type: "string", description: expect.stringContaining("tk1") } },
      required: ["id"],
      additionalProperties: false,
    });
    expect(JSON.parse(addResult.content[0].text)).toMatchObject({ id: "PL0001-letters", tasks: ["TK0001-a"] });
    expect(invalidResult).toMatchObject({
      isError: true,
      content: [{ text: expect.stringContaining("expected string") }],
    });
  },
);

test("when stdin ends, pending calls return their results and a pending wait returns early", () => {
  const project = createTestProject();
  const [, taskId] = project.createConfirmedPlan({ a: null }, "off");
  project.runArcExpectingSuccess(["start", taskId]);
  const [waitResult, diffResult] = exchangeMessages(project, [
    serializeToolCall(1, "wait", { timeout_secs: 3600 }),
    serializeToolCall(2, "diff", { task: taskId }),
  ]);
  expect(JSON.parse(waitResult.content[0].text).changed).toEqual([]);
  expect(diffResult.content[0].text).toContain("+++ b/a.txt");
});

test("a malformed message is skipped", () => {
  const results = exchangeMessages(createTestProject(), ["not JSON\n", "{}\n", serializeToolCall(1, "list", {})]);
  expect(results.map(({ content }) => JSON.parse(content[0].text).plans)).toEqual([[]]);
});

test("an oversized message makes the server exit 1 with one error line, even during a wait", async () => {
  const { child, exited } = spawnServer(createTestProject());
  child.stdin.write(serializeToolCall(1, "wait", { timeout_secs: 3600 }));
  child.stdin.write(serializeToolCall(2, "add_plan", { title: "a", request: "x".repeat(11 * 2 ** 20) }));
  expect(await exited).toEqual({
    code: 1,
    stderr: expect.stringMatching(/^radian arc: the MCP connection failed: .*10485760 bytes\n$/),
  });
});

test("the server exits 0 with no error output if the client closes stdout", async () => {
  const { child, exited } = spawnServer(createTestProject());
  child.stdout.destroy();
  child.stdin.write(serializeToolCall(1, "list", {}));
  expect(await exited).toEqual({ code: 0, stderr: "" });
});
