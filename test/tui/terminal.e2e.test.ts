import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { openPane } from "../../scripts/tmux.mjs";
import { findLoopProcess } from "../../src/store/loop-lock.ts";
import { StorePaths } from "../../src/store/paths.ts";
import { listProcesses } from "../../src/system/process-table.ts";
import { killTaggedProcesses, listProcessTags } from "../../src/system/processes.ts";
import { buildResultScript } from "../cli/support.ts";
import { describeWithPrograms, findHostProgram, testLong } from "../support/prerequisites.ts";
import { createTestProject, getDistPath } from "../support/project.ts";
import { createTempDirectory } from "../support/scratch.ts";

/** Runs `arc` in tmux from a shell that then prints the exit code, provided that the `stty` settings were restored. */
function startArcInTmux({ root, processTag }, args = [], env = {}) {
  const directory = createTempDirectory();
  const stty = findHostProgram("stty");
  const script = `before=$(${stty} -g); sh -c 'echo $$ > ${directory}/pid; exec "$@"' sh "$@"; code=$?
    [ "$before" = "$(${stty} -g)" ] && echo "exit $code, settings restored"; cat`;
  const pane = openPane(
    ["sh", "-c", script, "sh", "env", `ARC_MARK=${processTag}`, process.execPath, getDistPath("arc.cjs"), ...args],
    {
      program: findHostProgram("tmux"),
      socketDirectory: directory,
      cwd: root,
      env: { ...process.env, ...env },
      columns: 80,
      rows: 24,
    },
  );
  onTestFinished(() => void pane.close());
  return { ...pane, getPid: () => Number(readFileSync(join(directory, "pid"), "utf8")) };
}

test("without a terminal, arc with no command exits 2 and suggests list", () => {
  expect(createTestProject().runArc([])).toEqual({
    code: 2,
    stdout: "",
    stderr: "radian arc: the TUI needs a terminal\nhint: radian arc list, or radian arc --help\n",
  });
});

describeWithPrograms(["tmux", "stty"], "in a real terminal", () => {
  test("the TUI starts the loop, shows a running task, merges it with m, and leaves the loop running on exit", async () => {
    const project = createTestProject();
    const finishSignal = project.createSignalFile("end");
    const [, taskId] = project.createConfirmedPlan(
      { greet: `echo at work; echo hello > a.txt; ${finishSignal.waitCommand}` },
      "run",
    );
    const pane = startArcInTmux(project, [], { CI: "true" });
    const [, pid] = /loop pid (\d+)/.exec(await pane.waitForText(/loop pid.*running .*♥.* at work/s));
    pane.resize(160, 48);
    await pane.waitForText(/^╭─ Plans .{100,}╮\n(.*\n){45}.*q quit/m);
    finishSignal.create();
    await pane.waitForText("Needs you");
    pane.paste("qXy");
    pane.press("4");
    await pane.waitForText("1 + hello");
    pane.press("m");
    await pane.waitForText("Nothing waits");
    pane.press("Escape");
    await pane.waitForText(/TK0001 greet +merged/);
    pane.press("q");
    await pane.waitForText("exit 0, settings restored");
    expect([
      pane.getFormatValue("alternate_on"),
      pane.getFormatValue("cursor_flag"),
      pane.getFormatValue("wrap_flag"),
    ]).toEqual(["0", "1", "1"]);
    expect(project.getTaskState(taskId)).toBe("done.merged");
    expect(findLoopProcess(new StorePaths(project.store)).pid).toBe(Number(pid));
  });

  test("the editor receives keyboard input, L stops the loop, and SIGTERM restores the terminal", async () => {
    const project = createTestProject();
    const editorPath = join(project.dir, "editor.sh");
    writeFileSync(editorPath, `printf 'title? '; read title; printf '+++\\ntitle = "%s"\\n+++\\n' "$title" > "$1"`);
    const pane = startArcInTmux(project, [], { EDITOR: `sh ${editorPath}` });
    await pane.waitForText(/loop pid.*No plans yet/s);
    pane.press("N");
    await pane.waitForText("title?");
    pane.press("quick 修复", "Enter");
    await pane.waitForText("▾ PL0001 quick 修复");
    pane.press("L", "y");
    await pane.waitForText("the loop is stopped");
    expect(findLoopProcess(new StorePaths(project.store))).toBeNull();
    process.kill(pane.getPid(), "SIGTERM");
    await pane.waitForText("exit 0, settings restored");
    expect(pane.getFormatValue("alternate_on")).toBe("0");
  });

  testLong("! opens a shell on a task's work, i answers its question, and t sends its worker a message", async () => {
    const project = createTestProject();
    const blockedScript = buildResultScript({ outcome: "blocked", text: "Which colour?" });
    const [, taskId] = project.createConfirmedPlan({
      a: `case $ARC_ATTEMPT in *-1) echo draft-text > a.txt; ${blockedScript};; *-2) echo at work; sleep 600;; esac`,
    });
    const pane = startArcInTmux(project, [], { SHELL: "/bin/sh" });
    await pane.waitForText(/Which colour/);
    pane.press("G");
    await pane.waitForText("i answer");
    pane.press("!");
    await pane.waitForText("Commit what you change");
    pane.press("cat a.txt", "Enter");
    await pane.waitForText("draft-text");
    pane.press("exit", "Enter");
    await pane.waitForText("nothing changed");
    pane.press("i");
    await pane.waitForText(/Answer TK0001.*Which colour/s);
    pane.press("Blue", "Enter");
    await pane.waitForText("at work");
    pane.press("t");
    await pane.waitForText("Tell TK0001");
    pane.press("Finish", "Enter");
    await project.waitForState(taskId, "done.merged");
    expect(project.readAttemptFile(taskId, "brief.md", 3)).toMatch(/Which colour\?\n\nBlue.*## Message.*Finish/s);
  });

  test("the demo shows a running plan, and quitting terminates every process that it started", async () => {
    const processTag = `test-demo-${process.pid}`;
    onTestFinished(() => killTaggedProcesses(processTag));
    const pane = startArcInTmux({ root: createTempDirectory(), processTag }, ["demo"]);
    await pane.waitForText("Press enter to start.");
    pane.press("Enter");
    await pane.waitForText(/Statements for the ledger.*♥/s);
    pane.press("q");
    await pane.waitForText(/To look around.*exit 0, settings restored/s, "-S", "-");
    expect(
      listProcesses().filter(({ pid, isZombie }) => !isZombie && listProcessTags(pid).includes(processTag)),
    ).toEqual([]);
  });
});
