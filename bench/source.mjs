import { fileURLToPath } from "node:url";
import { build } from "esbuild";

const root = fileURLToPath(new URL("..", import.meta.url));

/** Bundles and imports the source module at `path`, for benchmark setup only. Measurements use the built command. */
export async function importSource(path) {
  const outfile = `${root}.cache/bench/${path.replace(/\W/g, "-")}.cjs`;
  await build({
    absWorkingDir: root,
    entryPoints: [path],
    outfile,
    bundle: true,
    platform: "node",
    logLevel: "error",
  });
  return (await import(outfile)).default;
}
