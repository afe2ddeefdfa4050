import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { launchChromium, loadReportPage } from "../../scripts/browser.mjs";
import { holdForRework } from "../../src/model/transitions/task.ts";
import { openProject } from "../../src/store/project.ts";
import { CONTROL_CHARACTER_PATTERN } from "../fuzz/support.ts";
import { describeWithPrograms, findHostProgram } from "../support/prerequisites.ts";
import { createTestProject } from "../support/project.ts";
import { createNight, PULL_REQUEST_URL } from "./night.ts";

const PHONE_VIEWPORT = { width: 360, height: 740 };
const MARKUP = `</script></noscript><img src=x onerror="document.title='executed'"><a href="x">a</a><!--`;

describeWithPrograms(["chromium"], "report --html in Chromium", () => {
  let browser = null;
  beforeAll(async () => {
    browser = await launchChromium(findHostProgram("chromium"));
  });
  afterAll(() => browser?.close());

  /** `problems` collects script errors, policy violations, and every request but that for the page. */
  async function openReport(project, options = {}) {
    const htmlPath = join(project.dir, "report.html");
    writeFileSync(htmlPath, project.runArcExpectingSuccess(["report", "--html"]));
    const page = await browser.newPage({ viewport: PHONE_VIEWPORT, ...options });
    onTestFinished(() => page.close());
    const problems = [];
    page.on("request", (request) => request.url().endsWith("/report.html") || problems.push(request.url()));
    page.on("pageerror", (error) => problems.push(error.message));
    page.on("console", (message) => problems.push(message.text()));
    if (options.javaScriptEnabled === false) await page.goto(`file://${htmlPath}`);
    else await loadReportPage(page, htmlPath);
    return { page, problems };
  }

  const measureOverflow = (page, selector) =>
    page.locator(selector).evaluate((element) => element.scrollWidth - element.clientWidth);

  test("shows a night at phone width, with the owner's actions first, and agents' markup stays text", async () => {
    const project = createTestProject();
    const decorateText = (text) => `${MARKUP}\u202e\x1b[2J${"w".repeat(60)} ${text}`;
    const ids = await createNight(project, { decorateText });
    const { page, problems } = await openReport(project, { colorScheme: "dark" });

    expect(await page.locator("section").first().locator(".command code").allTextContents()).toEqual([
      expect.stringContaining(`radian arc answer ${ids[7]}`),
      `radian arc diff ${ids[9]}`,
      `radian arc rework ${ids[9]} --note "Undo the changes to tests and test commands"`,
      `radian arc merge ${ids[9]}`,
      `radian arc retry ${ids[11]}`,
    ]);
    expect(await page.locator(".action blockquote").textContent()).toContain(MARKUP);
    expect(await page.locator(".row-targets a").count()).toBe(15);
    expect(await page.locator(".node").count()).toBe(13);
    expect(await page.locator(".node .critical-marker").count()).toBeGreaterThan(3);
    expect(await page.locator("#problems").textContent()).toMatch(
      /npm test failed 2 of 16.*routes.ts had 2 conflicts.*merge=union/,
    );

    expect(await page.locator(".diff").count()).toBe(0);
    await page.locator("#landed summary").first().click();
    expect(await page.locator(".diff .added").first().textContent()).toContain(MARKUP);
    await page.locator(".row-targets a").nth(3).click();
    expect(await page.locator("dialog").textContent()).toMatch(
      /Compute tax.*stacked on.*Attempt 2.*rework.*computeTotal/s,
    );

    expect([await measureOverflow(page, "html"), await measureOverflow(page, "dialog")]).toEqual([0, 0]);
    expect(
      await page.locator("img, a:not([href^='#'], svg a)").evaluateAll((elements) => elements.map(({ href }) => href)),
    ).toEqual([PULL_REQUEST_URL]);
    const texts = await page.locator("main, dialog, noscript, #report-data").allTextContents();
    expect(texts.join("")).not.toMatch(CONTROL_CHARACTER_PATTERN);
    expect(await page.title()).not.toBe("executed");
    expect(problems).toEqual([]);

    const scriptless = await openReport(project, { javaScriptEnabled: false });
    expect(await scriptless.page.locator("pre").textContent()).toContain(MARKUP);
    expect([await scriptless.page.locator("img, a").count(), scriptless.problems]).toEqual([0, []]);
  });

  test("bounds the lists and the graph of a large plan, and the filter selects any task", async () => {
    const project = createTestProject();
    const ids = await createNight(project, { taskCount: 120 });
    const { page, problems } = await openReport(project);
    expect(await page.locator(".row-targets a").count()).toBe(40);
    await page.getByRole("button", { name: "Next" }).click();
    await page.locator(`.row-targets a[*|href="#${ids[40]}"]`).waitFor();
    expect(await page.locator(".node").count()).toBeLessThanOrEqual(80);
    expect(await page.locator("#landed details").count()).toBe(25);
    await page.getByRole("searchbox").fill(ids.at(-1));
    await page.getByText("1 of 120", { exact: true }).waitFor();
    expect([await page.locator("#landed details").count(), await page.locator(".node").count()]).toEqual([1, 2]);
    expect([await measureOverflow(page, "html"), problems]).toEqual([0, []]);
  });

  test("shows a revert, a refused test change, a failing test, the plan's pull request and an outage", async () => {
    const project = createTestProject();
    const ids = await createNight(project);
    const { store } = openProject(project.root);
    await store.runTransaction((transaction) => {
      const [revertTask, refusedTask, failedTask] = [13, 9, 11].map((index) => store.records.readTask(ids[index]));
      transaction.putTask({ ...revertTask, reverts: { task: ids[12], inverse_sha: revertTask.head_sha } });
      const test_integrity = { ...refusedTask.test_integrity, review_note: "It hides a bug" };
      transaction.putTask({ ...refusedTask, test_integrity });
      const failure = { cause: "commands", reason: "exited with 1", output_summary: "✖ rounds up" };
      transaction.putTask(holdForRework(failedTask, failure, { now: Date.now() }));
      const pull_request = { number: 7, url: PULL_REQUEST_URL, state: "open", handled_keys: [], answered_task_ids: [] };
      transaction.putPlan({ ...store.records.readPlan(revertTask.plan), pull_request });
    });
    const [started_at, ended_at] = [13, 12.5].map((hours) => new Date(Date.now() - hours * 3_600_000).toISOString());
    const outage = { cause: "killed", error: null, started_at, ended_at, has_rebooted: true };
    writeFileSync(join(project.store, "state/loop-outages.json"), JSON.stringify([outage]));
    const { page, problems } = await openReport(project);
    expect(await page.locator("#attention").textContent()).toMatch(/not runningfor 30m.*the machine rebooted/);
    expect(await page.locator("#timeline .outages rect").count()).toBe(1);
    expect(await page.locator("#attention").textContent()).toMatch(
      /It hides a bug.*arc rework .*change:radian arc merge .*✖ rounds up.*#7 Invoices and billing \(open\)/s,
    );
    expect(await page.getByRole("link", { name: "#7" }).getAttribute("href")).toBe(PULL_REQUEST_URL);
    expect(await page.locator("#landed summary", { hasText: "reverted" }).textContent()).toContain("billing API");
    expect([await page.locator(".node.reverted").count(), problems]).toEqual([1, []]);
  });

  test("an empty store gives a page without errors", async () => {
    const { page, problems } = await openReport(createTestProject());
    expect(await page.locator("main").textContent()).toContain("No task is waiting for you.");
    expect(problems).toEqual([]);
  });
});
