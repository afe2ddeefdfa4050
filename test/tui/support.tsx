// Renders the TUI against a real store, with the back end in this process and no loop running.
import { stripVTControlCharacters } from "node:util";
import chalk from "chalk";
import { render } from "ink-testing-library";
import { expect, onTestFinished, vi } from "vitest";
import { addPlan, addTask } from "../../src/actions/plans/add.ts";
import { confirmPlanOrTask } from "../../src/actions/plans/settings.ts";
import { openProject } from "../../src/store/project.ts";
import { App } from "../../src/tui/app.tsx";
import { createBackend } from "../../src/tui/backend/backend.ts";
import { UiStore } from "../../src/tui/state/ui-store.ts";

/**
 * Creates a confirmed plan in-process and returns the plan id, then the task ids. Each element of `tasks` is a title or
 * an object of task fields.
 */
export async function seedPlan(project, tasks, title = "The plan") {
  const storeProject = openProject(project.root);
  const plan = await addPlan(storeProject, { title, body: "The request." });
  const ids = [];
  for (const task of tasks)
    ids.push((await addTask(storeProject, plan.id, { body: "", ...(task.title ? task : { title: task }) })).id);
  await confirmPlanOrTask(storeProject, plan.id);
  return [plan.id, ...ids];
}

export function updateTaskRecord(project, id, fields) {
  const { store } = openProject(project.root);
  return store.runTransaction((transaction) => transaction.putTask({ ...store.records.readTask(id), ...fields }));
}

/** The bytes that a terminal sends for each named key. */
const KEY_SEQUENCES = {
  enter: "\r",
  tab: "\t",
  backspace: "\x7f",
  // Kitty's encoding, which Ink reports at once. It reports a bare ESC only after a timeout.
  esc: "\x1b[27u",
  down: "\x1b[B",
  right: "\x1b[C",
  left: "\x1b[D",
  home: "\x1b[H",
  pagedown: "\x1b[6~",
  "ctrl-w": "\x17",
};

/** Renders `App` at 80x24 and waits for the first read of the store. Keys and pasted text go through Ink's stdin. */
export async function openScreen(project, settings = {}) {
  vi.stubEnv("ARC_MARK", project.processTag);
  chalk.level = 2;
  const storeProject = openProject(project.root);
  const backend = createBackend(storeProject);
  const terminal = { isSuspended: () => false, suspendTerminal: (callback) => callback() };
  const logPath = storeProject.store.paths.loopLog;
  const size = { columns: 80, rows: 24 };
  const store = new UiStore(backend, terminal, {
    ...size,
    hasColor: true,
    repositoryName: "repo",
    logPath,
    ...settings,
  });
  const updatesConsumed = store.consumeUpdates();
  const ink = render(null);
  Object.defineProperties(ink.stdout, { columns: { get: () => size.columns }, rows: { get: () => size.rows } });
  ink.rerender(<App store={store} />);
  onTestFinished(async () => {
    ink.unmount();
    await backend.close();
    await updatesConsumed;
  });
  const getText = () => stripVTControlCharacters(ink.lastFrame());
  const waitUntil = (assertion) => vi.waitFor(assertion, { timeout: 30_000, interval: 10 });
  const screen = {
    store,
    getText,
    getRawFrame: ink.lastFrame,
    /** Waits until the last frame matches `pattern`, and returns its text. */
    async waitForText(pattern) {
      await waitUntil(() => expect(getText()).toMatch(pattern));
      return getText();
    },
    waitForTextAbsent: (pattern) => waitUntil(() => expect(getText()).not.toMatch(pattern)),
    press(...keys) {
      for (const key of keys) ink.stdin.write(KEY_SEQUENCES[key] ?? key);
      return screen;
    },
    paste: (text) => ink.stdin.write(`\x1b[200~${text}\x1b[201~`),
    async resize(columns, rows) {
      Object.assign(size, { columns, rows });
      ink.stdout.emit("resize");
      await waitUntil(() => expect(store.state).toMatchObject(size));
    },
  };
  await screen.waitForText(/No plans yet|PL0001/);
  return screen;
}
