// This module is compiled for old Node.js versions too, so that they reach the version check.
import { mkdirSync } from "node:fs";
import { enableCompileCache } from "node:module";
import { join } from "node:path";
import { engines } from "../../../package.json";
import { BundleLoader } from "./bundle-loader.ts";

/** The commands of `query-main.ts`. */
const QUERY_COMMAND_NAMES = ["list", "show", "logs", "diff", "report"];
const TUI_COMMAND_NAMES = ["tui", "demo"];
const CACHE_DIRECTORY = join(__dirname, ".compile-cache");

/** Runs `radian` with `args` and sets `process.exitCode`. */
export async function dispatchCommand(args: string[]): Promise<void> {
  const minimumVersion = engines.node.replace(">=", "");
  if (isOlderVersion(process.versions.node, minimumVersion)) {
    process.stderr.write(
      `radian arc: Node.js ${minimumVersion} or later is required, but ${process.execPath} is ${process.versions.node}\n` +
        `hint: if this project selects an older one, start arc as <newer node> ${process.argv[1]}; tasks still use the one on PATH\n`,
    );
    process.exitCode = 1;
    return;
  }
  tryEnableCompileCache();
  process.exitCode = await runBundle(args);
}

/** Loads the smallest bundle that contains the command in `args`, and runs it. Returns the exit code. */
async function runBundle(args: string[]): Promise<number> {
  const [product, command = "", ...commandArgs] = args;
  // These commands load an ES module, which a `BundleLoader` cannot do.
  if (product !== "arc" || !/^[a-z][a-z-]*$/.test(command) || TUI_COMMAND_NAMES.includes(command))
    return (await import("../main.ts")).main(args);
  const loader = new BundleLoader(__dirname, join(CACHE_DIRECTORY, `${command}-`));
  if (command === "work" || command === "gate") {
    const { main } = loader.loadBundle("job.cjs") as typeof import("../job.ts");
    return main(command, commandArgs, () => loader.saveCaches());
  }
  const exitCode = QUERY_COMMAND_NAMES.includes(command)
    ? await (loader.loadBundle("query.cjs") as typeof import("../query-main.ts")).main([command, ...commandArgs])
    : await (loader.loadBundle("cli.cjs") as typeof import("../main.ts")).main(args);
  if (exitCode === 0) loader.saveCaches();
  return exitCode;
}

/** Compares dotted versions numerically. A numeric `localeCompare` would spend milliseconds initializing ICU. */
function isOlderVersion(version: string, minimumVersion: string): boolean {
  const parts = version.split(".").map((part) => Number.parseInt(part, 10));
  const differences = minimumVersion.split(".").map((part, index) => (parts[index] ?? 0) - Number(part));
  return (differences.find((difference) => difference !== 0) ?? 0) < 0;
}

/**
 * Caches compiled code next to the bundles, so that whoever can replace the cache can already replace the code.
 * A read-only installation runs without a cache, because sandboxed workers can write to `~/.cache`, and other users
 * to the temporary directory.
 */
function tryEnableCompileCache(): void {
  try {
    // Node.js would create the directory with whatever permissions the umask allows.
    mkdirSync(CACHE_DIRECTORY, { recursive: true, mode: 0o700 });
  } catch {
    return;
  }
  enableCompileCache(CACHE_DIRECTORY);
}
