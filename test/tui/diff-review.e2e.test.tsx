import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { NEW_PULL_REQUEST_RECORD } from "../../src/model/pull-request.ts";
import { createTestProject } from "../support/project.ts";
import { runGitCommand } from "../support/repo.ts";
import { openScreen, seedPlan, updateTaskRecord } from "./support.tsx";

/** Sets `variable` to the shell script `script`, which is named `vim` so that as an editor it gets a line number. */
function stubProgram(project, variable, script) {
  const path = join(project.dir, "vim");
  writeFileSync(path, `#!/bin/sh\n${script}\n`, { mode: 0o755 });
  vi.stubEnv(variable, path);
}

test("comments outlive the TUI and become one rework, after which S shows only the new change", async () => {
  const project = createTestProject();
  const [, taskId] = project.createConfirmedPlan({ a: "printf 'one\\ntwo\\nthree\\n' > a.txt; echo b > b.txt" }, "run");
  project.runUntilIdle();
  const firstScreen = await openScreen(project);
  await firstScreen.press("w").waitForText("3 + three");
  await firstScreen.press("jjjCtoo\nshort").waitForText(/Comment on TK0001 a\.txt:2.*> too .*> short/s);
  await firstScreen.press("enter").waitForText(/2 \+ two .*┃ too .*┃ short .*3 \+ three/s);
  await firstScreen.press("]", "C", "typo", "enter").waitForText("b send 2 comments");
  await firstScreen.press("C", "ctrl-w", "enter").waitForText("b send 1 comment ");
  expect(project.runArcExpectingSuccess(["show", taskId])).toMatch(/not sent yet\n.*a\.txt:2/);

  const screen = await openScreen(project);
  await screen.press("w").waitForText("┃ short");
  await firstScreen.press("C", "elsewhere", "enter").waitForText("b send 2 comments");
  await screen.waitForText("b send 2 comments");
  await firstScreen.press("C", "ctrl-w", "enter").waitForText("b send 1 comment ");
  await screen.waitForText("b send 1 comment ");
  await screen.press("m").waitForText("No worker has received your 1 comment");
  await screen.press("n", "b", "Also:", "\x1b\r", "esc", "b").waitForText(/your 1 comment.*> Also:/s);
  stubProgram(project, "VISUAL", `echo 'run: echo four >> a.txt' >> "$1"`);
  await screen.press("\x07").waitForText("> run: echo four");
  await screen.press("enter").waitForText("Nothing waits for your review");
  expect(project.showItem(taskId)).toMatchObject({
    reworks: ["Also:\nrun: echo four >> a.txt\n\n### Comment on a.txt:2\n\n```\n+two\n```\n\ntoo\nshort"],
    diff_comments: [],
  });

  project.runUntilIdle();
  await screen.waitForText(/S changes since your review.*b\.txt/s);
  expect(await screen.press("S").waitForText(/3 {3}three.*4 \+ four.*only since your review/s)).not.toContain("b.txt");
  await screen.press("S").waitForText("3 + three");

  stubProgram(project, "VISUAL", `echo "opened at $1" >> "$2"`);
  await screen.press("jjjE").waitForText("Verify TK0001 again?");
  await screen.press("n").waitForText(/5 \+ opened at \+2.*with unverified commits/s);
  await expect(screen.store.backend.mergeTasks([project.readTaskRecord(taskId)])).rejects.toThrow(
    "commits that are not verified",
  );
  await screen.press("v").waitForText("Nothing waits for your review");
  project.runArcExpectingSuccess(["merge", taskId]);
  expect(runGitCommand(project.remote, "show", "main:a.txt")).toBe("one\ntwo\nthree\nfour\nopened at +2");
});

test("test changes, checks, stacks, pull requests and questions each have a key", async () => {
  const project = createTestProject();
  const question = JSON.stringify({ type: "Result", outcome: "blocked", text: "Which one?\n1. Redis\n2. SQLite" });
  const [planId, firstId, secondId] = await seedPlan(project, [
    { title: "a", body: "run: echo a > a.txt; echo true > test.sh", checks: ["test -e a.txt", "true"] },
    { title: "b", body: "run: echo b > b.txt", after: ["tk1"] },
    { title: "c", body: `run: printf '%s\\n' '${question}'; exit` },
  ]);
  project.runArcExpectingSuccess(["auto", planId, "run", "--start-after", "verified"]);
  project.runUntilIdle();
  const screen = await openScreen(project);

  await screen.press("w").waitForText(/T 1 test change · K 2 checks.*1 \+ a/s);
  await screen.waitForText(/b send back or m merge.*✗ integrity +1 test change/s);
  await screen.press("m").waitForText(/Merge TK0001\?.*This accepts its changes to tests/s);
  screen.press("n");
  expect(await screen.press("T").waitForText(/test\.sh.*! .*\(held\).*only test changes/s)).not.toContain("a.txt");
  await screen.press("K").waitForText(/check: test -e a\.txt.*✓ passed.*check: true.*already passes on main/s);
  await screen.press("esc", "1", "/", "tk2", "enter", "G").waitForText("u stacked on TK0001");
  await screen.press("u").waitForText(/TK0001 a.*1 \+ a/s);
  expect(screen.store.state.selectedId).toBe(firstId);

  const url = "https://forge.invalid/pulls/7";
  await updateTaskRecord(project, firstId, {
    pull_request: { ...NEW_PULL_REQUEST_RECORD, state: "open", number: 7, url },
  });
  await screen.waitForText("O pull request #7 (open)");
  stubProgram(project, "BROWSER", `echo "$1" > ${project.dir}/url`);
  await screen.press("O").waitForText(url);
  await vi.waitFor(() => expect(readFileSync(join(project.dir, "url"), "utf8")).toBe(`${url}\n`), 30_000);
  vi.stubEnv("BROWSER", join(project.dir, "missing"));
  await screen.press("O").waitForText("no browser started");

  await screen.press("1", "esc", "/", "tk3", "enter", "G", "i").waitForText(/Answer TK0003.*│ 2\. SQLite/s);

  await screen
    .press("esc", "esc", "/", "tk2", "enter", "G", "m")
    .waitForText(/Merge TK0002\?.*This also approves TK0001 "a".*TK0001: This accepts its changes to tests/s);
  await screen.press("y").waitForText("TK0002 approved");
  expect([firstId, secondId].map(project.getTaskState)).toEqual(["review.integrating", "review.integrating"]);
});
