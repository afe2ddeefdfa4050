// Runs a command with one directory on a small tmpfs, in a private mount namespace. Linux only.
import { spawnSync } from "node:child_process";
import { appendFileSync } from "node:fs";
import { dirname } from "node:path";
import { findProgram } from "../../src/system/programs.ts";

const FILL_CHUNK = Buffer.alloc(2 ** 20, 1);

/** A bind mount keeps the original contents accessible. The second `unshare` restores the user's ids. */
const MOUNT_SCRIPT = `directory=$1 size=$2 cwd=$3 ids=$4 unshare=$5 mount=$6; shift 6
trap : INT TERM
original="$directory.original" && mkdir "$original" && "$mount" --bind "$directory" "$original" &&
  "$mount" -t tmpfs -o "size=$size" tmpfs "$directory" && cp -a "$original/." "$directory" || exit 125
(cd "$cwd" && exec "$unshare" $ids "$@")
status=$?
find "$original" -mindepth 1 -delete && cp -a "$directory/." "$original" && exit $status`;

const findTool = (name) => findProgram(name, process.env.ARC_TEST_HOST_PATH ?? process.env.PATH);

/**
 * Returns the argv that runs `argv` in `cwd` with the contents of `directory` on a tmpfs of `sizeMb`, and copies them
 * back afterwards. Other processes see the tmpfs under `/proc/<pid>/root`.
 */
export function wrapWithSmallDisk(argv, { directory, sizeMb, cwd = dirname(directory) }) {
  const ids = `--map-user=${process.getuid()} --map-group=${process.getgid()}`;
  const tools = [findTool("unshare"), findTool("mount")];
  return [tools[0], "-rm", "sh", "-c", MOUNT_SCRIPT, "sh", directory, `${sizeMb}m`, cwd, ids, ...tools, ...argv];
}

export const canCreateMountNamespace = () =>
  Boolean(findTool("unshare") && findTool("mount")) && spawnSync(findTool("unshare"), ["-rm", "true"]).status === 0;

/** Appends to `fillerPath` until its file system has no free block. */
export function fillDisk(fillerPath) {
  try {
    for (;;) appendFileSync(fillerPath, FILL_CHUNK);
  } catch (error) {
    if (error.code !== "ENOSPC") throw error;
  }
}
