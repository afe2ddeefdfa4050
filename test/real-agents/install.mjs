// Installs private copies of the real agents and of the mock model server.
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";

const MOCK_PACKAGE = ["@copilotkit/aimock", "1.60.0"];
const PACKAGES = {
  claude: ["@anthropic-ai/claude-code", "2.1.361"],
  codex: ["@openai/codex", "0.182.0"],
  gemini: ["@google/gemini-cli", "0.72.0"],
  opencode: ["opencode-ai", "1.19.6"],
};

export const agentsDir = resolve(
  process.env.ARC_TEST_AGENTS_DIR || fileURLToPath(new URL("../../.cache/agents", import.meta.url)),
);

export const chosenAgents = process.env.ARC_TEST_AGENTS?.split(",") ?? Object.keys(PACKAGES);

/** Installs the packages that are missing or have a different version. */
export default function installAgents() {
  const unknownAgent = chosenAgents.find((name) => !PACKAGES[name]);
  if (unknownAgent !== undefined)
    throw new Error(`ARC_TEST_AGENTS: "${unknownAgent}" is none of ${Object.keys(PACKAGES)}`);
  const missingPackages = [MOCK_PACKAGE, ...chosenAgents.map((name) => PACKAGES[name])].filter(
    (packageSpec) => !isInstalled(packageSpec),
  );
  if (missingPackages.length === 0) return;
  mkdirSync(agentsDir, { recursive: true });
  if (!existsSync(join(agentsDir, "package.json"))) writeFileSync(join(agentsDir, "package.json"), "{}\n");
  const specs = missingPackages.map((packageSpec) => packageSpec.join("@"));
  execFileSync("npm", ["install", "--prefix", agentsDir, "--save-exact", "--no-audit", "--no-fund", ...specs], {
    cwd: agentsDir,
    stdio: "inherit",
  });
}

function isInstalled([name, version]) {
  const manifest = join(agentsDir, "node_modules", name, "package.json");
  return existsSync(manifest) && JSON.parse(readFileSync(manifest, "utf8")).version === version;
}
