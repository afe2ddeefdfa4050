import { execFileSync } from "node:child_process";
import { mkdtempDisposableSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { findProgram } from "../src/system/programs.ts";
import { launchChromium, loadReportPage } from "./browser.mjs";

const ARC_PATH = fileURLToPath(new URL("../dist/arc.cjs", import.meta.url));
const PAGE_WIDTH = 1200;

/** Writes a PNG of the report page of `repositoryRoot`, from its top to the end of the timeline, to `outputPath`. */
export async function captureReportPage(repositoryRoot, env, outputPath) {
  const chromiumPath = findProgram("chromium", process.env.PATH);
  if (!chromiumPath) throw new Error("capturing the report page requires chromium on the PATH");
  using directory = mkdtempDisposableSync(join(tmpdir(), "arc-report-"));
  const htmlPath = join(directory.path, "report.html");
  const options = { cwd: repositoryRoot, env, maxBuffer: Number.POSITIVE_INFINITY };
  writeFileSync(htmlPath, execFileSync(process.execPath, [ARC_PATH, "report", "--html"], options));
  await using browser = await launchChromium(chromiumPath);
  const page = await browser.newPage({ viewport: { width: PAGE_WIDTH, height: 800 } });
  await loadReportPage(page, htmlPath);
  const { y, height } = await page.locator(".timeline").boundingBox();
  await page.screenshot({
    path: outputPath,
    fullPage: true,
    clip: { x: 0, y: 0, width: PAGE_WIDTH, height: y + height + 8 },
  });
}
