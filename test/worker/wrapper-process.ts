// The entry point of a wrapper process, for tests that signal or kill it.
import { readFileSync } from "node:fs";
import { runAttempt } from "../../src/worker/attempt.ts";

const abortController = new AbortController();
process.on("SIGTERM", () => abortController.abort());
void runAttempt(JSON.parse(readFileSync(process.argv[2], "utf8")), abortController.signal);
