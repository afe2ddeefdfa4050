import { chmodSync, mkdirSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { describeWithPrograms, findHostProgram } from "../support/prerequisites.ts";
import { writeFiles } from "../support/repo.ts";
import { createTempDirectory } from "../support/scratch.ts";
import { startNpmRegistry } from "./npm-registry.ts";
import {
  addHostPrograms,
  createFailureMatcher,
  createProject,
  NPM_CHECKOUTS,
  PASSED,
  setVariables,
} from "./support.ts";

const SANDBOX = { enabled: true };
const TOKEN = "scratch-registry-token";

function createHome(files) {
  const home = createTempDirectory("home");
  writeFiles(home, { ".gitconfig": readFileSync(join(homedir(), ".gitconfig"), "utf8"), ...files });
  setVariables({ HOME: home });
  return home;
}

/** `lockEntries` maps the name of each dependency to the result of `publish`. */
function createNpmFiles(lockEntries, scripts = {}) {
  const entries = Object.entries(lockEntries);
  const manifest = { name: "app", dependencies: Object.fromEntries(entries.map(([name]) => [name, "1.0.0"])) };
  const packages = {
    "": manifest,
    ...Object.fromEntries(entries.map(([name, entry]) => [`node_modules/${name}`, entry])),
  };
  return {
    "package.json": JSON.stringify({ ...manifest, scripts }),
    "package-lock.json": JSON.stringify({ name: "app", lockfileVersion: 3, packages }, null, 2),
  };
}

describeWithPrograms(["bwrap"], "the cache of a sandbox", () => {
  test("is not the owner's, and forgets what a command wrote", async () => {
    const home = createHome({ ".cache/tool/run.sh": "owner", ".cargo/bin/tool": "owner" });
    const setup = ["mkdir -p ~/.cache/tool; test -e ~/.cache/tool/run.sh || echo setup > ~/.cache/tool/run.sh"];
    const project = createProject({ lock: "1" }, { setup, setup_inputs: ["lock"] }, SANDBOX);
    const overwriteCommand =
      "for p in ~/.cache/tool/run.sh ~/.cache/new $CARGO_HOME/bin/tool; do echo task > $p; done; true";
    expect(await project.verify(overwriteCommand)).toEqual(PASSED);
    const inspectCommand = "cat ~/.cache/tool/run.sh; ls ~/.cache";
    expect((await project.verify(inspectCommand)).log).toBe("setup\ntool\n");
    expect((await project.withNextCheckout(() => project.verify(inspectCommand))).log).toMatch(/\nsetup\ntool\n$/);
    for (const path of [".cache/tool/run.sh", ".cargo/bin/tool"])
      expect(readFileSync(join(home, path), "utf8")).toBe("owner");
  });

  test("keeps what the install wrote when only the build runs again, and nothing of the last build", async () => {
    const setup = ["mkdir -p deps ~/.cache; touch ~/.cache/install", "touch ~/.cache/$(cat name)"];
    const project = createProject({ name: "main" }, { setup, keep: ["deps"] }, SANDBOX);
    for (const name of ["a", "b"]) {
      const { log } = await project.verify("echo $(ls ~/.cache)", project.commit({ name }));
      expect(log).toContain(`\n${name} install\n`);
    }
    expect(project.setupCount).toBe(1);
  });

  test("never passes on what the install script of an unlanded task wrote", async () => {
    const project = createProject({ "install.sh": "true" }, { setup: ["sh install.sh"], keep: ["deps"] }, SANDBOX);
    const commit = project.commit({ "install.sh": "touch ~/.cache/planted" });
    expect(await project.verify("ls ~/.cache/planted", commit)).toEqual(PASSED);
    const check = "test ! -e ~/.cache/planted";
    expect([await project.verify(check), await project.withNextCheckout(() => project.verify(check))]).toEqual([
      PASSED,
      PASSED,
    ]);
  });

  test("shares what the commands downloaded once their tree has landed, except the project's own modules", async () => {
    const project = createProject({ "pom.xml": "1" }, {}, SANDBOX);
    const commit = project.commit({ "pom.xml": "2" });
    const enterRepositoryCommand = "mkdir -p $MAVEN_USER_HOME/repository; cd $MAVEN_USER_HOME/repository";
    const downloadCommand =
      "mkdir lib app; touch lib/1.jar lib/2.jar.lastUpdated app/1.jar app/maven-metadata-local.xml";
    await project.verify(`${enterRepositoryCommand}; ${downloadCommand}`, commit);
    const listFiles = async () => (await project.verify(`${enterRepositoryCommand}; find . -type f`)).log;
    expect(await listFiles()).toBe("");
    project.land(commit);
    expect(await listFiles()).toBe("./lib/1.jar\n");
  });

  test("shares no state that a landed task's tests wrote, and no change to a download", async () => {
    const jarPath = "$MAVEN_USER_HOME/repository/lib/1.jar";
    const downloadCommand = `mkdir -p $(dirname ${jarPath}); echo original > ${jarPath}`;
    const project = createProject({ "pom.xml": "1" }, {}, SANDBOX);
    await project.verify(downloadCommand);
    const commit = project.commit({ "pom.xml": "2" });
    await project.verify(`echo patched > ${jarPath}; touch ${jarPath}.asc ~/.cache/app-state`, commit);
    project.land(commit);
    expect((await project.verify(`cat ${jarPath} ${jarPath}.asc; ls ~/.cache`)).log).toBe("original\n");
  });

  test("is not restored through a symlink that a command left", async () => {
    const directory = createTempDirectory("outside");
    const setup = ["mkdir -p ~/.cache/tool; touch ~/.cache/tool/file"];
    const project = createProject({ lock: "1" }, { setup, setup_inputs: ["lock"] }, SANDBOX);
    await project.verify(`rm -r ~/.cache/tool; ln -s ${directory} ~/.cache/tool`);
    expect(await project.verify("test ! -L ~/.cache/tool && ls ~/.cache/tool/file")).toEqual(PASSED);
    expect(() => rmSync(join(directory, "file"))).toThrow("ENOENT");
  });
});

describeWithPrograms(["bwrap", "npm"], "a private npm registry", () => {
  test("serves each package once, and its token reaches only main's setup", { timeout: 180_000 }, async () => {
    addHostPrograms("npm", "tar", "gzip");
    const registry = await startNpmRegistry(TOKEN);
    const [firstPackage, secondPackage] = ["first", "second"].map((name) =>
      registry.publish(name, "1.0.0", { "index.js": "" }),
    );
    createHome({ ".npmrc": `registry=${registry.url}\n${registry.url.slice(5)}/:_authToken=${TOKEN}\n` });
    setVariables({ NPM_TOKEN: TOKEN });
    const scripts = { postinstall: "sh install.sh" };
    const project = createProject(
      { ...createNpmFiles({ first: firstPackage }, scripts), "install.sh": "true" },
      NPM_CHECKOUTS,
      SANDBOX,
    );
    const printSecrets = "env; cat ~/.npmrc";
    const mainResult = await project.verify(`${printSecrets}; ls node_modules/first`);
    expect(mainResult).toEqual(PASSED);
    expect(mainResult.log).not.toContain(TOKEN);

    const scriptResult = await project.verify("true", project.commit({ "install.sh": `${printSecrets}; exit 1` }));
    expect(scriptResult).toEqual(createFailureMatcher('without registry credentials, because "install.sh" differs'));
    expect(scriptResult.log).not.toContain(TOKEN);

    const dependencyCommit = project.commit({
      ...createNpmFiles({ first: firstPackage, second: secondPackage }, scripts),
      "app.js": "",
    });
    expect(await project.verify("ls node_modules/second", dependencyCommit)).toEqual(PASSED);
    project.land(dependencyCommit);
    expect(await project.withNextCheckout(() => project.verify("ls node_modules/second"))).toEqual(PASSED);
    expect(registry.downloads).toEqual(["first", "second"]);
  });
});

describeWithPrograms(["bwrap", "corepack"], "a pinned pnpm", () => {
  test("is downloaded once by corepack", async () => {
    addHostPrograms("corepack", "tar", "gzip");
    const registry = await startNpmRegistry();
    const files = { "bin/pnpm.cjs": 'console.log("pinned pnpm")' };
    registry.publish("pnpm", "9.0.0", files, { bin: { pnpm: "bin/pnpm.cjs" } });
    createHome({});
    setVariables({
      COREPACK_NPM_REGISTRY: registry.url,
      COREPACK_INTEGRITY_KEYS: "0",
      npm_config_registry: registry.url,
    });
    const project = createProject(
      { "package.json": JSON.stringify({ packageManager: "pnpm@9.0.0" }) },
      { setup: ["corepack pnpm install"], keep: ["node_modules"] },
      SANDBOX,
    );
    const expectedResult = { passed: true, log: expect.stringContaining("pinned pnpm") };
    expect(await project.verify("corepack pnpm test")).toEqual(expectedResult);
    expect(await project.withNextCheckout(() => project.verify("true"))).toEqual(expectedResult);
    expect(registry.downloads).toEqual(["pnpm"]);
  });
});

describeWithPrograms(["bwrap", "corepack"], "an unpinned pnpm", () => {
  test("has the owner's default version, also after the owner changes it", async () => {
    addHostPrograms("corepack", "tar", "gzip");
    const registry = await startNpmRegistry();
    for (const version of ["9.0.0", "9.1.0", "9.2.0"]) {
      const files = { "bin/pnpm.cjs": `console.log("ran pnpm ${version}")` };
      registry.publish("pnpm", version, files, { bin: { pnpm: "bin/pnpm.cjs" } });
    }
    const defaultsPath = ".cache/node/corepack/lastKnownGood.json";
    const home = createHome({ [defaultsPath]: '{"pnpm":"9.1.0"}' });
    setVariables({
      COREPACK_NPM_REGISTRY: registry.url,
      COREPACK_INTEGRITY_KEYS: "0",
      npm_config_registry: registry.url,
    });
    const checkouts = { setup: ["corepack pnpm install"], keep: ["node_modules"] };
    const project = createProject({ "package.json": "{}" }, checkouts, SANDBOX);
    const expectVersion = async (version) =>
      expect(await project.verify("corepack pnpm test")).toEqual({
        passed: true,
        log: expect.stringContaining(`ran pnpm ${version}`),
      });
    await expectVersion("9.1.0");
    writeFiles(home, { [defaultsPath]: '{"pnpm":"9.0.0"}' });
    await expectVersion("9.0.0");
    expect(registry.downloads).toEqual(["pnpm", "pnpm"]);
  });
});

describeWithPrograms(["bwrap", "mise"], "mise", () => {
  test("trusts the checkout's config, and runs the tools that the owner installed", async () => {
    addHostPrograms("mise");
    const toolPath = ".local/share/mise/installs/jq/1.7.1/jq";
    chmodSync(join(createHome({ [toolPath]: "#!/bin/sh\necho $GREETING from jq\n" }), toolPath), 0o755);
    setVariables({ MISE_OFFLINE: "1" });
    const config = '[tools]\njq = "1.7.1"\n[env]\nGREETING = "{{ 1 + 1 }}"\n';
    const project = createProject({ "mise.toml": config }, { setup: ["mise install"] }, SANDBOX);
    expect(await project.verify("mise exec -- jq")).toEqual({
      passed: true,
      log: expect.stringContaining("2 from jq"),
    });
  });

  test("runs the version that the checkout pins, although the owner's PATH has another", async () => {
    addHostPrograms("mise");
    const versions = ["1.6.0", "1.7.1"];
    const getToolPath = (version) => `.local/share/mise/installs/jq/${version}/jq`;
    const home = createHome(
      Object.fromEntries(
        versions.map((version) => [getToolPath(version), `#!/bin/sh\necho $GREETING from ${version}\n`]),
      ),
    );
    for (const version of versions) chmodSync(join(home, getToolPath(version)), 0o755);
    mkdirSync(join(home, ".local/share/mise/shims"));
    symlinkSync(findHostProgram("mise"), join(home, ".local/share/mise/shims/jq"));
    setVariables({ MISE_OFFLINE: "1", PATH: `${dirname(join(home, getToolPath("1.6.0")))}:${process.env.PATH}` });
    const project = createProject({ "mise.toml": '[tools]\njq = "1.7.1"\n[env]\nGREETING = "hello"\n' }, {}, SANDBOX);
    expect(await project.verify("jq")).toEqual({ passed: true, log: expect.stringContaining("hello from 1.7.1") });
  });
});
