import {
  closeSync,
  existsSync,
  mkdirSync,
  openSync,
  readdirSync,
  readFileSync,
  rmdirSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { shareLogins } from "../../src/agents/shared-login.ts";
import { tryFlock } from "../../src/system/native.ts";
import { createTempDirectory, waitUntil } from "../support/scratch.ts";

const LOCK = ".oauth_refresh.lock";
const createLogin = (version) => ({
  oauth: { accessToken: `a${version}`, refreshToken: `r${version}`, expiresAt: version, url: "original" },
});

function createDirectories() {
  const path = createTempDirectory("agent");
  const directory = join(path, "arc-login");
  const createFile = (parent) => ({
    path: join(parent, "login.json"),
    lockPath: join(parent, LOCK),
    read: () => JSON.parse(readFileSync(join(parent, "login.json"), "utf8")),
    write: (value) => writeFileSync(join(parent, "login.json"), JSON.stringify(value)),
  });
  const [ownerFile, sharedFile] = [createFile(path), createFile(directory)];
  const shareLogin = () => shareLogins([{ path, loginFiles: ["login.json"] }]);
  const synchronizeLogin = () => shareLogin()[Symbol.dispose]();
  ownerFile.write(createLogin(2));
  // The copy exists only while it has a user. This one does not synchronize, so each test decides when that happens.
  mkdirSync(join(path, "arc-sessions"));
  const lockFd = openSync(join(path, "arc-sessions/login.lock"), "a");
  onTestFinished(() => closeSync(lockFd));
  tryFlock(lockFd, "shared");
  synchronizeLogin();
  return { owner: ownerFile, shared: sharedFile, shareLogin, synchronize: synchronizeLogin };
}

test("only refreshed tokens are copied to the owner", () => {
  const { owner, shared, synchronize } = createDirectories();
  shared.write({ oauth: { ...createLogin(3).oauth, url: "changed" }, added: { type: "wellknown" } });
  synchronize();
  expect([owner.read(), shared.read()]).toEqual([createLogin(3), createLogin(3)]);
  for (const value of [createLogin(1), {}, null, "text"]) {
    shared.write(value);
    synchronize();
    expect([owner.read(), shared.read()]).toEqual([createLogin(3), createLogin(3)]);
  }
});

test("Codex's nested tokens are copied to the owner, and its account and API key are not", () => {
  const { owner, shared, synchronize } = createDirectories();
  const createCodexLogin = (day, account) => ({
    OPENAI_API_KEY: account,
    tokens: { id_token: `i${day}`, access_token: `a${day}`, refresh_token: `r${day}`, account_id: account },
    last_refresh: `2027-01-0${day}T00:00:00.123456789Z`,
  });
  owner.write(createCodexLogin(2, "owner"));
  for (const [day, expectedDay] of [
    [1, 2],
    [3, 3],
  ]) {
    synchronize();
    shared.write(createCodexLogin(day, "other"));
    synchronize();
    expect(owner.read()).toEqual(createCodexLogin(expectedDay, "owner"));
  }
});

test("the last user removes the copy, after its refresh has reached the owner", () => {
  const path = createTempDirectory("agent");
  const [ownerPath, copyPath] = [join(path, "login.json"), join(path, "arc-login/login.json")];
  writeFileSync(ownerPath, JSON.stringify(createLogin(1)));
  const [firstUser, lastUser] = [1, 2].map(() => shareLogins([{ path, loginFiles: ["login.json"] }]));
  firstUser[Symbol.dispose]();
  expect(readFileSync(copyPath, "utf8")).toBe(JSON.stringify(createLogin(1)));
  writeFileSync(copyPath, JSON.stringify(createLogin(2)));
  lastUser[Symbol.dispose]();
  expect([readFileSync(ownerPath, "utf8"), readdirSync(join(path, "arc-login"))]).toEqual([
    JSON.stringify(createLogin(2)),
    [],
  ]);
});

test("an encrypted login is only copied to the sandboxes", () => {
  const { owner, shared, synchronize } = createDirectories();
  writeFileSync(owner.path, "0a:1b:2c");
  synchronize();
  shared.write(createLogin(9));
  synchronize();
  expect([owner, shared].map(({ path }) => readFileSync(path, "utf8"))).toEqual(["0a:1b:2c", "0a:1b:2c"]);
});

test("the owner's other account and logout replace the copy", () => {
  const { owner, shared, synchronize } = createDirectories();
  owner.write(createLogin(1));
  synchronize();
  expect([owner.read(), shared.read()]).toEqual([createLogin(1), createLogin(1)]);
  rmSync(owner.path);
  synchronize();
  expect([existsSync(owner.path), existsSync(shared.path)]).toEqual([false, false]);
});

test("a symlink in place of the copy is neither read nor written", () => {
  const { owner, shared, synchronize } = createDirectories();
  const targetPath = join(createTempDirectory(), "target.json");
  writeFileSync(targetPath, JSON.stringify(createLogin(9)));
  rmSync(shared.path);
  symlinkSync(targetPath, shared.path);
  synchronize();
  expect([owner.read(), JSON.parse(readFileSync(targetPath, "utf8"))]).toEqual([createLogin(2), createLogin(9)]);
});

test("a refresh lock is mirrored in both directions, and released after the tokens are copied", async () => {
  const { owner, shared, shareLogin } = createDirectories();
  using _first = shareLogin();
  using _second = shareLogin();
  for (const [holder, otherFile, version] of [
    [owner, shared, 3],
    [shared, owner, 4],
  ]) {
    mkdirSync(holder.lockPath);
    await waitUntil(() => existsSync(otherFile.lockPath));
    holder.write(createLogin(version));
    rmdirSync(holder.lockPath);
    await waitUntil(() => !existsSync(otherFile.lockPath));
    expect(otherFile.read()).toEqual(createLogin(version));
  }
});
