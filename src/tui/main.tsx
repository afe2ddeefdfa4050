import { basename } from "node:path";
import type { Project } from "../store/project.ts";
import { connectBackend } from "./backend/connect.ts";

/** Runs the TUI until the user quits. Starts the loop if none is running, and does not stop it on exit. */
export async function main({ repository, store }: Project): Promise<void> {
  // Connect first, so that the worker thread starts while this thread loads Ink.
  const { backend, close } = connectBackend(repository.root);
  try {
    const { runApp } = await import("./run.tsx");
    await runApp(backend, { repositoryName: basename(repository.root), logPath: store.paths.loopLog });
  } finally {
    await close();
  }
}
