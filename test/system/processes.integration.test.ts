import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { expect, test } from "vitest";
import { createTempDirectory, waitUntil } from "../support/scratch.ts";

test("killTaggedProcesses excludes the caller's process group, even if its leader has exited", async () => {
  const dir = createTempDirectory();
  const source = JSON.stringify(fileURLToPath(new URL("../../src/system/processes.ts", import.meta.url)));
  const contents = `import { spawn } from "node:child_process"; import { killTaggedProcesses, createProcessTagEnvironment } from ${source};
    const child = spawn("sleep", ["60"], { env: { ...process.env, ...createProcessTagEnvironment("tag-" + process.pid) } });
    child.on("exit", (_, signal) => console.log(signal));
    killTaggedProcesses("tag-" + process.pid);`;
  await build({
    stdin: { contents, resolveDir: dir },
    outfile: join(dir, "kill.cjs"),
    bundle: true,
    platform: "node",
  });
  writeFileSync(
    join(dir, "group-member.sh"),
    "until [ -e go ]; do sleep 0.02; done; node kill.cjs > exit-signal; touch survived",
  );

  const leader = spawn("sh", ["-c", "sh group-member.sh &"], { cwd: dir, detached: true, stdio: "ignore" });
  await once(leader, "exit");
  writeFileSync(join(dir, "go"), "");

  await waitUntil(() => existsSync(join(dir, "survived")));
  expect(readFileSync(join(dir, "exit-signal"), "utf8")).toBe("SIGKILL\n");
});
