import { execFileSync } from "node:child_process";
import { expect, test } from "vitest";
import { createTestProject, getDistPath, runArcInDirectory } from "../support/project.ts";
import { createTempDirectory } from "../support/scratch.ts";

/** Maps each of `lines` to its space-separated bash completions, with the cursor at the end of the line. */
function getBashCompletions(cwd, lines) {
  const script = `radian() { node "$RADIAN" "$@"; }
eval "$(radian arc completion bash)"
for line; do
  read -ra COMP_WORDS <<< "$line"
  [[ $line == *" " ]] && COMP_WORDS+=("")
  COMP_CWORD=$((\${#COMP_WORDS[@]} - 1))
  _radian_arc "\${COMP_WORDS[0]}"
  echo "\${COMPREPLY[*]}"
done`;
  const env = { ...process.env, RADIAN: getDistPath("radian.cjs") };
  const outputLines = execFileSync("bash", ["-c", script, "bash", ...lines], { cwd, env, encoding: "utf8" }).split(
    "\n",
  );
  return Object.fromEntries(lines.map((line, index) => [line, outputLines[index]]));
}

test("bash completes commands, flags, choices and ids", () => {
  const project = createTestProject();
  project.addTask(project.addPlan("big"), "$(x) first");
  const expected = {
    "radian a": "arc",
    "arc doc": "doctor",
    "arc add ": "plan task help",
    "arc gc --d": "--dry-run",
    "arc show ": "PL0001-big TK0001-x-first",
    "radian arc merge tk2 tk1": "TK0001-x-first",
    "arc add task --title plan --plan ": "PL0001-big",
    "arc auto pl1 ": "off run merge",
    "arc diff tk1 ": "",
  };
  expect(getBashCompletions(project.root, Object.keys(expected))).toEqual(expected);
  expect(getBashCompletions(createTempDirectory(), ["arc show "])).toEqual({ "arc show ": "" });
});

test.each([
  [["docter"], "doctor"],
  [["status"], "list"],
  [["gc", "--dryrun"], "--dry-run"],
  [["init", "--agent", "claud"], "claude"],
])("%j gets a suggestion", (args, expectedSuggestion) => {
  expect(runArcInDirectory(createTempDirectory(), args)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining(`\nhint: did you mean ${expectedSuggestion}?\n`),
  });
});
