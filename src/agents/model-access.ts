// The variables, hosts and files through which each agent reaches its model. Only the agent's sandbox receives them.

import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { isAbsolute, join } from "node:path";
import * as z from "zod/mini";
import { isSecretName } from "../model/credentials.ts";
import { splitWords } from "../model/text.ts";
import { LOGIN_COPY_DIRECTORY_NAME } from "../sandbox/agent-directories.ts";
import {
  type AgentDirectory,
  createNameMatcher,
  createRules,
  isHostAccessVariable,
  listUrlHosts,
  readOptionalText,
  type SandboxGrant,
} from "../sandbox/index.ts";
import { tryLstat } from "../system/directories.ts";
import { listDirectory, parseJson } from "../system/files.ts";
import { expandPath } from "../system/paths.ts";
import { AGENT_NAMES, AGENTS, type AgentName } from "./catalog.ts";
import type { AgentDriver } from "./exec/adapter.ts";

/** Each list is separated by whitespace. A relative path is relative to the home directory. */
interface ProviderAccess {
  variables: string;
  hosts: string;
  paths?: string;
  /** The variables whose value is the path of a file that the agent reads. */
  pathVariables?: string;
}

interface AgentAccess extends ProviderAccess {
  /** The names of the configuration files in the agent's directories. */
  configFiles: string;
  /** Telemetry and update hosts, which the agent works without. */
  unreportedHosts: string;
}

const AGENT_ACCESS: Record<AgentName, AgentAccess> = {
  claude: {
    variables: `ANTHROPIC_* CLAUDE_* DISABLE_* ENABLE_TOOL_SEARCH MAX_THINKING_TOKENS MAX_MCP_OUTPUT_TOKENS MCP_TIMEOUT
      MCP_TOOL_TIMEOUT BASH_*_TIMEOUT_MS BASH_MAX_OUTPUT_LENGTH API_TIMEOUT_MS USE_BUILTIN_RIPGREP IS_SANDBOX`,
    hosts: "api.anthropic.com console.anthropic.com mcp-proxy.anthropic.com platform.claude.com claude.ai",
    paths: ".claude.json",
    pathVariables: "CLAUDE_CODE_CLIENT_CERT CLAUDE_CODE_CLIENT_KEY",
    configFiles: "settings.json /etc/claude-code/managed-settings.json",
    unreportedHosts: "statsig.anthropic.com downloads.claude.ai *.datadoghq.com *.sentry.io *.growthbook.io",
  },
  codex: {
    variables: "OPENAI_* CODEX_*",
    hosts: "api.openai.com auth.openai.com chatgpt.com",
    paths: ".agents",
    pathVariables: "CODEX_CA_CERTIFICATE",
    configFiles: "config.toml /etc/codex/config.toml",
    unreportedHosts: "ab.chatgpt.com *.sentry.io",
  },
  gemini: {
    variables: "GEMINI_* GOOGLE_API_KEY GOOGLE_GENAI_* GOOGLE_*_BASE_URL GOOGLE_CLOUD_* CODE_ASSIST_ENDPOINT",
    hosts: `generativelanguage.googleapis.com cloudcode-pa.googleapis.com oauth2.googleapis.com www.googleapis.com`,
    paths: ".agents",
    pathVariables: "GEMINI_CLI_SYSTEM_DEFAULTS_PATH GEMINI_CLI_SYSTEM_SETTINGS_PATH GEMINI_SYSTEM_MD",
    configFiles: "settings.json .env",
    unreportedHosts: "play.googleapis.com",
  },
  opencode: {
    variables: `OPENCODE_* ANTHROPIC_* OPENAI_* GEMINI_API_KEY GOOGLE_GENERATIVE_AI_API_KEY OPENROUTER_API_KEY
      GROQ_API_KEY MISTRAL_API_KEY DEEPSEEK_API_KEY XAI_API_KEY TOGETHER_API_KEY FIREWORKS_API_KEY CEREBRAS_API_KEY
      MOONSHOT_API_KEY ZHIPU_API_KEY`,
    hosts: `opencode.ai *.opencode.ai models.dev api.anthropic.com console.anthropic.com api.openai.com auth.openai.com
      chatgpt.com generativelanguage.googleapis.com openrouter.ai api.groq.com api.mistral.ai api.deepseek.com api.x.ai
      api.together.xyz api.fireworks.ai api.cerebras.ai api.moonshot.ai api.z.ai *.githubcopilot.com`,
    paths: ".agents",
    pathVariables: "OPENCODE_CONFIG OPENCODE_CONFIG_DIR",
    configFiles: "opencode.json opencode.jsonc config.json",
    unreportedHosts: "",
  },
};

