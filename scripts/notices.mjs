import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

/** Returns the license texts of the npm packages that contain the files in `bundledPaths`. */
export function buildLicenseNotices(bundledPaths) {
  const packageDirectories = new Set(
    bundledPaths.flatMap((path) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? []),
  );
  return `${[...packageDirectories]
    .sort()
    .map(readPackageNotice)
    .join(`\n\n${"-".repeat(80)}\n\n`)}\n`;
}

function readPackageNotice(directory) {
  const readText = (fileName) => readFileSync(join(directory, fileName), "utf8").trim();
  const { name, version, license } = JSON.parse(readText("package.json"));
  const licenseFileNames = readdirSync(directory).filter((fileName) => /^(licen[cs]e|notice)(\.|-|$)/i.test(fileName));
  return [`${name} ${version} (${license})`, ...licenseFileNames.map(readText)].join("\n\n");
}
