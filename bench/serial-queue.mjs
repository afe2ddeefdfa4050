// The baseline: a script that runs agents in parallel, and merges, tests and pushes one task at a time. It makes one
// remote connection and one suite run for each task, and drops a task that conflicts or fails.
// Usage, in a clone: node serial-queue.mjs WORKLOAD_JSON
import { execFile } from "node:child_process";
import { promisify } from "node:util";

const { tasks, commands, setup, concurrency, agentPath } = JSON.parse(process.argv[2]);
const runShell = (script, cwd) => promisify(execFile)("sh", ["-ec", script], { cwd, maxBuffer: 1 << 28 });

/** Returns a function that runs async callbacks in call order, at most `limit` at once. */
function createLimiter(limit) {
  const waiters = [];
  let activeCount = 0;
  return async (callback) => {
    if (activeCount++ >= limit) await new Promise((resolve) => waiters.push(resolve));
    try {
      return await callback();
    } finally {
      activeCount--;
      waiters.shift()?.();
    }
  };
}

const [limitAgents, limitMerges] = [createLimiter(concurrency), createLimiter(1)];

async function runAgent(name) {
  await runShell(`git clone -q --shared --no-checkout . ../${name}`);
  const { stdout: mainSha } = await runShell("git rev-parse origin/main");
  await runShell(`git checkout -q -b task ${mainSha}${JSON.stringify(agentPath)} ${name}`, `../${name}`);
}

async function landTask(name) {
  await runShell(`git reset -q --hard origin/main; git pull -q --no-rebase --no-ff --no-edit ../${name} task`);
  for (const command of commands) await runShell(command);
  await runShell("git push -q origin main");
}

const setupResult = limitMerges(async () => {
  for (const command of setup) await runShell(command);
});
const landings = new Map();
for (const { name, after } of tasks) {
  const landing = Promise.all(after.map((predecessor) => landings.get(predecessor)))
    .then(() => limitAgents(() => runAgent(name)))
    .then(() => limitMerges(() => landTask(name)));
  landings.set(name, landing);
}
for (const { reason } of await Promise.allSettled([setupResult, ...landings.values()])) {
  if (reason) console.error(reason.message);
}
