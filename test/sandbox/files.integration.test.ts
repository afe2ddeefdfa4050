import { chmodSync, symlinkSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { expect, test } from "vitest";
import { createSandboxScope, setEnv } from "../agents/support.ts";
import { describeWithPrograms } from "../support/prerequisites.ts";
import { writeFiles } from "../support/repo.ts";
import { createTempDirectory } from "../support/scratch.ts";
import { runGateCommand } from "./support.ts";

function useNewHome(files) {
  setEnv({ HOME: createTempDirectory("home") });
  writeFiles(homedir(), files);
  for (const name of Object.keys(files)) if (files[name].startsWith("#!")) chmodSync(join(homedir(), name), 0o755);
}

describeWithPrograms(["bwrap"], "files and variables in the sandbox", () => {
  test("toolchains on PATH and those of version managers work, and the projects beside them are hidden", async () => {
    const { scope } = createSandboxScope();
    const createTool = (path) => `#!/bin/sh\ncat "$(dirname "$(readlink -f "$0")")/${path}"\n`;
    useNewHome({
      "sdk/v1/bin/prefixed": createTool("../lib/data"),
      "sdk/v1/lib/data": "prefix\n",
      "global/node_modules/tool/cli": createTool("../dependency/data"),
      "global/node_modules/dependency/data": "package\n",
      ".pyenv/shims/shim": "#!/bin/sh\nexec ~/.pyenv/versions/3/real\n",
      ".pyenv/versions/3/real": "#!/bin/sh\necho shim\n",
      "project/bin/script": "#!/bin/sh\necho script\n",
      "project/lib/code": "scratch-secret",
      "project/.env": "scratch-secret",
      ".local/bin/.env": "scratch-secret",
      ".local/lib/data": "",
      ".local/share/keyrings/login": "scratch-secret",
      ".cargo/credentials.toml": "scratch-secret",
      ".cargo/bin/cargo": "#!/bin/sh\n",
    });
    const home = homedir();
    symlinkSync("v1", join(home, "sdk/current"));
    symlinkSync("../../global/node_modules/tool/cli", join(home, ".local/bin/linked"));
    const directories = ["sdk/current/bin", ".local/bin", ".pyenv/shims", "project/bin", ".cargo/bin", "."];
    setEnv({ PATH: [...directories.map((name) => join(home, name)), process.env.PATH].join(":") });
    const { output } = await runGateCommand(scope, "prefixed; linked; shim; script; grep -rs scratch-secret ~");
    expect(output).toBe("prefix\npackage\nshim\nscript\n");
  });

  test("tool configuration is readable without its credentials, through symlinks and includes", async () => {
    const { scope } = createSandboxScope();
    useNewHome({
      "dotfiles/npmrc": "registry=https://npm.invalid/\n//npm.invalid/:_authToken=scratch-secret\n",
      "dotfiles/other": "scratch-secret",
      ".gitconfig": '[include]\npath = work.inc\n[url "https://scratch-secret@git.invalid/"]\ninsteadOf = work:\n',
      "work.inc": "[user]\nname = Included\n[github]\ntoken = scratch-secret\n",
    });
    symlinkSync("dotfiles/npmrc", join(homedir(), ".npmrc"));
    const { output } = await runGateCommand(scope, "cat ~/.npmrc; git config user.name; grep -Rs scratch-secret ~");
    expect(output).toBe("registry=https://npm.invalid/\nIncluded\n");
  });

  test("a failure names the hidden file and the removed variable, and the suggested settings allow them", async () => {
    const [{ scope }, { scope: allowingScope }] = [{}, { readable: ["~/data/input"], env: ["MYAPP_*"] }].map(
      (settings) => createSandboxScope(settings),
    );
    useNewHome({ "data/input": "content\n" });
    setEnv({ MYAPP_URL: "value" });
    const command = 'cat ~/data/absent 2>&1; cat ~/data/input; set -u; echo "$MYAPP_URL"; ! touch ~/data/input';
    expect((await runGateCommand(scope, command)).ending.split("; ").slice(1)).toEqual([
      'the sandbox hid ~/data/input (to allow: readable = ["~/data/input"] under [sandbox])',
      'the sandbox removed the variable MYAPP_URL (to allow: env = ["MYAPP_URL"] under [sandbox])',
    ]);
    expect(await runGateCommand(allowingScope, command)).toMatchObject({
      passed: true,
      output: expect.stringContaining("content\nvalue\n"),
    });
  });

  test("deny_read overrides a toolchain, and a readable home still hides push credentials", async () => {
    const { scope } = createSandboxScope({ readable: ["~"], deny_read: ["~/.nvm"] });
    useNewHome({ notes: "notes\n", ".ssh/id": "scratch-secret", ".nvm/v1/bin/data": "scratch-secret" });
    setEnv({ PATH: `${homedir()}/.nvm/v1/bin:${process.env.PATH}` });
    expect((await runGateCommand(scope, "cat ~/notes; grep -rs scratch-secret ~")).output).toBe("notes\n");
  });
});
