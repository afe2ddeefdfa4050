import { appendFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import stringWidth from "string-width";
import { expect, test, vi } from "vitest";
import { openProject } from "../../src/store/project.ts";
import { BINDINGS, listActiveBindings } from "../../src/tui/keys/bindings.ts";
import { MERGE_TABS, PAGES, TASK_TABS } from "../../src/tui/state/ui-state.ts";
import { createTestProject } from "../support/project.ts";
import { openScreen, seedPlan, updateTaskRecord } from "./support.tsx";

const EXHAUSTED_FIELDS = { status: { name: "failed.exhausted", reason: "it stalled three times" } };

test("an empty store shows instructions, and N and n create a plan and a task in the editor", async () => {
  const project = createTestProject();
  const screen = await openScreen(project);
  expect(await screen.waitForText("No plans yet")).toContain("N new plan");

  const stubEditor = (title) => vi.stubEnv("VISUAL", `printf '+++\\ntitle = "${title}"\\n+++\\nIn full.\\n' >`);
  stubEditor("Payments");
  await screen.press("N").waitForText(/▾ PL0001 Payments.*draft/);
  stubEditor("Refunds");
  await screen.press("n").waitForText(/◌ TK0001 Refunds +proposed/);
  await screen.press("c").waitForText(/○ TK0001 Refunds +ready/);
  expect(project.showItem("tk1").body).toBe("In full.");

  vi.stubEnv("VISUAL", "true");
  await screen.press("n").waitForText("nothing changed");
  stubEditor("");
  await screen.press("n").waitForText(/title\s+must\s+be.*kept\s+in/s);
});

test("tasks are nested under their dependencies, and tasks that need the owner are listed first with a key hint", async () => {
  const project = createTestProject();
  const [, , , thirdTaskId] = await seedPlan(project, ["Schema", { title: "Login", after: ["tk1"] }, "Logout"]);
  await updateTaskRecord(project, thirdTaskId, EXHAUSTED_FIELDS);
  const screen = await openScreen(project);
  const lines = (await screen.waitForText("it stalled three times → r retry")).split("\n").slice(2, 9);
  expect(lines.map((line) => line.slice(2, -1).replace(/ +/g, " ").trim())).toEqual([
    "Needs you (1)",
    "✗ TK0003 Logout exhausted it stalled three times",
    "",
    "▾ PL0001 The plan P3 auto off ──────── 0/3 $0.00",
    "├ ○ TK0001 Schema ready its plan is at auto off",
    "│ └ ○ TK0002 Login ready waits for TK0001",
    "└ ✗ TK0003 Logout exhausted it stalled three times",
  ]);
  await screen.press("r").waitForTextAbsent("Needs you");
  expect([project.getTaskState(thirdTaskId), screen.store.state.selectedId]).toEqual(["todo.ready", thirdTaskId]);
});

test("search, filter and fold reduce the list, and the board has one column for each state", async () => {
  const project = createTestProject();
  await seedPlan(project, ["Schema", "Login", "Logout"]);
  await updateTaskRecord(project, "TK0003-logout", EXHAUSTED_FIELDS);
  const screen = await openScreen(project);
  expect(await screen.press("/", ..."LOGI", "enter").waitForText("/LOGI")).not.toMatch(/Schema|Logout/);
  expect(await screen.press("esc", "/", ..."tk1", "enter").waitForText("/tk1")).toContain("Schema");
  await screen.press("esc", "f", "w").waitForText("Nothing matches");
  expect(await screen.press("esc", "G", "h").waitForText("▸ PL0001")).not.toContain("Schema");
  await screen.press("2").waitForText(/Todo 2.*Doing 0.*Review 0.*Done 0.*Failed 1/);
  expect(screen.press("down", "l", "left").store.state.selectedId).toBe("TK0001-schema");
  expect(screen.press("right").store.state.selectedId).toBe("TK0003-logout");
});

test("a disabled key shows its reason, cancel asks for confirmation, and pasted text triggers no binding", async () => {
  const project = createTestProject();
  const [plan, task] = await seedPlan(project, ["Schema"]);
  const screen = await openScreen(project);
  await screen.press("j", "m").waitForText("merge: it is not up for approval");
  await screen.press("?").waitForText(/m +approve it, and land it +\(it is not up for approval\)/);
  await screen.press("esc", "X").waitForText("Cancel TK0001?");
  screen.paste("y");
  await screen.press("enter").waitForTextAbsent("Cancel TK0001?");
  expect(project.getTaskState(task)).toBe("todo.ready");
  await screen.press("X", "y").waitForText(/TK0001 Schema +cancelled/);
  await screen.press("a", "r").waitForText("PL0001 is at auto run");
  await screen.press("p", "0").waitForText("PL0001 is at P0");
  expect(project.showItem(plan)).toMatchObject({ auto: "run", priority: "P0" });
});

test("no key is bound twice on a page, and every owner command has a binding", async () => {
  const { store } = await openScreen(createTestProject());
  for (const page of PAGES) {
    for (const [index, taskTab] of TASK_TABS.entries()) {
      const state = { ...store.state, page, taskTab, mergeTab: MERGE_TABS.at(index - 1) };
      const keys = listActiveBindings(state).flatMap((binding) => binding.keys);
      expect([...new Set(keys)]).toEqual(keys);
    }
  }
  const expectedCommands =
    "adopt answer auto cancel confirm edit merge plan pr priority reject reset-budget retry reverify revert rework shell start tell";
  expect(BINDINGS.flatMap(({ command }) => command ?? []).sort()).toEqual(expectedCommands.split(" "));
});

test("every page fills the window exactly with wide characters, escape sequences in a title, and colour disabled", async () => {
  const project = createTestProject();
  const title = `修复登录 👩‍👩‍👧 \x1b[31m\x1b]0;x\x07 ${"宽".repeat(70)}`;
  await seedPlan(project, [{ title, body: `# ${title}\n\t${title}` }], title);
  const screen = await openScreen(project, { hasColor: false });
  await screen.press("j").waitForText("修复登录");
  for (const [columns, rows] of [
    [60, 16],
    [81, 24],
    [160, 48],
  ]) {
    for (const [index, page] of PAGES.entries()) {
      await screen.resize(columns, rows);
      screen.store.setState({ taskTab: "Brief" });
      await screen
        .press(String(index + 1))
        .waitForText([/Plans ─/, /Train/, /Brief.*修复/s, /Nothing waits/, /loop\.log/][index]);
      const widths = screen
        .getText()
        .split("\n")
        .map((line) => stringWidth(line));
      expect([widths.length, new Set(widths.slice(1, -2))], `${page} at ${columns}`).toEqual([
        rows,
        new Set([columns]),
      ]);
      expect(screen.getRawFrame().replace(/\p{Cc}\[(1|2|7|22|27)m|\n/gu, "")).not.toMatch(/\p{Cc}/u);
    }
  }
  await screen.resize(40, 10);
  await screen.waitForText("60x16");
});

test("A adopts an externally edited file, and an invalid config is reported until it is fixed", async () => {
  const project = createTestProject();
  const [, task] = await seedPlan(project, ["Schema"]);
  const screen = await openScreen(project);
  appendFileSync(join(project.store, "tasks", `${task}.md`), "More.\n");
  await screen.waitForText("Needs you");
  await screen.press("g", "A").waitForTextAbsent("Needs you");

  writeFileSync(join(project.store, "config.toml"), "[limits]\nconcurency = 1\n");
  expect(await screen.waitForText(/unknown\s+key/)).toContain("Schema");
  project.configure({});
  await screen.waitForTextAbsent(/unknown\s+key/);
});

test("a plan shows its pull request, which O opens and P updates", async () => {
  const project = createTestProject({ integration: { method: "pull_request" } });
  const [planId] = await seedPlan(project, ["Schema"]);
  const url = "https://forge.invalid/pulls/4";
  const { store } = openProject(project.root);
  await store.runTransaction((transaction) => {
    const plan = store.records.readPlan(planId);
    const pull_request = { number: 4, url, state: "open", handled_keys: [], answered_task_ids: [] };
    transaction.putPlan({ ...plan, settings: { ...plan.settings, onto: "feature" }, pull_request });
  });
  vi.stubEnv("BROWSER", "true");
  const screen = await openScreen(project);
  await screen.waitForText(/PL0001 The plan +PR #4 open.*O pull request #4 \(open\)/s);
  await screen.press("O").waitForText(url);
  await screen.press("P").waitForText("Update pull request #4 of PL0001?");
  expect(await screen.press("n", "2").waitForText("Pull requests")).not.toContain("Train");
});

test("the help lists every key without scrolling at 160x48", async () => {
  const screen = await openScreen(createTestProject());
  await screen.resize(160, 48);
  const text = await screen.press("?").waitForText("Keys on the Plans page");
  for (const { help } of listActiveBindings(screen.store.state)) expect(text).toContain(`${help} `);
});

test("the header shows the error when the loop fails to start", async () => {
  const project = createTestProject({ worker: { command: undefined, exec_args: ["--no-such-flag"] } });
  await seedPlan(project, ["Schema"]);
  const screen = await openScreen(project);
  expect(await screen.press("L").waitForText(/the loop did not start.*--no-such-flag/s)).toContain("loop stopped");
});

test("a dialog that covers half of a wide character does not shift the rest of the row", async () => {
  const project = createTestProject();
  await seedPlan(project, [{ title: "Wide", body: `${"宽".repeat(38)}\nx${"宽".repeat(37)}\n`.repeat(10) }]);
  const screen = await openScreen(project);
  await screen.press("j", "enter").waitForText("x宽");
  const rows = (await screen.press("X").waitForText("Cancel TK0001?")).split("\n").slice(1, -2);
  expect(new Set(rows.map((row) => stringWidth(row)))).toEqual(new Set([80]));
  expect(rows.join("\n")).toMatch(/│ x宽{4} │ y {2}yes +│ 宽{4} {2}[│┃]/);
});

test("keys that arrive in one read are handled one at a time", async () => {
  const project = createTestProject();
  await seedPlan(project, ["Schema", "Login"]);
  const screen = await openScreen(project);
  expect(await screen.press("/schema\x15login\r").waitForText("/login")).not.toContain("Schema");
  expect(screen.store.state.dialog).toBeNull();
  await screen.press("\x1b2").waitForText("Todo 2");
  // Alt+Left is ignored, rather than read as Escape followed by Left.
  expect(screen.press("/", "\x1b[1;3D").store.state.dialog).toEqual({ kind: "search" });
});
