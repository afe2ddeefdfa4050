// The npm package, login hint and configuration directories of each agent that has an adapter.

import { homedir } from "node:os";
import { join } from "node:path";
import { getLoginCopyDirectory, getSessionRoot } from "../sandbox/agent-directories.ts";
import type { AgentDirectory } from "../sandbox/index.ts";
import { isLinux } from "../system/native.ts";

/** The supported agents, in order of preference. */
export const AGENT_NAMES = ["claude", "codex", "gemini", "opencode"] as const;
export type AgentName = (typeof AGENT_NAMES)[number];

interface AgentDefinition {
  npmPackage: string;
  loginHint: string;
  /** True if the agent can resume a session from a different working directory. */
  hasPortableSessions: boolean;
  listDirectories(env: NodeJS.ProcessEnv): AgentDirectory[];
}

const getHomeDirectory = (env: NodeJS.ProcessEnv): string => env.HOME || homedir();

export const getGeminiHome = (env: NodeJS.ProcessEnv): string =>
  join(env.GEMINI_CLI_HOME || getHomeDirectory(env), ".gemini");

export const getOpencodeDataDirectory = (env: NodeJS.ProcessEnv): string =>
  join(env.XDG_DATA_HOME || join(getHomeDirectory(env), ".local/share"), "opencode");

export const getCodexHome = (env: NodeJS.ProcessEnv): string => env.CODEX_HOME || join(getHomeDirectory(env), ".codex");

/** Returns the access to `loginFiles` and `persistentEntries`. macOS has no mounts, so the owner's login is writable. */
const createLoginAccess = (
  loginFiles: string[],
  persistentEntries: string[] = [],
): Pick<AgentDirectory, "persistentEntries" | "loginFiles"> =>
  isLinux ? { persistentEntries, loginFiles } : { persistentEntries: [...persistentEntries, ...loginFiles] };

export const AGENTS: Record<AgentName, AgentDefinition> = {
  claude: {
    npmPackage: "@anthropic-ai/claude-code",
    loginHint: "run claude auth login, or set ANTHROPIC_API_KEY",
    hasPortableSessions: true,
    listDirectories: (env) => {
      const path = env.CLAUDE_CONFIG_DIR || join(getHomeDirectory(env), ".claude");
      return [
        {
          path,
          sessionEntries: ["projects"],
          ...createLoginAccess([".credentials.json"]),
          temporaryEntries: splitNames`backups cache debug file-history history.jsonl image-cache paste-cache plans rm-guard session-env sessions shell-snapshots
            statsig tasks telemetry todos transcripts usage-data .oauth_refresh.lock .oauth_refresh.lock.owner .storage-write.lock`,
          // On macOS the login is in the keychain, and the lock is shared because temporary entries persist.
          ...(isLinux && { env: { CLAUDE_SECURESTORAGE_CONFIG_DIR: getLoginCopyDirectory(path) } }),
        },
      ];
    },
  },
  codex: {
    npmPackage: "@openai/codex",
    loginHint: "run codex login, or set CODEX_API_KEY",
    hasPortableSessions: true,
    listDirectories: (env) => [
      {
        path: getCodexHome(env),
        sessionEntries: ["sessions", "arc-sqlite"],
        // Codex holds `auth.lock` while it refreshes.
        ...createLoginAccess(["auth.json", ".credentials.json"], ["installation_id", "auth.lock"]),
        temporaryEntries: splitNames`.tmp archived_sessions cache history.jsonl log memories models_cache.json
          session_index.jsonl shell_snapshots thread-writer-locks tmp`,
        // By default the databases are in the read-only settings directory, but SQLite needs a writable directory.
        env: { CODEX_SQLITE_HOME: join(getCodexHome(env), "arc-sqlite") },
      },
    ],
  },
  gemini: {
    npmPackage: "@google/gemini-cli",
    loginHint: "run gemini and sign in, or set GEMINI_API_KEY",
    hasPortableSessions: false,
    listDirectories: (env) => [
      {
        path: getGeminiHome(env),
        sessionEntries: ["tmp", "history"],
        ...createLoginAccess(["oauth_creds.json", "gemini-credentials.json", "google_accounts.json"]),
        temporaryEntries: splitNames`installation_id projects.json state.json`,
        // Seatbelt would deny every access to a private entry.
        privateEntries: isLinux ? ["tmp/bin"] : [],
      },
    ],
  },
  opencode: {
    npmPackage: "opencode-ai",
    loginHint: "run opencode auth login",
    hasPortableSessions: false,
    listDirectories: (env) => {
      const getXdgDirectory = (variable: string, fallback: string): string =>
        env[variable] || join(getHomeDirectory(env), fallback);
      const dataPath = getOpencodeDataDirectory(env);
      return [
        {
          path: dataPath,
          sessionEntries: ["."],
          ...createLoginAccess(["auth.json", "mcp-auth.json"]),
          temporaryEntries: [],
          // `snapshot` contains git directories with their hooks.
          privateEntries: isLinux ? ["bin", "snapshot"] : [],
        },
        {
          path: join(getXdgDirectory("XDG_STATE_HOME", ".local/state"), "opencode"),
          persistentEntries: isLinux ? [] : ["./"],
          temporaryEntries: splitNames`frecency.jsonl locks prompt-history.jsonl prompt-stash.jsonl`,
        },
        {
          path: join(getXdgDirectory("XDG_CONFIG_HOME", ".config"), "opencode"),
          persistentEntries: [],
          temporaryEntries: [],
        },
      ];
    },
  },
};

/** Returns the directories that may contain an agent's sandboxed sessions for the repository at `commonDir`. */
export const listSessionRoots = (commonDir: string): string[] =>
  Object.values(AGENTS)
    .flatMap((agent) => agent.listDirectories(process.env))
    .map(({ path }) => getSessionRoot(path, commonDir));

function splitNames([text = ""]: TemplateStringsArray): string[] {
  return text.split(/\s+/);
}
