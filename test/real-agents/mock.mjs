// A mock model server on loopback for all four agents. It calls the agent's shell tool with the last `run: ` line of
// the prompt, then sends a final message. For a review prompt, it returns the next of `mock.reviews`, or a passing
// review.
import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { agentsDir } from "./install.mjs";

const PASSING_REVIEW = { summary: "Looks right.", blocking: [], suggestions: [] };
const USAGE = {
  ...{ input_tokens: 1000, output_tokens: 50 },
  ...{ promptTokenCount: 1000, candidatesTokenCount: 50, totalTokenCount: 1050 },
};
const SHELL_TOOLS = {
  Bash: (command) => ({ command }),
  exec_command: (command) => ({ cmd: command, login: false, yield_time_ms: 30_000 }),
  run_shell_command: (command) => ({ command }),
  bash: (command) => ({ command, description: "Run the line" }),
};

export async function startMock() {
  const { LLMock } = createRequire(join(agentsDir, "package.json"))("@copilotkit/aimock");
  const server = new LLMock({ host: "127.0.0.1", port: 0, chunkSize: 4000 });
  const mock = {
    /** If not `null`, every request fails with this HTTP status. */
    status: null,
    /** The Retry-After value of a failed request, in seconds. */
    retryAfter: 1,
    /** The error message of a failed request. */
    message: null,
    /** A queue of responses, one per request, which takes precedence over the default behaviour. */
    next: [],
    reviews: [],
    /** The names of the tools that the last request offered. */
    tools: [],
    /** The concatenated message text of each request. */
    requests: [],
    url: "",
    /**
     * Configures `home` so that only `agents` are on PATH and use this mock. Returns the environment variables to set.
     */
    configure: (home, path, agents) => configureAgents(mock.url, home, path, agents),
    stop: () => server.stop(),
  };
  server.addFixture({ match: { predicate: () => true }, response: (request) => createResponse(mock, request) });
  mock.url = await server.start();
  return mock;
}

function createResponse(mock, { messages, tools = [] }) {
  const getMessageText = ({ content }) =>
    Array.isArray(content) ? content.map(({ text }) => text).join("\n") : (content ?? "");
  mock.requests.push(messages.map(getMessageText).join("\n"));
  mock.tools = tools.map((tool) => tool.function?.name);
  if (mock.next.length > 0) return mock.next.shift();
  const { status, retryAfter, message } = mock;
  if (status) return { status, retryAfter, error: { message: message ?? `mock ${status}` } };

  const promptIndex = messages.findLastIndex(
    (message) => message.role === "user" && /^run: |"blocking"/m.test(getMessageText(message)),
  );
  const prompt = promptIndex < 0 ? "" : getMessageText(messages[promptIndex]);
  const hasToolResult = messages.slice(promptIndex + 1).some(({ role }) => role === "tool");
  const isToolOffered = (name) => tools.some((tool) => tool.function?.name === name);
  const createToolCall = (name, input) => ({ toolCalls: [{ name, arguments: JSON.stringify(input) }], usage: USAGE });

  if (prompt.includes('"blocking"') && !hasToolResult) {
    const { summary, blocking, suggestions } = { ...PASSING_REVIEW, ...mock.reviews.shift() };
    const addFindingDefaults = (finding) => ({ level: null, file: null, line: null, ...finding });
    const review = {
      summary,
      blocking: blocking.map(addFindingDefaults),
      suggestions: suggestions.map(addFindingDefaults),
    };
    return isToolOffered("StructuredOutput")
      ? createToolCall("StructuredOutput", review)
      : { content: JSON.stringify(review), usage: USAGE };
  }
  const command = [...prompt.matchAll(/^run: (.*)$/gm)].at(-1)?.[1];
  const shellTool = Object.keys(SHELL_TOOLS).find(isToolOffered);
  return command && shellTool && !hasToolResult
    ? createToolCall(shellTool, SHELL_TOOLS[shellTool](command))
    : { content: "All done.", usage: USAGE };
}

function configureAgents(url, home, path, agents) {
  const writeHomeFile = (name, content) => {
    mkdirSync(dirname(join(home, name)), { recursive: true });
    writeFileSync(join(home, name), content);
  };
  const bin = join(home, "agents-bin");
  mkdirSync(bin, { recursive: true });
  for (const name of agents) symlinkSync(join(agentsDir, "node_modules/.bin", name), join(bin, name));
  writeHomeFile(
    ".codex/config.toml",
    `model = "mock"
model_provider = "mock"
check_for_update_on_startup = false
analytics.enabled = false
features.plugins = false
features.apps = false

[model_providers.mock]
name = "mock"
base_url = "${url}/v1"
env_key = "MOCK_API_KEY"
wire_api = "responses"
request_max_retries = 0
stream_max_retries = 0
`,
  );
  writeHomeFile(
    ".gemini/settings.json",
    JSON.stringify({
      security: { auth: { selectedType: "gemini-api-key" } },
      privacy: { usageStatisticsEnabled: false },
      general: { enableAutoUpdate: false, maxAttempts: 1 },
    }),
  );
  const disableVariables = `DISABLE_AUTOUPDATER DISABLE_TELEMETRY DISABLE_ERROR_REPORTING CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC
    OPENCODE_DISABLE_AUTOUPDATE OPENCODE_DISABLE_MODELS_FETCH OPENCODE_DISABLE_LSP_DOWNLOAD OPENCODE_DISABLE_DEFAULT_PLUGINS`;
  return {
    ...Object.fromEntries(disableVariables.split(/\s+/).map((name) => [name, "1"])),
    PATH: `${bin}:${path}`,
    ANTHROPIC_BASE_URL: url,
    ANTHROPIC_API_KEY: "mock",
    CLAUDE_CODE_MAX_RETRIES: "0",
    MOCK_API_KEY: "mock",
    GOOGLE_GEMINI_BASE_URL: url,
    GEMINI_API_KEY: "mock",
    GEMINI_MODEL: "gemini-2.5-pro",
    GEMINI_TELEMETRY_ENABLED: "false",
    OPENCODE_CONFIG_CONTENT: JSON.stringify({
      model: "anthropic/claude-sonnet-4-6",
      provider: { anthropic: { options: { baseURL: `${url}/v1`, apiKey: "mock" } } },
      autoupdate: false,
      share: "disabled",
    }),
    npm_config_offline: "true",
  };
}
