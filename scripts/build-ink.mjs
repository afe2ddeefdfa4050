// The esbuild plugin and constants for the bundle that contains Ink.
import { fileURLToPath } from "node:url";

/** If `fetch` is defined, Ink's layout engine loads Node's HTTP client to read a data URL. */
export const inkDefines = { fetch: "undefined" };

export const inkPlugin = {
  name: "ink",
  setup(bundler) {
    // Ink's devtools module imports a package that is not installed, which would stop the bundle from loading.
    bundler.onLoad({ filter: /\/ink\/build\/devtools\.js$/ }, () => ({ contents: "" }));
    // Ink and four of its dependencies each install a copy. With one copy, they measure text as the TUI does, and its
    // Unicode patterns are parsed once at start-up.
    bundler.onResolve({ filter: /^string-width$/ }, ({ path }) => ({ path: fileURLToPath(import.meta.resolve(path)) }));
  },
};
