// The package.json scripts that an install runs, which can replace the test runner or the tests.
import * as z from "zod/mini";
import { parseJson } from "../../../system/files.ts";

const INSTALL_SCRIPT_PATTERN = /^((pre|post)?(install|prepare)|prepublish|dependencies)$/;

const manifestSchema = z.looseObject({ scripts: z.optional(z.record(z.string(), z.unknown())) });

export const isPackageManifest = (path: string): boolean => /(^|\/)package\.json$/.test(path);

const readScripts = (source: string): Record<string, unknown> =>
  manifestSchema.safeParse(parseJson(source.trimStart())).data?.scripts ?? {};

/** Returns the names of the install scripts that differ between two versions of a package.json. */
export function listChangedInstallScripts(originalSource: string, source: string): string[] {
  const [originalScripts, scripts] = [readScripts(originalSource), readScripts(source)];
  return Object.keys({ ...originalScripts, ...scripts }).filter(
    (name) => INSTALL_SCRIPT_PATTERN.test(name) && originalScripts[name] !== scripts[name],
  );
}

/** Returns the package.json `source` with the install scripts of `originalSource`. */
export function restoreInstallScripts(originalSource: string, source: string): string {
  const manifest = parseJson(source.trimStart());
  if (typeof manifest !== "object" || manifest === null) return source;
  const [originalScripts, scripts] = [readScripts(originalSource), readScripts(source)];
  for (const name of listChangedInstallScripts(originalSource, source)) scripts[name] = originalScripts[name];
  return `${JSON.stringify({ ...manifest, scripts }, null, /^[ \t]+/m.exec(source)?.[0])}\n`;
}
