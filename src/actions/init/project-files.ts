import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { type Git, toBranchRef, toTrackingRef } from "../../git/index.ts";
import { decodeText, listDirectory } from "../../system/files.ts";
import type { ProjectFiles } from "./preset-types.ts";
import type { RemoteSelection } from "./remote.ts";

/** Matches the files whose content `init` may read. */
const INSPECTED_PATH_PATTERN = /^[^/]+$|\/workflows\/[^/]+\.ya?ml$|\.((cs|fs|vb)proj|props)$/;

/** Returns a view of the owner's checkout. A bare repository has none, so its main branch is read instead. */
export async function readProjectFiles(
  git: Git,
  { remote, main_branch }: Pick<RemoteSelection, "remote" | "main_branch">,
): Promise<ProjectFiles> {
  if ((await git.config.getSetting("core.bare")) !== "true") return readCheckoutFiles(git);
  const commit =
    (await git.refs.resolveRef(toBranchRef(main_branch))) ??
    (await git.refs.resolveRef(toTrackingRef(remote, main_branch)));
  return readCommitFiles(git, commit);
}

async function readCommitFiles(git: Git, commit: string | null): Promise<ProjectFiles> {
  const paths = commit ? await git.history.listFiles(commit) : [];
  const textsByPath = new Map<string, string>();
  for (const path of paths.filter((name) => INSPECTED_PATH_PATTERN.test(name)))
    textsByPath.set(path, decodeText((commit && (await git.history.readFile(commit, path))?.text) ?? ""));
  const hasFile = (name: string): boolean => paths.includes(name);
  return {
    hasFile,
    readFile: (name) => textsByPath.get(name) ?? "",
    isCommittedWithManifest: (_, name) => hasFile(name),
    paths,
  };
}

/** Reads the files of the main checkout, and the paths of its HEAD commit. */
async function readCheckoutFiles(git: Git): Promise<ProjectFiles> {
  const { root } = git.repository;
  const head = await git.refs.resolveRef("HEAD");
  const committedPaths = new Set(head ? await git.history.listFiles(head) : []);
  const hasFile = (name: string): boolean => statSync(join(root, name), { throwIfNoEntry: false })?.isFile() ?? false;
  const shallowPaths = ["", "test", "tests"].flatMap((directory) =>
    listDirectory(join(root, directory)).map((name) => join(directory, name)),
  );
  return {
    hasFile,
    readFile: (name) => (hasFile(name) ? decodeText(readFileSync(join(root, name))) : ""),
    // Assumes that an uncommitted `manifest` will be committed together with the file `name`.
    isCommittedWithManifest: (manifest, name) =>
      committedPaths.has(manifest) ? committedPaths.has(name) : hasFile(name),
    paths: [...new Set([...committedPaths, ...shallowPaths])],
  };
}
