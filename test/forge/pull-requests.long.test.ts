import { execFileSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import { expect, test } from "vitest";
import { hasPendingPullRequestWork } from "../../src/model/pull-request-rules.ts";
import { describeWithGitea } from "../support/gitea.ts";
import { createSeededRandom } from "../support/random.mjs";
import { runGitCommand } from "../support/repo.ts";
import { createPullRequestProject, PAIR_TEST_COMMAND } from "./pull-request-project.ts";

const SEED = Number(process.env.ARC_TEST_SEED ?? 1);
const TIMEOUT_MS = 1_200_000;
/** A merge takes Gitea over ten seconds on a busy machine, so some loops must run longer than that. */
const KILL_DELAYS_MS = [200, 1000, 3000, 8000, 20_000, 30_000, 45_000];

/** The second of the two tasks to reach main fails there, and its rework then uses another file. */
const createPairScript = (name, otherName) =>
  `if [ -e ${otherName}.txt ]; then rm -f ${name}.txt; echo fixed > ${name}-fixed.txt; else echo ${name} > ${name}.txt; fi`;

function addTenTasks(project) {
  const plan = project.addPlan("plan");
  const ids = {};
  const addTask = (name, script = `echo $ARC_ATTEMPT >> ${name}.txt`, ...after) => {
    const checks = after.map((other) => `test -e ${other}.txt || exit 1\n`).join("");
    ids[name] = project.addTask(plan, name, checks + script, ...after.flatMap((other) => ["--after", ids[other]]));
  };
  for (const name of ["first", "merged", "closed", "failing", "reviewed"]) addTask(name);
  addTask("left", createPairScript("left", "right"));
  addTask("right", createPairScript("right", "left"));
  addTask("second", undefined, "first");
  addTask("third", undefined, "second");
  addTask("last", undefined, "merged", "reviewed");
  project.runArcExpectingSuccess(["confirm", plan]);
  project.runArcExpectingSuccess(["auto", plan, "merge", "--start-after", "verified"]);
  return ids;
}

/** Acts as the CI and the reviewer on each head that is not in `handledHeads`. */
async function reviewOpenPullRequests(project, ids, handledHeads) {
  const openPullRequests = (await project.listPullRequests()).filter(({ state }) => state === "open");
  for (const { title: name, head, number } of openPullRequests) {
    const id = ids[name];
    const heads = handledHeads.getOrInsert(name, new Set());
    // The pair is approved only when both pull requests are open, so that both were verified without the other.
    const isPairIncomplete =
      ["left", "right"].includes(name) &&
      [ids.left, ids.right].some((pairId) => !project.readTaskRecord(pairId).pull_request?.number);
    // Gitea dismisses approvals some time after a push, and then also those of the new head.
    const unmetRules = project.readTaskRecord(id).pull_request?.observation?.unmet_rules ?? [];
    if (heads.has(head.sha) && unmetRules.length === 1 && unmetRules[0].kind === "approvals")
      await project.submitReview(id, { event: "APPROVED" });
    if (heads.has(head.sha) || isPairIncomplete || project.readTaskRecord(id).pull_request?.number !== number) continue;
    const isFirstHead = heads.size === 0;
    heads.add(head.sha);
    if (name === "closed") await project.setPullRequestState(id, "closed");
    else if (name === "failing" && isFirstHead) await project.setStatus(head.sha, "failure");
    else if (name === "reviewed" && isFirstHead) {
      const comments = [{ path: "reviewed.txt", new_position: 1, body: "add a line" }];
      await project.submitReview(id, { event: "REQUEST_CHANGES", body: "no", comments });
    } else {
      await project.setStatus(head.sha, "success");
      await project.submitReview(id, { event: "APPROVED" });
      if (name === "merged") await project.mergeAsPerson(id, "squash");
    }
  }
}

describeWithGitea("ten tasks land by pull request while the loop is killed at random", () => {
  test.each(["merge", "squash"])(
    "in the %s style",
    async (style) => {
      const random = createSeededRandom(SEED);
      const project = await createPullRequestProject(
        { integration: { style }, forge: { poll_interval_secs: 3 } },
        { dismiss_stale_approvals: true },
      );
      const initialCommitCount = Number(runGitCommand(project.root, "rev-list", "--count", "--first-parent", "main"));
      const ids = addTenTasks(project);
      const isFinished = (id) => {
        const task = project.readTaskRecord(id);
        const { status, cleanup_pending } = task;
        if (id === ids.closed) return status.cause === "closed";
        return status.name === "done.merged" && !hasPendingPullRequestWork(task) && !cleanup_pending;
      };
      const handledHeads = new Map();
      let killCount = 0;
      while (!Object.values(ids).every(isFinished)) {
        const loop = project.spawn(["serve", "--interval", "0.2"]);
        await loop.waitForOutput("summary");
        const killer = setTimeout(random.pick(KILL_DELAYS_MS)).then(() => loop.child.kill("SIGKILL"));
        while (!loop.child.killed)
          await Promise.all([
            reviewOpenPullRequests(project, ids, handledHeads),
            Promise.race([killer, setTimeout(3000)]),
          ]);
        expect(await loop.exited, loop.stderr).toBe("SIGKILL");
        killCount++;
      }
      project.runUntilIdle();

      const pullRequests = await project.listPullRequests();
      expect(pullRequests.map(({ title }) => title).sort()).toEqual(Object.keys(ids).sort());
      const clone = project.cloneBranch("main");
      const mainCommits = runGitCommand(clone, "rev-list", "--first-parent", "main").split("\n");
      let unrecordedMergeCount = 0;
      for (const { title, number, state, merged, merge_commit_sha } of pullRequests) {
        const { status, pull_request: record } = project.readTaskRecord(ids[title]);
        const comments = await project.listComments(number);
        // If its client dies during a merge, Gitea may move main without marking the pull request as merged.
        const isMergeUnrecorded = !merged && title !== "closed";
        unrecordedMergeCount += Number(isMergeUnrecorded);
        expect(state, title).toBe("closed");
        expect(comments, title).toEqual([
          ...(["failing", "reviewed"].includes(title) ? [expect.stringContaining("Pushed ")] : []),
          ...(isMergeUnrecorded ? [expect.stringContaining("already has its change")] : []),
        ]);
        if (title === "closed") continue;
        expect(mainCommits).toContain(status.merged_sha);
        if (isMergeUnrecorded) continue;
        expect([status.merged_sha, record.merge.test], title).toEqual([merge_commit_sha, "passed"]);
        const { merged_by } = await project.getPullRequest(ids[title]);
        expect.soft(merged_by?.login, title).toBe(title === "merged" ? "reviewer" : "bot");
      }
      expect(mainCommits).toHaveLength(initialCommitCount + 9);
      expect(
        readdirSync(clone)
          .filter((name) => /^(left|right|closed)/.test(name))
          .sort()
          .join(),
      ).toMatch(/^(left-fixed.txt,right.txt|left.txt,right-fixed.txt)$/);
      expect(runGitCommand(clone, "log", "--merges", "--oneline") === "").toBe(style === "squash");
      for (const commit of mainCommits) {
        runGitCommand(clone, "checkout", "-q", commit);
        execFileSync("sh", ["-c", PAIR_TEST_COMMAND], { cwd: clone, stdio: "ignore" });
      }
      console.log(
        `${style}: the loop was killed ${killCount} times, and Gitea failed to record ${unrecordedMergeCount} merges`,
      );
    },
    TIMEOUT_MS,
  );
});
