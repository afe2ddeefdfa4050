import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { findProgram } from "./programs.ts";

/** The programs on the isolated PATH. It lists standard utilities only, so no installed agent can be started. */
const ALLOWED_PROGRAMS =
  `sh bash env git git-lfs bwrap sandbox-exec ps cat sleep mkdir rmdir rm cp mv ls ln chmod touch sed grep cut tr
  head tail wc sort awk find xargs tee date dd seq yes true false test printf kill setsid mktemp mkfifo dirname basename
  readlink uname id which`.split(/\s+/);

/**
 * Creates a HOME, PATH, TMPDIR and git identity under `root`, and returns the complete environment. Programs are
 * resolved in `hostPath`. Used by the demo, tests and benchmarks.
 */
export function createIsolatedEnvironment(root: string, hostPath: string | undefined): Record<string, string> {
  const [home, bin, tmp] = [join(root, "home"), join(root, "bin"), join(root, "tmp")];
  for (const directory of [home, bin, tmp]) mkdirSync(directory, { recursive: true });
  symlinkSync(process.execPath, join(bin, "node"));
  for (const program of ALLOWED_PROGRAMS) {
    const programPath = findProgram(program, hostPath);
    if (programPath) symlinkSync(programPath, join(bin, program));
  }
  writeFileSync(
    join(home, ".gitconfig"),
    "[user]\n\tname = arc\n\temail = arc@example.invalid\n[init]\n\tdefaultBranch = main\n",
  );
  return { HOME: home, PATH: bin, TMPDIR: tmp, LANG: "C.UTF-8", GIT_CONFIG_NOSYSTEM: "1" };
}
