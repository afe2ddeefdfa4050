// Generates docs/tui.svg: runs `arc demo` in tmux, and captures a screen that has running, merged and held tasks.
// Then generates docs/report.png from the report page of that demo.
import { globSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { captureReportPage } from "./capture-report.mjs";
import { renderScreenSvg } from "./screen-svg.mjs";
import { openPane } from "./tmux.mjs";

const size = { columns: 140, rows: 21 };
const resolveScriptPath = (path) => fileURLToPath(new URL(path, import.meta.url));
const directory = mkdtempSync(join(tmpdir(), "arc-capture-"));
const env = { PATH: process.env.PATH, HOME: directory, TMPDIR: directory, LANG: "C.UTF-8" };
const demoCommand = [
  "sh",
  "-c",
  '"$@"; echo over; cat',
  "sh",
  process.execPath,
  resolveScriptPath("../dist/arc.cjs"),
  "demo",
];
const pane = openPane(demoCommand, { socketDirectory: directory, cwd: directory, env, ...size });
try {
  await pane.waitForText("Press enter");
  pane.press("Enter");
  await pane.waitForText("verifying");
  await pane.waitForText(/Needs you \(.*TK0003.*to approve/s);
  pane.press("g");
  const screen = await pane.waitForText(/^(?=.*test changes)(?=.*♥)(?=.*merged)/s, "-e", "-N");
  if (screen.includes(directory)) throw new Error(`the captured screen contains the local path ${directory}`);
  writeFileSync(resolveScriptPath("../docs/tui.svg"), renderScreenSvg(screen, size.columns));
  await pane.waitForText("Needs you (2)");
  await pane.waitForText("3/6");
  const [demoRepository] = globSync(join(directory, "arc-demo-*/repo"));
  await captureReportPage(demoRepository, env, resolveScriptPath("../docs/report.png"));
} finally {
  pane.press("q");
  await pane.waitForText(/^over$/m).finally(pane.close);
  rmSync(directory, { recursive: true, force: true });
}
