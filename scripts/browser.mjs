import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

/** Starts the headless Chromium at `executablePath`, without its own background requests. */
export const launchChromium = (executablePath) =>
  chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic", "--disable-background-networking"] });

/** Opens the file `htmlPath` of `report --html` in `page`, and waits until its charts are drawn. */
export async function loadReportPage(page, htmlPath) {
  await page.goto(pathToFileURL(htmlPath).href);
  await page.locator("main").waitFor();
  await page.locator(".chart:empty").first().waitFor({ state: "detached" });
}