/** A cloud provider's login is exposed only if `selectedBy` matches the agent's variables, arguments or configuration. */
const CLOUD_PROVIDERS: (ProviderAccess & { selectedBy: RegExp })[] = [
  {
    selectedBy: /CLAUDE_CODE_USE_(BEDROCK|MANTLE)\W+(1|true)|amazon-bedrock/i,
    variables: "AWS_*",
    hosts: `bedrock.*.amazonaws.com bedrock-runtime.*.amazonaws.com bedrock-mantle.*.api.aws sts.amazonaws.com
      sts.*.amazonaws.com oidc.*.amazonaws.com portal.sso.*.amazonaws.com *.signin.aws.amazon.com`,
    paths: ".aws",
    pathVariables: "AWS_CONFIG_FILE AWS_SHARED_CREDENTIALS_FILE AWS_WEB_IDENTITY_TOKEN_FILE",
  },
  {
    selectedBy: /(CLAUDE_CODE_USE_VERTEX|GOOGLE_GENAI_USE_VERTEXAI)\W+(1|true)|"vertex-ai"|google-vertex/i,
    variables: "GOOGLE_CLOUD_* GCLOUD_PROJECT CLOUD_ML_REGION VERTEX_*",
    hosts:
      "*-aiplatform.googleapis.com aiplatform.googleapis.com aiplatform.*.rep.googleapis.com oauth2.googleapis.com sts.googleapis.com iamcredentials.googleapis.com www.googleapis.com",
    paths: ".config/gcloud/application_default_credentials.json",
    pathVariables: "GOOGLE_APPLICATION_CREDENTIALS",
  },
  {
    selectedBy: /CLAUDE_CODE_USE_FOUNDRY\W+(1|true)|"azure"|\bazure\//i,
    variables: "AZURE_*",
    hosts: "*.services.ai.azure.com *.openai.azure.com *.cognitiveservices.azure.com login.microsoftonline.com",
    paths: ".azure",
    pathVariables: "AZURE_CONFIG_DIR AZURE_FEDERATED_TOKEN_FILE AZURE_CLIENT_CERTIFICATE_PATH",
  },
];

/** The default endpoints of local model servers, by the name of their provider. */
const LOCAL_PROVIDER_HOSTS: [RegExp, string][] = [
  [/--oss\b|provider\W+(ollama|oss)\b/, "localhost:11434"],
  [/provider\W+lmstudio\b/, "localhost:1234"],
];

