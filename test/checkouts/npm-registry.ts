import { execFileSync } from "node:child_process";
import { hash } from "node:crypto";
import { createServer } from "node:http";
import { writeFiles } from "../support/repo.ts";
import { createTempDirectory } from "../support/scratch.ts";
import { startTestServer } from "../support/servers.ts";

/** Starts an npm registry on loopback. If `token` is set, it rejects every request without that token. */
export async function startNpmRegistry(token = null) {
  const responses = new Map();
  const downloads = [];
  const server = createServer((request, response) => {
    const body = responses.get(request.url);
    if (token && request.headers.authorization !== `Bearer ${token}`) return void response.writeHead(401).end("{}");
    if (body && request.url.endsWith(".tgz")) downloads.push(request.url.split("/")[1]);
    response.writeHead(body ? 200 : 404).end(body ?? "{}");
  });
  const { url } = await startTestServer(server);
  return {
    url,
    /** The package name of each tarball that was served. */
    downloads,
    /** Returns the package's entry for `package-lock.json`. */
    publish(name, version, files, fields = {}) {
      const directory = createTempDirectory("package");
      const manifest = { name, version, ...fields };
      writeFiles(`${directory}/package`, { "package.json": JSON.stringify(manifest), ...files });
      const tarball = execFileSync("tar", ["-czf", "-", "package"], { cwd: directory });
      const tarballPath = `/${name}/-/${name}-${version}.tgz`;
      const integrity = `sha512-${hash("sha512", tarball, "base64")}`;
      const metadata = { ...manifest, dist: { tarball: url + tarballPath, integrity, shasum: hash("sha1", tarball) } };
      responses.set(tarballPath, tarball).set(`/${name}/${version}`, JSON.stringify(metadata));
      responses.set(
        `/${name}`,
        JSON.stringify({ name, "dist-tags": { latest: version }, versions: { [version]: metadata } }),
      );
      return { version, resolved: url + tarballPath, integrity };
    },
  };
}
