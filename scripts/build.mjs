// Bundles arc into dist/. Each bundle is self-contained and is replaced by an atomic rename,
// so a running loop survives a rebuild.
import { existsSync, mkdirSync, readdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { inkDefines, inkPlugin } from "./build-ink.mjs";
import { buildLicenseNotices } from "./notices.mjs";

const rootDirectory = fileURLToPath(new URL("..", import.meta.url));
const outputDirectory = join(rootDirectory, "dist");

/** Maps entry points to bundle names. An `import()` of one loads its bundle, which keeps the importing bundle small. */
const lazyBundles = {
  "src/tui/main.tsx": "tui.mjs",
  "src/tui/backend/thread.ts": "tui-thread.cjs",
  "src/mcp/main.ts": "mcp.cjs",
  "src/plan-import/main.ts": "import.cjs",
  "src/gate/integrity/classifier.ts": "integrity.cjs",
  "src/actions/init/ci/main.ts": "ci.cjs",
  "src/forge/main.ts": "forge.cjs",
  "src/fleet/main.ts": "fleet.cjs",
  "src/agents/acp/main.ts": "acp.cjs",
  "src/agents/exec/price-library.ts": "prices.cjs",
  "src/git/isomorphic/main.ts": "isomorphic.cjs",
  "src/system/probe-command.ts": "probe.cjs",
  "src/git/process/libraries.ts": "git-process.cjs",
  "src/sandbox/network/proxy-server.ts": "proxy.cjs",
  "src/sandbox/network/forwarder.ts": "forwarder.cjs",
  "src/cli/main.ts": "cli.cjs",
  "src/cli/query-main.ts": "query.cjs",
  "src/cli/job.ts": "job.cjs",
};

/** These are written last, because a loop restarts when its bin changes and must then load the new bundles. */
const bins = { "src/cli/bin/radian.ts": "radian.cjs", "src/cli/bin/arc.ts": "arc.cjs" };

const isBin = (name) => Object.values(bins).includes(name);

/** CommonJS avoids initializing Node's ES module loader. Only Ink needs that loader, for its top-level await. */
const toCommonJsName = (name) => name.replace(/\.mjs$/, ".cjs");
const createCommonJsWrapper = (name) =>
  `exports.main = async (...args) => (await import("./${name}")).main(...args);\n`;

const lazyBundlePlugin = {
  name: "link-lazy-bundles",
  setup(bundler) {
    bundler.onResolve({ filter: /^\..*\.tsx?$/ }, ({ kind, path, resolveDir }) => {
      const name = kind === "dynamic-import" && lazyBundles[resolve(resolveDir, path).slice(rootDirectory.length)];
      return name ? { path: toCommonJsName(name), namespace: "lazy" } : undefined;
    });
    bundler.onLoad({ filter: /./, namespace: "lazy" }, ({ path }) => ({
      contents: `module.exports = require("./${path}");`,
    }));
    bundler.onResolve({ filter: /./, namespace: "lazy" }, ({ path }) => ({ path, external: true }));
  },
};

/** Loads these built-in modules on first use. Each takes milliseconds to load, and most commands never call them. */
const deferredBuiltinPlugin = {
  name: "defer-builtins",
  setup(bundler) {
    bundler.onResolve({ filter: /^node:(child_process|v8|zlib)$/ }, ({ path, namespace }) =>
      namespace === "deferred" ? { path, external: true } : { path, namespace: "deferred" },
    );
    bundler.onLoad({ filter: /./, namespace: "deferred" }, async ({ path }) => {
      const getters = Object.keys(await import(path)).map(
        (key) => `get ${key}() { return require("${path}").${key}; }`,
      );
      return { contents: `module.exports = { ${getters.join(", ")} };` };
    });
  },
};

/** If these globals exist, isomorphic-git uses them, and Node then loads its HTTP client and web streams. */
const ISOMORPHIC_GIT_DEFINES = {
  CompressionStream: "undefined",
  DecompressionStream: "undefined",
  "crypto.subtle": "undefined",
};

const esmPrelude = `import { createRequire as __createRequire } from "node:module";
const require = __createRequire(import.meta.url);
const __dirname = require("node:url").fileURLToPath(new URL(".", import.meta.url));`;

const bundledPaths = [];

/** Returns the `[name, contents]` pairs of the files to write for `entry`. */
async function buildBundle([entry, name]) {
  const isEsm = name.endsWith(".mjs");
  const { outputFiles, metafile } = await build({
    absWorkingDir: rootDirectory,
    entryPoints: [entry],
    outfile: join(outputDirectory, name),
    write: false,
    metafile: true,
    bundle: true,
    platform: "node",
    // A bin must run on an unsupported Node.js version as far as its version check.
    target: isBin(name) ? "node12" : "node26",
    format: isEsm ? "esm" : "cjs",
    banner: isEsm ? { js: esmPrelude } : {},
    supported: { "dynamic-import": isEsm },
    minifyWhitespace: true,
    minifySyntax: true,
    external: ["msgpackr-extract"],
    // A CommonJS bundle has no `import.meta`, and tinyglobby passes its `url` to `createRequire`.
    define: {
      "process.env.NODE_ENV": '"production"',
      ...(isEsm ? inkDefines : { "import.meta.url": "__filename" }),
      ...(name === "isomorphic.cjs" ? ISOMORPHIC_GIT_DEFINES : {}),
    },
    plugins: [
      lazyBundlePlugin,
      ...(isEsm ? [inkPlugin] : []),
      ...(["cli.cjs", "query.cjs"].includes(name) ? [deferredBuiltinPlugin] : []),
    ],
    logLevel: "error",
  });
  bundledPaths.push(...Object.keys(metafile.inputs).map((input) => resolve(rootDirectory, input)));
  const [{ text }] = outputFiles;
  return [[name, text], ...(isEsm ? [[toCommonJsName(name), createCommonJsWrapper(name)]] : [])];
}

/** Returns the script and the stylesheet that `report --html` embeds in its page, as `[name, contents]` pairs. */
async function buildReportPageAssets() {
  const { outputFiles, metafile } = await build({
    absWorkingDir: rootDirectory,
    entryPoints: ["src/report-page/main.ts", "src/report-page/style.css"],
    entryNames: "report-page",
    outdir: outputDirectory,
    write: false,
    metafile: true,
    bundle: true,
    minify: true,
    target: "es2024",
    logLevel: "error",
  });
  bundledPaths.push(...Object.keys(metafile.inputs).map((input) => resolve(rootDirectory, input)));
  return outputFiles.map(({ path, text }) => [basename(path), text]);
}

function writeOutputFile([name, contents]) {
  const temporaryPath = join(outputDirectory, `.${name}.${process.pid}.tmp`);
  writeFileSync(temporaryPath, contents, { mode: isBin(name) ? 0o755 : 0o644 });
  renameSync(temporaryPath, join(outputDirectory, name));
}

mkdirSync(outputDirectory, { recursive: true });
const entries = Object.entries({ ...lazyBundles, ...bins }).filter(([entry]) => existsSync(join(rootDirectory, entry)));
const files = new Map((await Promise.all([buildReportPageAssets(), ...entries.map(buildBundle)])).flat());
files.set("THIRD-PARTY-NOTICES.txt", buildLicenseNotices(bundledPaths));
for (const file of files) writeOutputFile(file);
// Removes obsolete bundles and the compile cache. Temporary files may belong to a concurrent build.
for (const name of readdirSync(outputDirectory))
  if (!files.has(name) && !name.endsWith(".tmp"))
    rmSync(join(outputDirectory, name), { force: true, recursive: true, maxRetries: 3 });
