import { Worker } from "node:worker_threads";
import { resolvePackagePath } from "../../installation.ts";
import { ArcError } from "../../model/errors.ts";
import type { Backend } from "./backend.ts";

export interface BackendRequest {
  id: number;
  method: keyof Backend;
  args: unknown[];
}

export interface BackendResponse {
  id: number;
  value?: unknown;
  error?: Pick<ArcError, "kind" | "message" | "hint">;
}

export interface BackendConnection {
  backend: Backend;
  /** Waits for all pending calls, so that quitting drops no action, then terminates the worker thread. */
  close(): Promise<void>;
}

/**
 * Starts the back end's worker thread for the repository at `root`. If the thread crashes, every call rejects with its
 * error.
 */
export function connectBackend(root: string): BackendConnection {
  const thread = new Worker(resolvePackagePath("dist/tui-thread.cjs"), {
    workerData: root,
    resourceLimits: { maxYoungGenerationSizeMb: 4 },
  });
  const resolversById = new Map<number, (response: Omit<BackendResponse, "id">) => void>();
  const pendingResponses = new Set<Promise<unknown>>();
  let threadError: BackendResponse["error"];
  let nextRequestId = 0;
  thread.on("message", (response: BackendResponse) => resolversById.get(response.id)?.(response));
  thread.on("error", ({ message }) => {
    threadError = { kind: "io", message };
    for (const resolve of resolversById.values()) resolve({ error: threadError });
  });

  const callMethod = async (method: keyof Backend, args: unknown[]): Promise<unknown> => {
    const requestId = nextRequestId++;
    const responsePromise = new Promise<Omit<BackendResponse, "id">>((resolve) =>
      threadError ? resolve({ error: threadError }) : resolversById.set(requestId, resolve),
    );
    pendingResponses.add(responsePromise);
    thread.postMessage({ id: requestId, method, args } satisfies BackendRequest);
    const { value, error } = await responsePromise;
    pendingResponses.delete(responsePromise);
    resolversById.delete(requestId);
    if (error) throw new ArcError(error.kind, error.message, error.hint);
    return value;
  };
  const backend = new Proxy({} as Backend, {
    get:
      (_, method: keyof Backend) =>
      (...args: unknown[]) =>
        callMethod(method, args),
  });
  return {
    backend,
    async close() {
      await Promise.allSettled([backend.close(), ...pendingResponses]);
      await thread.terminate();
    },
  };
}
