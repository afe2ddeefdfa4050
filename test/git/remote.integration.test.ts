import { existsSync, readFileSync, renameSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { readProcessInfo } from "../../src/system/process-table.ts";
import { startHttpRemote } from "../support/http-remote.ts";
import { createTestRepo, runGitCommand } from "../support/repo.ts";
import { waitUntil } from "../support/scratch.ts";
import { BACKENDS, commitFiles, openGitBackend, writeShellScript } from "./support.ts";

const [OK, STALE] = [{ status: "ok" }, { status: "stale" }];

async function createRemoteFixture(backend, transport, options) {
  const repo = createTestRepo();
  const server = transport === "http" ? await startHttpRemote(repo.remote) : null;
  if (server) runGitCommand(repo.root, "remote", "set-url", "origin", server.url);
  return { repo, server, git: openGitBackend(repo.root, backend, options) };
}

const hasExited = (pidFile) => readProcessInfo(Number(readFileSync(pidFile, "utf8")))?.isZombie ?? true;

describe.each(BACKENDS.flatMap((backend) => ["path", "http"].map((transport) => [backend, transport])))(
  "%s over %s",
  (backend, transport) => {
    test("fetches concurrently, moves none of the owner's refs, and protects the tips from gc", async () => {
      const { repo, git } = await createRemoteFixture(backend, transport);
      const listOwnerRefs = () => runGitCommand(repo.root, "for-each-ref", "refs/heads", "refs/remotes", "refs/tags");
      const originalRefs = listOwnerRefs();
      const tips = new Map([
        ["main", repo.pushExternalCommit({ a: "1" })],
        ["work/é", repo.pushExternalCommit({ b: "2" }, "work/é", "main")],
      ]);
      runGitCommand(repo.remote, "tag", "v1", "main");
      runGitCommand(repo.remote, "branch", "other/refs/heads/gone", "main");
      const fetches = Array.from({ length: 4 }, () =>
        openGitBackend(repo.root, backend).remote.fetchBranches(["main", "gone", "work/é"]),
      );
      for (const fetchedTips of await Promise.all(fetches)) expect(fetchedTips).toEqual(tips);
      expect(listOwnerRefs()).toBe(originalRefs);
      expect(existsSync(join(repo.commonDir, "FETCH_HEAD"))).toBe(false);
      runGitCommand(repo.root, "gc", "-q", "--prune=now");
      expect(runGitCommand(repo.root, "show", `${tips.get("work/é")}:b`)).toBe("2");
      expect(await git.remote.getDefaultBranch()).toBe("main");

      runGitCommand(repo.remote, "branch", "-D", "work/é");
      expect(await git.remote.fetchBranches(["work/é"])).toEqual(new Map());
      expect([...(await git.refs.listRefs("refs/arc/")).values()]).toEqual([tips.get("main")]);
      expect(runGitCommand(repo.root, "fsck", "--no-dangling")).toBe("");
    });

    test("fetches again a commit whose history is incomplete, from a remote whose HEAD is unborn", async () => {
      const { repo, git } = await createRemoteFixture(backend, transport);
      const tip = repo.pushExternalCommit({ a: "1" });
      const object = join("objects", tip.slice(0, 2), tip.slice(2));
      writeShellScript(join(repo.commonDir, object), "");
      writeFileSync(join(repo.commonDir, object), readFileSync(join(repo.remote, object)));
      runGitCommand(repo.remote, "symbolic-ref", "HEAD", "refs/heads/unborn");
      await git.remote.fetchBranches(["main"]);
      expect(runGitCommand(repo.root, "show", `${tip}:a`)).toBe("1");
      expect(await git.remote.getDefaultBranch()).toBeNull();
    });

    test("pushes and deletes under a lease for each branch", async () => {
      const { repo, git } = await createRemoteFixture(backend, transport);
      const [base, head] = [repo.getRemoteTip(), commitFiles(repo.root, { a: "1" })];
      runGitCommand(repo.root, "tag", "-am", "v1", "v1");
      runGitCommand(repo.root, "config", "push.followTags", "true");
      writeShellScript(join(repo.commonDir, "hooks", "pre-push"), "exit 1");
      const snapshot = git.controlFiles.snapshotControlFiles(null);
      const creation = { branch: "work/a", to: head, expected: null };
      expect(await git.remote.pushBranches([creation], { dryRun: true })).toEqual([OK]);
      expect(repo.getRemoteTip("work/a")).toBeNull();
      expect(await git.remote.pushBranches([creation, { branch: "main", to: head, expected: null }])).toEqual([
        OK,
        STALE,
      ]);
      expect(await git.remote.pushBranches([creation])).toEqual([OK]);
      expect(await git.remote.pushBranches([{ branch: "work/a", to: null, expected: base }])).toEqual([STALE]);
      expect([repo.getRemoteTip(), repo.getRemoteTip("work/a")]).toEqual([base, head]);
      const landing = [
        { branch: "main", to: head, expected: base },
        { branch: "work/a", to: null, expected: head },
      ];
      expect(await git.remote.pushBranches(landing)).toEqual([OK, OK]);
      expect(runGitCommand(repo.remote, "for-each-ref", "--format=%(refname) %(objectname)")).toBe(
        `refs/heads/main ${head}`,
      );
      expect((await git.refs.listRefs("refs/arc/")).size).toBeLessThanOrEqual(1);
      expect(await git.controlFiles.listChangedControlFiles(snapshot, "work/")).toEqual([]);
    });

    test("reports a hook's rejection with its message, and a concurrent update as stale", async () => {
      const { repo, git } = await createRemoteFixture(backend, transport);
      const update = { branch: "main", to: commitFiles(repo.root, { a: "1" }), expected: repo.getRemoteTip() };
      const otherTip = repo.pushExternalCommit({ b: "1" }, "other", "main");
      writeShellScript(join(repo.remote, "hooks", "pre-receive"), "echo 'main is frozen until Monday' >&2; exit 1");
      expect(await git.remote.pushBranches([update])).toEqual([
        { status: "refused", message: expect.stringMatching(/main is frozen until Monday[\s\S]*hook declined/) },
      ]);
      writeShellScript(join(repo.remote, "hooks", "pre-receive"), `echo ${otherTip} > refs/heads/main`);
      expect(await git.remote.pushBranches([update])).toEqual([STALE]);
      expect(repo.getRemoteTip()).toBe(otherTip);
    });

    test("reports a full disk on the remote as unreachable", async () => {
      const { repo, git } = await createRemoteFixture(backend, transport);
      const update = { branch: "main", to: commitFiles(repo.root, { a: "1" }), expected: repo.getRemoteTip() };
      writeShellScript(join(repo.remote, "hooks", "pre-receive"), "echo 'No space left on device' >&2; exit 1");
      await expect(git.remote.pushBranches([update])).rejects.toMatchObject({ kind: "unreachable" });
    });

    test("reports a missing remote as unreachable", async () => {
      const { repo, git } = await createRemoteFixture(backend, transport);
      const update = { branch: "x", to: repo.getRemoteTip(), expected: null };
      renameSync(repo.remote, `${repo.remote}.moved`);
      await expect(git.remote.fetchBranches(["main"])).rejects.toMatchObject({ kind: "unreachable" });
      await expect(git.remote.pushBranches([update])).rejects.toMatchObject({ kind: "unreachable" });
    });
  },
);

describe.each(BACKENDS)("%s", (backend) => {
  test("times out and closes its connections if the remote never responds", async () => {
    const { repo, server, git } = await createRemoteFixture(backend, "http", { remoteTimeoutSecs: 0.3 });
    server.intercept = () => true;
    const calls = [
      git.remote.fetchBranches(["main"]),
      git.remote.pushBranches([{ branch: "x", to: repo.getRemoteTip(), expected: null }]),
    ];
    for (const { reason } of await Promise.allSettled(calls)) {
      expect(reason).toMatchObject({ kind: "unreachable", message: expect.stringContaining("timed out after 0.3 s") });
    }
    await waitUntil(() => server.openSockets.size === 0);
  });

  test("an abort terminates a push and its descendant processes, and fails later calls", async () => {
    const controller = new AbortController();
    const { repo, git } = await createRemoteFixture(backend, "path", { signal: controller.signal });
    const [hookPidFile, childPidFile] = [join(repo.dir, "hook.pid"), join(repo.dir, "child.pid")];
    const body = `trap '' TERM; echo $$ > ${hookPidFile}; sleep 60 & echo $! > ${childPidFile}.new; mv ${childPidFile}.new ${childPidFile}; wait`;
    writeShellScript(join(repo.remote, "hooks", "pre-receive"), body);
    const pendingPush = git.remote.pushBranches([{ branch: "x", to: repo.getRemoteTip(), expected: null }]);
    await waitUntil(() => existsSync(childPidFile));
    controller.abort();
    await expect(pendingPush).rejects.toThrow("git push was stopped");
    expect([hasExited(hookPidFile), hasExited(childPidFile), repo.getRemoteTip("x")]).toEqual([true, true, null]);
    await expect(git.refs.resolveRef("refs/heads/main")).rejects.toThrow("was stopped");
    expect(await git.withOptions({ signal: undefined }).refs.resolveRef("refs/heads/main")).toBe(repo.getRemoteTip());
  });

  test("uses the owner's credential helper, and never prompts", async () => {
    const { repo, server } = await createRemoteFixture(backend, "http");
    server.login = "owner:secret";
    const askpass = writeShellScript(join(repo.dir, "askpass"), `touch ${repo.dir}/asked`);
    runGitCommand(repo.root, "config", "core.askPass", askpass);
    const env = { GIT_ASKPASS: askpass, SSH_ASKPASS: askpass };
    await expect(openGitBackend(repo.root, backend, { env }).remote.fetchBranches(["main"])).rejects.toMatchObject({
      kind: "unreachable",
    });
    expect(existsSync(join(repo.dir, "asked"))).toBe(false);

    runGitCommand(
      repo.root,
      "config",
      "credential.helper",
      writeShellScript(join(repo.dir, "helper"), "echo username=owner; echo password=secret"),
    );
    const git = openGitBackend(repo.root, backend);
    const tip = repo.pushExternalCommit({ a: "1" });
    expect((await git.remote.fetchBranches(["main"])).get("main")).toBe(tip);
    expect(await git.remote.pushBranches([{ branch: "x", to: tip, expected: null }])).toEqual([OK]);
    const usedGitClient = server.requests.some(({ headers }) => /^git\/\d/.test(headers["user-agent"] ?? ""));
    expect(usedGitClient).toBe(backend !== "isomorphic");
  });

  test("sends the owner's push options", async () => {
    const { repo, git } = await createRemoteFixture(backend, "http");
    runGitCommand(repo.root, "config", "push.pushOption", "ci.skip");
    runGitCommand(repo.remote, "config", "receive.advertisePushOptions", "true");
    writeShellScript(join(repo.remote, "hooks", "pre-receive"), 'test "$GIT_PUSH_OPTION_0" = ci.skip');
    expect(await git.remote.pushBranches([{ branch: "x", to: repo.getRemoteTip(), expected: null }])).toEqual([OK]);
  });

  test("reports HTTP status 403 as refused", async () => {
    const { repo, server, git } = await createRemoteFixture(backend, "http");
    server.intercept = (_, response) =>
      response.writeHead(403, { "content-type": "text/plain" }).end("No pushes today");
    expect(await git.remote.pushBranches([{ branch: "x", to: repo.getRemoteTip(), expected: null }])).toEqual([
      { status: "refused", message: expect.stringContaining("No pushes today") },
    ]);
  });

  test("reaches an ssh remote through GIT_SSH_COMMAND, with the process tag", async () => {
    const repo = createTestRepo();
    const sshScript = writeShellScript(
      join(repo.dir, "ssh"),
      `echo "$ARC_MARK" > ${repo.dir}/mark; for last; do :; done; exec sh -c "$last"`,
    );
    runGitCommand(repo.root, "remote", "set-url", "origin", `example.invalid:${repo.remote}`);
    const git = openGitBackend(repo.root, backend, { env: { GIT_SSH_COMMAND: sshScript, ARC_MARK: "job" } });
    expect(await git.remote.listRemoteTips(["main"])).toEqual(new Map([["main", repo.getRemoteTip()]]));
    expect(readFileSync(join(repo.dir, "mark"), "utf8")).toMatch(/^job:/);
  });

  test("respects hidden refs and rewritten URLs", async () => {
    const [repo, otherRepo] = [createTestRepo(), createTestRepo("ledger")];
    runGitCommand(repo.remote, "config", "transfer.hideRefs", "refs/heads/main");
    expect(await openGitBackend(repo.root, backend).remote.listRemoteTips(["main"])).toEqual(new Map());
    runGitCommand(repo.root, "config", `url.${otherRepo.remote}.insteadOf`, repo.remote);
    expect((await openGitBackend(repo.root, backend).remote.listRemoteTips(["main"])).get("main")).toBe(
      otherRepo.getRemoteTip(),
    );
  });

  test("moves no local branch under a mirror refspec, and removes a stale lock on the remote", async () => {
    const repo = createTestRepo();
    runGitCommand(repo.root, "config", "remote.origin.fetch", "+refs/heads/*:refs/heads/*");
    runGitCommand(repo.root, "config", "remote.origin.mirror", "true");
    const lock = join(repo.remote, "refs", "heads", "x.lock");
    writeFileSync(lock, "");
    utimesSync(lock, 1, 1);
    expect(
      await openGitBackend(repo.root, backend).remote.pushBranches([
        { branch: "x", to: repo.getRemoteTip(), expected: null },
      ]),
    ).toEqual([OK]);
    expect(runGitCommand(repo.root, "branch", "--list", "x")).toBe("");
  });

  test("creates a local remote, and reports a remote that is not configured", async () => {
    const repo = createTestRepo();
    const git = openGitBackend(repo.root, backend, { remote: "local" });
    await expect(git.remote.fetchBranches(["main"])).rejects.toThrow("this repository has no remote named local");
    await git.remote.addLocalRemote(join(repo.dir, "new remote.git"), "main");
    expect(await git.remote.getDefaultBranch()).toBe("main");
    expect((await git.remote.fetchBranches(["main"])).get("main")).toBe(repo.getRemoteTip());
    await expect(git.remote.fetchBranches(["a..b"])).rejects.toThrow("is not a valid branch name");
  });
});
