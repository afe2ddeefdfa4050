import type { GitSettings } from "./config/settings.ts";
import type { GitOptions, Repository } from "./types.ts";

/** The first parameter of every operation in this layer. */
export interface GitContext {
  repository: Repository;
  options: GitOptions;
  /** Shared by every `Git` that `withOptions` derives. */
  cache: {
    settings?: Promise<GitSettings>;
    /** Maps a blob id to the blob's first bytes. */
    blobHeaders?: Map<string, Buffer>;
  };
}

/** Returns the environment of this process with `options.env` applied, before `buildInvocation` filters it. */
export const getGitEnvironment = ({ options }: GitContext): NodeJS.ProcessEnv => ({ ...process.env, ...options.env });

/** Returns `context` for an operation that must complete after its job is cancelled. */
export const removeAbortSignal = (context: GitContext): GitContext => ({
  ...context,
  options: { ...context.options, signal: undefined },
});