const ENDPOINT_SETTING_PATTERN = /(?:url|endpoint)\w{0,40}["']?\s*[:=]\s*["']?https?:\/\/[^\s"']+/gi;
const VARIABLE_REFERENCE_PATTERN = /(?:(?:env_key|_env_var)\s*=\s*["']?|\{env:|\$\{)([A-Za-z_]\w*)/g;
const COMMAND_SETTING_PATTERN = /(?:command|args|apiKeyHelper)["']?\s*[:=]\s*(?:\[[^\]]{0,2000}\]|"(?:[^"\\]|\\.)*")/g;

/** The rest of `.claude.json` is state, whose paths and URLs must not extend the sandbox. */
const claudeStateSchema = z.object({ mcpServers: z.record(z.string(), z.unknown()) });

/** Returns what `agent`, started with `argv` and `env`, needs in addition to its directories. */
export function createModelGrant(agent: AgentName, argv: string[], env: NodeJS.ProcessEnv): SandboxGrant {
  const home = env.HOME || homedir();
  const access = AGENT_ACCESS[agent];
  const directories = AGENTS[agent].listDirectories(env);
  const formatVariables = ({ variables }: ProviderAccess): string[] =>
    Object.keys(env)
      .filter(createNameMatcher(splitWords(variables)))
      .map((name) => `${name}=${env[name]}`);
  const configText = [...readConfigTexts(agent, directories, env), ...argv, ...formatVariables(access)].join("\n");
  const providers = [access, ...CLOUD_PROVIDERS.filter(({ selectedBy }) => selectedBy.test(configText))];
  const listField = (field: keyof ProviderAccess): string[] =>
    providers.flatMap((provider) => splitWords(provider[field] ?? ""));
  const endpointSettings = [configText, ...providers.flatMap(formatVariables)]
    .join("\n")
    .match(ENDPOINT_SETTING_PATTERN);
  const commandPaths = (configText.match(COMMAND_SETTING_PATTERN) ?? [])
    .flatMap((setting) => setting.match(/(?<=["'\s])~?\/[^\s"'\\]+/g) ?? [])
    .map((path) => expandPath(path, home));
  const paths = [
    ...listField("paths").map((path) => join(home, path)),
    ...listField("pathVariables").flatMap((name) => env[name] ?? []),
    ...commandPaths.filter((path) => tryLstat(path)?.isFile()),
    ...directories.flatMap(listLinkedSettings),
  ];
  const variables = [
    ...listField("variables"),
    ...listField("pathVariables"),
    ...Array.from(configText.matchAll(VARIABLE_REFERENCE_PATTERN), ([, name = ""]) => name).filter(
      (name) => !isHostAccessVariable(name),
    ),
  ];
  // An agent also exports the variables that its configuration sets.
  const configuredSecretNames = configText.match(/\w+/g)?.filter(isSecretName) ?? [];
  return {
    rules: createRules("read", paths.filter(isAbsolute)),
    variables,
    programOnlyVariables: [...Object.keys(env), ...configuredSecretNames].filter(createNameMatcher(variables)),
    hosts: [
      ...listField("hosts"),
      ...listUrlHosts(endpointSettings?.join("\n") ?? ""),
      ...LOCAL_PROVIDER_HOSTS.flatMap(([pattern, host]) => (pattern.test(configText) ? [host] : [])),
    ],
    unreportedHosts: splitWords(access.unreportedHosts),
  };
}

const ACCOUNT_VARIABLE_PATTERN =
  /KEY|TOKEN$|URL|ENDPOINT|MODEL|PROFILE|PROJECT|REGION|CREDENTIALS|_USE_|CONFIG_CONTENT/;
const ACCOUNT_SETTING_PATTERN =
  /\b\w{0,40}(?:model|provider|profile|key|token|url|endpoint)\w{0,40}["']?\s*[:=]\s*"[^"]*"/gi;
const claudeAccountSchema = z.object({
  oauthAccount: z.object({ accountUuid: z.string(), organizationUuid: z.optional(z.string()) }),
});

/**
 * Returns the values that determine the endpoint, the credential and the default model of `agent`, which is `null` for
 * an ACP agent. They include secrets, so only a hash of them may be stored.
 */
export function listAccountInputs(agent: AgentName | null, agentArgs: string[], env: NodeJS.ProcessEnv): unknown[] {
  if (!agent) return AGENT_NAMES.flatMap((name) => listAccountInputs(name, agentArgs, env));
  const directories = AGENTS[agent].listDirectories(env);
  const configText = [...readConfigTexts(agent, directories, env), ...agentArgs].join("\n");
  const { variables = [] } = createModelGrant(agent, agentArgs, env);
  const names = Object.keys(env)
    .filter(createNameMatcher(variables))
    .filter((name) => ACCOUNT_VARIABLE_PATTERN.test(name) || configText.includes(name))
    .sort();
  // On macOS the credentials of Claude Code are in the keychain, so the account id is included too.
  const state = agent === "claude" ? readClaudeState(env) : undefined;
  return [
    names.map((name) => [name, env[name]]),
    configText.match(ACCOUNT_SETTING_PATTERN),
    agentArgs.join(" ").match(/(?:^|\s)(?:-[mp]|--profile|--oss|\S*(?:model|provider|url)\S*)(?:[ =]\S+)?/g),
    claudeAccountSchema.safeParse(state).data,
    splitWords(CREDENTIAL_FILES[agent]).map((name) => readOptionalText(join(directories[0]?.path ?? "", name))),
  ];
}

/** The files in each agent's first directory that contain its login. */
const CREDENTIAL_FILES: Record<AgentName, string> = {
  claude: ".credentials.json",
  codex: "auth.json",
  gemini: "oauth_creds.json gemini-credentials.json .env",
  opencode: "auth.json",
};

const readClaudeState = (env: NodeJS.ProcessEnv): unknown =>
  parseJson(readOptionalText(join(env.CLAUDE_CONFIG_DIR || env.HOME || homedir(), ".claude.json")) ?? "");

/** Returns the owner's configuration of `agent` without comment lines. A directory that the agent can write is skipped. */
function readConfigTexts(agent: AgentName, directories: AgentDirectory[], env: NodeJS.ProcessEnv): string[] {
  const paths = directories
    .filter(({ persistentEntries }) => !persistentEntries.includes("./"))
    .flatMap(({ path }) => splitWords(AGENT_ACCESS[agent].configFiles).map((name) => expandPath(name, path)));
  if (agent === "opencode" && env.OPENCODE_CONFIG) paths.push(env.OPENCODE_CONFIG);
  const texts = paths.map((path) => readOptionalText(path)?.replace(/^[ \t]*(#|\/\/).*/gm, "") ?? "");
  if (agent !== "claude") return texts;
  return [...texts, JSON.stringify(claudeStateSchema.safeParse(readClaudeState(env)).data ?? {})];
}

/** Returns the symlinks in the top two levels of the read-only entries, such as those that a dotfile manager creates. */
function listLinkedSettings({
  path,
  persistentEntries,
  temporaryEntries,
  sessionEntries = [],
  loginFiles = [],
}: AgentDirectory): string[] {
  if (persistentEntries.includes("./") || sessionEntries.includes(".")) return [];
  const writableNames = [
    ...persistentEntries,
    ...temporaryEntries,
    ...sessionEntries,
    ...loginFiles,
    LOGIN_COPY_DIRECTORY_NAME,
  ].map((name) => name.replace(/\/$/, ""));
  return listDirectory(path)
    .filter((name) => !writableNames.includes(name))
    .map((name) => join(path, name))
    .flatMap((entry) =>
      tryLstat(entry)?.isDirectory() ? listDirectory(entry).map((name) => join(entry, name)) : entry,
    )
    .filter((entry) => tryLstat(entry)?.isSymbolicLink());
}

/** Returns the grant for the variables that a driver sets, and for the files that it passes in `argv` or in those. */
export function createDriverGrant({ argv, env = {} }: Pick<AgentDriver, "argv" | "env">): SandboxGrant {
  const paths = [...argv, ...Object.values(env)].flatMap((value) =>
    value && isAbsolute(value) && existsSync(value) ? [value] : [],
  );
  return { env, rules: createRules("read", paths) };
}
