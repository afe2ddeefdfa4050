// Runs `createPlanWithActions` in one child process, for synchronous callers. Reads the arguments from stdin as a JSON
// array, and writes the ids to stdout as JSON. `build.ts` bundles this file.
import { readFileSync } from "node:fs";
import { createPlanWithActions } from "./plans.ts";

createPlanWithActions(...JSON.parse(readFileSync(0, "utf8"))).then((ids) => console.log(JSON.stringify(ids)));
