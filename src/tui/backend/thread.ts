// Entry point of the back end's worker thread: responds to each request with a value or an error.
import { parentPort, workerData } from "node:worker_threads";
import { toArcError } from "../../model/errors.ts";
import { locateProject } from "../../store/project.ts";
import { createBackend } from "./backend.ts";
import type { BackendRequest, BackendResponse } from "./connect.ts";

const backend = createBackend(locateProject(workerData));
const sendResponse = (message: BackendResponse): void => parentPort?.postMessage(message);

parentPort?.on("message", async ({ id, method, args }: BackendRequest) => {
  try {
    sendResponse({ id, value: await Reflect.apply(backend[method], backend, args) });
  } catch (error) {
    const { kind, message, hint } = toArcError(error);
    sendResponse({ id, error: { kind, message, hint } });
  }
});
