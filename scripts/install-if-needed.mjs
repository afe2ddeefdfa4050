// Installs the dev dependencies if they are missing, so that `npm start` and `npm test` work in a fresh clone.
import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { fileURLToPath } from "node:url";

const rootUrl = new URL("..", import.meta.url);
if (!existsSync(new URL("node_modules/esbuild", rootUrl))) {
  // `npm install -g <git URL>` runs this script with `--global` in the environment, which these flags override.
  const localInstallFlags = ["--global=false", "--location=project", "--prefix", fileURLToPath(rootUrl)];
  execFileSync("npm", ["ci", "--include=dev", "--ignore-scripts", ...localInstallFlags], {
    cwd: rootUrl,
    stdio: ["ignore", 2, 2],
  });
}
