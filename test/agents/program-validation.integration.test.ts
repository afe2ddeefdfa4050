import { join } from "node:path";
import { expect, test } from "vitest";
import { listInstalledAgents, parseExecArgs } from "../../src/agents/exec-arguments.ts";
import { getProgramName } from "../../src/agents/program-runner.ts";
import { getLoginHint, validateProgram } from "../../src/agents/program-validation.ts";
import { isLinux } from "../../src/system/native.ts";
import { createTempDirectory } from "../support/scratch.ts";
import { createExecProgram, createShellProgram, createStubProgram, setEnv } from "./support.ts";

const getValidationError = (program, sandbox = false) => validateProgram(program, sandbox).catch((error) => error);

test.each([
  [["--modle", "x"], "unknown flag --modle", "did you mean --model?"],
  [["--model"], "--model needs a value", "its value"],
  [["--model", "--agent", "claude"], "--model needs a value", "its value"],
  [["claude"], "unexpected argument claude", "after --"],
  [["--agent", "clod"], "unknown agent clod", "claude, codex, gemini, opencode"],
  [["--agent", "claude", "--acp", "x"], "--agent and --acp cannot both be given", "keep one"],
  [["--acp", "x 'y"], "--acp x 'y is not a command", "quotes"],
  [["--workspace", "/"], "arc sets --workspace itself", "checkouts.dir"],
  [["--resume"], "arc sets --resume itself", "rework_session"],
  [["--deny-read=/x"], "arc sets --deny-read itself", "sandbox.deny_read"],
  [["--no-sandbox"], "arc sets --no-sandbox itself", "sandbox.enabled"],
  [["--agent", "codex"], "codex is not installed", "npm install -g @openai/codex"],
  [["--acp", "goose acp"], "goose is not installed", "full path"],
  [[], "no agent is installed", "worker.command"],
])("%j is refused: %s", async (args, message, hint) => {
  const error = await getValidationError(createExecProgram(...args));
  expect(error.kind).toBe("refused");
  expect(error.message).toContain(`(worker.exec_args) is rejected: ${message}`);
  expect(error.hint).toContain(hint);
});

test("arguments after -- go to the agent, and quoted --acp arguments are not split", () => {
  const execArgs = parseExecArgs(["--acp", `"/my tools/agent" --name='$(x) y'`, "--", "--resume", "--"]);
  expect([execArgs.acp, execArgs.agentArgs]).toEqual([
    ["/my tools/agent", "--name=$(x) y"],
    ["--resume", "--"],
  ]);
});

test("a command program is not validated", async () => {
  expect(await getValidationError(createShellProgram("missing"), true)).toBeUndefined();
});

test("without --agent, the first installed agent is selected", async () => {
  createStubProgram("opencode", "");
  createStubProgram("codex", "");
  expect(listInstalledAgents()).toEqual(["codex", "opencode"]);
  expect([getProgramName(createExecProgram()), getLoginHint(createExecProgram())]).toEqual([
    "codex",
    expect.stringContaining("codex login"),
  ]);
  expect(await getValidationError(createExecProgram("--agent", "OpenCode", "--model", "m"))).toBeUndefined();
});

test.runIf(isLinux)(
  "a failed sandbox probe gives a setup hint and is not cached, and a killed probe is retried immediately",
  async () => {
    setEnv({ PATH: createStubProgram("claude", "") });
    const missingError = await getValidationError(createExecProgram(), true);
    expect(missingError.message).toContain("the sandbox cannot start: bwrap is not installed");
    expect(missingError.hint).toMatch(/apt install bubblewrap.*enabled = false/);

    createStubProgram("bwrap", "echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1");
    const permissionError = await getValidationError(createExecProgram(), true);
    expect(permissionError.message).toContain("setting up uid map: Permission denied");
    expect(permissionError.hint).toMatch(/apparmor_parser.*enabled = false/);

    const markerPath = join(createTempDirectory(), "killed");
    createStubProgram("bwrap", `[ -e ${markerPath} ] || { : > ${markerPath}; kill -9 $$; }`);
    expect(await getValidationError(createExecProgram(), true)).toBeUndefined();
  },
);
