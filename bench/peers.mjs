// Two published orchestrators, installed in `.cache/peers` and run without network access. Both merge locally, and
// neither pushes or runs tests.
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { stringify } from "smol-toml";

const INSTALL_DIRECTORY = fileURLToPath(new URL("../.cache/peers", import.meta.url));
const PACKAGES = ["ralphy-cli@4.7.2", "ralph-tui@0.11.0", "@oven/bun-linux-x64@1.5.0"];
const resolveInstalledPath = (path) => join(INSTALL_DIRECTORY, "node_modules", path);

export function installPeers() {
  if (existsSync(resolveInstalledPath("@oven/bun-linux-x64"))) return;
  mkdirSync(INSTALL_DIRECTORY, { recursive: true });
  execFileSync("npm", ["install", "--prefix", INSTALL_DIRECTORY, "--ignore-scripts", ...PACKAGES], {
    stdio: ["ignore", 2, 2],
  });
}

const disableNetwork = (...argv) => ["/usr/bin/unshare", "--map-root-user", "--net", ...argv];

function prepareRalphy({ repo }, { tasks: jobs, concurrency }) {
  const tasks = jobs.map(({ name, after }, index) => ({
    title: name,
    completed: false,
    parallel_group: after.length > 0 ? index + 1 : 1,
  }));
  writeFileSync(join(repo, "tasks.yaml"), JSON.stringify({ tasks }));
  const flags = `--yaml tasks.yaml --no-browser --parallel --max-parallel ${concurrency} --base-branch main`;
  return {
    argv: disableNetwork("node", resolveInstalledPath("ralphy-cli/bin.js"), ...flags.split(" ")),
    resultRepository: repo,
  };
}

function prepareRalphTui({ repo, env }, { tasks: jobs, concurrency }) {
  symlinkSync(resolveInstalledPath("@oven/bun-linux-x64/bin/bun"), join(env.PATH, "bun"));
  mkdirSync(join(repo, ".ralph-tui"));
  const config = {
    configVersion: "2.1",
    autoCommit: true,
    defaultAgent: "claude",
    agents: [{ name: "claude", plugin: "claude" }],
  };
  writeFileSync(join(repo, ".ralph-tui/config.toml"), stringify(config));
  const userStories = jobs.map(({ name, after }) => ({
    id: name,
    title: name,
    priority: 2,
    passes: false,
    dependsOn: after,
  }));
  writeFileSync(join(repo, "prd.json"), JSON.stringify({ name: "bench", userStories }));
  const flags = `run --prd prd.json --headless --no-setup --no-notify --direct-merge --delay 0 --parallel ${concurrency} --iterations ${2 * jobs.length}`;
  return {
    argv: disableNetwork("bun", resolveInstalledPath("ralph-tui/dist/cli.js"), ...flags.split(" ")),
    resultRepository: repo,
  };
}

export const PEERS = { ralphy: prepareRalphy, "ralph-tui": prepareRalphTui };
