import { execFileSync } from "node:child_process";
import { renameSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { buildSync } from "esbuild";
import { CREATE_PLAN_BUNDLE } from "./bundle-paths.ts";

/** Global setup: builds `dist/` once for all projects whose tests run the built command. */
export default function buildBundles() {
  if (globalThis.isArcBuilt) return;
  globalThis.isArcBuilt = true;
  execFileSync(process.execPath, [fileURLToPath(new URL("../../scripts/build.mjs", import.meta.url))], {
    stdio: "inherit",
  });
  buildCreatePlanBundle();
}

/** Replaces the bundle by a rename, because another test run may be executing it. */
function buildCreatePlanBundle() {
  const temporaryPath = `${CREATE_PLAN_BUNDLE}.${process.pid}.tmp`;
  buildSync({
    entryPoints: [fileURLToPath(new URL("create-plan-main.ts", import.meta.url))],
    outfile: temporaryPath,
    bundle: true,
    platform: "node",
    minifyWhitespace: true,
    define: { "import.meta.url": "__filename" },
    logLevel: "error",
  });
  renameSync(temporaryPath, CREATE_PLAN_BUNDLE);
}
