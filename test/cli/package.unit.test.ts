import { expect, test } from "vitest";
import manifest from "../../package.json";

test("the package has no runtime dependencies", () => {
  expect(Object.keys(manifest).filter((key) => /dependencies$/i.test(key))).toEqual(["devDependencies"]);
});

// npm warns about a `prepare` script in a tarball, although it runs that script only for a git URL or a directory.
test("postpack restores the prepare script that prepack removes from the tarball", () => {
  const { prepack, postpack, prepare } = manifest.scripts;
  expect(prepack).toContain("npm pkg delete scripts.prepare");
  expect(postpack).toBe(`npm pkg set scripts.prepare='${prepare}'`);
  expect(Object.keys(manifest.scripts).at(-1)).toBe("prepare");
});
