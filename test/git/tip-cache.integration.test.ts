import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { openGit } from "../../src/git/index.ts";
import { createTestRepo, runGitCommand } from "../support/repo.ts";

/** Lists main through the cache, and then creates `work/external` and `other` on the remote without it. */
async function createOutdatedCache() {
  const { dir, root, remote } = createTestRepo();
  const tipCache = { path: join(dir, "tips.json"), branchPrefix: "work/" };
  const repository = { root, commonDir: join(root, ".git") };
  const git = openGit(repository, { backend: "auto", remote: "origin", remoteTimeoutSecs: 30, tipCache });
  const mainSha = (await git.remote.listRemoteTips(["main"])).get("main");
  for (const branch of ["work/external", "other"]) runGitCommand(remote, "branch", branch, "main");
  const listExistingBranches = async (branches, listedAfter) => [
    ...(await git.remote.fetchBranches(branches, { listedAfter })).keys(),
  ];
  return { git, mainSha, cachePath: tipCache.path, listExistingBranches };
}

test("a recent listing is reused, together with the pushes that succeeded after it", async () => {
  const { git, mainSha, listExistingBranches } = await createOutdatedCache();
  const updates = ["work/pushed", "work/deleted"].map((branch) => ({ branch, to: mainSha, expected: null }));
  await git.remote.pushBranches(updates);
  await git.remote.pushBranches([{ branch: "work/deleted", to: null, expected: mainSha }]);
  await git.remote.pushBranches([{ branch: "work/dry-run", to: mainSha, expected: null }], { dryRun: true });
  const branches = ["main", "work", "work/external", "work/pushed", "work/deleted", "work/dry-run"];
  expect(await listExistingBranches(branches, 0)).toEqual(["main", "work/pushed"]);
});

test.each([
  ["the caller accepts no cached tips", () => [[], undefined]],
  ["the listing precedes listedAfter", () => [[], Date.now()]],
  ["the listing does not cover a branch", () => [["other"], 0]],
  ["the listing has expired", () => void vi.setSystemTime(Date.now() + 60_000)],
  ["the clock was set back", () => void vi.setSystemTime(Date.now() - 60_000)],
  ["the cache is corrupt", (cachePath) => writeFileSync(cachePath, "{")],
])("the remote is asked if %s", async (_, prepareCase) => {
  onTestFinished(() => void vi.useRealTimers());
  const { cachePath, listExistingBranches } = await createOutdatedCache();
  const [otherBranches, listedAfter] = prepareCase(cachePath) ?? [[], 0];
  const branches = ["work/external", ...otherBranches];
  expect(await listExistingBranches(branches, listedAfter)).toEqual(branches);
});

test("after five seconds a tip is reused only if a push has confirmed it since", async () => {
  onTestFinished(() => void vi.useRealTimers());
  const { git, mainSha, listExistingBranches } = await createOutdatedCache();
  vi.setSystemTime(Date.now() + 5000);
  await git.remote.pushBranches([{ branch: "work/pushed", to: mainSha, expected: null }]);
  expect(await listExistingBranches(["work/external", "work/pushed"], 0)).toEqual(["work/pushed"]);
  expect(await listExistingBranches(["work/external", "main"], 0)).toEqual(["work/external", "main"]);
});
