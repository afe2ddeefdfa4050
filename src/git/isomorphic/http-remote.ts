import { lstat, readdir, readFile, readlink, stat } from "node:fs/promises";
import { join } from "node:path";
import { setImmediate } from "node:timers/promises";
import * as git from "isomorphic-git";
import { request } from "isomorphic-git/http/node";
import { getErrorCode } from "../../model/errors.ts";
import { toBranchRef } from "../ref-names.ts";
import type { PushResult, RefUpdate } from "../remote/interface.ts";
import { createFileSystem, writeObjectFile } from "./file-system.ts";

export type HttpCredentials = { username?: string; password?: string };

/** Runs one action of `git credential`. Returns `null` if it fails. */
export type CredentialHelper = (
  action: "fill" | "approve" | "reject",
  credentials: HttpCredentials,
) => Promise<HttpCredentials | null>;

const NULL_OBJECT_ID = "0".repeat(40);
/** A remote name that is not in the config, so that none of the owner's refspecs applies. */
const UNCONFIGURED_REMOTE = "arc-transport";

/** An http(s) remote, for the duration of one call. It adds objects to `commonDir`, and writes no other file. */
export class HttpRemote {
  private readonly repositoryOptions;
  private readonly connectionOptions;

  constructor(commonDir: string, url: string, runCredentialHelper: CredentialHelper, signal: AbortSignal) {
    const writeFile = async (path: string, content: Uint8Array): Promise<void> => {
      if (path.startsWith(join(commonDir, "objects/"))) writeObjectFile(path, content, { flush: true });
    };
    const fs = createFileSystem({ readFile, readdir, stat, lstat, readlink, writeFile });
    this.repositoryOptions = { fs, gitdir: commonDir, cache: {}, remote: UNCONFIGURED_REMOTE };
    this.connectionOptions = {
      url: url.replace(/\/+$/, ""),
      // `git.fetch` ignores a signal, so it is passed to each request.
      http: { request: (options: git.GitHttpRequest) => request({ ...options, signal }) },
      onAuth: async (_url: string, credentials: HttpCredentials) =>
        (await runCredentialHelper("fill", credentials)) ?? undefined,
      onAuthSuccess: async (_url: string, credentials: HttpCredentials) =>
        void (await runCredentialHelper("approve", credentials)),
      onAuthFailure: async (_url: string, credentials: HttpCredentials) =>
        void (await runCredentialHelper("reject", credentials)),
    };
  }

  listRefs(prefix: string): Promise<git.ServerRef[]> {
    return git.listServerRefs({ ...this.connectionOptions, prefix, symrefs: true });
  }

  /** Downloads the history of `tip`. `commonCommit` is a commit that both sides have. */
  async downloadCommit(tip: string, commonCommit: string): Promise<void> {
    await git.fetch({
      ...this.repositoryOptions,
      ...this.connectionOptions,
      singleBranch: true,
      remoteRef: tip,
      ref: commonCommit,
    });
  }

  async pushRefUpdate({ branch, to, expected }: RefUpdate, dryRun: boolean): Promise<PushResult> {
    const remoteMessages: string[] = [];
    let prePushResult: PushResult | null = null;
    try {
      await git.push({
        ...this.repositoryOptions,
        ...this.connectionOptions,
        ref: to ?? NULL_OBJECT_ID,
        remoteRef: toBranchRef(branch),
        delete: to === null,
        force: true,
        onMessage: (line) => void remoteMessages.push(`remote: ${line.trimEnd()}`),
        // This implements the lease: the request names `oid` as the old value, and the remote verifies it.
        onPrePush: ({ remoteRef: { oid } }) => {
          if (oid === to) prePushResult = { status: "ok" };
          else if (oid !== (expected ?? NULL_OBJECT_ID)) prePushResult = { status: "stale" };
          else if (dryRun || oid === (to ?? NULL_OBJECT_ID)) prePushResult = { status: "ok" };
          return prePushResult === null;
        },
      });
      return { status: "ok" };
    } catch (error) {
      if (prePushResult) return prePushResult;
      if (error instanceof git.Errors.HttpError && error.data.statusCode === 403) {
        return { status: "refused", message: `${error.message}\n${error.data.response ?? ""}`.trimEnd() };
      }
      if (getErrorCode(error) !== git.Errors.GitPushError.code) throw error;
      // `onMessage` is fed from a separate stream, which may lag the result by one turn of the event loop.
      await setImmediate();
      const { refs } = (error as InstanceType<typeof git.Errors.GitPushError>).data.result;
      const reason = refs[toBranchRef(branch)]?.error.trim();
      return { status: "refused", message: [...remoteMessages, `[remote rejected] (${reason})`].join("\n") };
    }
  }
}
